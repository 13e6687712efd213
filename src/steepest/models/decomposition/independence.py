"""Turn white rows until their coordinates are as far from Gaussian as they can be.

The cost is the sum of each source's mean log cosh, negated for a source that is flatter than a
Gaussian. Its stationary points are FastICA's. The steps are those of Picard-O (Ablin, Cardoso and
Gramfort, 2018): L-BFGS over rotations, from the Hessian that holds for independent sources.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array, namespace, to_host
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.solvers.line_search import Trial, backtrack
from steepest.core.solvers.newton import apply_bfgs, remember
from steepest.core.solvers.result import Result, Stop
from steepest.core.statistics.sums import Sums
from steepest.models.decomposition._kernels import contrasts

# The mean of log cosh over a standard Gaussian, and its deviation once the variance is fixed
_GAUSSIAN_MEAN, _GAUSSIAN_DEVIATION = 0.3745672075, 0.0794
_LONGEST_TURN = 0.6
_MOST_CHANGES = 12
_MOST_LEAPS = 25
# A source within this many standard errors of a Gaussian may be one
NEARLY_GAUSSIAN = 5.0


class Sources(NamedTuple):
    """Means over the rows, of the sources y that `unmixing` gives."""

    unmixing: Array
    log_cosh: Array
    products: Array  # tanh(y_i) y_j
    peakedness: Array  # Positive for a super-Gaussian source, negative for a sub-Gaussian one
    weight: float

    @classmethod
    def of(cls, rows: Rows, mean: Array, unmixing: Array) -> "Sources":
        count, width = unmixing.shape

        def summarise(batch: Batch) -> Sums:
            if batch.X.is_compiled and batch.weight is None:
                totals, across = np.zeros((2, count)), np.zeros((-(-count // 4) * 4, width + 1))
                stored = (*batch.X.stored_matrix(), batch.X.shape[0])
                contrasts(*stored, mean, np.ascontiguousarray(unmixing), totals, across)
                return Sums((totals, across[:count, :width], batch.total_weight()))
            block = batch.X.centred(mean)
            y = block.matvec(unmixing)
            xp, weight = namespace(y), batch.weighted(block.filled(1.0))
            log_cosh, y = xp.abs(y) + xp.log1p(xp.exp(-2 * xp.abs(y))), xp.tanh(y)
            totals = to_host(xp.stack((log_cosh @ weight, y**2 @ weight)))
            return Sums((totals, block.rmatvec(batch.weighted(y)), batch.total_weight()))

        (log_cosh, squares), across, weight = rows.reduce(summarise)
        products = across @ unmixing.T / weight
        peakedness = 1 - squares / weight - products.diagonal()
        return cls(unmixing, log_cosh / weight - math.log(2), products, peakedness, weight)

    def trial(self, turn: Array, signs: Array) -> Trial:
        products = signs[:, None] * self.products
        return Trial(turn, float(signs @ self.log_cosh), (products - products.T).ravel() / 2)

    def non_gaussianity(self) -> Array:
        """In standard errors: positive for a peaked source, negative for a flat one."""
        return (_GAUSSIAN_MEAN - self.log_cosh) * math.sqrt(self.weight) / _GAUSSIAN_DEVIATION

    def emphasis(self) -> Array:
        """A Gaussian source's term in the cost is only noise, which would blur the clear ones."""
        clarity = np.abs(self.non_gaussianity()) / NEARLY_GAUSSIAN
        return np.where((clarity < 1) & (clarity.max() > 3), 0.1, 1.0)


def approach(measure: Callable[[Array], Sources], unmixing: Array) -> Array:
    """FastICA's fixed-point steps: quick from afar, though nothing makes them converge."""
    for _ in range(_MOST_LEAPS):
        here = measure(unmixing)
        np.fill_diagonal(here.products, -here.peakedness)
        turn = nearest_rotation(here.products)
        unmixing = turn @ unmixing
        if np.abs(turn.diagonal()).min() > 0.999:
            break
    return unmixing


def nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def separate(
    measure: Callable[[Array], Sources],
    unmixing: Array,
    tol: float,
    max_iter: int,
    watch: Callable[[Sources], bool],
) -> tuple[Sources, Result]:
    """Rotate a whitening matrix until no entry of the gradient exceeds `tol`."""
    here, size = measure(unmixing), len(unmixing)
    result, still = Result(unmixing, [0.0]), np.zeros(size * size)
    pairs: deque[tuple[Array, Array]] = deque(maxlen=5)
    signs, emphasis, changes = np.ones(size), np.ones(size), np.zeros(size)
    is_near, tried = False, here

    def evaluate(turn: Array) -> tuple[float, Array]:
        nonlocal tried
        tried = measure(_rotation(turn.reshape(size, size)) @ here.unmixing)
        return tried.trial(turn, signs * emphasis)[1:]

    while True:
        # A source between the two kinds could otherwise change sides for ever
        flips = (signs * here.peakedness < -1e-4) & (changes < _MOST_CHANGES)
        if flips.any():
            signs, changes = np.where(flips, -signs, signs), changes + flips
            pairs.clear()
        start = here.trial(still, signs * emphasis)
        slope, chance = np.abs(start.gradient).max(), 1 / math.sqrt(here.weight)
        if not is_near and slope <= max(tol, 0.3 * chance):
            is_near, emphasis = True, here.emphasis()
            if emphasis.min() < 1:
                pairs.clear()
                continue
        if slope <= tol:
            return here, result.stopped(Stop.CONVERGED)
        if result.steps == max_iter:
            return here, result
        own = emphasis * np.maximum(signs * here.peakedness, min(0.01, 0.5 * chance)) / 2
        curvature = (own + own[:, None]).ravel()
        step = -apply_bfgs(start.gradient, curvature.__rtruediv__, pairs)
        step *= min(1.0, _LONGEST_TURN / np.abs(step).max())
        found = backtrack(evaluate, start, step, 1.0, tries=12)
        if found is None:
            if not pairs:
                return here, result.stopped(Stop.STALLED)
            pairs.clear()
            continue
        remember(pairs, start, found[0])
        here = tried
        result.costs.append(found[0].cost)
        if watch(here):
            return here, result.stopped(Stop.CALLBACK)


def _rotation(turn: Array) -> Array:
    """Cayley's rotation for a skew-symmetric matrix: its exponential, to second order."""
    identity = np.eye(len(turn))
    return np.linalg.solve(identity - turn / 2, identity + turn / 2)
