"""Which rows of a large table are held out: a rule that any part can be asked, in any order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from steepest.advice.splits.choice import SplitPlan
from steepest.advice.splits.survey import hash_of
from steepest.jobs.streamed.census import UsableRows, content_hash
from steepest.jobs.streamed.sample import luck_of
from steepest.selection.folds import N_FOLDS

N_CLUSTERS = 2**16
_MOST_COPIES = 20  # A row that comes more often is a usual one, which new rows will repeat too


class Sides(NamedTuple):
    learns: np.ndarray
    is_tested: np.ndarray
    clusters: np.ndarray | None  # Numbers below `N_CLUSTERS`, for rows that may err together


Holdout = Callable[[UsableRows], Sides]


def choose_holdout(split: SplitPlan, sample: UsableRows, copied: list[str], seed: int) -> Holdout:
    """`copied` are the columns in which copies agree, if the table has any."""
    if split.kind == "time":
        return _ByTime.of(split, sample)
    by_content = _by_content(sample, copied, seed) if copied else None
    if split.column is None:
        keys = by_content or (lambda rows: luck_of(rows.positions, seed, 1))
        return _ByKey(keys, _cutoff(keys(sample), 1 / N_FOLDS), bool(copied))
    name = split.column

    def by_group(rows: UsableRows) -> np.ndarray:
        keys, cells = hash_of(rows.frame[[name]], seed + 1), rows.frame[name]
        if cells.has_nulls():  # A row with no group stands alone
            keys = np.where(cells.is_null().to_numpy(), luck_of(rows.positions, seed, 1), keys)
        return keys

    groups = _ByKey(by_group, _cutoff(by_group(sample), 1 / N_FOLDS), True)
    if by_content is None:
        return groups
    contents = _ByKey(by_content, _cutoff(by_content(sample), 0.5), False)

    def by_both(rows: UsableRows) -> Sides:
        """The same row may stand under two names, so a tested row must be new in both ways."""
        first, second = groups(rows), contents(rows)
        return Sides(
            first.learns & second.learns, first.is_tested & second.is_tested, first.clusters
        )

    sides = by_both(sample)
    return by_both if sides.learns.any() and sides.is_tested.any() else groups


@dataclass(frozen=True)
class _ByKey:
    keys: Callable[[UsableRows], np.ndarray]
    cutoff: float
    are_clusters: bool

    def __call__(self, rows: UsableRows) -> Sides:
        keys = self.keys(rows)
        clusters = (keys * 2**48).astype(np.int64) % N_CLUSTERS if self.are_clusters else None
        return Sides(keys > self.cutoff, keys <= self.cutoff, clusters)


def _cutoff(keys: np.ndarray, share: float) -> float:
    """The key up to which about this share of the rows lie, with some left above it."""
    distinct, counts = np.unique(keys, return_counts=True)
    shares = counts.cumsum()[: max(1, len(counts) - 1)] / len(keys)
    return float(distinct[np.abs(shares - share).argmin()])


def _by_content(
    sample: UsableRows, names: list[str], seed: int
) -> Callable[[UsableRows], np.ndarray]:
    def hashes(rows: UsableRows) -> np.ndarray:
        return content_hash(rows.frame, names, rows.answers.y, seed + 1)

    distinct, counts = np.unique(hashes(sample), return_counts=True)
    usual = distinct[counts > max(_MOST_COPIES, 0.02 * len(sample.positions))]

    def keys(rows: UsableRows) -> np.ndarray:
        found = hashes(rows)
        return np.where(np.isin(found, usual), luck_of(rows.positions, seed, 1), found)

    return keys


@dataclass(frozen=True)
class _ByTime:
    """The times of the sample's latest fold are tested. Rows without a time only train."""

    name: str
    starts: pl.Series  # Of each tested stretch of time

    @classmethod
    def of(cls, split: SplitPlan, sample: UsableRows) -> "_ByTime":
        cells, tested = sample.frame[str(split.column)], split.folds[0].test
        numbers = cells.cast(pl.Float64, strict=False)
        if not cells.dtype.is_temporal() and numbers.count() == cells.count():
            cells = numbers
        firsts = np.unique(np.asarray(split.clusters)[tested], return_index=True)[1]
        return cls(cells.name, cells[tested[firsts]])

    def __call__(self, rows: UsableRows) -> Sides:
        cells = rows.frame[self.name].cast(self.starts.dtype, strict=False)
        stretch = self.starts.search_sorted(cells, "right").to_numpy().astype(np.int64)
        is_tested = (stretch > 0) & cells.is_not_null().to_numpy()
        return Sides(~is_tested, is_tested, stretch)
