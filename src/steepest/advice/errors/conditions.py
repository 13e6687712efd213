"""The simple conditions by which rows can be sliced, such as "age is above 60"."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.tables.table import Column

_FEW_VALUES = 12
_MOST_LEVELS = 200
_CUTS = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
_DATE_PARTS = {"weekday": "%A", "month": "%B"}


@dataclass(frozen=True)
class Binned:
    """One way of putting the rows in bins. A condition is a run of bins, from `first` to `last`."""

    column: str
    part: str  # "value", or something derived from it: "weekday", "month", "hour", "length"
    codes: np.ndarray  # Each row's bin; the last bin holds the gaps
    n_bins: int
    first: np.ndarray
    last: np.ndarray
    bounds: Callable[[int, int], dict[str, Any]]

    def sums(self, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """For each condition, count these rows that meet it, or add up their values."""
        running = np.append(0, np.bincount(self.codes[rows], values, self.n_bins).cumsum())
        return running[self.last + 1] - running[self.first]

    def holds(self, condition: int) -> np.ndarray:
        return (self.codes >= self.first[condition]) & (self.codes <= self.last[condition])

    def describe(self, condition: int) -> dict[str, Any]:
        """Give `column`, `part`, and `missing`, `equals`, or `at_least`, `at_most`, `below`."""
        first, last = int(self.first[condition]), int(self.last[condition])
        found = {"missing": True} if first == self.n_bins - 1 else self.bounds(first, last)
        return {"column": self.column, "part": self.part} | found


def bin_columns(frame: pl.DataFrame, columns: Iterable[Column]) -> list[Binned]:
    found = []
    for column in columns:
        name, cells = column.name, frame[column.name]
        if column.kind == "number":
            found.append(_ranges(name, "value", cells))
        elif column.kind == "text":
            found.append(_ranges(name, "length", cells.cast(pl.String).str.len_chars()))
        elif column.kind == "date":
            found.append(_ranges(name, "value", cells.dt.epoch("d"), _day, rounded=False))
            found.append(_ranges(name, "hour", cells.dt.hour()))
            found += [_levels(name, part, cells.dt.strftime(f)) for part, f in _DATE_PARTS.items()]
        else:
            found.append(_levels(name, "value", cells.cast(pl.String)))
    return found


def _levels(column: str, part: str, cells: pl.Series) -> Binned:
    counts = cells.drop_nulls().rename("level").value_counts()
    levels = counts.sort("count", "level", descending=[True, False])["level"].head(_MOST_LEVELS)
    others = len(levels)  # A bin that no condition names
    found = cells.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64).fill_null(others)
    codes = np.where(cells.is_null().to_numpy(), others + 1, found.to_numpy())
    each = np.append(np.arange(others), others + 1)
    return Binned(column, part, codes, others + 2, each, each, lambda k, _: {"equals": levels[k]})


def _ranges(
    column: str,
    part: str,
    cells: pl.Series,
    show: Callable[[float], object] = float,
    *,
    rounded: bool = True,
) -> Binned:
    values = cells.cast(pl.Float64).to_numpy()
    known = np.sort(values[np.isfinite(values)])
    distinct = np.unique(known)
    few = len(distinct) <= _FEW_VALUES
    edges = distinct[1:] if few else _edges(known, distinct, rounded)
    whole = bool((distinct == distinct.round()).all() and abs(known).max(initial=0) < 1e15)
    edges = np.unique(np.ceil(edges)) if whole else edges
    codes = np.where(np.isfinite(values), edges.searchsorted(values, "right"), len(edges) + 1)
    first, last = (np.append(ends, len(edges) + 1) for ends in np.triu_indices(len(edges) + 1))

    def bounds(low: int, high: int) -> dict[str, Any]:
        inside = distinct[
            slice(*distinct.searchsorted(np.r_[-np.inf, edges, np.inf][[low, high + 1]]))
        ]
        if len(inside) == 1:
            return {"equals": show(inside[0])}
        lower = {"at_least": show(edges[low - 1])} if low else {}
        if high == len(edges):
            return lower
        return lower | (
            {"at_most": show(edges[high] - 1)} if whole else {"below": show(edges[high])}
        )

    return Binned(column, part, codes, len(edges) + 2, first, last, bounds)


def _edges(known: np.ndarray, distinct: np.ndarray, rounded: bool) -> np.ndarray:
    """Cut near the quantiles, at round numbers. A very common value gets a bin of its own."""
    cuts = known[(_CUTS * len(known)).astype(int)]
    common = cuts[1:][cuts[1:] == cuts[:-1]]
    after = distinct[distinct.searchsorted(common, "right").clip(max=len(distinct) - 1)]
    if rounded:
        steps = np.diff(cuts)
        room = np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1]))
        cuts = np.array(
            [
                round(cut, -int(np.floor(np.log10(step)))) if 0 < step < np.inf else cut
                for cut, step in zip(cuts.tolist(), room / 2, strict=True)
            ]
        )
    edges = np.unique(np.concatenate([cuts, common, after]))
    return edges[edges > known[0]]


def _day(days: float) -> str:
    return str(np.datetime64(int(days), "D"))
