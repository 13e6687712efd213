"""Minimising a quadratic plus an L1 penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.sparse import parts_of
from steepest.core.solvers._kernels import sweep_columns, sweep_matrix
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


@dataclass
class ImplicitQuadratic:
    """The matrix `C' diag(weight) C + ridge I`, for when it is too large to form.

    C is the CSC `columns` less `mean`, which is their weighted mean or zero.
    """

    columns: Any
    weight: Array
    mean: Array
    diagonal: Array
    ridge: float

    def minimise(
        self, slope: Array, x: Array, lasso: float, *, least_gain: float, positive: bool
    ) -> tuple[Array, bool]:
        """As `minimise_quadratic`, but gives the new x, and whether it converged."""
        state = np.concatenate((x, self.weight * (self.columns @ x)))
        x, fitted = state[: len(x)], state[len(x) :]
        slope = slope - fitted @ self.columns + self.mean * fitted.sum() - self.ridge * x
        given = (*parts_of(self.columns), self.weight, self.mean, self.diagonal, self.ridge, lasso)

        def cost(state: Array) -> float:
            x, fitted = state[: len(slope)], state[len(slope) :]
            squares = fitted @ (fitted / (self.weight + 1e-300)) - fitted.sum() * (self.mean @ x)
            allowed = not positive or x.min() >= 0
            smooth = (slope + self.ridge * x / 2) @ x + squares / 2
            return smooth + lasso * np.abs(x).sum() if allowed else np.inf

        for _ in range(500):
            if sweep_columns(*given, positive, True, slope, x, fitted) <= least_gain:
                return x, True
            recent = [state.copy()]
            while len(recent) <= 5:
                if sweep_columns(*given, positive, False, slope, x, fitted) <= least_gain:
                    break
                recent.append(state.copy())
            else:  # Leap to where these sweeps are heading (Anderson's extrapolation)
                steps = np.diff([each[: len(x)] for each in recent], axis=0)
                shares = Factor(steps * self.diagonal @ steps.T).solve(np.ones(5))
                state[:] = min(state, shares / shares.sum() @ recent[1:], key=cost)
        return x, False
