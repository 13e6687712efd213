"""The slices of a table where the model fails.

A slice meets one condition or two. The worst is taken, its rows are set aside, and the search is
repeated, so that one weakness is not reported under several names. A slice must pass a test that
allows for every slice that could have been picked (Bonferroni), so chance seldom gives any.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, pdtr, pdtrc, xlogy
from scipy.stats import rankdata

from steepest.advice.errors.conditions import Binned
from steepest.advice.errors.held_out import HeldOut

_FALSE_ALARMS = 0.01  # The chance of finding a slice where errors are unrelated to the columns
_MOST_SLICES = 5
_FEWEST_ROWS = 10
_LARGEST_SHARE = 0.6
_BROAD_SHARE = 0.4
_LEAST_RATIO = 1.4  # Of the error inside to the error outside
_BEAM = 3


@dataclass(frozen=True)
class _Slice:
    z: float
    conditions: tuple[tuple[Binned, int], ...]

    def holds(self) -> np.ndarray:
        return np.logical_and.reduce([binned.holds(k) for binned, k in self.conditions])


class _Search:
    """Compares slices of some rows with the rest of them: by mistakes, or by the errors' ranks."""

    def __init__(
        self, errors: np.ndarray, columns: Sequence[Binned], rows: np.ndarray, by_rank: bool
    ) -> None:
        self.columns, self.rows, self.by_rank = columns, rows, by_rank
        self.values = np.zeros(len(errors))
        self.values[rows] = rankdata(errors[rows]) if by_rank else errors[rows]
        singles = sum(len(binned.first) for binned in columns)
        self.bar = [-ndtri(_FALSE_ALARMS / 2 / count) for count in (singles, singles**2 / 2)]

    def worst(self) -> _Slice | None:
        singles = self._best_by_column(self.rows)[:_BEAM]
        found = [single for single in singles[:1] if single.z > self.bar[0]]
        for single in singles:
            pair = self._narrowed(single)
            if pair is not None:  # The first condition was chosen without the second: try again
                pair = self._narrowed(_Slice(0, pair.conditions[1:])) or pair
                if pair.z > self.bar[1] and self._needs_both(pair):
                    found.append(pair)
        # "Half of the table" says little, if a part of that half is clearly worse still.
        narrow = [each for each in found if each.holds().mean() <= _BROAD_SHARE]
        return max(narrow or found, key=lambda candidate: candidate.z, default=None)

    def outlasts(self, found: _Slice, clusters: np.ndarray) -> bool:
        """Whether a slice still passes once rows that err together count for fewer."""
        inside, errors = found.holds()[self.rows], self.values[self.rows]
        _, which, sizes = np.unique(clusters[self.rows], return_inverse=True, return_counts=True)
        errors = errors - np.where(inside, errors[inside].mean(), errors[~inside].mean())
        pairs = float(sizes @ (sizes - 1))
        if not pairs or not errors.any():
            return True
        sums, side = np.bincount(which, errors), inside - inside.mean()
        correlation = np.clip((sums @ sums - errors @ errors) / pairs / errors.var(), 0, 1)
        together = (np.bincount(which, side) ** 2).sum() / (side @ side)
        inflation = max(1, 1 + correlation * (together - 1))
        return bool(found.z / math.sqrt(inflation) > self.bar[len(found.conditions) - 1])

    def _narrowed(self, parent: _Slice) -> _Slice | None:
        within = self.rows[parent.holds()[self.rows]]
        for other in self._best_by_column(within):
            if other.conditions[0][0] is not parent.conditions[0][0]:
                z = self._against(within[other.holds()[within]], self.rows)
                return _Slice(z, parent.conditions + other.conditions)
        return None

    def _needs_both(self, pair: _Slice) -> bool:
        inside = self.rows[pair.holds()[self.rows]]
        parents = (self.rows[binned.holds(k)[self.rows]] for binned, k in pair.conditions)
        return all(self._against(inside, parent) > self.bar[0] for parent in parents)

    def _against(self, inside: np.ndarray, among: np.ndarray) -> float:
        count, total = np.array([len(inside)]), self.values[inside].sum(keepdims=True)
        return float(self._z(count, total, self.values[among])[0])

    def _best_by_column(self, within: np.ndarray) -> list[_Slice]:
        values = self.values[within]
        counts = np.concatenate([binned.sums(within) for binned in self.columns])
        totals = np.concatenate([binned.sums(within, values) for binned in self.columns])
        allowed = (counts >= _FEWEST_ROWS) & (counts <= _LARGEST_SHARE * len(self.rows))
        z = np.where(allowed, self._z(counts, totals, values), 0)
        parts = np.split(z, np.cumsum([len(binned.first) for binned in self.columns])[:-1])
        best = [
            _Slice(float(part.max()), ((binned, int(part.argmax())),))
            for binned, part in zip(self.columns, parts, strict=True)
        ]
        return sorted((found for found in best if found.z > 0), key=lambda found: -found.z)

    def _z(self, counts: np.ndarray, totals: np.ndarray, among: np.ndarray) -> np.ndarray:
        """How many standard errors worse each slice is than the others `among` these values."""
        n, mean = len(among), among.mean()
        excess = totals - counts * mean
        if self.by_rank:
            variance = among.var() * counts * (n - counts) / max(1, n - 1)
            return excess / np.sqrt(np.where(variance > 0, variance, np.inf))
        # The likelihood ratio keeps its level where mistakes are rare, as a z-test does not.
        wrong = among.sum()
        gain = _fit(totals, counts) + _fit(wrong - totals, n - counts) - _fit(wrong, n)
        return np.sign(excess) * np.sqrt(2 * gain.clip(0))


def _fit(wrong: Any, count: Any) -> Any:
    return xlogy(wrong, wrong) + xlogy(count - wrong, count - wrong) - xlogy(count, count)


def _comparable_errors(held: HeldOut, rng: np.random.Generator) -> np.ndarray:
    """Large counts miss by more through chance alone, so they are judged by their Poisson tail."""
    if held.task != "count":
        return held.errors
    y, mean, part = np.floor(held.y), held.predicted.clip(1e-15), rng.random(len(held))
    fewer = np.where(y > 0, pdtr((y - 1).clip(0), mean), 0)
    more = pdtrc(y, mean)
    own = (1 - fewer - more).clip(0)  # Shared out at random, which makes the tail uniform
    return -np.minimum(fewer + part * own, more + (1 - part) * own)


def failing_slices(
    held: HeldOut, columns: Sequence[Binned], clusters: np.ndarray | None, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Rows with one number in `clusters` are related, as those of one person or one week are."""
    errors = _comparable_errors(held, rng)
    found: list[dict[str, Any]] = []
    remaining = np.arange(len(held))
    for _ in range(_MOST_SLICES if columns else 0):
        if len(remaining) < max(2 * _FEWEST_ROWS, len(held) / 5):
            break
        search = _Search(errors, columns, remaining, held.task != "classification")
        if (worst := search.worst()) is None:
            break
        inside = worst.holds()
        remaining = remaining[~inside[remaining]]
        if clusters is not None and not search.outlasts(worst, clusters):
            continue
        described = _describe(held, worst, inside)
        if described["error"] > _LEAST_RATIO * described["error_elsewhere"]:
            found.append(described)
    return sorted(found, key=_gravity, reverse=True)


def _gravity(found: dict[str, Any]) -> float:
    """Grows with both the size of a slice and how much worse it is."""
    return found["share_of_error"] * math.log(found["share_of_error"] / found["share_of_rows"])


def _describe(held: HeldOut, found: _Slice, inside: np.ndarray) -> dict[str, Any]:
    error, count = held.mean(held.errors, inside), int(inside.sum())
    share = held.mean(inside)
    expected = lean = None
    if held.task == "classification":
        expected = 1 - held.mean(held.probability_of(held.chosen), inside)
    else:
        misses = held.predicted - held.y
        lean = held.mean(misses, inside)
        if abs(lean) < max(error / 5, 3 * misses[inside].std() / math.sqrt(count)):
            lean = None
    return {
        "conditions": [binned.describe(k) for binned, k in found.conditions],
        "rows": count,
        "share_of_rows": share,
        "share_of_error": share * error / held.mean(held.errors),
        "error": error,
        "error_elsewhere": held.mean(held.errors, ~inside),
        "error_expected": expected,  # By the model's own probabilities
        "lean": lean,  # The mean of predicted less actual, where it is clear
    }
