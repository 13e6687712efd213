"""What states emit: log densities and totals, with a line for each state and a column a step."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import aligned_zeros
from steepest.core.engine.lanes import STRIP, load, store, total
from steepest.core.engine.strips import numbered, pack
from steepest.models.cluster._mixture_kernels import add_moments, log_joint

_STRIPS = 256 // STRIP
LEAST_COUNT = 1e-50
# A table of symbols ends with lines for these three
UNSEEN, MISSING, INVALID = range(-3, 0)


@kernel
def diagonal_densities(covariances: Array, factors: Array, peaks: Array) -> None:
    """What `gaussian_logs` needs, where each covariance is one line of variances."""
    for state in range(len(peaks)):
        logs = 0.0
        for j in range(covariances.shape[2]):
            factors[state, 0, j] = 1 / np.sqrt(covariances[state, 0, j])
            logs += np.log(covariances[state, 0, j])
        peaks[state] = -(logs + covariances.shape[2] * np.log(2 * np.pi)) / 2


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
def recentre(
    weights: Array, sums: Array, pull: Array, mass: Array, means: Array, scatter: Array
) -> None:
    """Move each mean that has any weight by `pull / mass`, and take the scatter about it."""
    count, lines, width = scatter.shape
    drift = np.zeros(width)
    for g in range(count):
        for j in range(width):
            drift[j] = pull[g, j] / mass[g, j] if weights[g, j] > LEAST_COUNT else 0.0
            means[g, j] += drift[j]
        for line in range(lines):
            for j in range(width):
                i = line if lines > 1 else j
                left = sums[g, i] - weights[g, i] * drift[i]
                scatter[g, line, j] -= drift[i] * sums[g, j] + left * drift[j]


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
def symbol_table(probabilities: Array, unseen: float, table: Array) -> None:
    """A line of probabilities for each symbol. Those that no state emits have `unseen`."""
    count, size = probabilities.shape
    for symbol in range(size):
        whole = 0.0
        for state in range(count):
            table[symbol, state] = probabilities[state, symbol]
            whole += probabilities[state, symbol]
        for state in range(0 if whole else count):
            table[symbol, state] = unseen
    for state in range(count):
        table[MISSING, state], table[INVALID, state] = 1.0, np.nan
        table[UNSEEN, state] = unseen if unseen else np.nan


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
