"""Totals by group, and distances to the groups' centres. Dense kernels take the whole matrix."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine._square_kernels import add_gram
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, aligned_zeros, minus, prefetch

_ROWS_IN_CACHE = 512
_ROWS_PER_PRODUCT = 64


@kernel
def _arrange(groups: Array, order: Array, bounds: Array) -> None:
    """A counting sort: `order[bounds[g]:bounds[g + 1]]` become the rows of group g.

    `bounds` starts as zeros, two more than there are groups.
    """
    for i in range(len(groups)):
        bounds[groups[i] + 2] += 1
    for g in range(2, len(bounds)):
        bounds[g] += bounds[g - 1]
    for i in range(len(groups)):
        order[bounds[groups[i] + 1]] = i
        bounds[groups[i] + 1] += 1


@kernel
def spread_by_rows(
    X: Array, start: int, groups: Array, centres: Array, weight: Array, sums: Array, squares: Array
) -> None:
    """No weights means all 1. No `squares` means plain sums, about zero."""
    rows = X[start : start + len(groups)]
    for i in range(len(groups)):
        g, share = groups[i], weight[i] if len(weight) else 1.0
        if len(squares):
            for j in range(rows.shape[1]):
                gap = minus(rows[i, j], centres[g, j])
                sums[g, j] += gap * share
                squares[g, j] += gap * share * gap
        else:
            for j in range(rows.shape[1]):
                sums[g, j] += rows[i, j] * share


@kernel
def spread_by_columns(
    X: Array, start: int, groups: Array, centres: Array, weight: Array, sums: Array, squares: Array
) -> None:
    """As `spread_by_rows`, with a group's totals in registers while its rows are picked out."""
    order, bounds = np.empty(len(groups), np.uint32), np.zeros(len(sums) + 2, np.int64)
    _arrange(groups, order, bounds)
    for j in range(X.shape[1]):
        column = X[start : start + len(groups), j]
        for g in range(len(sums)):
            members = order[bounds[g] : bounds[g + 1]]
            centre = centres[g, j] if len(squares) else 0.0
            total = square = 0.0
            for i in range(len(members)):
                gap = minus(column[members[i]], centre)
                share = gap * weight[members[i]] if len(weight) else gap
                total += share
                square += share * gap
            sums[g, j] = total
            if len(squares):
                squares[g, j] = square


@kernel
def scatter(
    X: Array,
    start: int,
    groups: Array,
    centres: Array,
    weight: Array,
    totals: Array,
    sums: Array,
    squares: Array,
    out: Array,
) -> None:
    """As `spread_by_rows`, and write the scatter of each group (or of all, if `out` holds one).

    X is read once and in order. Each centred row waits with others of its group, until there are
    enough for a fast product.
    """
    width, pooled = X.shape[1], len(out) == 1
    height = _ROWS_PER_PRODUCT if width < 256 else 2 * _ROWS_PER_PRODUCT
    padded = -(-width // LANES) * LANES
    tile = aligned_zeros(len(out) * height, -(-padded // 8) * 8 | 8)
    grams = aligned_zeros(len(out) * padded, padded)
    waiting, places = np.zeros(len(out), np.int64), np.empty(height, np.uint64)
    # A spare column can hold the roots of the weights. A group's products then give all its totals
    by_products = not pooled and width < padded
    first = 0
    while first < len(groups):
        count = slot = 0
        while count < min(height, len(groups) - first) and waiting[slot] < height:
            slot = 0 if pooled else groups[first + count]
            places[count] = slot * height + waiting[slot]
            waiting[slot] += 1
            count += 1
        rows, own = X[start + first : start + first + count], groups[first : first + count]
        if not X.flags.c_contiguous:
            for j in range(width):
                column = X[start + first : start + first + count, j]
                for i in range(0, count, 8):
                    prefetch(column, i + 2 * height)
                for i in range(count):
                    tile[places[i], j] = column[i]
        for i in range(count):
            g, place = own[i], places[i]
            root = np.sqrt(weight[first + i]) if len(weight) else 1.0
            totals[g] += weight[first + i] if len(weight) else 1.0
            if by_products:
                tile[place, width] = root
                for j in range(width):
                    value = rows[i, j] if X.flags.c_contiguous else tile[place, j]
                    tile[place, j] = minus(value, centres[g, j]) * root
                continue
            for j in range(width):
                value = rows[i, j] if X.flags.c_contiguous else tile[place, j]
                gap = minus(value, centres[g, j]) * root
                tile[place, j] = gap
                sums[g, j] += gap * root
                squares[g, j] += gap * gap
        first += count
        for full in range(slot, slot + 1) if first < len(groups) else range(len(out)):
            if waiting[full] == height or first == len(groups):
                coming = X[min(start + first, len(X) - 1)]
                ahead = height * width if X.flags.c_contiguous else 0
                gram = grams[full * padded :]
                add_gram(tile[full * height :], waiting[full], gram, coming, ahead)
                waiting[full] = 0
    for g in range(len(totals)):  # From the centres to the means
        gram = grams[0 if pooled else g * padded :]
        for i in range(width if by_products else 0):
            sums[g, i], squares[g, i] = gram[i, width], gram[i, i]
        for i in range(width if totals[g] > 0 else 0):
            drift = sums[g, i] / totals[g]
            for j in range(width):
                gram[i, j] -= drift * sums[g, j]
    for slot in range(len(out)):
        for i in range(width):
            for j in range(i + 1):
                out[slot, i, j] = out[slot, j, i] = grams[slot * padded + j, i]


@kernel
def distances_by_rows(X: Array, start: int, centres: Array, scales: Array, out: Array) -> None:
    rows, last = X[start : start + out.shape[1]], out.shape[1] - 1
    for first in range(0, last + 1, 4):  # Four rows share each load of centre and scale
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        for g in range(len(out)):
            a = b = c = d = 0.0
            for j in range(rows.shape[1]):
                centre, scale = centres[g, j], scales[g, j]
                a += _scaled_square(rows[first, j], centre, scale)
                b += _scaled_square(rows[second, j], centre, scale)
                c += _scaled_square(rows[third, j], centre, scale)
                d += _scaled_square(rows[fourth, j], centre, scale)
            out[g, first], out[g, second], out[g, third], out[g, fourth] = a, b, c, d


@kernel
def distances_by_columns(X: Array, start: int, centres: Array, scales: Array, out: Array) -> None:
    for first in range(0, out.shape[1], _ROWS_IN_CACHE):
        stop = min(first + _ROWS_IN_CACHE, out.shape[1])
        for j in range(X.shape[1]):
            column = X[start + first : start + stop, j]
            for g in range(len(out)):
                totals, centre, scale = out[g, first:stop], centres[g, j], scales[g, j]
                for i in range(len(totals)):
                    totals[i] += _scaled_square(column[i], centre, scale)


@kernel
def _scaled_square(value: float, centre: float, scale: float) -> float:
    gap = minus(value, centre) * scale
    return gap * gap


@kernel
def above(values: Array, threshold: float, out: Array) -> None:
    for i in range(len(values)):
        out[i] = (values[i] > threshold) + 0.0 * values[i]


@kernel
def sparse_sums(
    data: Array, indices: Array, bounds: Array, groups: Array, weight: Array, out: Array
) -> None:
    for i in range(len(groups)):
        sums, share = out[groups[i]], weight[i] if len(weight) else 1.0
        for k in range(bounds[i], bounds[i + 1]):
            sums[indices[k]] += data[k] * share


@kernel
def sparse_spread(
    data: Array, indices: Array, bounds: Array, groups: Array, centres: Array, weight: Array
) -> tuple[Array, Array]:
    sums, squares = np.zeros(centres.shape), np.zeros(centres.shape)
    # Both are added in one order, so they are equal where a column has no zeros
    stored_weight, total = np.zeros(centres.shape), np.zeros(len(centres))
    for i in range(len(groups)):
        g, share = groups[i], weight[i] if len(weight) else 1.0
        total[g] += share
        for k in range(bounds[i], bounds[i + 1]):
            j = indices[k]
            gap = minus(data[k], centres[g, j])
            sums[g, j] += gap * share
            squares[g, j] += gap * share * gap
            stored_weight[g, j] += share
    for g in range(len(centres)):
        for j in range(centres.shape[1]):
            zeros = max(total[g] - stored_weight[g, j], 0.0) * centres[g, j]
            sums[g, j] -= zeros
            squares[g, j] += zeros * centres[g, j]
    return sums, squares


@kernel
def add_sparse_distances(
    data: Array, indices: Array, bounds: Array, centres: Array, scales: Array, out: Array
) -> None:
    """Add what each stored value changes in the distances of a row of zeros."""
    for i in range(out.shape[1]):
        for g in range(len(out)):
            change = 0.0
            for k in range(bounds[i], bounds[i + 1]):
                centre, scale = centres[g, indices[k]], scales[g, indices[k]]
                change += _scaled_square(data[k], centre, scale) - (centre * scale) ** 2
            out[g, i] += change
