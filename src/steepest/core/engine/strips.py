"""Strips: a few dozen rows, transposed, so that each row has a lane of the vector registers."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import minus, prefetch
from steepest.core.engine.lanes import transpose_eight

_ROWS_AHEAD = 16


@kernel
def pack(
    X: Array, rows: Array, first: int, stop: int, origin: Array, scale: float, strip: Array
) -> None:
    """Column i of the strip becomes `(X[rows[first + i]] - origin) * scale`."""
    width, lanes = X.shape[1], strip.shape[1]
    count = min(lanes, stop - first)
    if X.flags.c_contiguous and width >= 8 and count == lanes:
        own, cells = rows[first:], X.ravel()
        for lane in range(0, lanes, 8):
            for j in range(0, width + 7, 8):
                for i in range(first + lane + _ROWS_AHEAD, first + lane + _ROWS_AHEAD + 8):
                    prefetch(cells, np.int64(rows[min(i, stop - 1)]) * width + min(j, width - 1))
                if j < width:
                    transpose_eight(X, own, min(j, width - 8), origin, scale, strip, lane)
    else:
        for j in range(width):
            centre = origin[j]
            if not X.flags.c_contiguous:
                for i in range(first + lanes, min(first + 2 * lanes, stop), 4):
                    prefetch(X.T[j], np.int64(rows[i]))
            for i in range(count):
                strip[j, i] = minus(X[rows[np.uint64(first + i)], j], centre) * scale


@kernel
def numbered(start: int, count: int) -> Array:
    rows = np.empty(count, np.uint64)
    for i in range(count):
        rows[i] = start + i
    return rows
