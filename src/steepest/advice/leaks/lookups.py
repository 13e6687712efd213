"""Leaks from which the target can be looked up: recodings, bands, gaps, and rules for a class."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from steepest.advice.arrays import ranks_of
from steepest.advice.leaks.sample import Sample, Suspect

_RECODED = 0.003  # The share of the variance of the target's ranks that a recoding may miss
_WRONG_ALONE, _WRONG_IN_PAIRS = 0.02, 0.005  # The share of rows that a rule may get wrong
_OF_GUESSING = 5  # Times those, as a share of the rows that guessing gets wrong
_PAIRED = 7  # The strongest columns, which are also tried in pairs
_FEW_LEVELS = 30


def find_recoding(sample: Sample) -> Suspect | None:
    """Find a column from which a numeric target follows: its logarithm, its rank, its spelling."""
    ranks = ranks_of(sample.y)
    for name, values in sample.values.items():
        known = ~np.isnan(values) if np.isnan(values).mean() < 0.5 else slice(None)
        misses = (ranks - _look_up(sample, values, name in sample.labels, ranks))[known]
        if np.mean(misses**2) < _RECODED * sample.novelty * ranks[known].var():
            steps = np.diff(ranks[known][np.argsort(values[known])])
            is_plain = (steps >= 0).all() or (steps <= 0).all() or not misses.any()
            return Suspect((name,), "the target can be read off it", bool(is_plain))
    return None


def find_bands(sample: Sample) -> Suspect | None:
    """Find a column that was made by cutting a numeric target into bands."""
    if sample.novelty < 0.05:  # The years cut a steady trend into bands
        return None
    order = np.argsort(sample.y)
    y = sample.y[order]
    grain = np.diff(np.unique(y)).min(initial=np.ptp(y))
    for name, values in sample.values.items():
        level = np.nan_to_num(values[order], nan=-np.inf)
        cuts = np.flatnonzero(level[1:] != level[:-1]) + 1
        if not 0 < len(cuts) <= len(y) / 15 or len(np.unique(level)) != len(cuts) + 1:
            continue
        bands = np.split(y, cuts)
        if len(y) - max(map(len, bands)) < 15 or (y[cuts] == y[cuts - 1]).any():
            continue
        # Groups that merely differ a lot leave a gulf between them. Bands touch.
        quartiles = [np.quantile(band, [0.25, 0.75]) for band in bands]
        gulfs = [b[0] - a[1] - np.ptp(a) - np.ptp(b) for a, b in pairwise(quartiles)]
        if np.median(gulfs) <= grain:
            return Suspect((name,), "it is the target, cut into bands", True)
    return None


def find_class_rule(sample: Sample) -> Suspect | None:
    """Find a column, its gaps or a pair of columns that names the class of nearly every row."""
    y, share = sample.y, sample.weights / sample.weights.sum()
    commonest = np.bincount(y, share).argmax()
    if (y != commonest).sum() < 10:
        return None
    allowed = min(1.0, _OF_GUESSING * float(share @ (y != commonest)))

    def wrong(values: np.ndarray, is_label: bool) -> float:
        # Half a row more, since a few rows may all be right by luck.
        return float(share @ (_look_up(sample, values, is_label, y) != y) + share.min() / 2)

    alone = {name: wrong(values, name in sample.labels) for name, values in sample.values.items()}
    gaps = {
        n: wrong(np.isnan(v) * 1.0, True) for n, v in sample.values.items() if np.isnan(v).any()
    }
    if gaps and min(gaps.values()) <= _WRONG_ALONE * allowed:
        name = min(gaps, key=gaps.__getitem__)
        return Suspect((name,), "whether it is empty gives the class away", True)
    strongest = sorted(alone, key=alone.__getitem__)
    best = strongest[0]
    if alone[best] <= _WRONG_ALONE * allowed:
        is_recoded = len(np.unique(sample.values[best])) <= 3 * len(np.unique(y))
        is_plain = is_recoded and alone[best] <= _WRONG_IN_PAIRS * allowed + share.min()
        return Suspect((best,), "it gives the class of nearly every row", is_plain)
    # Guessing is hard to beat for a rare class, so strength is judged by correlation too.
    pull = {
        name: _correlation(ranks_of(sample.values[name]), y == commonest)
        for name in strongest[: 30 * _PAIRED]
    }
    paired = {*strongest[:3], *sorted(pull, key=pull.__getitem__)[3 - _PAIRED - 1 :]}
    for pair in combinations([name for name in sample.values if name in paired], 2):
        for values, is_label in _combine(sample, *pair):
            if wrong(values, is_label) <= _WRONG_IN_PAIRS * allowed:
                return Suspect(pair, "together they give the class of nearly every row", False)
    return None


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return abs(float((a - a.mean()) @ b)) / (float(a.std()) or 1.0)


def _combine(sample: Sample, first: str, second: str) -> Iterator[tuple[np.ndarray, bool]]:
    a, b = sample.values[first], sample.values[second]
    (levels_a, code_a), (levels_b, code_b) = (np.unique(v, return_inverse=True) for v in (a, b))
    if max(len(levels_a), len(levels_b)) <= _FEW_LEVELS:
        yield code_a * float(len(levels_b)) + code_b, True
    elif not sample.labels & {first, second}:
        with np.errstate(all="ignore"):
            combined = a + b, a - b, a * b, np.where(b == 0, np.nan, a / b)
        yield from ((values, False) for values in combined)


def _look_up(sample: Sample, values: np.ndarray, is_label: bool, y: np.ndarray) -> np.ndarray:
    """Answer each half of the rows from the other half's rows of the same or the nearest value."""
    levels, level = np.unique(values, return_inverse=True)
    has_gaps = bool(np.isnan(levels[-1]))
    answers = np.zeros(len(y), y.dtype)
    for learned in (sample.half, ~sample.half):
        if not learned.any():
            continue
        seen, usual = _usual(sample, level[learned], y[learned], sample.weights[learned])
        asked = level[~learned]
        above = np.searchsorted(seen, asked).clip(max=len(seen) - 1)
        below = (above - 1).clip(0)
        is_closer = asked - seen[below] < seen[above] - asked
        if has_gaps:
            is_closer |= (seen[above] == len(levels) - 1) & (asked < len(levels) - 1)
        found = usual[np.where(is_closer, below, above)]
        if is_label:
            overall = _usual(sample, 0 * level[learned], y[learned], sample.weights[learned])[1]
            found = np.where(seen[above] == asked, found, overall)
        answers[~learned] = found
    return answers


def _usual(
    sample: Sample, level: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels that occur, and the mean or the commonest class of each."""
    totals = np.bincount(level, weights)
    seen = np.flatnonzero(totals)
    if not sample.is_class:
        return seen, np.bincount(level, weights * y)[seen] / totals[seen]
    width = int(y.max()) + 1
    counts = np.bincount(level * width + y, weights, len(totals) * width)
    return seen, counts.reshape(-1, width).argmax(axis=1)[seen]
