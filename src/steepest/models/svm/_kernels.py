"""The inner loops of the dual solvers. See `dual.Dual` for the problem that they solve."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

# The compiler vectorises the maximum of integers but not an argmax. So a number's last bits are
# replaced by its position, which limits a working set's size.
_POSITION = 2047
_MAGNITUDE = 2**63 - 1
_LEAST_CURVATURE = 1e-100


@intrinsic
def _bits(_: Any, value: Any) -> Any:
    """A float's bits as an integer. Those of positive floats are in the floats' order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int64))

    return types.int64(types.float64), generate


@kernel
def _key(value: float, position: int) -> int:
    bits = _bits(value)
    return ((bits ^ ((bits >> 63) & _MAGNITUDE)) & ~_POSITION) | position


@kernel
def _offsets(beta: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    up = -np.inf if beta >= high else (-epsilon if beta >= 0 else epsilon)
    down = np.inf if beta <= low else (epsilon if beta <= 0 else -epsilon)
    return up, down


@kernel
def slopes(
    residual: Array, beta: Array, low: Array, high: Array, epsilon: float, up: Array, down: Array
) -> None:
    for i in range(len(beta)):
        above, below = _offsets(beta[i], low[i], high[i], epsilon)
        up[i], down[i] = residual[i] + above, residual[i] + below


@kernel
def optimise_pairs(
    gram: Array,
    residual: Array,
    beta: Array,
    low: Array,
    high: Array,
    epsilon: float,
    goal: float,
    most_steps: int,
) -> int:
    """Sequential minimal optimisation, until no pair's slopes differ by more than `goal`.

    Each step takes the steepest variable, and the partner that gains most with it (Fan, Chen and
    Lin, 2005). Returns the number of steps.
    """
    count = len(beta)
    up, down, diagonal = np.empty(count), np.empty(count), np.empty(count)
    for k in range(count):
        up[k], down[k] = _offsets(beta[k], low[k], high[k], epsilon)
        diagonal[k] = gram[k, k]
    i = j = np.uint64(0)
    step = 0.0
    for steps in range(most_steps + 1):
        best = -_MAGNITUDE
        for k in range(count):
            residual[k] -= step * (np.float64(gram[i, k]) - np.float64(gram[j, k]))
            best = max(best, _key(residual[k] + up[k], k))
        i = np.uint64(best & _POSITION)
        top, own = residual[i] + up[i], diagonal[i]
        best = widest = 0
        for k in range(count):
            gap = top - (residual[k] + down[k])
            gap = gap if gap > 0 else 0.0
            curvature = own + diagonal[k] - 2.0 * gram[i, k]
            curvature = curvature if curvature > _LEAST_CURVATURE else _LEAST_CURVATURE
            best = max(best, (_bits(gap * gap / curvature) & ~_POSITION) | k)
            widest = max(widest, _bits(gap))
        j = np.uint64(best & _POSITION)
        gap = top - (residual[j] + down[j])
        if steps == most_steps or not gap > 0 or widest <= _bits(goal):
            break
        # The cost has a corner at zero, so a step ends there as it does at a bound
        ceiling = 0.0 if beta[i] < 0 else high[i]
        floor = 0.0 if beta[j] > 0 else low[j]
        curvature = max(own + diagonal[j] - 2.0 * gram[i, j], _LEAST_CURVATURE)
        step = min(gap / curvature, ceiling - beta[i], beta[j] - floor)
        reach = step * (1 + 1e-12)
        beta[i] = ceiling if reach >= ceiling - beta[i] else beta[i] + step
        beta[j] = floor if reach >= beta[j] - floor else beta[j] - step
        up[i], down[i] = _offsets(beta[i], low[i], high[i], epsilon)
        up[j], down[j] = _offsets(beta[j], low[j], high[j], epsilon)
    return steps


@kernel
def add_rows(matrix: Array, rows: Array, coef: Array, start: int, out: Array) -> None:
    """`out += coef @ matrix[rows, start : start + len(out)]`, in float64 and without a copy."""
    whole = len(rows) - len(rows) % 4
    for i in range(0, whole, 4):
        a, b = matrix[rows[i], start:], matrix[rows[i + 1], start:]
        c, d = matrix[rows[i + 2], start:], matrix[rows[i + 3], start:]
        p, q, r, s = coef[i], coef[i + 1], coef[i + 2], coef[i + 3]
        for k in range(len(out)):
            out[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
    for i in range(whole, len(rows)):
        a, p = matrix[rows[i], start:], coef[i]
        for k in range(len(out)):
            out[k] += p * a[k]


@kernel
def gather(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    """`out = matrix[np.ix_(rows, columns)]`, several times as fast."""
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for j in range(len(columns)):
            out[i, j] = matrix[row, np.uint64(columns[j])]


@kernel
def half_norms(values: Array, bounds: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for at in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            total += np.float64(values[at]) ** 2
        out[i] = total / 2
