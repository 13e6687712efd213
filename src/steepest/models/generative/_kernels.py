"""Loops over scores, which have a row for each class and a column for each row of X."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES

STRIP = 3 * LANES


@kernel
def best_classes(scores: Array, out: Array) -> bool:
    """Write each column's best class, and say if all were clear. `scores[0]` is overwritten.

    A single row of scores holds the log-odds of the second class.
    """
    top, spoilt = scores[0], 0
    for i in range(len(out)):
        out[i] = len(scores) == 1 and top[i] > 0
    for k in range(1, len(scores)):
        row = scores[k]
        for i in range(len(out)):
            out[i] = k if row[i] > top[i] else out[i]
            top[i] = row[i] if row[i] > top[i] or row[i] != row[i] else top[i]
    for i in range(len(out)):
        spoilt += not abs(top[i]) < np.inf
    return spoilt == 0


@kernel
def whitened_distances(
    X: Array, centre: Array, panels: Array, lengths: Array, means: Array, out: Array
) -> None:
    """Add `|axes @ (x - centre) - mean| ** 2` for each class to `out`, STRIP rows at a time.

    A class's axes come LANES at a time in `panels`, whose columns past `lengths` are zero. Most
    are triangular, so this is half the work of a matrix product, and it writes nothing out.
    """
    strip, totals = np.zeros((len(centre), STRIP)), np.empty(STRIP)
    for first in range(0, len(X), STRIP):
        rows = X[first : first + STRIP]
        for i in range(len(rows)):
            for j in range(len(centre)):
                strip[j, i] = rows[i, j] - centre[j]
        for k in range(len(panels)):
            for i in range(STRIP):
                totals[i] = 0.0
            for p in range(panels.shape[1]):
                _add_squared_products(panels[k, p], strip, lengths[k, p], means[k, p], totals)
            for i in range(len(rows)):
                out[k, first + i] += totals[i]


@intrinsic
def _add_squared_products(
    _: Any, panel: Any, strip: Any, length: Any, mean: Any, totals: Any
) -> Any:
    """`totals += ((panel[:length].T @ strip[:length] - mean[:, None]) ** 2).sum(axis=0)`.

    The products stay in vector registers, which the compiler does not arrange by itself.
    """
    vector, fused = ir.VectorType(ir.DoubleType(), LANES), ["contract"]
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [0] * LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(argument: int, step: int, row: Any = None, width: int = 0) -> Any:
            kind = context.make_array(signature.args[argument])
            data = kind(context, builder, arguments[argument]).data
            if row is not None:
                data = builder.gep(data, [builder.mul(row, row.type(width))])
            return builder.gep(data, [cgutils.intp_t(step)])

        def lanes(*position: Any) -> Any:
            return builder.bitcast(address(*position), vector.as_pointer())

        def repeated(*position: Any) -> Any:
            value = builder.load(address(*position))
            value = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(value, value, first_lane)

        def add_product(total: Any, left: Any, right: Any) -> None:
            product = builder.fmul(left, right, flags=fused)
            added = builder.fadd(builder.load(total, align=8), product, flags=fused)
            builder.store(added, total, align=8)

        parts = range(0, STRIP, LANES)
        products = {
            (axis, part): cgutils.alloca_once_value(builder, builder.fneg(repeated(3, axis)))
            for axis in range(LANES)
            for part in parts
        }
        with cgutils.for_range(builder, arguments[2]) as loop:
            rows = {
                part: builder.load(lanes(1, part, loop.index, STRIP), align=8) for part in parts
            }
            for axis in range(LANES):
                factor = repeated(0, axis, loop.index, LANES)
                for part in parts:
                    add_product(products[axis, part], factor, rows[part])
        for (_, part), product in products.items():
            value = builder.load(product)
            add_product(lanes(4, part), value, value)

    return types.void(panel, strip, types.intp, mean, totals), generate


@kernel
def add_log_densities(values: Array, mean: Array, deviation: Array, scores: Array) -> None:
    """Add each class's Gaussian log density at the values that are not gaps."""
    for k in range(len(scores)):
        row, centre, scale = scores[k], mean[k], 1 / deviation[k]
        peak = np.log(scale / np.sqrt(2 * np.pi))
        for i in range(len(values)):
            z = (values[i] - centre) * scale
            row[i] += peak - 0.5 * z * z if values[i] == values[i] else 0.0
