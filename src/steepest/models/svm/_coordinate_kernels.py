"""Sweeps of dual coordinate descent over compressed rows. Dense ones have no `indices`."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import prefetch
from steepest.core.engine.shuffling import shuffle

# The columns of `table`, which keeps a row's numbers in one cache line
BETA, TARGET, LOW, HIGH, CURVATURE, ALONG_MEAN, SOFTNESS = range(7)
# The rows of `heavy`, which has a column for each heavy feature
LOST, MEAN, ANCHOR, PUSH = range(4)

_PATIENCE = 0.5  # A row is set aside once it is this share of the worst breach on the right side
_VISITS_LIKE_A_SWEEP = 10  # Its fixed cost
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
def descend(
    rows: tuple[Array, Array | None, Array],
    table: Array,
    order: Array,
    coef: Array,
    sums: Array,
    heavy_columns: Array,
    heavy: Array,
    constants: tuple[float, float, float, float],
    intercept_rate: float,
    patience: float,
    aim: float,
    seed: int,
    most_visits: int,
) -> tuple[int, float, float, int]:
    """Sweep until the gap is at most `aim`, and after each sweep move the multipliers.

    Returns the number of variables kept in `order`, the next patience, the gap and the visits.
    """
    data, indices, bounds = rows
    kept, visits = len(order), 0
    while True:
        active = order[:kept]
        visits += kept + _VISITS_LIKE_A_SWEEP
        shuffle(active, seed + visits)
        kept, worst, gap = _sweep(
            data, indices, bounds, table, active, coef, sums, constants, patience
        )
        patience = _PATIENCE * worst
        sums[2] += intercept_rate * sums[0]
        for h in range(len(heavy_columns)):
            weight = coef[heavy_columns[h]] - sums[0] * heavy[MEAN, h]
            heavy[PUSH, h] = push = heavy[LOST, h] * (weight - heavy[ANCHOR, h])
            heavy[ANCHOR, h] = weight
            coef[heavy_columns[h]] += push
            sums[1] += push * heavy[MEAN, h]
        if not gap > aim or visits >= most_visits:
            return kept, patience, gap, visits


@kernel
def _sweep(
    data: Array,
    indices: Array | None,
    bounds: Array,
    table: Array,
    order: Array,
    coef: Array,
    sums: Array,
    constants: tuple[float, float, float, float],
    patience: float,
) -> tuple[int, float, float]:
    """Minimise over each variable in `order`, and keep there those that may move again.

    `coef` is `beta @ X`; `sums` holds `sum(beta)`, `coef @ mean` and the offset. They give the
    prediction for a centred row without filling in its zeros. Returns the number of variables kept,
    the largest breach of the KKT conditions, and the duality gap that the sweep met on its way.
    """
    epsilon, mean_square, stiffness, overshoot = constants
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
