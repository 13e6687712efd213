"""What the decompositions share: each is a linear map from centred rows to a few scores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from steepest.core.arrays import EPSILON, Array, beside, is_on_device, namespace
from steepest.core.engine.block import Batch
from steepest.core.engine.dense import in_own_precision
from steepest.core.engine.rows import Rows
from steepest.core.estimator import Estimator
from steepest.core.inputs import as_device_matrix, as_matrix
from steepest.core.sources.reading import rows_with_weight
from steepest.core.statistics.moments import reject_overflow
from steepest.errors import InputError

# Up to this many columns, a covariance matrix is cheap to solve and to keep for `partial_fit`
NARROW = 1000


class Decomposition(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Scores are `(X - mean_) @ encoder.T`, and rows are about `scores @ decoder + mean_`."""

    _is_pass_based = True

    mean_: Array
    components_: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: Any) -> Array:
        """Each row's score on each component."""
        rows = self._rows(self._matrix(X))
        encoder = np.asarray(self._encoder(), order="F" if rows.n_rows > 1 else "K")
        is_single = rows.precision != EPSILON and _suits_single(encoder)

        def scores(batch: Batch) -> Array:
            block = in_own_precision(batch.X) if is_single else batch.X
            return block.centred(self.mean_).matvec(encoder).T

        return _map_floats(rows, scores)

    def inverse_transform(self, X: Any) -> Array:
        """The rows that these scores stand for."""
        self._require_fitted()
        matrix = as_device_matrix(X) if is_on_device(X) else as_matrix(X)
        decoder = self._decoder().T
        rows = rows_with_weight(matrix, {}, lambda: None, len(decoder))
        if rows.n_features != len(self.components_):
            raise InputError(
                f"X has {rows.n_features} columns, but this {type(self).__name__} has "
                f"{len(self.components_)} components."
            )
        mean = beside(matrix, self.mean_) if is_on_device(matrix) else self.mean_
        return _map_floats(rows, lambda batch: batch.X.matvec(decoder).T + mean)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _encoder(self) -> Array:
        raise NotImplementedError

    def _decoder(self) -> Array:
        raise NotImplementedError

    def _all_rows(self, X: Any, sample_weight: Any) -> Rows:
        """The rows of a whole fit, where one is not enough."""
        rows = self._weighted_rows(X, sample_weight)
        if rows.n_rows < 2:
            raise InputError(f"{type(self).__name__} needs two rows or more, but X has 1 sample.")
        return rows

    def _check_state(self) -> None:
        super()._check_state()
        width = self._matrix_width()
        self._expect("mean_", (width,))
        self._expect("components_", (max(np.size(self.components_) // width, 1), width))


class GaussianDecomposition(Decomposition):
    """A decomposition whose rows are Gaussian: a few shared factors, plus noise in each column."""

    noise_variance_: Any
    _scatter: Any  # The rows' `Moments` or `Root`, if it was kept

    def score_samples(self, X: Any) -> Array:
        """Each row's log density, over the directions in which the training rows varied."""
        rows = self._rows(self._matrix(X))
        return self._map_rows(rows, self._log_density())

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows."""
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> Array:
        """The covariance of the columns under the model."""
        self._require_fitted()
        loadings = self._loadings()
        covariance = loadings.T @ loadings
        covariance[np.diag_indices_from(covariance)] += self.noise_variance_
        return covariance

    def _more_rows(self, X: Any, sample_weight: Any) -> tuple[Rows, Any]:
        """The rows of a `partial_fit`, and the scatter of the earlier ones if there are any."""
        first = not self.__sklearn_is_fitted__()
        if not first and self._scatter is None:
            raise InputError(
                f"This {type(self).__name__} was fitted without the covariance of its many "
                "columns. To add rows to it, use partial_fit from the first batch on."
            )
        return self._weighted_rows(X, sample_weight, first=first), None if first else self._scatter

    def _check_state(self) -> None:
        super()._check_state()
        if self._scatter is not None:
            self._scatter._expect("mean", self.mean_.shape)

    def _loadings(self) -> Array:
        raise NotImplementedError

    def _log_density(self) -> Callable[[Batch], Array]:
        raise NotImplementedError


def _map_floats(rows: Rows, compute: Callable[[Batch], Array]) -> Array:
    """The results in the precision of the rows, checked while each is still in the cache."""

    def checked(batch: Batch) -> Array:
        result = compute(batch)
        xp = namespace(result)
        if rows.precision != EPSILON:
            result = xp.astype(result, xp.float32, copy=False)
        cells = result.ravel("K") if xp is np else xp.reshape(result, (-1,))
        if not math.isfinite(cells @ cells) and not xp.all(xp.isfinite(cells)):
            reject_overflow(rows)
        return result

    with np.errstate(all="ignore"):
        return rows.map(checked)


def _suits_single(vectors: Array) -> bool:
    sizes = np.abs(vectors).max(axis=1)
    return bool(sizes.min() > 1e-20 and sizes.max() < 1e20)


def signs_of(axes: Array) -> Array:
    """A column of signs that make each row's largest entry positive; of ties, the first."""
    size = np.abs(axes)
    leading = (size >= (1 - 1e-7) * size.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.where(axes[np.arange(len(axes)), leading] < 0, -1.0, 1.0)[:, None]


def inverse(spreads: Any) -> Array:
    """1 over each variance or deviation, but 0 for one that is 0."""
    return 1 / np.where(spreads > 0, spreads, np.inf)
