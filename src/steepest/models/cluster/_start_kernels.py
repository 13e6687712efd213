"""Trial clusterings of a sample that is held twice: as `points`, and as `strips` of them."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import aligned_zeros
from steepest.core.engine.lanes import STRIP, full_like, if_less, load, store, total
from steepest.models.cluster._strip_kernels import BEST, LABEL, SECOND, four_distances, two_nearest

_LEAST_GAIN = 1e-4
_SPLITTING_STEPS = 4


@kernel
def _draw(chances: Array, running: Array, fraction: float) -> int:
    """The row at this fraction of the chances, whose running total by strips is given."""
    left, strip, high = fraction * running[-1], 0, len(running) - 2
    while strip < high:
        middle = (strip + high) // 2
        strip, high = (middle + 1, high) if running[middle + 1] <= left else (strip, middle)
    left -= running[strip]
    last = 0
    for lane in range(STRIP):
        if chances[strip, lane] > 0 and left >= 0:
            last, left = strip * STRIP + lane, left - chances[strip, lane]
    return last


@kernel
def plus_plus(
    points: Array, strips: Array, weight: Array, draws: Array, by_error: bool, centres: Array
) -> None:
    """Greedy k-means++: draw a few rows by their errors, keep the one that leaves the least.

    `draws` has uniform numbers, a row for each centre. Unless `by_error`, the first row drawn is
    kept, and any row that is not yet a centre has the same chance.
    """
    width, count, trials = points.shape[1], -(-len(points) // STRIP), draws.shape[1]
    weights, chances = aligned_zeros(count, STRIP), aligned_zeros(count, STRIP)
    errors, tried = aligned_zeros(count, STRIP), aligned_zeros(count * (trials + 3), STRIP)
    running, left = np.zeros(count + 1), np.zeros(trials)
    candidates = np.zeros((trials, width))
    for i in range(len(points)):
        weights[i // STRIP, i % STRIP] = weight[i]
    for g in range(len(centres)):
        for s in range(count):
            error, share = load(errors, s, 0), load(weights, s, 0)
            if g:
                share = share * (error if by_error else if_less(error, 1e-300, 0, 1))
            store(chances, s, 0, share)
            running[s + 1] = running[s] + total(share)
        for trial in range(trials):
            row, left[trial] = _draw(chances, running, draws[g, trial]), 0.0
            for j in range(width):
                candidates[trial, j] = points[row, j]
        for s in range(count):
            at, error = s * (trials + 3), load(errors, s, 0)
            error = error if g else full_like(error, np.inf)
            for trial in range(0, trials, 4):
                a, b, c, d = four_distances(strips, s * width, candidates, trial)
                store(tried, at + trial, 0, if_less(a, error, a, error))
                store(tried, at + trial + 1, 0, if_less(b, error, b, error))
                store(tried, at + trial + 2, 0, if_less(c, error, c, error))
                store(tried, at + trial + 3, 0, if_less(d, error, d, error))
            for trial in range(trials):
                left[trial] += total(load(tried, at + trial, 0) * load(weights, s, 0))
        kept = 0
        for trial in range(trials if g and by_error else 0):
            kept = trial if left[trial] < left[kept] * (1 - 1e-10) else kept
        for j in range(width):
            centres[g, j] = candidates[kept, j]
        for s in range(count):
            store(errors, s, 0, load(tried, s * (trials + 3) + kept, 0))


@kernel
def settle(
    points: Array,
    strips: Array,
    weight: Array,
    steps: int,
    centres: Array,
    labels: Array,
    worth: Array,
) -> float:
    """Take Lloyd's steps while they pay, and return the inertia.

    Each centre's `worth` is what the inertia would gain without it.
    """
    width, found = points.shape[1], aligned_zeros(4, STRIP)
    sums, totals = np.zeros(centres.shape), np.zeros((2, len(centres)))
    inertia = np.inf
    for step in range(steps + 1):
        before, inertia, moves = inertia, 0.0, 0
        for g in range(len(centres)):
            worth[g] = 0.0
        for first in range(0, len(points), STRIP):
            two_nearest(strips, first // STRIP * width, centres, np.inf, found)
            for lane in range(min(STRIP, len(points) - first)):
                i, new = np.uint64(first + lane), np.uint64(np.int64(found[LABEL, lane]))
                old, share = np.uint64(labels[i]), weight[i]
                inertia += share * found[BEST, lane]
                worth[new] += share * (found[SECOND, lane] - found[BEST, lane])
                if step == 0 or new != old:
                    labels[i], moves = new, moves + 1
                    totals[0, new] += share
                    totals[1, new] += 1
                    for j in range(width):
                        sums[new, j] += share * points[i, j]
                    if step:
                        totals[0, old] -= share
                        totals[1, old] -= 1
                        for j in range(width):
                            sums[old, j] -= share * points[i, j]
        if step == steps or moves == 0 or inertia == 0 or inertia > before * (1 - _LEAST_GAIN):
            break
        for g in range(len(centres)):
            for j in range(width if totals[0, g] > 0 and totals[1, g] > 0 else 0):
                centres[g, j] = sums[g, j] / totals[0, g]
    return inertia


@kernel
def split(
    points: Array, weight: Array, centres: Array, labels: Array, halves: Array, gain: Array
) -> None:
    """Cut each cluster in two by 2-means. `halves` gets their means less its centre."""
    count, width = centres.shape
    axes, cuts = np.zeros((count, width)), np.zeros(count)
    for i in range(len(points)):  # The first cut faces the farthest row
        g, error = np.uint64(labels[i]), 0.0
        for j in range(width):
            error += (points[i, j] - centres[g, j]) ** 2
        if error > gain[g] * (1 + 1e-10):
            gain[g] = error
            for j in range(width):
                axes[g, j] = points[i, j] - centres[g, j]
    for _ in range(_SPLITTING_STEPS):
        sums, totals = np.zeros((2 * count, width)), np.zeros(2 * count)
        for i in range(len(points)):
            g, along = np.uint64(labels[i]), 0.0
            for j in range(width):
                along += (points[i, j] - centres[g, j]) * axes[g, j]
            side = g + g + np.uint64(along > cuts[g])
            totals[side] += weight[i]
            for j in range(width):
                sums[side, j] += weight[i] * (points[i, j] - centres[g, j])
        for c in range(count):
            low, high = totals[2 * c], totals[2 * c + 1]
            gain[c] = cuts[c] = 0.0
            for j in range(width if low > 0 and high > 0 else 0):
                halves[c, 0, j], halves[c, 1, j] = sums[2 * c, j] / low, sums[2 * c + 1, j] / high
                axes[c, j] = halves[c, 1, j] - halves[c, 0, j]
                cuts[c] += axes[c, j] * (halves[c, 0, j] + halves[c, 1, j]) / 2
                gain[c] += axes[c, j] ** 2 * low * (high / (low + high))
