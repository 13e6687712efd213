"""The upper half of `tile.T @ tile`, a few squares of vector registers at a time."""

import itertools
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, Code, prefetch, written

_SQUARES = 3  # Their totals fill the registers


@kernel
def add_gram(tile: Array, count: int, out: Array, coming: Array | None, ahead: int) -> None:
    """Add that of `count` rows, and meanwhile fetch `ahead` values from `coming` on.

    The width of `out` is a multiple of LANES.
    """
    padded, fetched = out.shape[1], 0
    for stop in range(padded, 0, -_SQUARES * LANES):
        # These columns stay in the first cache while the others pass
        for i in range(0, stop, LANES):
            if coming is not None:
                for _ in range(min(32, (ahead - fetched) // 8)):
                    prefetch(coming, fetched)
                    fetched += 8
            j = max(i, stop - _SQUARES * LANES)
            _add_squares(tile, count, i, j, (stop - j) // LANES, out)


@intrinsic
def _add_squares(_: Any, tile: Any, count: Any, i: Any, j: Any, squares: Any, out: Any) -> Any:
    """`out[I, J] += tile[:count, I].T @ tile[:count, J]`.

    I is LANES columns from i, and J is `squares` times as many from j.
    """

    def write(code: Code, _: Any, count: Any, i: Any, j: Any, squares: Any, __: Any) -> None:
        builder = code.builder

        def left(row: Any, down: int) -> Any:
            return code.repeated(code.item(0, row, code.plus(i, down)))

        def right(row: Any, square: int) -> Any:
            return code.load(0, row, code.plus(j, square * LANES))

        for width in range(1, _SQUARES + 1):
            with builder.if_then(builder.icmp_signed("==", squares, cgutils.intp_t(width))):
                places = [
                    (code.plus(i, down), code.plus(j, square * LANES))
                    for down in range(LANES)
                    for square in range(width)
                ]
                for place in places:
                    code.prefetch(5, *place)
                sums = code.outer_products(count, left, right, LANES, width)
                for place, total in zip(places, itertools.chain(*sums), strict=True):
                    code.store(builder.fadd(code.load(5, *place), total), 5, *place)

    return types.void(tile, types.intp, types.intp, types.intp, types.intp, out), written(write)
