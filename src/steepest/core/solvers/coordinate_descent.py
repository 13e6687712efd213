"""Minimising a quadratic plus an L1 penalty."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.solvers._kernels import sweep_matrix
from steepest.core.solvers.linear_systems import Factor


def minimise_quadratic(
    matrix: Array,
    slope: Array,
    x: Array,
    lasso: Array,
    *,
    least_gain: float,
    positive: bool = False,
    max_iter: int = 1000,
) -> tuple[int, bool]:
    """Minimise `slope . d + d' matrix d / 2 + lasso . |x + d|`, updating `x` and `slope` in place.

    Coordinate descent finds which entries are not zero, but crawls where columns are correlated.
    So whenever it has taken as long as a factorisation would, a Newton step solves for those.
    Gives the number of such rounds, and whether they converged.
    """
    for rounds in range(1, max_iter + 1):
        sweeps = 30 + np.count_nonzero(x) // 8
        if sweep_matrix(matrix, lasso, positive, least_gain, sweeps, slope, x):
            return rounds, True
        _step_on_support(matrix, slope, x, lasso, positive)
    return max_iter, False


def _step_on_support(matrix: Array, slope: Array, x: Array, lasso: Array, positive: bool) -> None:
    support = np.flatnonzero(x)
    if not len(support):
        return
    values, penalty, rows = x[support], lasso[support], matrix[support]
    block = rows[:, support]
    # A little damping turns a redundant direction into a long step, which ends at the next zero
    damped = block + np.diag(1e-9 * block.diagonal())
    step = -Factor(damped).solve(slope[support] + penalty * np.sign(values))
    crosses = (values * (values + step) < 0) & ((penalty > 0) | positive)
    if crosses.any():

        def rise(d: Array) -> float:
            return d @ (slope[support] + block @ d / 2) + penalty @ np.abs(values + d)

        reach = np.where(crosses, -values / np.where(crosses, step, 1.0), np.inf)
        to_first_zero = np.where(reach == reach.min(), -values, reach.min() * step)
        step = min(to_first_zero, np.where(crosses, -values, step), key=rise)
    x[support] += step
    slope += step @ rows
