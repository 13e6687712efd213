"""Products with rows `start:stop` of a dense matrix, centred and widened to float64 on the way.

Kernels take the whole matrix because a slice of a column-major one is not contiguous.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 4


@kernel
def matvec_by_rows(X: Array, start: int, centre: Array, coef: Array, out: Array) -> None:
    rows = X[start : start + len(out)]
    quarter = len(out) // 4
    # Four rows share each load of centre and coef. Far apart, they are four streams to prefetch
    for i in range(quarter):
        a = b = c = d = 0.0
        for j in range(len(coef)):
            a += _minus(rows[i, j], centre[j]) * coef[j]
            b += _minus(rows[i + quarter, j], centre[j]) * coef[j]
            c += _minus(rows[i + 2 * quarter, j], centre[j]) * coef[j]
            d += _minus(rows[i + 3 * quarter, j], centre[j]) * coef[j]
        out[i], out[i + quarter], out[i + 2 * quarter], out[i + 3 * quarter] = a, b, c, d
    for i in range(4 * quarter, len(out)):
        a = 0.0
        for j in range(len(coef)):
            a += _minus(rows[i, j], centre[j]) * coef[j]
        out[i] = a


@kernel
def rmatvec_by_rows(X: Array, start: int, centre: Array, values: Array, out: Array) -> None:
    rows = X[start : start + len(values)]
    whole = len(values) - len(values) % 4
    for i in range(0, whole, 4):
        a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
        for j in range(len(out)):
            out[j] += (
                _minus(rows[i, j], centre[j]) * a
                + _minus(rows[i + 1, j], centre[j]) * b
                + _minus(rows[i + 2, j], centre[j]) * c
                + _minus(rows[i + 3, j], centre[j]) * d
            )
    for i in range(whole, len(values)):
        for j in range(len(out)):
            out[j] += _minus(rows[i, j], centre[j]) * values[i]


@kernel
def matvec_by_columns(X: Array, start: int, centre: Array, coef: Array, out: Array) -> None:
    for j in range(len(coef)):
        column, middle, factor = X[start : start + len(out), j], centre[j], coef[j]
        for i in range(len(out)):
            out[i] += _minus(column[i], middle) * factor


@kernel
def rmatvec_by_columns(X: Array, start: int, centre: Array, values: Array, out: Array) -> None:
    for j in range(len(out)):
        column, total = X[start : start + len(values), j], 0.0
        for i in range(len(values)):
            total += _minus(column[i], centre[j]) * values[i]
        out[j] = total


@kernel
def squares(X: Array, start: int, centre: Array, weight: Array, out: Array) -> None:
    rows = X[start : start + len(weight)]
    if X.flags.c_contiguous:
        for i in range(len(weight)):
            for j in range(len(out)):
                out[j] += _minus(rows[i, j], centre[j]) ** 2 * weight[i]
    else:
        for j in range(len(out)):
            column, total = X[start : start + len(weight), j], 0.0
            for i in range(len(weight)):
                total += _minus(column[i], centre[j]) ** 2 * weight[i]
            out[j] = total


@kernel
def pack(
    X: Array, start: int, count: int, centre: Array, weight: Array, extra: Array, out: Array
) -> None:
    """Write `count` rows of `sqrt(weight) * [X - centre, extra, 1]`. No weights means all 1."""
    rows, width = X[start : start + count], len(centre)
    last = width + extra.shape[1]
    for i in range(count):
        root = np.sqrt(weight[i]) if len(weight) else 1.0
        if X.flags.c_contiguous:
            for j in range(width):
                out[i, j] = _minus(rows[i, j], centre[j]) * root
        for j in range(extra.shape[1]):
            out[i, width + j] = extra[i, j] * root
        out[i, last] = root
    if not X.flags.c_contiguous:
        for j in range(width):
            column = X[start : start + count, j]
            for i in range(0, count, 8):  # Runs this short defeat the processor's own prefetching
                _prefetch(column, i + count)
            for i in range(count):
                out[i, j] = _minus(column[i], centre[j]) * out[i, last]


@kernel
def gram(X: Array, start: int, stop: int, centre: Array, weight: Array, extra: Array) -> Array:
    """The Gram matrix of what `pack` writes, a few dozen rows at a time so that they stay in cache.

    BLAS repacks its input and reaches a third to a half of this speed on narrow matrices.
    """
    size = len(centre) + extra.shape[1] + 1
    padded = -(-size // LANES) * LANES
    height = min(max(3072 // padded, 64), stop - start)
    # An odd number of cache lines a row keeps the rows out of each other's cache sets
    tile = _aligned_zeros(height, padded | 8)
    out = _aligned_zeros(padded, padded)
    for first in range(0, stop - start, max(height, 1)):
        count = min(height, stop - start - first)
        pack(X, start + first, count, centre, weight[first:], extra[first:], tile)
        for i in range(0, padded, LANES):
            for j in range(i, padded, 3 * LANES):
                if padded - j >= 3 * LANES:
                    _add_three_squares(tile, count, i, j, out)
                elif padded - j == 2 * LANES:
                    _add_two_squares(tile, count, i, j, out)
                else:
                    _add_one_square(tile, count, i, j, out)
    for i in range(size):
        for j in range(i):
            out[i, j] = out[j, i]
    return out[:size, :size]


@kernel
def _aligned_zeros(height: int, width: int) -> Array:
    memory = np.zeros(height * width + 8)
    skip = -(np.int64(memory.ctypes.data) // 8) % 8
    return memory[skip : skip + height * width].reshape(height, width)


@intrinsic
def _minus(_: Any, value: Any, centre: Any) -> Any:
    """`value - centre`, rounded now. Reordering it would undo the point of centring."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = context.cast(builder, arguments[0], value, types.float64)
        # Numba adds its own flags only to instructions that have none
        return builder.fsub(wide, arguments[1], flags=["contract"])

    return types.float64(value, types.float64), generate


@intrinsic
def _prefetch(_: Any, vector: Any, index: Any) -> Any:
    """Start to bring `vector[index]` into the cache. Past the end of memory, nothing happens."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(vector)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_second_level, as_data = map(cgutils.int32_t, (0, 2, 1))
        builder.call(prefetch, [address, for_reading, into_second_level, as_data])

    return types.void(vector, types.intp), generate


def _square_adder(squares: int) -> Any:
    """Make `add(tile, count, i, j, out)`: `out[I, J] += tile[:count, I].T @ tile[:count, J]`.

    I is LANES columns from i, and J is `squares` times as many from j. The totals stay in vector
    registers throughout, which the compiler does not arrange by itself.
    """
    vector = ir.VectorType(ir.DoubleType(), LANES)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [0] * LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile, count, i, j, out = arguments

        def address(matrix: Any, row: Any, column: Any, down: int = 0, right: int = 0) -> Any:
            array = context.make_array(signature.args[0])(context, builder, matrix)
            index = [builder.add(row, row.type(down)), builder.add(column, column.type(right))]
            return cgutils.get_item_pointer(context, builder, signature.args[0], array, index)

        def lanes(*position: Any) -> Any:
            return builder.bitcast(address(*position), vector.as_pointer())

        totals = {
            (down, square): cgutils.alloca_once_value(builder, vector(None))
            for down in range(LANES)
            for square in range(squares)
        }
        with cgutils.for_range(builder, count) as row:
            rights = [
                builder.load(lanes(tile, row.index, j, 0, square * LANES), align=8)
                for square in range(squares)
            ]
            for down in range(LANES):
                left = builder.load(address(tile, row.index, i, 0, down))
                left = builder.insert_element(vector(None), left, ir.IntType(32)(0))
                left = builder.shuffle_vector(left, left, first_lane)
                for square, right in enumerate(rights):
                    total = totals[down, square]
                    product = builder.fmul(left, right, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), product, flags=["contract"]), total
                    )
        for (down, square), total in totals.items():
            target = lanes(out, i, j, down, square * LANES)
            updated = builder.fadd(builder.load(target, align=8), builder.load(total))
            builder.store(updated, target, align=8)

    @intrinsic
    def add(_: Any, tile: Any, count: Any, i: Any, j: Any, out: Any) -> Any:
        return types.void(tile, types.intp, types.intp, types.intp, out), generate

    return add


_add_one_square, _add_two_squares, _add_three_squares = map(_square_adder, (1, 2, 3))
