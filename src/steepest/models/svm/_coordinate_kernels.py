"""One sweep of dual coordinate descent over compressed sparse rows."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

# The columns of `table`, which keeps a row's numbers in one cache line
BETA, TARGET, LOW, HIGH, CURVATURE, ALONG_MEAN, SOFTNESS = range(7)
_AHEAD = 4


@kernel
def describe_rows(data: Array, indices: Array, bounds: Array, mean: Array, table: Array) -> None:
    for i in range(len(table)):
        square = along = 0.0
        for k in range(bounds[i], bounds[i + 1]):
            square += data[k] * data[k]
            along += data[k] * mean[indices[k]]
        table[i, CURVATURE], table[i, ALONG_MEAN] = square - 2 * along, along


@kernel
def sweep(
    data: Array,
    indices: Array,
    bounds: Array,
    table: Array,
    order: Array,
    coef: Array,
    sums: Array,
    constants: tuple[float, float, float],
    patience: float,
) -> tuple[int, float, float]:
    """Minimise over each variable in `order`, and keep there those that may move again.

    `coef` is `beta @ X`; `sums` holds `sum(beta)`, `coef @ mean` and the offset. They give the
    prediction for a centred row without filling in its zeros. Returns the number of variables kept,
    the largest breach of the KKT conditions, and the duality gap that the sweep met on its way.
    """
    epsilon, mean_square, stiffness = constants
    total, along_mean, offset = sums[0], sums[1], sums[2]
    kept, worst, gap, last = 0, 0.0, 0.0, len(order) - 1
    for place in range(len(order)):
        _prefetch(bounds, order[min(place + 2 * _AHEAD, last)])
        coming = order[min(place + _AHEAD, last)]
        _prefetch(table, 8 * coming)
        for k in range(np.int64(bounds[coming]), np.int64(bounds[coming + 1]), 16):
            _prefetch(indices, k)
            _prefetch(data, k)
            _prefetch(data, k + 8)
        i, product = order[place], 0.0
        for k in range(bounds[i], bounds[i + 1]):
            product += data[k] * coef[indices[k]]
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
            aim = beta + error / table[i, CURVATURE]
            corner = epsilon / table[i, CURVATURE]
            aim = min(max(aim - min(max(aim, -corner), corner), low), high)
            table[i, BETA], step = aim, aim - beta
            total += step
            along_mean += step * along
            for k in range(bounds[i], bounds[i + 1]):
                coef[indices[k]] += step * data[k]
    sums[0], sums[1] = total, along_mean
    return kept, worst, gap


@intrinsic
def _prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to load a cell. Rows come in random order, which the processor cannot foresee."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cells = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(cells, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate
