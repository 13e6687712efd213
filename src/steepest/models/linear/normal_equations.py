"""Least squares in closed form: (X'X + alpha I) coef = X'y.

Everything is solved from a triangle R with R'R = [X y]'[X y] + alpha I. Where the matrix is well
conditioned, R is its Cholesky factor; where it is not, R is found to the accuracy of QR.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from steepest.core.arrays import EPSILON, Array
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.solvers.result import Stop
from steepest.core.statistics.moments import Moments, reject_overflow
from steepest.core.statistics.root import Root, triangle_of
from steepest.core.statistics.sums import Sums

# A Cholesky factor loses the square of its condition number: this leaves ten digits or more
_WORST_CHOLESKY_CONDITION = 500
_MOST_WORK_FOR_QR = 200_000


@dataclass
class Solution:
    """`coef` has a row for each target."""

    coef: Array
    intercept: Array
    cost: Array  # The squared error plus the penalty, for each target
    # For inference: A with A A' = the inverse of X'X, and the columns that the rows leave open
    inverse_root: Array | None = None
    undetermined: Array | None = None
    stop: Stop = Stop.CONVERGED


def _targets(batch: Batch) -> Array:
    return batch.y if batch.y.ndim == 2 else batch.y[:, None]


def joint_moments(rows: Rows) -> Moments:
    """The moments of the features and then the targets."""
    return rows.reduce(
        lambda batch: Moments.of(batch.X, batch.weight, _targets(batch)), quadratic=True
    ).require_finite(rows)


class NormalEquations:
    """The rows' sufficient statistic, from which any penalty's solution follows."""

    def __init__(
        self, rows: Rows, fit_intercept: bool, positive: bool, earlier: Root | Moments | None = None
    ) -> None:
        self._rows, self._fit_intercept, self._positive = rows, fit_intercept, positive
        self.statistic: Root | Moments
        is_small = rows.n_rows * (rows.n_features + 4) ** 2 <= _MOST_WORK_FOR_QR
        if is_small or rows.n_rows <= rows.n_features:
            batch = rows.gather()
            matrix = np.concatenate((batch.X.dense(), _targets(batch)), axis=1)
            self.statistic = Root.of(matrix, batch.weight)
            if not math.isfinite(np.vdot(self.statistic.triangle, self.statistic.triangle)):
                reject_overflow(rows)
        else:
            self.statistic = joint_moments(rows)
        if earlier is not None:
            root = earlier if isinstance(earlier, Root) else Root.from_moments(earlier)
            self.statistic = root.merge(self.sharpen())
        self.weight = self.statistic.weight

    def solve(self, alpha: float) -> Solution:
        width, mean = self._rows.n_features, self.statistic.mean
        # Through the origin, the mean is one more row of the centred problem
        origin = None if self._fit_intercept else math.sqrt(self.weight) * mean
        triangle = self._cholesky(alpha, origin)
        if triangle is None:
            triangle = self.sharpen().triangle
            if alpha or origin is not None:
                appended = [] if origin is None else [origin]
                ridge = math.sqrt(alpha) * np.eye(width if alpha else 0, len(mean))
                triangle = triangle_of(np.vstack((triangle, *appended, ridge)))
        left, right = triangle[:width, :width], triangle[:width, width:]
        size = np.sqrt((left * left).sum(axis=0))
        # Storing a column rounds it in proportion to its distance from zero, not to its spread
        distance = np.hypot(size, math.sqrt(self.weight) * mean[:width])
        rounding = distance * (EPSILON if alpha else self._rows.precision)
        if self._rows.is_sparse:  # Its products are centred only after summing a row
            rounding = np.maximum(rounding, EPSILON * math.sqrt(4 * width) * distance)
        if self._positive:
            solution = _solve_not_negative(left, right, size, rounding)
        else:
            regular = _solve_regular(left, right, size, rounding)
            solution = regular or _solve_singular(left, right, size, rounding)
        solution.cost += (triangle[width:, width:] ** 2).sum(axis=0)
        if self._fit_intercept:
            solution.intercept = mean[width:] - solution.coef @ mean[:width]
        return solution

    def sharpen(self) -> Root:
        """Turn the statistic into its exact root, which may take another pass."""
        if isinstance(self.statistic, Moments):
            self.statistic = Root.from_moments(self.statistic, self._rows, _targets)
        return self.statistic

    def _squared_error(self, coef: Array) -> Array:
        centre, level = np.split(self.statistic.mean * self._fit_intercept, [coef.shape[1]])

        def summarise(batch: Batch) -> Sums:
            block, targets = batch.X.centred(centre), _targets(batch)
            errors = (
                targets[:, k] - float(level[k]) - block.matvec(own) for k, own in enumerate(coef)
            )
            return Sums(batch.total(error**2) for error in errors)

        return np.array(self._rows.reduce(summarise))

    def _cholesky(self, alpha: float, origin: Array | None) -> Array | None:
        """The triangle straight from the moments, or None if that would be inaccurate."""
        if not isinstance(self.statistic, Moments):
            return None
        width = self._rows.n_features
        matrix, scale, factor = _factorise(self.statistic.scatter, width, alpha, origin)
        if factor is None or _weakest(factor) * _WORST_CHOLESKY_CONDITION < 1:
            return None
        inverse = 1 / np.where(scale > 0, scale, np.inf)
        triangle = np.zeros_like(matrix)
        triangle[:width, :width] = factor
        explained = lapack.dtrtrs(factor, matrix[:width, width:], trans=1)[0]
        left_over = 1 - (explained**2).sum(axis=0)
        if not alpha and left_over.min() < 1e-9:  # It has cancelled, and standard errors need it
            coef = lapack.dtrtrs(factor, explained)[0].T * inverse[:width] * scale[width:, None]
            left_over = self._squared_error(coef) * inverse[width:] ** 2
        triangle[:width, width:] = explained
        triangle[width:, width:] = np.diag(np.sqrt(left_over.clip(0)))
        return triangle * scale


def solve_moments(moments: Moments, alpha: float, fit_intercept: bool) -> Array | None:
    """One target's intercept and coefficients, if the moments give them well enough to score."""
    mean = moments.mean
    origin = None if fit_intercept else math.sqrt(moments.weight) * mean
    matrix, scale, factor = _factorise(moments.scatter, len(mean) - 1, alpha, origin)
    if factor is None or _weakest(factor) < 1e-5:
        return None
    coef = lapack.dpotrs(factor, matrix[:-1, -1])[0] * scale[-1]
    coef /= np.where(scale > 0, scale, np.inf)[:-1]
    return np.append(fit_intercept * (mean[-1] - coef @ mean[:-1]), coef)


def _factorise(
    scatter: Array, width: int, alpha: float, origin: Array | None
) -> tuple[Array, Array, Array | None]:
    """The penalised matrix with a unit diagonal, its scales, and the features' Cholesky factor."""
    matrix = scatter.copy() if origin is None else scatter + np.outer(origin, origin)
    matrix[np.arange(width), np.arange(width)] += alpha
    scale = np.sqrt(matrix.diagonal())
    inverse = 1 / np.where(scale > 0, scale, np.inf)
    matrix *= inverse
    matrix *= inverse[:, None]
    matrix.flat[:: len(matrix) + 1] = 1.0
    factor, failed = lapack.dpotrf(matrix[:width, :width].T)
    return matrix, scale, None if failed else factor


def _weakest(triangle: Array) -> float:
    """About the least singular value of a triangle whose columns have length 1."""
    return math.sqrt(lapack.dpocon(triangle, 1.0)[0])


def _solve_regular(left: Array, right: Array, size: Array, rounding: Array) -> Solution | None:
    """By back-substitution, unless some direction is as weak as rounding."""
    if len(left) < len(size) or not size.all():
        return None
    if _weakest(left / size) < 1e3 * (rounding / size).max():
        return None
    coef = lapack.dtrtrs(left, right)[0].T
    zeros = functools.partial(np.zeros, len(coef))
    return Solution(coef, zeros(), zeros(), lapack.dtrtri(left)[0], np.zeros(len(size), bool))


def _solve_singular(left: Array, right: Array, size: Array, rounding: Array) -> Solution:
    """Of all the best coefficients, the shortest."""
    varies = size > rounding
    inverse = 1 / np.where(varies, size, np.inf)
    outer, values, inner = np.linalg.svd(left * inverse)
    noise = np.sqrt(inner[: len(values)] ** 2 @ (rounding * inverse) ** 2)
    kept = np.flatnonzero(values > noise + 16 * math.sqrt(len(size)) * EPSILON * values[0])
    inverse_root = inner[kept].T / values[kept] * inverse[:, None]
    coef = inverse_root @ (outer[:, kept].T @ right)
    null = np.delete(inner, kept, axis=0).T
    blur = min(1e-4, 10 * (noise.max() + EPSILON * values[0]) / values[kept].min(initial=1.0))
    tied = varies & (np.linalg.norm(null, axis=1) > blur)
    if tied.any():
        # The rank was judged free of units, but "shortest" is in the user's own
        directions, strengths, _ = np.linalg.svd(null[tied], full_matrices=False)
        directions = directions[:, strengths > 0.5] * inverse[tied, None]
        basis = scipy.linalg.qr(directions, mode="economic", pivoting=True)[0]
        shorter = coef.copy()
        shorter[tied] -= basis @ (basis.T @ coef[tied])
        moved = np.linalg.norm(left @ (shorter - coef))
        if moved <= math.sqrt(blur) * np.linalg.norm(right):  # Wild units can defeat this step
            coef = shorter
    cost = ((left @ coef - right) ** 2).sum(axis=0)
    return Solution(coef.T, np.zeros(len(cost)), cost, inverse_root, tied | ~varies)


def _solve_not_negative(left: Array, right: Array, size: Array, rounding: Array) -> Solution:
    from scipy.optimize import nnls  # Slow to import, and seldom needed

    inverse = 1 / np.where(size > rounding, size, np.inf)
    fits = [nnls(left * inverse, target, maxiter=50 * len(size)) for target in right.T]
    coef = np.array([scaled * inverse for scaled, _ in fits])
    return Solution(coef, np.zeros(len(coef)), np.array([error**2 for _, error in fits]))
