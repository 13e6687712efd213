"""Factor analysis: x = mean + loadings' z + noise, with z ~ N(0, I) and independent noise."""

import math
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array, namespace
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.estimator import fitting
from steepest.core.inputs import as_finite
from steepest.core.solvers.result import Result, Stop, warn_unless_converged
from steepest.core.statistics.moments import Moments
from steepest.errors import InputError
from steepest.models.decomposition.base import NARROW, GaussianDecomposition, inverse, signs_of
from steepest.models.decomposition.lanczos import Product
from steepest.models.decomposition.likelihood import (
    MOST_FOR_NEWTON,
    Likelihood,
    Point,
    maximise,
)
from steepest.models.decomposition.rotation import rotated
from steepest.models.decomposition.scatter import Centred, moments_of, require_room

_MOST_NAMED = 5


class BoundaryWarning(UserWarning):
    """The likelihood is greatest where some column has no noise of its own: a Heywood case."""


class FactorAnalysis(GaussianDecomposition):
    """A few hidden factors that explain the correlations between the columns.

    Parameters
    ----------
    n_components : int, optional
        The number of factors. By default one a column, which fits any correlations.
    tol : float
        Stop when the total log-likelihood has less than this left to gain.
    max_iter : int
        The most steps from one start.
    noise_variance_init : array, optional
        The one start to use, in the columns' squared units.
    rotation : {"varimax", "quartimax"}, optional
        Turn the factors so that each loads on few columns. The likelihood does not change.
    random_state : int, optional
        Seeds the further starts, which are tried when the first ends at a doubtful maximum.
    copy, svd_method, iterated_power
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    components_, noise_variance_, mean_
        A row of loadings for each factor, and each column's own variance, in the columns' units.
    uniqueness_
        The noise as a share of each column's variance.
    boundary_
        True for each column that the factors explain entirely.
    loglike_, n_iter_, converged_
        The total log-likelihood after each step, which never falls.
    """

    _rules: ClassVar = {
        "n_components": rule.NONE | rule.COUNT,
        "tol": rule.NOT_NEGATIVE,
        "max_iter": rule.COUNT,
        "svd_method": rule.one_of("randomized", "lapack"),
        "rotation": rule.NONE | rule.one_of("varimax", "quartimax"),
        "random_state": rule.SEED,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = 1e-6,
        copy: bool = True,
        max_iter: int = 1000,
        noise_variance_init: Any = None,
        svd_method: str = "randomized",
        iterated_power: int = 3,
        rotation: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.copy = copy
        self.max_iter = max_iter
        self.noise_variance_init = noise_variance_init
        self.svd_method = svd_method
        self.iterated_power = iterated_power
        self.rotation = rotation
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._all_rows(X, sample_weight)
        self._scatter = None
        if self._is_wide(rows):
            centred = Centred(rows)
            self._learn(centred.columns, centred.times_scatter, rows.n_rows)
        else:
            moments = moments_of(rows)
            self._learn(moments, None, rows.n_rows)
            if rows.n_features <= NARROW:
                self._scatter = moments
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, to give the model of one `fit` on them all."""
        rows, earlier = self._more_rows(X, sample_weight)
        moments = moments_of(rows)
        self._scatter = moments = moments if earlier is None else earlier.merge(moments)
        self._learn(moments, None, rows.n_features)
        return self

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`, over the columns that vary."""
        self._require_fitted()
        own = inverse(self.noise_variance_)
        return np.diag(own) - (self.components_ * own).T @ self._encoder()

    def _is_wide(self, rows: Rows) -> bool:
        """Whether the rows are cheaper to multiply by than their correlation matrix is."""
        width = rows.n_features
        if width <= MOST_FOR_NEWTON or width < 8 * (self.n_components or rows.n_rows):
            return False
        return 2 * rows.n_stored < width**2 and (width > NARROW or not rows.is_sparse)

    def _learn(self, moments: Moments, times_scatter: Product | None, height: int) -> None:
        width, varies = len(moments.mean), moments.variance > 0
        count = min(self.n_components or max(height, min(round(moments.weight), NARROW)), width)
        if (self.n_components or 0) > width:
            raise InputError(
                f"n_components={self.n_components} must be at most n_features={width}."
            )
        require_room(4 * count, width)
        variance = moments.variance[varies]
        constant = np.log(2 * math.pi * variance).sum()

        def attributes(point: Point) -> dict[str, Any]:
            return {"mean_": moments.mean, **self._solution(point, count, varies, variance)}

        self.boundary_, costs, stop = np.zeros(width, bool), [0.0], Stop.CONVERGED
        if varies.any():
            likelihood = Likelihood(_correlation(moments, times_scatter), len(variance), count)
            start = self._given_start(varies, variance)
            point, result = self._climb(likelihood, start, moments.weight, attributes)
            self.boundary_[varies] = point.noise <= likelihood.floor
            costs, stop = result.costs[1:] or result.costs, result.stop
        else:
            point = Point(variance, 0.0, variance, variance, np.empty((0, 0)), 0)
        self.__dict__.update(attributes(point))
        self.loglike_ = [float(-moments.weight / 2 * (cost + constant)) for cost in costs]
        self.n_iter_, self.converged_ = len(costs), stop is Stop.CONVERGED
        warn_unless_converged(stop, self.n_iter_, self)
        self._warn_of_boundary()

    def _given_start(self, varies: Array, variance: Array) -> Array | None:
        if self.noise_variance_init is None:
            return None
        given = as_finite(self.noise_variance_init, "noise_variance_init")
        if given.shape != varies.shape or (given < 0).any():
            raise InputError(
                f"noise_variance_init must hold a variance for each of the {len(varies)} features."
            )
        return np.minimum(given[varies] / variance, 1.0)

    def _climb(
        self,
        likelihood: Likelihood,
        start: Array | None,
        weight: float,
        attributes: Callable[[Point], dict[str, Any]],
    ) -> tuple[Point, Result]:
        tol = 2 * self.tol / weight
        found: list[Point] = []

        def watch(point: Point) -> bool:
            return self._on_step(lambda: attributes(point))

        def climb(noise: Array) -> tuple[Point, Result]:
            point, result = maximise(likelihood, noise, tol, self.max_iter, watch, found)
            if result.stop is Stop.CONVERGED:
                found.append(point)
            return point, result

        point, result = climb(likelihood.usual_start() if start is None else start)
        if start is not None or result.stop is not Stop.CONVERGED:
            return point, result
        random = rule.generator(self.random_state)
        for noise in likelihood.other_starts(point, random):
            other, way = climb(noise)
            if other.cost < point.cost - max(1e-8, 10 * tol):
                point, result = other, way
            if way.stop is Stop.CALLBACK:
                break
        return point, result

    def _solution(self, point: Point, count: int, varies: Array, variance: Array) -> dict[str, Any]:
        loadings = point.loadings()
        if self.rotation and len(loadings) > 1:
            loadings = rotated(loadings, self.rotation)
            loadings = loadings[np.argsort(-np.vecdot(loadings, loadings), kind="stable")]
        components = np.zeros((count, len(varies)))
        if len(loadings):
            components[: len(loadings), varies] = loadings * signs_of(loadings) * np.sqrt(variance)
        noise, uniqueness = np.zeros(len(varies)), np.ones(len(varies))
        noise[varies], uniqueness[varies] = point.noise * variance, point.noise
        return {"components_": components, "noise_variance_": noise, "uniqueness_": uniqueness}

    def _warn_of_boundary(self) -> None:
        columns = np.flatnonzero(self.boundary_)
        if len(columns):
            names, more = self._feature_names(), len(columns) - _MOST_NAMED
            listed = ", ".join(repr(names[column]) for column in columns[:_MOST_NAMED])
            warnings.warn(
                f"The factors leave no noise in {listed}{f' and {more} more' if more > 0 else ''}: "
                "a boundary solution (Heywood case). A column may repeat others, or the number of "
                "factors may not suit the rows. See `boundary_`.",
                BoundaryWarning,
                stacklevel=5,
            )

    def _posterior(self) -> tuple[Array, Array]:
        """The inverse of the factors' covariance given a row, and loadings over noise."""
        weighted = self.components_ * inverse(self.noise_variance_)
        return np.eye(len(weighted)) + weighted @ self.components_.T, weighted

    def _encoder(self) -> Array:
        """The factors' posterior mean: the E-step of the notes."""
        return np.linalg.solve(*self._posterior())

    def _decoder(self) -> Array:
        return self.components_

    _loadings = _decoder

    def _log_density(self) -> Callable[[Batch], Array]:
        noise, (precision, weighted) = self.noise_variance_, self._posterior()
        root = np.linalg.cholesky(precision)
        shared, scales = np.linalg.solve(root, weighted), np.sqrt(inverse(noise))
        constant = np.log(2 * math.pi * noise[noise > 0]).sum() + 2 * np.log(root.diagonal()).sum()

        def compute(batch: Batch) -> Array:
            alone = batch.X.distances(self.mean_[None], scales[None])[0, :]
            explained = batch.X.centred(self.mean_).matvec(shared) ** 2
            return -0.5 * (alone - namespace(alone).sum(explained, axis=0) + float(constant))

        return compute

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("noise_variance_", self.mean_.shape)


def _correlation(moments: Moments, times_scatter: Product | None) -> Array | Product:
    """The correlations of the columns that vary, or the product with them."""
    varies = moments.variance > 0
    scale = 1 / np.sqrt(moments.variance[varies] * moments.weight)
    if times_scatter is None:
        return moments.scatter[varies][:, varies] * scale * scale[:, None]
    if varies.all():
        return lambda block: times_scatter(block * scale) * scale

    def product(block: Array) -> Array:
        whole = np.zeros((len(block), len(varies)))
        whole[:, varies] = block * scale
        return times_scatter(whole)[:, varies] * scale

    return product
