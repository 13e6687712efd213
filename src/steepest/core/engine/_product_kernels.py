"""The product of a centred dense matrix and a few vectors, without a centred copy.

BLAS would repack the large matrix, which costs more than the sums when the vectors are few.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, aligned_zeros

# Totals for LANES rows and this many vectors fill the registers
_PANEL = 3 * LANES
# The rows of B that are packed at a time, to stay in the cache
_RUN = 256


def product(A: Array, centre: Array, B: Array, order: Any, *, by_row: bool) -> Array:
    """`(A - centre) @ B` in the given order, with a centre for each row of A or for each column."""
    if len(B) != A.shape[1] or len(centre) != A.shape[not by_row]:
        raise ValueError(f"cannot multiply {A.shape}, less {centre.shape}, by {B.shape}")
    out, centre = np.zeros((len(A), B.shape[1]), order=order), np.ascontiguousarray(centre, float)
    centres = (centre, None) if by_row else (None, centre)
    _for_any_strides(A.itemsize, by_row)(A, *centres, np.asarray(B, float), out)
    return out


@functools.cache
def _for_any_strides(itemsize: int, by_row: bool) -> Any:
    """Left to itself, Numba would compile the kernel again for each mix of layouts."""
    A = types.Array(types.float64 if itemsize == 8 else types.float32, 2, "A", readonly=True)
    centre, B = A.copy(types.float64, 1, "C"), A.copy(types.float64)
    centres = (centre, types.none) if by_row else (types.none, centre)
    dispatcher: Any = _add_product
    return dispatcher.compile((A, *centres, B, B.copy(readonly=False)))


@kernel
def _add_product(
    A: Array, row_centre: Array | None, column_centre: Array | None, B: Array, out: Array
) -> None:
    (height, depth), count = A.shape, B.shape[1]
    run = depth if depth < _RUN else _RUN
    packed, totals = aligned_zeros(run, -(-count // LANES) * LANES), aligned_zeros(LANES, _PANEL)
    # What to prefetch: the next run of the same rows of A if they are few, or else the next rows
    down, across = (0, run) if A.strides[0] < A.strides[1] < 4096 else (3 * LANES, 0)
    for first in range(0, depth, run):
        length = run if first + run < depth else depth - first
        _pack(B, packed, first, length)
        for top in range(0, height, LANES):
            for left in range(0, count, _PANEL):
                place = (top, left, first, length, down, across)
                _add_panel(A, row_centre, column_centre, packed, totals, out, place)


class _Code:
    """Writes the instructions that reach into an intrinsic's arrays, which go by position."""

    vector = ir.VectorType(ir.DoubleType(), LANES)

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._context, self._builder = context, builder
        self._kinds, self._arguments = signature.args, arguments

    def shape(self, array: int) -> Any:
        return cgutils.unpack_tuple(self._builder, self._array(array).shape)

    def address(self, array: int, *index: Any) -> Any:
        index = tuple(cgutils.intp_t(i) if isinstance(i, int) else i for i in index)
        return cgutils.get_item_pointer(
            self._context, self._builder, self._kinds[array], self._array(array), index
        )

    def lanes(self, array: int, *index: Any) -> Any:
        return self._builder.bitcast(self.address(array, *index), self.vector.as_pointer())

    def repeated(self, array: int, *index: Any) -> Any:
        value = self._builder.load(self.address(array, *index))
        kind, first_lane = (ir.VectorType(lane, LANES) for lane in (value.type, cgutils.int32_t))
        value = self._builder.insert_element(kind(None), value, cgutils.int32_t(0))
        value = self._builder.shuffle_vector(value, value, first_lane(None))
        return value if kind == self.vector else self._builder.fpext(value, self.vector)

    def prefetch(self, array: int, *index: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        call = cgutils.get_or_insert_function(self._builder.module, kind, "llvm.prefetch.p0")
        address = self._builder.bitcast(self.address(array, *index), cgutils.voidptr_t)
        self._builder.call(call, [address, *map(cgutils.int32_t, (0, 2, 1))])

    def least(self, first: Any, second: Any) -> Any:
        return self._builder.select(self._builder.icmp_signed("<", first, second), first, second)

    def _array(self, array: int) -> Any:
        kind = self._context.make_array(self._kinds[array])
        return kind(self._context, self._builder, self._arguments[array])


@intrinsic
def _pack(_: Any, B: Any, packed: Any, first: Any, length: Any) -> Any:
    """`packed[:length] = B[first : first + length]`, with B's last column as the padding."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code, size = _Code(context, builder, signature, arguments), cgutils.intp_t
        count = code.shape(0)[1]
        with cgutils.for_range_slice(builder, size(0), count, size(LANES)) as (left, _):
            last = builder.sub(count, size(1))
            columns = [code.least(builder.add(left, size(lane)), last) for lane in range(LANES)]
            with cgutils.for_range(builder, arguments[3]) as loop:
                row = builder.add(arguments[2], loop.index)
                for lane, column in enumerate(columns):
                    target = code.address(1, loop.index, builder.add(left, size(lane)))
                    builder.store(builder.load(code.address(0, row, column)), target)

    return types.void(B, packed, types.intp, types.intp), generate


@intrinsic
def _add_panel(
    _: Any, A: Any, row_centre: Any, column_centre: Any, B: Any, totals: Any, out: Any, place: Any
) -> Any:
    """Add `(A - centre)[top : top + LANES, first : first + length] @ B[:, left : left + _PANEL]`.

    The sums stay in vector registers, which the compiler does not arrange by itself.
    """
    by_row, size, fused = row_centre != types.none, cgutils.intp_t, ["contract"]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        top, left, first, length, down, across = cgutils.unpack_tuple(builder, arguments[6])
        height, count = code.shape(5)
        bottom = builder.sub(height, size(1))
        rows = [code.least(builder.add(top, size(row)), bottom) for row in range(LANES)]
        columns = code.least(builder.sub(count, left), size(_PANEL))

        def add_up(parts: range) -> None:
            zero = code.vector(None)
            sums = [[cgutils.alloca_once_value(builder, zero) for _ in parts] for _ in rows]
            with cgutils.for_range(builder, length) as loop:
                j = builder.add(first, loop.index)
                # Whichever way A is laid out, this touches each cache line to come
                ahead = builder.add(builder.and_(j, size(LANES - 1)), down)
                code.prefetch(0, builder.add(top, ahead), builder.add(j, across))
                factors = [
                    builder.load(code.lanes(3, loop.index, builder.add(left, size(part))), align=8)
                    for part in parts
                ]
                shared = None if by_row else code.repeated(2, j)
                for row, own in zip(rows, sums, strict=True):
                    centre = code.repeated(1, row) if by_row else shared
                    # Without the flag to reassociate, centring comes first
                    value = builder.fsub(code.repeated(0, row, j), centre, flags=fused)
                    for factor, total in zip(factors, own, strict=True):
                        term = builder.fmul(value, factor, flags=fused)
                        builder.store(builder.fadd(builder.load(total), term, flags=fused), total)
            for row, own in enumerate(sums):
                for part, total in zip(parts, own, strict=True):
                    builder.store(builder.load(total), code.lanes(4, row, part), align=8)

        needed = builder.and_(builder.add(columns, size(LANES - 1)), size(-LANES))
        for width in range(LANES, _PANEL + 1, LANES):
            with builder.if_then(builder.icmp_signed("==", needed, size(width))):
                add_up(range(0, width, LANES))
        with cgutils.for_range(builder, columns) as loop:
            # Rows past the end repeat the last one, so all are read before any is written
            targets = [code.address(5, row, builder.add(left, loop.index)) for row in rows]
            updated = [
                builder.fadd(builder.load(target), builder.load(code.address(4, row, loop.index)))
                for row, target in enumerate(targets)
            ]
            for target, value in zip(targets, updated, strict=True):
                builder.store(value, target)

    return types.void(A, row_centre, column_centre, B, totals, out, place), generate
