"""Where to cut a list of scores, of which the lowest are the anomalies."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array, to_host
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows

_MOST_ROUNDED_UP = 0.1  # Of the rows
_MARGIN = 1e-9
_MOST_ROWS_TO_LIST = 100_000


class _Window(NamedTuple):
    """The scores within a window, with their weights. Those past each end count as the nearest."""

    low: float
    high: float
    scores: Array
    weight: Array

    @classmethod
    def of(cls, low: float, high: float, scores: Array, weight: Array) -> "_Window":
        below, above = scores < low, scores > high
        inside = np.flatnonzero(~(below | above))
        distinct, codes = np.unique(scores[inside], return_inverse=True)
        ends = [scores.max(where=below, initial=-np.inf), scores.min(where=above, initial=np.inf)]
        scores = np.append(distinct, ends)
        weight = np.append(np.bincount(codes, weight[inside]), [weight @ below, weight @ above])
        return cls(low, high, scores[weight > 0], weight[weight > 0])

    def merge(self, other: "_Window") -> "_Window":
        return _Window(*self[:2], *map(np.concatenate, zip(self[2:], other[2:], strict=True)))

    def holds(self, rate: float) -> bool:
        """Whether the score with this share of the weight below it is well inside."""
        below, above = self.scores < self.low, self.scores > self.high
        share, slack = self.weight / self.weight.sum(), 2 * _MARGIN
        return bool(share @ below <= rate * (1 - slack) and share @ above < 1 - rate - slack)


def cut_of_rows(rows: Rows, score: Callable[[Batch], Array], rate: float) -> float:
    """`cut_at_rate` of the rows' scores. A sample shows which few of them can matter."""
    sample = rows.sample(_MOST_ROWS_TO_LIST if rows.n_rows <= _MOST_ROWS_TO_LIST else 20_000)
    scores, weight = sample.map(score), sample.columns.get("weight")
    if sample.n_rows == rows.n_rows:
        return cut_at_rate(scores, weight, rate)
    reach = 5 * math.sqrt((rate + 1e-3) / sample.n_rows)
    while True:
        shares = np.clip([rate - reach, rate + reach], 0, 1)
        ends = np.quantile(scores, shares, weights=weight, method="inverted_cdf")
        low, high = np.where((shares == 0) | (shares == 1), [-np.inf, np.inf], ends)

        def summarise(batch: Batch, low: float = low, high: float = high) -> _Window:
            each = to_host(batch.weighted(batch.X.filled(1.0)))
            return _Window.of(low, high, to_host(score(batch)), each)

        window = rows.reduce(summarise)
        if window.holds(rate):
            return cut_at_rate(window.scores, window.weight, rate)
        reach *= 4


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
