"""One sweep of dual coordinate descent over compressed rows. Dense ones have no `indices`."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import prefetch

# The columns of `table`, which keeps a row's numbers in one cache line
BETA, TARGET, LOW, HIGH, CURVATURE, ALONG_MEAN, SOFTNESS = range(7)
_AHEAD = 4
_CELLS_IN_CACHE = 200_000


@kernel
def _column(indices: Array | None, cell: int, first: int) -> int:
    if indices is None:
        return cell - first
    return indices[cell]


@kernel
def describe_rows(
    data: Array, indices: Array | None, bounds: Array, mean: Array, table: Array
) -> None:
    for i in range(len(table)):
        square = along = 0.0
        for k in range(bounds[i], bounds[i + 1]):
            square += data[k] * data[k]
            along += data[k] * mean[_column(indices, k, bounds[i])]
        table[i, CURVATURE], table[i, ALONG_MEAN] = square - 2 * along, along


@kernel
def sweep(
    data: Array,
    indices: Array | None,
    bounds: Array,
    table: Array,
    order: Array,
    coef: Array,
    sums: Array,
    constants: tuple[float, float, float, float],
    patience: float,
    seed: int,
) -> tuple[int, float, float]:
    """Minimise over each variable in `order`, shuffled, and keep there those that may move again.

    `coef` is `beta @ X`; `sums` holds `sum(beta)`, `coef @ mean` and the offset. They give the
    prediction for a centred row without filling in its zeros. Returns the number of variables kept,
    the largest breach of the KKT conditions, and the duality gap that the sweep met on its way.
    """
    epsilon, mean_square, stiffness, overshoot = constants
    state = np.uint64(seed)
    for place in range(1, len(order)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(place + 1)) >> np.uint64(32)
        order[place], order[other] = order[other], order[place]
    far = len(order) * len(data) > _CELLS_IN_CACHE * len(table)
    total, along_mean, offset = sums[0], sums[1], sums[2]
    kept, worst, gap, last = 0, 0.0, 0.0, len(order) - 1
    for place in range(len(order)):
        # Rows come in random order, which the processor cannot foresee
        prefetch(bounds, order[min(place + 2 * _AHEAD, last)])
        coming = order[min(place + _AHEAD, last)]
        prefetch(table, 8 * coming)
        for k in range(np.int64(bounds[coming]), np.int64(bounds[coming + 1]) * far, 16):
            if indices is not None:
                prefetch(indices, k)
            prefetch(data, k)
            prefetch(data, k + 8)
        i, product = np.uint64(order[place]), 0.0
        first, end = bounds[i], bounds[i + np.uint64(1)]
        for k in range(first, end):
            product += data[k] * coef[_column(indices, k, first)]
        beta, low, high, along = table[i, BETA], table[i, LOW], table[i, HIGH], table[i, ALONG_MEAN]
        prediction = product - along_mean + total * (mean_square + stiffness - along) + offset
        error = table[i, TARGET] - prediction - table[i, SOFTNESS] * beta
        up = -np.inf if beta >= high else error - (epsilon if beta >= 0 else -epsilon)
        down = -np.inf if beta <= low else -error - (epsilon if beta <= 0 else -epsilon)
        breach = max(up, down)
        if breach < -patience:
            continue
        order[kept] = i
        kept += 1
        if breach > 0:
            worst = max(worst, breach)
            if table[i, SOFTNESS]:
                gap += breach * breach / (2 * table[i, SOFTNESS])
            else:
                gap += breach * (high - beta if up > 0 else beta - low)
            rate = overshoot / table[i, CURVATURE]
            aim, corner = beta + error * rate, epsilon * rate
            aim = min(max(aim - min(max(aim, -corner), corner), low), high)
            table[i, BETA], step = aim, aim - beta
            total += step
            along_mean += step * along
            for k in range(first, end):
                coef[_column(indices, k, first)] += step * data[k]
    sums[0], sums[1] = total, along_mean
    return kept, worst, gap
