"""The pass of EM, a few strips of rows at a time, and the small factorisations between passes.

Covariances and their factors have a matrix for each component, or one line of it if diagonal.
"""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import aligned_zeros
from steepest.core.engine.lanes import STRIP, exp, full_like, if_less, load, store, total
from steepest.core.engine.strips import numbered, pack

_STRIPS = 256 // STRIP
# What `judge` writes
LOG_DENSITY, LABEL, SHARES = range(3)
# Rounding leaves no pivot that is sound below this share of its diagonal entry
_LEAST_PIVOT = 1e-14


@kernel
def log_joint(
    strips: Array,
    line: int,
    means: Array,
    factors: Array,
    peaks: Array,
    gaps: Array,
    out: Array,
    at: int,
) -> None:
    """`peak - |(x - mean) @ factor|^2 / 2` for each component, from line `at` of `out` on.

    A full factor is upper triangular, and padded to a multiple of four columns.
    """
    width, zero = means.shape[1], full_like(load(gaps, 0, 0), 0)
    for g in range(len(means)):
        squares = zero
        if factors.shape[1] == 1:
            for j in range(width):
                z = (load(strips, line + j, 0) - means[g, j]) * factors[g, 0, j]
                squares += z * z
        else:
            for j in range(width):
                store(gaps, j, 0, load(strips, line + j, 0) - means[g, j])
            for axis in range(0, width, 4):
                a = b = c = d = zero
                for j in range(min(axis + 4, width)):
                    gap = load(gaps, j, 0)
                    a += gap * factors[g, j, axis]
                    b += gap * factors[g, j, axis + 1]
                    c += gap * factors[g, j, axis + 2]
                    d += gap * factors[g, j, axis + 3]
                squares += a * a + b * b + c * c + d * d
        store(out, at + g, 0, squares * -0.5 + peaks[g])


@kernel
def _normalise(joint: Array, at: int, count: int, found: Array) -> None:
    """Turn log joint densities into shares. The density is `exp(found[0]) * found[1]`."""
    top = load(joint, at, 0)
    label = scale = full_like(top, 0)
    for g in range(1, count):
        value = load(joint, at + g, 0)
        label, top = if_less(top, value, g, label), if_less(top, value, value, top)
    for g in range(count):
        share = exp(load(joint, at + g, 0) - top)
        scale += share
        store(joint, at + g, 0, share)
    store(found, 0, 0, top)
    store(found, 1, 0, scale)
    store(found, 2, 0, label)
    scale = full_like(scale, 1) / scale
    for g in range(count):
        store(joint, at + g, 0, load(joint, at + g, 0) * scale)


@kernel
def judge(
    X: Array, start: int, means: Array, factors: Array, peaks: Array, what: int, out: Array
) -> None:
    """Write each row's log density or label; or its shares, and the first if there is room."""
    (count, width), rows = means.shape, numbered(start, len(out))
    strip, gaps, origin = aligned_zeros(width, STRIP), aligned_zeros(width, STRIP), np.zeros(width)
    shares, found = aligned_zeros(count, STRIP), aligned_zeros(3, STRIP)
    for first in range(0, len(out), STRIP):
        pack(X, rows, first, len(out), origin, 1.0, strip)
        log_joint(strip, 0, means, factors, peaks, gaps, shares, 0)
        _normalise(shares, 0, count, found)
        for lane in range(min(STRIP, len(out) - first)):
            i = np.uint64(first + lane)
            if what == LABEL:
                out[i, 0] = found[2, lane] + 0 * found[1, lane]
            elif what == LOG_DENSITY or out.shape[1] > count:
                out[i, -1] = found[0, lane] + np.log(found[1, lane])
            for g in range(count if what == SHARES else 0):
                out[i, g] = shares[g, lane]


@kernel
def expect(
    X: Array,
    start: int,
    height: int,
    weight: Array,
    means: Array,
    factors: Array,
    peaks: Array,
    totals: Array,
    sums: Array,
    scatter: Array,
) -> float:
    """Add up the shares and their products with `x - mean`, and return the log-likelihood."""
    (count, width), rows = means.shape, numbered(start, height)
    strips, shares = aligned_zeros(_STRIPS * width, STRIP), aligned_zeros(_STRIPS * count, STRIP)
    gaps, found = aligned_zeros(_STRIPS * width + 1, STRIP), aligned_zeros(4, STRIP)
    origin, likelihood = np.zeros(width), 0.0
    for chunk in range(0, height, _STRIPS * STRIP):
        filled = min(_STRIPS, -(-(height - chunk) // STRIP))
        for s in range(filled):
            first, product = chunk + s * STRIP, 1.0
            pack(X, rows, first, height, origin, 1.0, strips[s * width :])
            log_joint(strips, s * width, means, factors, peaks, gaps, shares, s * count)
            _normalise(shares, s * count, count, found)
            store(found, 3, 0, full_like(load(found, 3, 0), 0))
            for lane in range(min(STRIP, height - first)):
                if len(weight):
                    found[3, lane] = weight[first + lane]
                    likelihood += found[3, lane] * (found[0, lane] + np.log(found[1, lane]))
                else:  # One logarithm serves the strip
                    found[3, lane] = 1.0
                    likelihood += found[0, lane]
                    product *= found[1, lane]
            likelihood += np.log(product)
            for line in range(s * count, (s + 1) * count):
                own = load(found, 3, 0)
                store(shares, line, 0, if_less(own, 1e-300, 0, load(shares, line, 0) * own))
        for g in range(count):
            add_moments(strips, shares, filled, means, g, gaps, totals, sums, scatter)
    return likelihood


@kernel
def add_moments(
    strips: Array,
    shares: Array,
    filled: int,
    means: Array,
    g: int,
    gaps: Array,
    totals: Array,
    sums: Array,
    scatter: Array,
) -> None:
    """Component g's totals over the strips. Only the lower half of a full scatter is sound."""
    (count, width), zero = means.shape, full_like(load(gaps, 0, 0), 0)
    a = zero
    for s in range(filled):
        a += load(shares, s * count + g, 0)
    totals[g] += total(a)
    for j in range(width):
        a = b = zero
        for s in range(filled):
            gap = load(strips, s * width + j, 0) - means[g, j]
            weighted = gap * load(shares, s * count + g, 0)
            a += weighted
            b += weighted * gap
            if scatter.shape[1] > 1:
                store(gaps, s * width + j, 0, gap)
        sums[g, j] += total(a)
        scatter[g, min(j, scatter.shape[1] - 1), j] += total(b)
    for i in range(1, scatter.shape[1]):
        for j in range(0, i, 4):
            second, third, fourth = min(j + 1, i), min(j + 2, i), min(j + 3, i)
            a = b = c = d = zero
            for s in range(filled):
                line = s * width
                weighted = load(gaps, line + i, 0) * load(shares, s * count + g, 0)
                a += weighted * load(gaps, line + j, 0)
                b += weighted * load(gaps, line + second, 0)
                c += weighted * load(gaps, line + third, 0)
                d += weighted * load(gaps, line + fourth, 0)
            scatter[g, i, j] += total(a)
            scatter[g, i, second] += total(b) if second < i else 0.0
            scatter[g, i, third] += total(c) if third < i else 0.0
            scatter[g, i, fourth] += total(d) if fourth < i else 0.0


@kernel
def about_new_means(
    totals: Array, sums: Array, scatter: Array, means: Array, covariances: Array
) -> None:
    """The M-step, in place. A component that no row has a share in stays as it is."""
    for g in range(len(totals)):
        scale = 1 / totals[g]
        for i in range(means.shape[1] if totals[g] > 1e-100 else 0):
            drift = sums[g, i] * scale
            means[g, i] += drift
            if scatter.shape[1] == 1:
                covariances[g, 0, i] = scatter[g, 0, i] * scale - drift * drift
            for j in range(i + 1 if scatter.shape[1] > 1 else 0):
                value = (scatter[g, i, j] - drift * sums[g, j]) * scale
                covariances[g, i, j] = covariances[g, j, i] = value


@kernel
def factorise(covariances: Array, less: Array, factors: Array, definite: Array) -> None:
    """Say whether each `covariance - diag(less)` is positive definite, by Cholesky's method.

    If there are `factors`, they get the transposed inverses of the triangles.
    """
    width = covariances.shape[1]
    lower = np.empty((width, width))
    for g in range(len(covariances)):
        definite[g] = True
        for i in range(width):
            for j in range(i + 1):
                rest = covariances[g, i, j]
                for m in range(j):
                    rest -= lower[i, m] * lower[j, m]
                if j < i:
                    lower[i, j] = rest * lower[j, j]
                else:  # The diagonal is kept inverted
                    definite[g] &= rest - less[i] > 0
                    least = _LEAST_PIVOT * abs(covariances[g, i, i])
                    lower[i, i] = 1 / np.sqrt(max(rest - less[i], least))
        for j in range(width if len(factors) else 0):
            row = factors[g, j]
            row[j] = lower[j, j]
            for i in range(j + 1, width):
                rest = 0.0
                for m in range(np.uint64(j), np.uint64(i)):
                    rest -= lower[i, m] * row[m]
                row[i] = rest * lower[i, i]


@kernel
def quantiles(columns: Array, order: Array, weight: Array, out: Array) -> None:
    """Each column's values at evenly spaced shares of the weight. `order[j]` sorts column j."""
    whole = 0.0
    for i in range(len(weight)):
        whole += weight[i]
    for j in range(len(out)):
        passed, place, step = 0.0, 0, whole / out.shape[1]
        for i in order[j]:
            passed += weight[i]
            while place < out.shape[1] and passed > (place + 0.500001) * step:
                out[j, place] = columns[j, i]
                place += 1
