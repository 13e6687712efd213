"""Gaussian discriminant analysis: each class is a Gaussian, with one covariance or its own."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from steepest.core import parameters as rule
from steepest.core.arrays import Array, beside, read_only
from steepest.core.class_scores import by_row
from steepest.core.engine.block import Block
from steepest.core.engine.plain import whitened_distances
from steepest.core.engine.rows import Rows
from steepest.core.statistics.groups import Form
from steepest.errors import InputError
from steepest.models.generative import _kernels as kernels
from steepest.models.generative.base import NUMBERS, GenerativeClassifier, log_priors
from steepest.models.generative.covariance import Covariance, Space
from steepest.models.generative.linear_scores import Linear
from steepest.models.generative.scatter import ClassScatter

# Scores that cancel by less than this keep twelve digits, so the rows need no centring
_MOST_CANCELLATION = 1e4


class Discriminant(GenerativeClassifier):
    """What the linear and the quadratic forms share."""

    _accepts_sparse = False
    _rules: ClassVar[dict[str, rule.Rule]] = {
        "solver": rule.one_of("svd", "lsqr", "eigen"),
        "shrinkage": rule.NONE | rule.one_of("auto") | rule.FRACTION,
        "priors": rule.NONE | NUMBERS,
        "store_covariance": rule.FLAG,
        "tol": rule.NOT_NEGATIVE,
        "covariance_estimator": rule.NONE._replace(words="None (use shrinkage instead)"),
    }

    shrinkage: float | str | None
    priors: Any
    tol: float

    _scatter: ClassScatter

    def _gather(self, rows: Rows, form: Form, *, first: bool, shrinks: bool) -> Array:
        """Add the rows to the scatter, set the means and the priors, and give the counts."""
        before, count = None if first else self._scatter, len(self.classes_)
        if self.shrinkage == "auto":
            self._scatter = ClassScatter.with_fourth_powers(rows, count, before)
        else:
            self._scatter = ClassScatter.of(rows, count, form, before, shrinks=shrinks)
        moments = self._scatter.columns()
        self.means_ = moments.mean
        self.priors_ = self._priors(self.priors, moments.weight)
        shares = np.exp(log_priors(self.priors_, moments.weight))
        heaviest = self.means_[shares.argmax()]
        self.xbar_ = heaviest + shares @ (self.means_ - heaviest) / shares.sum()
        return moments.weight

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("xbar_", (self._matrix_width(),))
        self._scatter.columns()._expect("mean", self._table_shape())


class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Discriminant):
    """Gaussian classes that share one covariance, so that the boundaries between them are flat.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}
        There is one method. These select scikit-learn's conventions: "lsqr" and "eigen" weight the
        classes' covariances by `priors`, and do not centre `coef_`.
    shrinkage : float or "auto", optional
        The share of the covariance to replace by its mean variance times the identity. "auto"
        shrinks the correlations instead, by Ledoit and Wolf's amount, whatever the units.
    priors : array, optional
        Each class's probability. By default, its share of the rows.
    n_components : int, optional
        The number of columns from `transform`: at most one fewer than the classes.
    tol : float
        A direction in which standardised columns vary less than this counts as constant.
    store_covariance, covariance_estimator
        Accepted for scikit-learn's sake. `covariance_` is always there; the estimator must be None.

    Attributes
    ----------
    classes_, priors_, means_, covariance_
        The labels, sorted, and the fitted Gaussians.
    coef_, intercept_
        One row for two classes (the log-odds of the second); otherwise one for each class.
    xbar_, scalings_, explained_variance_ratio_
        The origin and the directions of `transform`, and their shares of the spread of the means.
    """

    _rules: ClassVar = Discriminant._rules | {"n_components": rule.NONE | rule.COUNT}

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    @property
    def covariance_(self) -> Array:
        return self._covariance.matrix(self._scatter)

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class; with more classes, a score for each."""
        scores = self._map_scores(X, by_row, relative=False)
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores

    def transform(self, X: Any) -> Array:
        """The coordinates that best separate the classes, with unit variance within each."""
        self._require_fitted()
        axes = np.asfortranarray(self.scalings_.T[: self._n_features_out])
        return self._map(X, lambda batch: batch.X.centred(self.xbar_).matvec(axes).T)

    def _learn(self, rows: Rows, *, first: bool) -> None:
        by_priors = self.priors is not None and self.solver != "svd"
        form: Form = "separate" if by_priors else "pooled"
        counts = self._gather(rows, form, first=first, shrinks=bool(self.shrinkage))
        shares = self.priors_ if by_priors else counts / counts.sum()
        pooled = Covariance.of(self._scatter, shares, self.shrinkage)
        whitening = Space(self._scatter, pooled, self.tol).whiten(pooled, counts.sum())
        axes, self._covariance = whitening.axes, whitening.covariance

        # In whitened coordinates a class's score is -|z - mean|^2 / 2, and all classes share |z|^2
        means = ((self.means_ - self.xbar_) * (counts > 0)[:, None]) @ axes.T
        offsets = log_priors(self.priors_, counts) - 0.5 * np.square(means).sum(axis=1)
        self._coef, self._offsets = Linear(means @ axes, offsets).relative()
        self._find_components(means, axes)

        coef, intercept = self._coef, self._offsets - self._coef @ self.xbar_
        if len(counts) == len(coef) == 2:
            coef, intercept = coef[1:] - coef[0], intercept[1:] - intercept[0]
        elif len(counts) > 2 and self.solver != "svd":
            origin = axes @ self.xbar_
            coef, intercept = coef + origin @ axes, intercept - 0.5 * origin @ origin
        self.coef_, self.intercept_ = coef, intercept

    def _find_components(self, means: Array, axes: Array) -> None:
        """Fisher's directions are the principal axes of the whitened means."""
        most = min(len(means) - 1, axes.shape[1])
        if (self.n_components or 0) > most:
            raise InputError(
                f"n_components cannot be larger than min(n_features, n_classes - 1) = {most}."
            )
        weighted = np.sqrt(self.priors_)[:, None] * means
        sides, lengths, directions = np.linalg.svd(weighted, full_matrices=False)
        rank = min(most, np.count_nonzero(lengths > 1e-9 * lengths.max(initial=0.0)))
        # The first class lies on the negative side, so that no sign depends on rounding
        signs = np.where(sides[0, :rank] > 0, -1.0, 1.0)
        self.scalings_, shares = np.zeros((axes.shape[1], most)), np.zeros(most)
        self.scalings_[:, :rank] = axes.T @ directions[:rank].T * signs
        shares[:rank] = lengths[:rank] ** 2 / np.square(lengths).sum()
        self.explained_variance_ratio_ = shares[: self.n_components]

    def _from_mean(self, linear: Linear, block: Block) -> Array:
        """`linear` of the rows less `xbar_`. Centring costs a copy for several outputs."""
        coef, offsets = linear
        if len(coef) == 1 or block.shape[0] == 1:
            return linear(block.centred(self.xbar_))
        if (np.abs(coef) @ np.abs(self.xbar_)).max() > _MOST_CANCELLATION:
            return linear(block.centred(self.xbar_))
        return Linear(coef, offsets - coef @ self.xbar_)(block)

    def _relative_scores(self, block: Block) -> Array:
        return self._from_mean(Linear(self._coef, self._offsets), block)

    def _scores(self, block: Block) -> Array:
        if len(self.classes_) > 2 and self.solver != "svd":
            return Linear(self.coef_, self.intercept_)(block)
        return self._relative_scores(block)

    def _check_state(self) -> None:
        super()._check_state()
        count, width = self._table_shape()
        outputs = 1 if count == 2 else count
        self._expect("coef_", (outputs, width))
        self._expect("intercept_", (outputs,))
        self._expect("_coef", (outputs, width), (count, width))
        self._expect("_offsets", (len(self._coef),))
        self._expect("scalings_", (width, min(count - 1, width)))


class QuadraticDiscriminantAnalysis(Discriminant):
    """Gaussian classes, each with its own covariance.

    Parameters
    ----------
    reg_param : float
        The share of each covariance to replace by the identity.
    solver, shrinkage, priors, store_covariance, tol, covariance_estimator
        As in `LinearDiscriminantAnalysis`. The solver makes no difference.

    Attributes
    ----------
    classes_, priors_, means_, covariance_
        The labels, sorted, and the fitted Gaussians.
    scalings_, rotations_
        The eigenvalues of each covariance, largest first, and its eigenvectors.
    """

    _rules: ClassVar = Discriminant._rules | {"reg_param": rule.FRACTION}

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    @property
    def covariance_(self) -> list[Array]:
        return [covariance.matrix(self._scatter) for covariance in self._covariances]

    @property
    def scalings_(self) -> list[Array]:
        return [np.linalg.eigvalsh(matrix)[::-1] for matrix in self.covariance_]

    @property
    def rotations_(self) -> list[Array]:
        return [np.linalg.eigh(matrix)[1][:, ::-1] for matrix in self.covariance_]

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class; with more classes, a score for each."""
        scores = self._map_scores(X, by_row)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _learn(self, rows: Rows, *, first: bool) -> None:
        shrinks = bool(self.shrinkage or self.reg_param)
        counts = self._gather(rows, "separate", first=first, shrinks=shrinks)

        def covariance(shares: Array) -> Covariance:
            return Covariance.of(self._scatter, shares, self.shrinkage, self.reg_param)

        space = Space(self._scatter, covariance(counts / counts.sum()), self.tol)
        axes, log_determinants, covariances = zip(
            *(
                space.whiten(covariance((np.arange(len(counts)) == k) * 1.0), count)
                for k, count in enumerate(counts)
            ),
            strict=True,
        )
        self._axes, self._covariances = np.array(axes), list(covariances)
        gaps = (self.means_ - self.xbar_) * (counts > 0)[:, None]
        self._whitened_means = np.matvec(self._axes, gaps)
        self._offsets = log_priors(self.priors_, counts) - 0.5 * np.array(log_determinants)
        self._panels = self._pack_axes()

    def _pack_axes(self) -> tuple[Array, Array, Array]:
        """The axes and the whitened means in the kernel's order, which suits this processor."""
        (count, rank, width), lanes = self._axes.shape, kernels.LANES
        size = max(-(-rank // lanes), 1)
        axes, means = np.zeros((count, size * lanes, width)), np.zeros((count, size * lanes))
        axes[:, :rank], means[:, :rank] = self._axes, self._whitened_means
        axes = axes.reshape(count, size, lanes, width)
        lengths = width - axes[..., ::-1].any(axis=2).argmax(axis=2)
        lengths[:, -1:] = width  # So that NaN in any column spoils the scores
        return axes.swapaxes(2, 3).copy(), lengths, means.reshape(count, size, lanes)

    _panels = cached_property(_pack_axes)

    def _scores(self, block: Block) -> Array:
        if block.is_compiled:
            scores = np.zeros((len(self._axes), block.shape[0]))
            kernels.whitened_distances(read_only(block.dense()), self.xbar_, *self._panels, scores)
        else:
            scores = whitened_distances(block, self.means_, self._axes)
        scores *= -0.5
        scores += beside(scores, self._offsets[:, None])
        return scores

    def _check_state(self) -> None:
        super()._check_state()
        count, width = self._table_shape()
        rank = np.size(self._whitened_means) // count
        self._expect("_whitened_means", (count, rank))
        self._expect("_axes", (count, rank, width))
        self._expect("_offsets", (count,))
