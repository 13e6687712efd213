"""The upper half of `tile.T @ tile`, a few squares of vector registers at a time."""

import itertools
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, Code, lanes_of, prefetch, written

_SQUARES = 3  # Their totals fill the registers


@kernel
def add_gram(tile: Array, count: int, out: Array, coming: Array | None, ahead: int) -> None:
    """Add that of `count` rows, and meanwhile fetch `ahead` values from `coming` on.

    `out` is float64, and as wide as a whole number of the tile's registers.
    """
    padded, span, fetched = out.shape[1], LANES * 8 // tile.itemsize, 0
    for stop in range(padded, 0, -_SQUARES * span):
        # These columns stay in the first cache while the others pass
        for i in range(0, stop, LANES):
            if coming is not None:
                for _ in range(min(32, (ahead - fetched) // 8)):
                    prefetch(coming, fetched)
                    fetched += 8
            j = max(i - i % span, stop - _SQUARES * span)
            _add_squares(tile, count, i, j, (stop - j) // span, out)


@intrinsic
def _add_squares(_: Any, tile: Any, count: Any, i: Any, j: Any, squares: Any, out: Any) -> Any:
    """`out[I, J] += tile[:count, I].T @ tile[:count, J]`.

    I is LANES columns from i, and J is `squares` registers of them from j.
    """
    span = lanes_of(tile.dtype)

    def write(code: Code, _: Any, count: Any, i: Any, j: Any, squares: Any, __: Any) -> None:
        builder = code.builder

        def left(row: Any, down: int) -> Any:
            return code.repeated(code.item(0, row, code.plus(i, down)), span)

        def right(row: Any, square: int) -> Any:
            return code.load(0, row, code.plus(j, square * span), count=span)

        for width in range(1, _SQUARES + 1):
            with builder.if_then(builder.icmp_signed("==", squares, cgutils.intp_t(width))):
                places = [
                    (code.plus(i, down), code.plus(j, square * span))
                    for down in range(LANES)
                    for square in range(width)
                ]
                for place in places:
                    code.prefetch(5, *place)
                sums = code.outer_products(count, left, right, LANES, width, tile.dtype)
                for place, total in zip(places, itertools.chain(*sums), strict=True):
                    before = code.load(5, *place, count=span)
                    code.store(builder.fadd(before, builder.fpext(total, before.type)), 5, *place)

    return types.void(tile, types.intp, types.intp, types.intp, types.intp, out), written(write)
