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
        for _ in range(20):
            if _step_on_support(matrix, slope, x, lasso, positive):
                break
    return max_iter, False


def _step_on_support(matrix: Array, slope: Array, x: Array, lasso: Array, positive: bool) -> bool:
    """Newton's step for the present signs, as far as the cost falls. True if no sign changes."""
    support = np.flatnonzero(x)
    if not len(support):
        return True
    values, penalty, rows = x[support], lasso[support], matrix[support]
    block, signed = rows[:, support], slope[support] + penalty * np.sign(values)
    # A little damping turns a redundant direction into a long step, which ends at the next zero
    step = -Factor(block + np.diag(2e-10 * block.diagonal())).solve(signed)
    crossing = np.flatnonzero((values * (values + step) < 0) & ((penalty > 0) | positive))
    # Along the step the cost is a parabola, with a kink wherever an entry passes through zero
    fall, curvature, share, zeroed = -float(signed @ step), float(step @ block @ step), 1.0, []
    for j in crossing[np.argsort(-values[crossing] / step[crossing])]:
        kink = -values[j] / step[j]
        if fall <= curvature * kink:
            break
        fall -= np.inf if positive else 2 * penalty[j] * abs(step[j])
        if fall <= curvature * kink:
            share, zeroed = kink, [j]
            break
    step *= share if zeroed or curvature <= fall else fall / curvature
    step[zeroed] = -values[zeroed]
    x[support] += step
    slope += step @ rows
    return not len(crossing)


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
