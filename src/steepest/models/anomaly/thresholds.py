"""Where to cut a list of scores, of which the lowest are the anomalies."""

import numpy as np

from steepest.core.arrays import Array

_MOST_ROUNDED_UP = 0.1  # Of the rows
_MARGIN = 1e-9


def cut_at_rate(scores: Array, weight: Array | None, rate: float) -> float:
    """The cut with at most this share of the rows below it. Tied rows stay on one side.

    Where that would be no row at all, the lowest is below it, unless many rows tie there.
    """
    if weight is None:
        place = min(int(rate * len(scores) * (1 + _MARGIN)), len(scores) - 1)
        first_kept = np.partition(scores, place)[place]
    else:
        order = np.argsort(scores)
        totals = np.cumsum(weight[order])
        first_kept = scores[order[np.argmax(totals > rate * totals[-1] * (1 + _MARGIN))]]
    margin = _MARGIN * (1 + abs(first_kept))
    below = scores[scores < first_kept - margin]
    if len(below):
        return _between(below.max(), first_kept)
    tied = scores <= first_kept + margin
    if rate and np.average(tied, weights=weight) <= _MOST_ROUNDED_UP:
        return _between(first_kept, scores[~tied].min())
    return float(first_kept - 2 * margin)


def cut_at_best_f1(scores: Array, is_anomaly: Array) -> tuple[float, float]:
    """Try every cut. Return the lowest that has the best F1, and that F1."""
    order = np.argsort(scores)
    ranked, found = scores[order], np.cumsum(is_anomaly[order])
    f1 = 2 * found / (np.arange(1, len(found) + 1) + found[-1])
    f1[:-1][ranked[1:] == ranked[:-1]] = 0  # No cut parts equal scores
    best = int(f1.argmax())
    above = ranked[best + 1] if best + 1 < len(ranked) else ranked[best] + 1 + abs(ranked[best])
    return _between(ranked[best], above), float(f1[best])


def _between(low: float, high: float) -> float:
    """Halfway, or nearer to `high`: one wild row must not drag the cut along."""
    gap = min(high - low, 2 * (1 + abs(high)))
    return float(max(high - gap / 2, np.nextafter(low, np.inf)))
