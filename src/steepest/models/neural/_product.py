"""Products of matrices, for kernels.

BLAS would repack both sides at every step, which on a mini-batch costs about as much as the sums.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.engine.intrinsics import LANES, Code, written

# A patch of the result is as large as the vector registers can hold
_PATCH_ROWS, _PATCH_VECTORS = 6, LANES // 2
# Rows of the right side that are used at a time, so that a band of them stays in the cache
_RUN = 512

# The places of `multiply`'s arrays
_LEFT, _RIGHT, _OUT = range(3)


@intrinsic
def add_multiple(
    _: Any, factor: Any, source: Any, start: Any, target: Any, place: Any, count: Any
) -> Any:
    """`target[place:][:count] += factor * source[start:][:count]`, in whole registers.

    On so short a row, the compiler's own loop would spend most of its time on set-up.
    """
    whole, lanes = types.intp, LANES * 64 // target.dtype.bitwidth

    def write(code: Code, factor: Any, _: Any, start: Any, __: Any, place: Any, count: Any) -> None:
        builder, factor = code.builder, code.repeated(factor, lanes)
        with cgutils.for_range_slice(builder, count.type(0), count, count.type(lanes)) as (j, _):
            added, at = code.load(1, builder.add(start, j), count=lanes), builder.add(place, j)
            code.store(code.add_product(code.load(3, at, count=lanes), factor, added), 3, at)

    return types.void(target.dtype, source, whole, target, whole, whole), written(write)


@intrinsic
def multiply(_: Any, left: Any, right: Any, out: Any, steps: Any, shape: Any, add: Any) -> Any:
    """`out = left @ right`, or `+=` if `add`. The arrays are flat.

    `shape` is (height, depth, width) and `steps` is (down, along, stride). `left[i, k]` lies at
    `i * down + k * along`, and the rows of the other two are `stride` apart.
    """

    def call(code: Code, *arguments: Any) -> None:
        """One copy of the long code serves every call."""
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        name = f"multiply_{left.dtype}"
        function = cgutils.get_or_insert_function(code.builder.module, kind, name)
        if function.is_declaration:
            function.linkage = "internal"
            function.attributes.add("noinline")
            builder = ir.IRBuilder(function.append_basic_block())
            written(_write_product)(code.context, builder, signature, function.args)
            builder.ret_void()
        code.builder.call(function, arguments)

    three = types.UniTuple(types.intp, 3)
    signature = types.void(left, right, out, three, three, types.intp)
    return signature, written(call)


def _write_product(code: Code, *arguments: Any) -> None:
    builder, whole, dtype = code.builder, cgutils.intp_t, code.kinds[_OUT].dtype
    down, along, stride = cgutils.unpack_tuple(builder, arguments[3])
    height, depth, width = cgutils.unpack_tuple(builder, arguments[4])
    lanes = LANES * 64 // dtype.bitwidth
    zero, band = (
        ir.VectorType(code.context.get_value_type(dtype), lanes)(None),
        _PATCH_VECTORS * lanes,
    )

    def places(row: Any, column: Any, count: int) -> list[Any]:
        start = builder.add(builder.mul(row, stride), column)
        return [code.plus(start, place * lanes) for place in range(count)]

    def patch(first: Any, top: Any, column: Any, count: int) -> None:
        # A patch that overhangs the last row does that row again
        rows = [code.least(code.plus(top, i), code.plus(height, -1)) for i in range(_PATCH_ROWS)]
        starts = [builder.mul(row, down) for row in rows]
        targets = [target for row in rows for target in places(row, column, count)]
        totals = [cgutils.alloca_once_value(builder, zero) for _ in targets]
        for target in targets:
            code.prefetch(_OUT, builder.add(target, builder.mul(stride, whole(_PATCH_ROWS))))
        with builder.if_then(cgutils.is_not_null(builder, builder.or_(arguments[5], first))):
            for total, target in zip(totals, targets, strict=True):
                builder.store(code.load(_OUT, target, count=lanes), total)
        # Each patch asks for one line of every row of the next band
        line = builder.urem(builder.udiv(top, whole(_PATCH_ROWS)), whole(_PATCH_VECTORS))
        ahead = code.plus(builder.mul(line, whole(lanes)), band)
        stop = code.least(code.plus(first, _RUN), depth)
        with cgutils.for_range(builder, stop, start=first) as loop:
            sources = places(loop.index, column, count)
            code.prefetch(_RIGHT, builder.add(sources[0], ahead))
            factors = [code.load(_RIGHT, source, count=lanes) for source in sources]
            for i, start in enumerate(starts):
                value = code.item(_LEFT, builder.add(start, builder.mul(loop.index, along)))
                value = code.repeated(value, lanes)
                for total, factor in zip(totals[i * count :], factors, strict=False):
                    builder.store(code.add_product(builder.load(total), value, factor), total)
        for total, target in zip(totals, targets, strict=True):
            code.store(builder.load(total), _OUT, target)

    with (
        cgutils.for_range_slice(builder, whole(0), depth, whole(_RUN)) as (first, _),
        cgutils.for_range_slice(builder, whole(0), width, whole(band)) as (column, _),
    ):
        remaining = code.least(builder.sub(width, column), whole(band))
        needed = builder.udiv(code.plus(remaining, lanes - 1), whole(lanes))
        for count in range(1, _PATCH_VECTORS + 1):
            with (
                builder.if_then(builder.icmp_signed("==", needed, whole(count))),
                cgutils.for_range_slice(builder, whole(0), height, whole(_PATCH_ROWS)) as (top, _),
            ):
                patch(first, top, column, count)
