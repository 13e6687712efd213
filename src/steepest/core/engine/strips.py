"""Strips: a few dozen rows, transposed, so that each row has a lane of the vector registers."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import minus, written
from steepest.core.engine.lanes import transpose_eight

_ROWS_AHEAD = 16


# `X.flags` and views of X count references, which takes as long as packing a narrow strip
@intrinsic
def _is_row_major(_: Any, X: Any) -> Any:
    return types.boolean(X), written(lambda *_: cgutils.bool_t(X.layout == "C"))


@intrinsic
def _prefetch_cell(_: Any, X: Any, row: Any, column: Any) -> Any:
    write = written(lambda code, _, *index: code.prefetch(0, *index))
    return types.void(X, types.intp, types.intp), write


@kernel
def pack(
    X: Array, rows: Array, first: int, stop: int, origin: Array, scale: float, strip: Array
) -> None:
    """Column i of the strip becomes `(X[rows[first + i]] - origin) * scale`."""
    width, lanes = X.shape[1], strip.shape[1]
    count = min(lanes, stop - first)
    if _is_row_major(X) and width >= 8 and count == lanes:
        own = rows[first:]
        for lane in range(0, lanes, 8):
            ahead = min(lane + _ROWS_AHEAD, stop - first - 8)
            for j in range(0, width + 7, 8):
                for i in range(8):
                    _prefetch_cell(X, own[np.uint64(ahead + i)], min(j, width - 1))
                if j < width:
                    transpose_eight(X, own, min(j, width - 8), origin, scale, strip, lane)
    else:
        for j in range(width):
            centre = origin[j]
            if not _is_row_major(X):
                for i in range(first + lanes, min(first + 2 * lanes, stop), 4):
                    _prefetch_cell(X, rows[np.uint64(i)], j)
            for i in range(count):
                strip[j, i] = minus(X[rows[np.uint64(first + i)], j], centre) * scale


@kernel
def numbered(start: int, count: int) -> Array:
    rows = np.empty(count, np.uint64)
    for i in range(count):
        rows[i] = start + i
    return rows
