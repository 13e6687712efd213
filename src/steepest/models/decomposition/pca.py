"""Principal component analysis: the eigenvectors of the covariance matrix."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import gammaln

from steepest.core import parameters as rule
from steepest.core.arrays import EPSILON, Array, beside, namespace
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.estimator import fitting
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.root import Root
from steepest.errors import InputError
from steepest.models.decomposition import axes as routes
from steepest.models.decomposition.axes import Axes
from steepest.models.decomposition.base import NARROW, GaussianDecomposition, inverse, signs_of
from steepest.models.decomposition.lanczos import BLOCK, Accuracy
from steepest.models.decomposition.scatter import (
    MOST_CELLS,
    Centred,
    moments_of,
    root_of,
    rough_moments_of,
)

_MOST_CELLS_WRITTEN = 1 << 22
_SHARE = rule.number(lambda value: 0 < value < 1, "a share of the variance between 0 and 1")


class PCA(GaussianDecomposition):
    """The directions in which the rows vary most, and each row's position along them.

    Parameters
    ----------
    n_components : int, float or "mle", optional
        How many to keep: a count; the fewest that keep this share of the variance; or Minka's
        choice. By default, all.
    whiten : bool
        Scale each score to variance 1. A component with no variance scores 0.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}
        "full" and "covariance_eigh" ask for an exact solution, and "arpack" for one within `tol`.
        Otherwise a few components of a large dense matrix may stop a little short among near ties.
    tol : float
        The relative residual at which the randomised route stops. 0 means 1e-7.
    random_state : int, optional
        Seeds the randomised route.
    copy, iterated_power, n_oversamples, power_iteration_normalizer
        Accepted for scikit-learn's sake. X is never changed, and the passes stop by themselves.

    Attributes
    ----------
    components_, mean_
        A unit row for each direction, with its largest entry positive; and their origin.
    explained_variance_, explained_variance_ratio_, singular_values_
        The variance along each direction, its share of the total, and the length of the scores.
    noise_variance_
        The mean variance of the directions that were left out.
    n_components_, n_samples_
    """

    _rules: ClassVar = {
        "n_components": rule.NONE | rule.COUNT | _SHARE | rule.one_of("mle"),
        "whiten": rule.FLAG,
        "svd_solver": rule.one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "tol": rule.NOT_NEGATIVE,
        "random_state": rule.SEED,
    }

    def __init__(
        self,
        n_components: Any = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._all_rows(X, sample_weight)
        self.n_samples_, self._scatter = rows.n_rows, None
        if self._is_randomised(rows):
            self._fit_randomised(rows)
        elif rows.n_rows > rows.n_features:
            self._fit_tall(rows)
        else:
            self._fit_wide(rows)
        if isinstance(self.n_components, Integral) and self.n_components_ < int(self.n_components):
            raise InputError(
                f"n_components={self.n_components} must be at most min(n_samples, n_features)="
                f"{self.n_components_}."
            )
        if rows.n_features > NARROW:
            self._scatter = None
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, to give the model of one exact `fit` on them all."""
        rows, earlier = self._more_rows(X, sample_weight)
        if isinstance(self.n_components, Integral) and int(self.n_components) > rows.n_features:
            raise InputError(
                f"n_components={self.n_components} must be at most n_features={rows.n_features}."
            )
        self.n_samples_ = rows.n_rows + (0 if earlier is None else self.n_samples_)
        self._fit_root(root_of(rows, earlier))
        return self

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`, over the directions that have variance."""
        self._require_fitted()
        noise = float(inverse(self.noise_variance_))
        axes = self.components_
        precision = axes.T * (inverse(self.explained_variance_) - noise) @ axes
        precision[np.diag_indices_from(precision)] += noise
        return precision

    def _is_randomised(self, rows: Rows) -> bool:
        """Whether a few passes cost less than the products of all pairs of columns or rows."""
        size = min(rows.n_rows, rows.n_features)
        if self.svd_solver in ("full", "covariance_eigh") or self.n_components in (None, "mle"):
            return False
        count = self.n_components
        if rows.is_sparse and rows.n_features > NARROW:
            return count < size / 4 or size * rows.n_features > MOST_CELLS
        if count < 1:
            return size > 4 * NARROW
        if rows.is_sparse or size < max(500, 6 * count):
            return False
        is_single = rows.n_rows > rows.n_features and self._suits_single(rows)
        # In multiplications at full speed; the small matrices' share runs at a fraction of it
        vectors = 150 + 4 * count
        passes = 5 * vectors * rows.n_stored + 24 * vectors**2 * size
        gram = size * rows.n_stored // (2 if is_single and size <= 2 * NARROW else 1)
        return passes < gram + 9 * size**2 * min(size, 2.5 * vectors)

    def _suits_single(self, rows: Rows) -> bool:
        """Whether to try products in float32: for a few axes of many float32 rows and columns."""
        is_large = rows.n_rows > 2000 and rows.n_features >= 100 and not rows.is_sparse
        is_free = self.svd_solver == "auto" and self.n_components not in (None, "mle")
        return rows.precision != EPSILON and is_large and is_free and not rows.has("weight")

    def _fit_tall(self, rows: Rows) -> None:
        if self._suits_single(rows):
            self._scatter = moments = rough_moments_of(rows)
            if axes := routes.axes_of_rough_moments(moments, *self._request(moments)):
                return self._keep(axes, moments)
        self._scatter = moments = moments_of(rows)
        axes = routes.axes_of_moments(moments, *self._request(moments))
        if axes is None:
            return self._fit_root(Root.from_moments(moments, rows))
        return self._keep(axes, moments)

    def _fit_wide(self, rows: Rows) -> None:
        if not rows.is_sparse and rows.n_stored > 100 * BLOCK**2:
            centred = Centred(rows)
            if axes := routes.axes_of_wide(centred, *self._request(centred.columns)):
                return self._keep(axes, centred.columns)
        return self._fit_root(root_of(rows))

    def _fit_root(self, root: Root) -> None:
        self._scatter = root
        self._keep(routes.axes_of_root(root), root)

    def _fit_randomised(self, rows: Rows) -> None:
        centred, random = Centred(rows), rule.generator(self.random_state)
        accuracy = Accuracy(self.tol or 1e-7)
        if not (rows.is_sparse or self.tol or self.svd_solver == "arpack"):
            accuracy = accuracy._replace(patience=10, rise=2e-3)
        most = min(rows.n_rows, rows.n_features)
        by_share = self.n_components < 1
        count = min(2 * BLOCK if by_share else self.n_components, most)
        while True:
            axes = routes.leading_axes(centred, count, accuracy, random)
            kept = axes.scatter.sum()
            missing = self.n_components * (kept + axes.rest) - kept
            if not by_share or missing < 0 or len(axes.scatter) < count or count == most:
                break
            # No axis still to come holds more than the last one found
            count = min(max(2 * count, count + math.ceil(missing / axes.scatter[-1])), most)
            if count * (rows.n_features + 6 * most) > MOST_CELLS // 2:
                raise InputError(
                    f"Keeping {self.n_components:.0%} of the variance takes thousands of "
                    f"components: {len(axes.scatter)} keep {kept / (kept + axes.rest):.0%}. "
                    "Give n_components as a count."
                )
        if not axes.converged:
            warn_unless_converged(Stop.STALLED, count, self)
        self._keep(axes, centred.columns)

    def _most(self, totals: Moments | Root) -> int:
        """How many components there are. Weights count as repeated rows, if that stays small."""
        width = len(totals.mean)
        return min(width, max(self.n_samples_, min(round(totals.weight), NARROW)))

    def _request(self, totals: Moments | Root) -> tuple[int, Callable[[Array], int]]:
        """How many axes to find, and how many to keep given their shares of the variance."""
        most, wanted = self._most(totals), self.n_components
        if wanted is None or isinstance(wanted, Integral):
            count = min(int(wanted or most), most)
            return count, lambda _: count
        if wanted == "mle":
            if most < len(totals.mean):
                raise InputError("n_components='mle' needs at least as many rows as columns.")
            return most, lambda shares: _likeliest_count(shares, totals.weight)
        return most, lambda shares: int((shares.cumsum()[:-1] <= wanted).sum()) + 1

    def _keep(self, axes: Axes, totals: Moments | Root) -> None:
        total = float(axes.scatter.sum()) + axes.rest or 1.0
        count = self._request(totals)[1](axes.scatter / total)
        if self.n_components == "mle" and axes.rest:
            count = len(axes.scatter)  # Already chosen, from the whole spectrum
        scatter, vectors, rest, _ = routes.completed(axes, count)
        # One row's worth of weight goes to the mean
        degrees = totals.weight - min(1.0, totals.weight / self.n_samples_) or 1.0
        self.mean_, self.n_components_ = totals.mean, count
        self.components_ = np.multiply(vectors, signs_of(vectors), order="C")
        self.explained_variance_ = scatter / degrees
        self.explained_variance_ratio_ = scatter / total
        self.singular_values_ = np.sqrt(scatter)
        self.noise_variance_ = rest / degrees / max(self._most(totals) - count, 1)

    def _encoder(self) -> Array:
        if not self.whiten:
            return self.components_
        return self.components_ * np.sqrt(inverse(self.explained_variance_))[:, None]

    def _decoder(self) -> Array:
        if not self.whiten:
            return self.components_
        return self.components_ * np.sqrt(self.explained_variance_)[:, None]

    def _loadings(self) -> Array:
        shared = np.maximum(self.explained_variance_ - self.noise_variance_, 0.0)
        return self.components_ * np.sqrt(shared)[:, None]

    def _log_density(self) -> Callable[[Batch], Array]:
        """Tipping and Bishop's probabilistic PCA."""
        axes, variances = self.components_, self.explained_variance_
        noise = float(self.noise_variance_)
        count, width = axes.shape
        spectrum = np.concatenate((variances, np.full(width - count, noise)))
        constant = np.log(2 * np.pi * spectrum[spectrum > 0]).sum()

        def compute(batch: Batch) -> Array:
            block = batch.X.centred(self.mean_)
            scores = block.matvec(axes)
            xp, distance = namespace(scores), beside(scores, inverse(variances)) @ scores**2
            if noise and math.prod(block.shape) <= _MOST_CELLS_WRITTEN:
                residuals = block.dense() - scores.T @ beside(scores, axes)
                distance += xp.vecdot(residuals, residuals) / noise
            elif noise:
                whole = block.distances(self.mean_[None], np.ones((1, width)))[0, :]
                distance += (whole - xp.sum(scores**2, axis=0)) / noise
            return -0.5 * (distance + float(constant))

        return compute

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("explained_variance_", (len(self.components_),))
        self._expect("noise_variance_", ())


def _likeliest_count(spectrum: Array, weight: float) -> int:
    """The count with the most evidence, by Laplace's approximation (Minka, 2000)."""
    size = len(spectrum)
    if size < 2:
        return 1
    counts = np.arange(1, size)
    kept, left = spectrum[:-1], size - counts
    noise = spectrum[::-1].cumsum()[::-1][1:] / left
    halves = (left + 1) / 2
    prior = (gammaln(halves) - halves * math.log(math.pi) - math.log(2)).cumsum()
    likelihood = -weight / 2 * (np.log(kept).cumsum() + left * np.log(noise))
    free = size * counts - counts * (counts + 1) / 2
    # The Hessian has a factor for each pair of axes of which at least one is kept
    later = np.arange(size) > np.arange(size - 1)[:, None]
    gaps = np.log(np.where(later, kept[:, None] - spectrum, 1.0)).sum(axis=1).cumsum()
    within = np.log(np.where(later[:, :-1], 1 / kept - 1 / kept[:, None], 1.0)).sum(axis=0).cumsum()
    across = np.log(np.where(later[:, 1:], 1 / noise - 1 / kept[:, None], 1.0)).sum(axis=0) * left
    volume = (free + counts) / 2 * math.log(2 * math.pi / weight) - (gaps + within + across) / 2
    evidence = prior + likelihood + volume
    return int(np.where(np.isnan(evidence), -np.inf, evidence).argmax()) + 1
