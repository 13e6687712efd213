"""Products with rows `start:stop` of a dense matrix, centred and widened to float64 on the way.

Kernels take the whole matrix because a slice of a column-major one is not contiguous.
"""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine._square_kernels import add_gram
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, aligned_zeros, minus, prefetch


@kernel
def matvec_by_rows(X: Array, start: int, centre: Array, coef: Array, out: Array) -> None:
    rows = X[start : start + len(out)]
    quarter, last = len(out) // 4, len(coef) - 1
    if 0 <= last < 4:  # Rows this short would be all loop and no work
        second, third = min(1, last), min(2, last)
        a, b, c, d = (
            coef[0],
            coef[second] * (last > 0),
            coef[third] * (last > 1),
            coef[last] * (last > 2),
        )
        p, q, r, s = centre[0], centre[second], centre[third], centre[last]
        for i in range(len(out)):
            out[i] = (
                minus(rows[i, 0], p) * a
                + minus(rows[i, np.uint64(second)], q) * b
                + minus(rows[i, np.uint64(third)], r) * c
                + minus(rows[i, np.uint64(last)], s) * d
            )
        return
    # Four rows share each load of centre and coef. Far apart, they are four streams to prefetch
    for i in range(quarter):
        a = b = c = d = 0.0
        for j in range(len(coef)):
            a += minus(rows[i, j], centre[j]) * coef[j]
            b += minus(rows[i + quarter, j], centre[j]) * coef[j]
            c += minus(rows[i + 2 * quarter, j], centre[j]) * coef[j]
            d += minus(rows[i + 3 * quarter, j], centre[j]) * coef[j]
        out[i], out[i + quarter], out[i + 2 * quarter], out[i + 3 * quarter] = a, b, c, d
    for i in range(4 * quarter, len(out)):
        a = 0.0
        for j in range(len(coef)):
            a += minus(rows[i, j], centre[j]) * coef[j]
        out[i] = a


@kernel
def rmatvec_by_rows(X: Array, start: int, centre: Array, values: Array, out: Array) -> None:
    rows = X[start : start + len(values)]
    whole = len(values) - len(values) % 4
    for i in range(0, whole, 4):
        a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
        for j in range(len(out)):
            out[j] += (
                minus(rows[i, j], centre[j]) * a
                + minus(rows[i + 1, j], centre[j]) * b
                + minus(rows[i + 2, j], centre[j]) * c
                + minus(rows[i + 3, j], centre[j]) * d
            )
    for i in range(whole, len(values)):
        for j in range(len(out)):
            out[j] += minus(rows[i, j], centre[j]) * values[i]


@kernel
def matvec_by_columns(X: Array, start: int, centre: Array, coef: Array, out: Array) -> None:
    for j in range(len(coef)):
        column, middle, factor = X[start : start + len(out), j], centre[j], coef[j]
        for i in range(len(out)):
            out[i] += minus(column[i], middle) * factor


@kernel
def rmatvec_by_columns(X: Array, start: int, centre: Array, values: Array, out: Array) -> None:
    for j in range(len(out)):
        column, total = X[start : start + len(values), j], 0.0
        for i in range(len(values)):
            total += minus(column[i], centre[j]) * values[i]
        out[j] = total


@kernel
def squares(X: Array, start: int, centre: Array, weight: Array, out: Array) -> None:
    rows = X[start : start + len(weight)]
    if X.flags.c_contiguous:
        for i in range(len(weight)):
            for j in range(len(out)):
                out[j] += minus(rows[i, j], centre[j]) ** 2 * weight[i]
    else:
        for j in range(len(out)):
            column, total = X[start : start + len(weight), j], 0.0
            for i in range(len(weight)):
                total += minus(column[i], centre[j]) ** 2 * weight[i]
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
                out[i, j] = minus(rows[i, j], centre[j]) * root
        for j in range(extra.shape[1]):
            out[i, width + j] = extra[i, j] * root
        out[i, last] = root
    if not X.flags.c_contiguous:
        for j in range(width):
            column = X[start : start + count, j]
            for i in range(0, count, 8):  # Runs this short defeat the processor's own prefetching
                prefetch(column, i + count)
            for i in range(count):
                out[i, j] = minus(column[i], centre[j]) * out[i, last]


@kernel
def gram(
    X: Array, start: int, stop: int, centre: Array, weight: Array, extra: Array, like: Array
) -> Array:
    """The Gram matrix of what `pack` writes, a few dozen rows at a time so that they stay in cache.

    Those rows' products have the type of `like`, and their totals are float64. BLAS repacks its
    input and reaches a third to a half of this speed on narrow matrices.
    """
    size, span = len(centre) + extra.shape[1] + 1, LANES * 8 // like.itemsize
    padded = -(-size // span) * span
    height = min(max(3072 // padded, 64 if size < 256 else 128), stop - start)
    # An odd number of cache lines a row keeps the rows out of each other's cache sets
    tile = aligned_zeros(height, -(-padded * like.itemsize // 64) * 8 | 8).view(like.dtype)
    out = aligned_zeros(padded, padded)
    # AVX2's products take long enough to hide the reading of the next rows
    ahead = height * len(centre) if LANES == 4 and X.flags.c_contiguous else 0
    for first in range(0, stop - start, max(height, 1)):
        count = min(height, stop - start - first)
        pack(X, start + first, count, centre, weight[first:], extra[first:], tile)
        add_gram(tile, count, out, X[min(start + first + count, len(X) - 1)], ahead)
    for i in range(size):
        for j in range(i):
            out[i, j] = out[j, i]
    return out[:size, :size]
