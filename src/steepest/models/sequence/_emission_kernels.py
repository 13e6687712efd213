"""What states emit: log densities and totals, with a line for each state and a column a step."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import aligned_zeros
from steepest.core.engine.lanes import STRIP, load, store, total
from steepest.core.engine.strips import numbered, pack
from steepest.models.cluster._mixture_kernels import add_moments, log_joint

_STRIPS = 256 // STRIP
# A table of symbols ends with lines for these three
UNSEEN, MISSING, INVALID = range(-3, 0)


@kernel
def gaussian_logs(
    X: Array, start: int, height: int, means: Array, factors: Array, peaks: Array, out: Array
) -> float:
    """Write the log densities. The result is NaN if any cell is."""
    (count, width), rows = means.shape, numbered(start, height)
    strip, gaps = aligned_zeros(width, STRIP), aligned_zeros(width, STRIP)
    logs, origin = aligned_zeros(count, STRIP), np.zeros(width)
    check = load(logs, 0, 0)
    for first in range(0, height, STRIP):
        pack(X, rows, first, height, origin, 1.0, strip)
        log_joint(strip, 0, means, factors, peaks, gaps, logs, 0)
        for state in range(count):
            store(out, state, first, load(logs, state, 0))
        check += load(logs, 0, 0)
    return total(check)


@kernel
def gaussian_totals(
    X: Array,
    start: int,
    height: int,
    shares: Array,
    means: Array,
    totals: Array,
    sums: Array,
    scatter: Array,
) -> None:
    """Add up the shares and their products with `x - mean`. Their padding must be zero."""
    (count, width), rows = means.shape, numbered(start, height)
    strips, gaps = aligned_zeros(_STRIPS * width, STRIP), aligned_zeros(_STRIPS * width + 1, STRIP)
    packed, origin = aligned_zeros(_STRIPS * count, STRIP), np.zeros(width)
    for chunk in range(0, height, _STRIPS * STRIP):
        filled = min(_STRIPS, -(-(height - chunk) // STRIP))
        for s in range(filled):
            pack(X, rows, chunk + s * STRIP, height, origin, 1.0, strips[s * width :])
            for state in range(count):
                store(packed, s * count + state, 0, load(shares, state, chunk + s * STRIP))
        for state in range(count):
            add_moments(strips, packed, filled, means, state, gaps, totals, sums, scatter)


@kernel
def fill_gaps(gaps: Array, precision: Array, weight: Array, doubt: Array) -> Array:
    """Replace each NaN in `x - mean` with what is expected of it, given the rest of its row.

    The weighted covariance that remains is added to `doubt`. Returns the log density of each
    row's filled cells at their expected values, which the marginal density leaves out.
    """
    height, width = gaps.shape
    absent, block, peaks = np.empty(width, np.intp), np.empty((width, width)), np.zeros(height)
    pull = np.empty(width)
    for row in range(height):
        size = 0
        for j in range(width):
            if np.isnan(gaps[row, j]):
                absent[size], gaps[row, j] = j, 0.0
                size += 1
        for a in range(size):
            pull[a] = 0.0
            for j in range(width):
                pull[a] += precision[absent[a], j] * gaps[row, j]
            for b in range(size):
                block[a, b] = precision[absent[a], absent[b]]
        for pivot in range(size):  # Gauss and Jordan's inversion, in place
            scale = 1 / block[pivot, pivot]
            peaks[row] -= np.log(2 * np.pi * scale) / 2
            block[pivot, pivot] = 1.0
            for b in range(size):
                block[pivot, b] *= scale
            for a in range(size):
                if a != pivot:
                    times, block[a, pivot] = block[a, pivot], 0.0
                    for b in range(size):
                        block[a, b] -= times * block[pivot, b]
        for a in range(size):
            for b in range(size):
                gaps[row, absent[a]] -= block[a, b] * pull[b]
                doubt[absent[a], absent[b]] += weight[row] * block[a, b]
    return peaks


@kernel
def _line_of(value: float, lines: int) -> int:
    if 0 <= value < lines + UNSEEN and int(value) == value:
        return int(value)
    if np.isnan(value):
        return lines + MISSING
    return lines + (UNSEEN if 0 <= value < np.inf and np.floor(value) == value else INVALID)


@kernel
def symbol_logs(symbols: Array, table: Array, out: Array) -> None:
    for t in range(len(symbols)):
        line = np.uint64(_line_of(symbols[t], len(table)))
        for state in range(table.shape[1]):
            out[state, t] = table[line, state]


@kernel
def symbol_totals(symbols: Array, shares: Array, table: Array) -> None:
    for t in range(len(symbols)):
        line = np.uint64(_line_of(symbols[t], len(table)))
        for state in range(table.shape[1]):
            table[line, state] += shares[state, t]
