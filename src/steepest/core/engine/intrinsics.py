"""What kernels need of the processor, and Numba does not offer.

Numba's cache does not notice a change to this file: after one, delete the `*.nbi` files.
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
def aligned_zeros(height: int, width: int) -> Array:
    memory = np.zeros(height * width + 8)
    skip = -(np.int64(memory.ctypes.data) // 8) % 8
    return memory[skip : skip + height * width].reshape(height, width)


@intrinsic
def minus(_: Any, value: Any, centre: Any) -> Any:
    """`value - centre`, rounded now. Reordering it would undo the point of centring."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = context.cast(builder, arguments[0], value, types.float64)
        # Numba adds its own flags only to instructions that have none
        return builder.fsub(wide, arguments[1], flags=["contract"])

    return types.float64(value, types.float64), generate


@intrinsic
def prefetch(_: Any, vector: Any, index: Any) -> Any:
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


add_one_square, add_two_squares, add_three_squares = map(_square_adder, (1, 2, 3))
