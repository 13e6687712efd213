"""The product of a centred dense matrix and a few vectors, without a centred copy.

BLAS would repack the large matrix, which costs more than the sums when the vectors are few.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, Code, aligned_zeros, lanes_of, written

# Totals for LANES rows and this many registers of vectors fill the registers
_PANEL = 3
# AVX2 has sixteen, so there a whole panel leaves room for the centre only with a row fewer
_ROWS_OF_A_WHOLE_PANEL = LANES if LANES == 8 else LANES - 1
# The rows of B that are packed at a time, to stay in the cache
_RUN = 256


def product(
    A: Array, centre: Array, B: Array, order: Any, *, by_row: bool, dtype: Any = np.float64
) -> Array:
    """`(A - centre) @ B` in the given order, with a centre for each row of A or for each column.

    It is computed in `dtype`, which is no narrower than A's.
    """
    if len(B) != A.shape[1] or len(centre) != A.shape[not by_row]:
        raise ValueError(f"cannot multiply {A.shape}, less {centre.shape}, by {B.shape}")
    out, centre = np.zeros((len(A), B.shape[1]), dtype, order), np.ascontiguousarray(centre, dtype)
    centres = (centre, None) if by_row else (None, centre)
    _for_any_strides(A.dtype, out.dtype, by_row)(A, *centres, np.asarray(B, dtype), out)
    return out


@functools.cache
def _for_any_strides(stored: Any, computed: Any, by_row: bool) -> Any:
    """Left to itself, Numba would compile the kernel again for each mix of layouts."""
    A, B = (types.Array(from_dtype(dtype), 2, "A", readonly=True) for dtype in (stored, computed))
    centre = B.copy(ndim=1, layout="C")
    centres = (centre, types.none) if by_row else (types.none, centre)
    dispatcher: Any = _add_product
    return dispatcher.compile((A, *centres, B, B.copy(readonly=False)))


@kernel
def _add_product(
    A: Array, row_centre: Array | None, column_centre: Array | None, B: Array, out: Array
) -> None:
    (height, depth), count, span = A.shape, B.shape[1], LANES * 8 // out.itemsize
    run = depth if depth < _RUN else _RUN
    # An odd number of cache lines a row keeps the rows out of each other's cache sets
    packed = aligned_zeros(run, -(-count // span) * LANES | 8).view(out.dtype)
    totals = aligned_zeros(LANES, _PANEL * LANES).view(out.dtype)
    # What to prefetch: the next run of the same rows of A if they are few, or else the next rows
    down, across = (0, run) if A.strides[0] < A.strides[1] < 4096 else (3 * LANES, 0)
    step = _ROWS_OF_A_WHOLE_PANEL if count > (_PANEL - 1) * span else LANES
    for first in range(0, depth, run):
        length = run if first + run < depth else depth - first
        _pack(B, packed, first, length)
        for top in range(0, height, step):
            bottom = top + step if top + step < height else height
            for left in range(0, count, _PANEL * span):
                place = (top, bottom, left, first, length, down, across)
                _add_panel(A, row_centre, column_centre, packed, totals, out, place)


@intrinsic
def _pack(_: Any, B: Any, packed: Any, first: Any, length: Any) -> Any:
    """`packed[:length] = B[first : first + length]`, with B's last column as the padding."""

    def write(code: Code, _: Any, __: Any, first: Any, length: Any) -> None:
        builder, size, count = code.builder, cgutils.intp_t, code.shape(0)[1]
        with cgutils.for_range_slice(builder, size(0), count, size(LANES)) as (left, _):
            last = code.plus(count, -1)
            columns = [code.least(code.plus(left, lane), last) for lane in range(LANES)]
            with cgutils.for_range(builder, length) as loop:
                row = builder.add(first, loop.index)
                for lane, column in enumerate(columns):
                    code.store(code.item(0, row, column), 1, loop.index, code.plus(left, lane))

    return types.void(B, packed, types.intp, types.intp), written(write)


@intrinsic
def _add_panel(
    _: Any, A: Any, row_centre: Any, column_centre: Any, B: Any, totals: Any, out: Any, place: Any
) -> Any:
    """Add `(A - centre)[top:bottom, first : first + length] @ B[:, left:]`, for a panel."""
    span = lanes_of(out.dtype)

    def write(code: Code, *arguments: Any) -> None:
        builder, size = code.builder, cgutils.intp_t
        top, bottom, left, first, length, *ahead = cgutils.unpack_tuple(builder, arguments[-1])
        (down, across), count = ahead, code.shape(5)[1]
        rows = [code.least(code.plus(top, i), code.plus(bottom, -1)) for i in range(LANES)]
        columns = code.least(builder.sub(count, left), size(_PANEL * span))

        def of_A(step: Any, i: int) -> Any:
            j = builder.add(first, step)
            if i == 0:  # Whichever way A is laid out, this touches each cache line to come
                ahead = builder.add(builder.and_(j, size(LANES - 1)), down)
                code.prefetch(0, builder.add(top, ahead), builder.add(j, across))
            centre = code.item(2, j) if row_centre == types.none else code.item(1, rows[i])
            return code.subtract(
                *(code.repeated(x, span) for x in (code.item(0, rows[i], j), centre))
            )

        def of_B(step: Any, part: int) -> Any:
            return code.load(3, step, code.plus(left, part * span), count=span)

        array = code.context.make_array(out)(code.context, builder, arguments[5])
        stride = builder.extract_value(array.strides, 1)
        in_rows = builder.icmp_signed("==", stride, size(out.dtype.bitwidth // 8))
        needed = builder.udiv(code.plus(columns, span - 1), size(span))
        for parts in range(1, _PANEL + 1):
            with builder.if_then(builder.icmp_signed("==", needed, size(parts))):
                height = LANES if parts < _PANEL else _ROWS_OF_A_WHOLE_PANEL
                sums = code.outer_products(length, of_A, of_B, height, parts, out.dtype)
                for i in range(LANES):
                    for part, total in enumerate(sums[min(i, height - 1)]):
                        code.store(total, 4, i, part * span)
        # Without AVX-512, a masked store is slower than a few plain ones
        registers = needed if LANES == 8 else builder.udiv(columns, size(span))
        registers = builder.select(in_rows, registers, size(0))
        # Rows past the end repeat the last one, so all are read before any is written
        with cgutils.for_range(builder, registers) as loop:
            at = builder.mul(loop.index, size(span))
            column = builder.add(left, at)
            totals = [code.load(4, i, at, count=span) for i in range(LANES)]
            if LANES == 8:
                places = [code.address(5, row, column) for row in rows]
                _add_first_lanes(code, places, totals, builder.sub(columns, at))
            else:
                before = [code.load(5, row, column, count=span) for row in rows]
                for row, old, total in zip(rows, before, totals, strict=True):
                    code.store(builder.fadd(old, total), 5, row, column)
        done = builder.mul(registers, size(span))
        with cgutils.for_range_slice(builder, done, columns, size(1)) as (at, _):
            column = builder.add(left, at)
            updated = [
                builder.fadd(code.item(5, row, column), code.item(4, i, at))
                for i, row in enumerate(rows)
            ]
            for row, value in zip(rows, updated, strict=True):
                code.store(value, 5, row, column)

    return types.void(A, row_centre, column_centre, B, totals, out, place), written(write)


def _add_first_lanes(code: Code, addresses: list[Any], vectors: list[Any], count: Any) -> None:
    """Add up to `count` lanes of each vector at its address. All are read before any is written."""
    builder, kind, word = code.builder, vectors[0].type, cgutils.int32_t
    lanes = ir.VectorType(word, kind.count)(list(range(kind.count)))
    mask = builder.icmp_signed("<", lanes, code.repeated(builder.trunc(count, word), kind.count))

    def masked(name: str, result: Any, *given: Any) -> Any:
        name = f"llvm.masked.{name}.v{kind.count}{kind.element.intrinsic_name}.p0"
        function = ir.FunctionType(result, [value.type for value in given])
        return builder.call(cgutils.get_or_insert_function(builder.module, function, name), given)

    before = [masked("load", kind, address, word(4), mask, kind(None)) for address in addresses]
    for address, old, vector in zip(addresses, before, vectors, strict=True):
        masked("store", ir.VoidType(), builder.fadd(old, vector), address, word(4), mask)
