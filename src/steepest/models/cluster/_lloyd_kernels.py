"""The assignment step of k-means.

A row's `slack` is a lower bound on how much farther its second centre is than its first
(Hamerly's two bounds as one number). While it is positive, the row is not even read.
"""

import math

import numpy as np

from steepest.core.arrays import EPSILON, Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, aligned_zeros, minus
from steepest.core.engine.lanes import STRIP, full_like, load, load_register, sqrt, store
from steepest.core.engine.strips import pack
from steepest.models.cluster._strip_kernels import BEST, LABEL, SECOND, two_nearest

# The lines of `tally`: changes in each cluster's weight and rows, arrivals, and their error
WEIGHT, COUNT, ARRIVALS, ERROR = range(4)

PANEL = 2 * LANES  # The float32 values in a register

_SINGLE_ROUNDING = 2.0**-24
_LARGEST_SINGLE = 3e38
_LEAST_WEIGHT_KEPT = 1e-4  # A running mean that keeps less of its weight is mostly rounding


@kernel
def _in_doubt(start: int, labels: Array, slack: Array, loss: Array, rows: Array) -> np.int64:
    """Take each cluster's `loss` from its rows' slack, and list those that have none left."""
    count = np.uint64(0)
    for i in range(len(labels)):
        left = slack[i] - loss[np.uint32(max(labels[i], 0))]
        slack[i], rows[count] = left, start + i
        count += np.uint64(not left > 0)
    return np.int64(count)


@kernel
def _count_move(old: int, new: int, weight: float, error: float, tally: Array) -> None:
    tally[WEIGHT, new] += weight
    tally[COUNT, new] += 1
    tally[ARRIVALS, new] += 1
    tally[ERROR, new] += weight * error
    if old >= 0:
        tally[WEIGHT, old] -= weight
        tally[COUNT, old] -= 1


@kernel
def _exact_nearest(X: Array, row: int, centres: Array) -> tuple[int, float, float]:
    label, best, second = 0, np.inf, np.inf
    for g in range(len(centres)):
        distance = 0.0
        for j in range(X.shape[1]):
            gap = minus(X[row, j], centres[g, j])
            distance += gap * gap
        if distance < best:
            label, best, second = g, distance, best
        elif distance < second:
            second = distance
    return label, best, second


@kernel
def reassign_dense(
    X: Array,
    start: int,
    centres: Array,
    screen: Array,
    origin: Array,
    scale: float,
    loss: Array,
    labels: Array,
    slack: Array,
    weight: Array,
    means: Array,
    sums: Array,
    tally: Array,
) -> None:
    """Give rows in doubt their nearest centre. Moves change `sums`, if any, of `x - mean`.

    `screen` is `(centres - origin) * scale` in float32. It decides a row only where its rounding
    cannot matter. A row that is not finite makes the tally's error so.
    """
    width, rows = X.shape[1], np.empty(len(labels) + 1, np.uint64)
    count = _in_doubt(start, labels, slack, loss, rows)
    strip = aligned_zeros(width, STRIP).view(np.float32)
    found = aligned_zeros(4, STRIP).view(np.float32)
    rounding, unit = (width + 16) * _SINGLE_ROUNDING, 1 / scale
    # Rounding a row moves it by a share of its length, which is at most its centre's and its gap's
    blur = np.empty(len(screen))
    for g in range(len(screen)):
        length = 1e-22
        for j in range(width):
            length += np.float64(screen[g, j]) ** 2
        blur[g] = np.sqrt(length) * 8 * _SINGLE_ROUNDING
    for first in range(0, count, 2 * STRIP):
        pack(X, rows, first, count, origin, scale, strip)
        two_nearest(strip, 0, screen, _LARGEST_SINGLE, found)
        lower = sqrt(load(found, SECOND, 0)) * (1 - rounding)
        store(found, SECOND, 0, lower - sqrt(load(found, BEST, 0)) * (1 + rounding))
        for i in range(min(2 * STRIP, count - first)):
            row = rows[np.uint64(first + i)]
            own, new = row - np.uint64(start), np.int64(found[LABEL, i])
            room = (found[SECOND, i] - blur[np.uint64(new)]) * unit
            error = found[BEST, i] * unit * unit
            if not room > 0:
                new, error, second = _exact_nearest(X, np.int64(row), centres)
                room = np.sqrt(second) * (1 - rounding) - np.sqrt(error)
                tally[ERROR, 0] += 0 * error
            old, labels[own], slack[own] = labels[own], new, room
            if new != old and len(sums):
                share, to = weight[own] if len(weight) else 1.0, np.uint64(new)
                _count_move(old, new, share, error, tally)
                for j in range(width):
                    sums[to, j] += minus(X[row, j], means[to, j]) * share
                for j in range(width if old >= 0 else 0):
                    sums[np.uint64(old), j] -= minus(X[row, j], means[np.uint64(old), j]) * share


@kernel
def _two_least(
    length: float, norms: Array, products: Array, unit: float
) -> tuple[int, float, float]:
    label, best, second = 0, np.inf, np.inf
    for g in range(len(norms)):
        distance = length + norms[g] - 2 * unit * products[0, g]
        label = g if distance < best else label
        best, second = min(distance, best), min(second, max(distance, best))
    return label, best, second


@kernel
def _exact_nearest_sparse(
    data: Array, columns: Array, centres: Array, norms: Array, length: float, written: Array
) -> tuple[int, float, float]:
    """For one row. `written` is a row of zeros, and is left so."""
    products = np.zeros((1, len(centres)))
    for g in range(len(centres)):
        for cell in range(len(data)):
            products[0, g] += centres[g, columns[cell]] * data[cell]
    label, best, second = _two_least(length, norms, products, 1.0)
    rounding = (len(data) + 8) * 8 * EPSILON * length
    if second - best > rounding or rounding < 1e-10 * second:
        return label, best + rounding, second - rounding
    for cell in range(len(data)):  # So far from zero that only differences can tell
        written[0, columns[cell]] = data[cell]
    label, best, second = _exact_nearest(written, 0, centres)
    for cell in range(len(data)):
        written[0, columns[cell]] = 0.0
    return label, best, second


@kernel
def reassign_sparse(
    data: Array,
    columns: Array,
    bounds: Array,
    centres: Array,
    screen: Array,
    norms: Array,
    scale: float,
    loss: Array,
    labels: Array,
    slack: Array,
    weight: Array,
    sums: Array,
    tally: Array,
) -> None:
    """As `reassign_dense`, with `sums` about zero. `screen` is `centres.T * scale`, padded."""
    rows, written = np.empty(len(labels) + 1, np.uint64), np.zeros((1, len(screen)))
    products, unit, longest = np.empty((1, screen.shape[1]), np.float32), 1 / scale, 0.0
    for g in range(len(norms)):
        longest = max(longest, np.sqrt(norms[g]))
    for place in range(_in_doubt(0, labels, slack, loss, rows)):
        row = np.int64(rows[place])
        begin, end, length = bounds[row], bounds[row + 1], 0.0
        for cell in range(begin, end):
            length += np.float64(data[cell]) ** 2
        for g in range(0, len(centres), 2 * PANEL):
            near = far = full_like(load_register(screen, 0, g), 0)
            beside = min(g + PANEL, screen.shape[1] - PANEL)
            for cell in range(begin, end):
                near += load_register(screen, columns[cell], g) * data[cell]
                far += load_register(screen, columns[cell], beside) * data[cell]
            store(products, 0, g, near)
            store(products, 0, beside, far)
        new, best, second = _two_least(length, norms, products, unit)
        rounding = (np.float64(end - begin) + 8) * 2 * _SINGLE_ROUNDING * np.sqrt(length) * longest
        rounding += 8 * EPSILON * (length + longest**2)
        best, second = best + rounding, second - rounding
        if not (second > best and 1e-40 < length < 1e40):
            own = (data[begin:end], columns[begin:end])
            new, best, second = _exact_nearest_sparse(*own, centres, norms, length, written)
        tally[ERROR, 0] += 0 * length
        old, labels[row] = labels[row], new
        slack[row] = np.sqrt(second) * (1 - 1e-9) - np.sqrt(best)
        if new != old and len(sums):
            share = weight[row] if len(weight) else 1.0
            _count_move(old, new, share, best, tally)
            for cell in range(begin, end):
                sums[new, columns[cell]] += data[cell] * share
                if old >= 0:
                    sums[old, columns[cell]] -= data[cell] * share


@kernel
def dense_errors(X: Array, start: int, centres: Array, labels: Array, out: Array) -> None:
    for i in range(len(out)):
        row, g, error = np.uint64(start + i), np.uint32(max(labels[i], 0)), 0.0
        for j in range(X.shape[1]):
            gap = minus(X[row, j], centres[g, j])
            error += gap * gap
        out[i] = error


@kernel
def sparse_errors(
    data: Array,
    columns: Array,
    bounds: Array,
    centres: Array,
    norms: Array,
    labels: Array,
    out: Array,
) -> None:
    for i in range(len(out)):
        g, error, covered = max(labels[i], 0), 0.0, 0.0
        for cell in range(bounds[i], bounds[i + 1]):
            centre = centres[g, columns[cell]]
            error += minus(data[cell], centre) ** 2
            covered += centre * centre
        rest = norms[g] - covered
        out[i] = error + (rest if rest > 64 * EPSILON * covered else 0.0)


@kernel
def lay_out_screen(centres: Array, origin: Array, screen: Array) -> float:
    """Write the screen of `reassign_dense`, and return its scale."""
    largest = 0.0
    for g in range(len(centres)):
        for j in range(len(origin)):
            largest = max(largest, abs(centres[g, j] - origin[j]))
    scale = math.ldexp(1.0, min(40 - math.frexp(largest)[1], 500))
    for g in range(len(centres)):
        for j in range(len(origin)):
            screen[g, j] = minus(centres[g, j], origin[j]) * scale
    return scale


@kernel
def transpose(centres: Array, scale: float, out: Array) -> None:
    for first in range(0, len(out), 64):
        for g in range(len(centres)):
            for j in range(np.uint64(first), np.uint64(min(first + 64, len(out)))):
                out[j, g] = centres[g, j] * scale


@kernel
def advance(
    means: Array, sums: Array, about_zero: bool, tally: Array, weight: Array, count: Array
) -> tuple[float, float, bool]:
    """Add the tally to `weight` and `count`, and turn `sums` of `x - mean`, or of x, into means.

    Returns the tally's arrivals and error, and whether rounding has spoilt a mean.
    """
    arrivals, error, is_spoilt = 0.0, 0.0, False
    for g in range(len(means)):
        arrivals, error = arrivals + tally[ARRIVALS, g], error + tally[ERROR, g]
        before, change = weight[g], tally[WEIGHT, g]
        count[g] += tally[COUNT, g]
        weight[g] = before + change if count[g] > 0 else 0.0
        is_spoilt |= weight[g] < _LEAST_WEIGHT_KEPT * before
        whole, extra = weight[g] if weight[g] > 0 else np.inf, change * about_zero
        for j in range(means.shape[1]):
            sums[g, j] = means[g, j] + (sums[g, j] - extra * means[g, j]) / whole
    return arrivals, error, is_spoilt


@kernel
def slack_lost(old: Array, new: Array, loss: Array) -> float:
    """A row's own centre may have gone away by its move, and any other come closer by its own.

    Writes that `loss` for each cluster, and returns the sum of the squared moves.
    """
    shift = largest = second = 0.0
    for g in range(len(loss)):
        square = 0.0
        for j in range(old.shape[1]):
            square += minus(new[g, j], old[g, j]) ** 2
        shift += square
        loss[g] = move = np.sqrt(square)
        largest, second = max(largest, move), max(second, min(largest, move))
    for g in range(len(loss)):
        loss[g] += second if loss[g] == largest else largest
    return shift
