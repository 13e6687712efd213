"""A row is an anomaly when a Gaussian fitted to the data finds it too unlikely."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from steepest.core import parameters as rule
from steepest.core.arrays import EPSILON, Array, beside, namespace, to_host
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.estimator import Estimator, fitting
from steepest.core.inputs import as_target
from steepest.core.statistics.moments import Moments, column_moments
from steepest.core.statistics.root import Root
from steepest.errors import InputError
from steepest.models.anomaly.thresholds import cut_at_best_f1, cut_of_rows

# A constant column's deviation, as a share of its value: wide enough for float32's rounding
_CONSTANT_SPREAD = 1e-6
_ZERO_SPREAD = 1e-12
_FLATTEST = 1e-7  # The least deviation in any direction, with each column's own as the unit
_MOST_FULL_COLUMNS = 5000


class GaussianAnomalyDetector(OutlierMixin, Estimator):
    """Flags the rows x with `log p(x) < offset_`, where p is the maximum-likelihood Gaussian.

    A column that is constant, or an exact sum of others, adds nothing to the density of a row that
    keeps to that rule, and makes an anomaly of a row that breaks it.

    Parameters
    ----------
    covariance_type : "diag" or "full"
        One Gaussian a column; or one for all, which also notices unusual combinations.
    contamination : float
        The share of the training rows to flag. `choose_threshold` uses labelled rows instead.

    Attributes
    ----------
    mean_, var_
        Of each column.
    covariance_, precision_
        With "full": the covariance matrix and its inverse.
    offset_, epsilon_
        The threshold, as a log density and as a density.
    f1_
        After `choose_threshold`, the F1 on its rows.
    """

    _is_pass_based = True
    _rules: ClassVar = {
        "covariance_type": rule.one_of("diag", "full"),
        "contamination": rule.number(lambda value: 0 <= value <= 0.5, "a number from 0 to 0.5"),
    }
    _whitening: Array  # One over each deviation, or a matrix that takes x - mean to unit variance

    def __init__(self, *, covariance_type: str = "diag", contamination: float = 0.01) -> None:
        self.covariance_type = covariance_type
        self.contamination = contamination

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn what is normal. `y` is ignored."""
        rows = self._weighted_rows(X, sample_weight)
        for name in ("covariance_", "f1_"):
            self.__dict__.pop(name, None)
        is_full = self.covariance_type == "full"
        moments = _full_moments(rows) if is_full else column_moments(rows)
        self.mean_, self.var_ = moments.mean, moments.variance
        varies = self.var_ > (2 * EPSILON * self.mean_) ** 2
        flat = np.where(self.mean_, _CONSTANT_SPREAD * np.abs(self.mean_), _ZERO_SPREAD)
        deviation = np.where(varies, np.sqrt(self.var_), flat)
        self._whitening, spreads = 1 / deviation, np.ones(varies.sum())
        if is_full:
            self.covariance_ = moments.scatter / moments.weight
            self._whitening, spreads = _whiten(moments, rows, deviation, varies)
        volume = np.log(deviation[varies]).sum() + np.log(spreads).sum()
        self._peak = float(-volume - len(spreads) * math.log(2 * math.pi) / 2)
        self.offset_ = cut_of_rows(rows, self._detached()._log_density, self.contamination)
        return self

    def choose_threshold(self, X: Any, y: Any, *, anomaly_label: Any = None) -> Self:
        """Move the threshold to where these labelled rows have the best F1, trying every cut.

        By default an anomaly is a 1 among 0 and 1, and otherwise the rarer of the two labels.
        """
        scores = self.score_samples(X)
        y = as_target(y, len(scores))
        if y.dtype.kind in "fO" and (gaps := (y != y) | np.equal(y, None)).any():  # type: ignore[call-overload]
            raise InputError(f"y has no label in row {gaps.argmax()} (counting from 0).")
        labels, counts = np.unique(y, return_counts=True)
        if len(labels) != 2:
            raise InputError(f"y must have two labels, normal and anomaly, but has {len(labels)}.")
        if anomaly_label is None:
            anomaly_label = 1 if labels.tolist() == [0, 1] else labels[counts.argmin()]
        if anomaly_label not in labels.tolist():
            raise InputError(f"y has the labels {labels.tolist()}, and no {anomaly_label!r}.")
        self.offset_, self.f1_ = cut_at_best_f1(scores, y == anomaly_label)
        return self

    def score_samples(self, X: Any) -> Array:
        """The log density of each row. The lower, the odder."""
        return self._map(X, self._log_density)

    def decision_function(self, X: Any) -> Array:
        """Below zero for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for an anomaly and 1 for a normal row, as in scikit-learn."""
        return np.where(to_host(self.score_samples(X)) < self.offset_, -1, 1)

    def explain(self, X: Any) -> Array:
        """How many deviations each cell is above what the rest of its row leads one to expect."""
        self._require_fitted()
        if self._whitening.ndim == 1:
            gaps = self._map(X, lambda batch: batch.X.centred(self.mean_).dense())
            return gaps * beside(gaps, self._whitening)
        precision = self.precision_
        precision /= np.sqrt(precision.diagonal())[:, None]
        return self._map(X, lambda batch: batch.X.centred(self.mean_).matvec(precision).T)

    @property
    def epsilon_(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(self.offset_))

    @property
    def precision_(self) -> Array:
        if self._whitening.ndim == 1:
            raise AttributeError("precision_ needs covariance_type='full'")
        return self._whitening.T @ self._whitening

    def _log_density(self, batch: Batch) -> Array:
        if self._whitening.ndim == 1:
            squares = batch.X.distances(self.mean_[None], self._whitening[None])[0, :]
        else:
            white = batch.X.centred(self.mean_).matvec(self._whitening)
            white *= white
            squares = namespace(white).sum(white, axis=0)
        return self._peak - squares / 2

    def _check_state(self) -> None:
        super()._check_state()
        width = self._matrix_width()
        self._expect("mean_", (width,))
        self._expect("_whitening", (width,), (width, width))
        for name in ("_peak", "offset_"):
            self._expect(name, ())


def _full_moments(rows: Rows) -> Moments:
    if rows.n_features > _MOST_FULL_COLUMNS:
        raise InputError(
            f"covariance_type='full' takes at most {_MOST_FULL_COLUMNS:,} columns, but X has "
            f"{rows.n_features:,}. Use 'diag'."
        )
    moments = rows.reduce(lambda batch: Moments.of(batch.X, batch.weight), quadratic=True)
    moments.require_finite(rows)
    if rows.n_rows <= max(1, int(np.count_nonzero(moments.variance))):
        raise InputError(
            f"covariance_type='full' needs more rows than columns, but X has {rows.n_rows} "
            f"sample(s) of {rows.n_features}. Use 'diag'."
        )
    return moments


def _whiten(moments: Moments, rows: Rows, deviation: Array, varies: Array) -> tuple[Array, Array]:
    """The whitening matrix, and the deviations along the standardised axes that have any."""
    whitening = np.diag(1 / deviation)
    if not varies.any():
        return whitening, np.empty(0)
    root = Root.from_moments(moments, rows).triangle[:, varies] / deviation[varies]
    _, spreads, axes = np.linalg.svd(root / math.sqrt(moments.weight), full_matrices=False)
    rounding = rows.precision * (1 + np.abs(moments.mean / deviation)[varies])
    least = np.maximum(_FLATTEST, np.abs(axes) @ rounding)
    block = axes / np.maximum(spreads, least)[:, None] / deviation[varies]
    whitening[np.ix_(varies, varies)] = block
    return whitening, spreads[spreads > least]
