"""One column of a mixed table: how it is read, what is counted of it, and its scores."""

import contextlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from steepest.core import frames
from steepest.core.arrays import Array, read_only
from steepest.core.engine.dense import DenseBlock
from steepest.core.inputs import require_rows
from steepest.core.labels import encode_labels
from steepest.core.statistics.groups import GroupMoments
from steepest.core.stored import Stored
from steepest.errors import InputError

# Whole numbers may be codes if they take at most this many values, with this many rows for each
MOST_CODES = 10
ROWS_PER_CODE = 5


class Levels(NamedTuple):
    """A column of categories: each row's place among the names, or -1 for a gap."""

    names: list[str]
    codes: Array


def read_series(series: Any, *, as_levels: bool) -> Array | Levels:
    """A frame's column as numbers, with NaN for gaps; or as levels, if asked or if it is text."""
    if _reads_as_numbers(series, as_levels):
        return frames.column_as_numbers(series)
    if series.implementation.is_pandas_like():
        codes, distinct = series.to_native().factorize()
        return _named(distinct.tolist(), codes)
    text = series.cast(nw.String)
    names = text.drop_nulls().unique().to_list()
    places = {name: place for place, name in enumerate(names)}
    if not names:
        return Levels([], np.full(len(series), -1))
    codes = text.fill_null(names[0]).replace_strict(places, return_dtype=nw.Int64).to_numpy()
    return Levels(names, np.where(series.is_null().to_numpy(), -1, codes))


def _reads_as_numbers(series: Any, as_levels: bool) -> bool:
    dtype = series.dtype
    if dtype in (nw.String, nw.Object):
        return not as_levels and all(map(frames.holds_numbers, (series[:64], series)))
    # Long ids do not fit a float
    return dtype not in (nw.Categorical, nw.Enum) and not (as_levels and dtype.is_integer())


def read_cells(cells: Array, *, as_levels: bool) -> Array | Levels:
    """The same, for an array's column."""
    if cells.dtype.kind in "iu" and as_levels:
        distinct, codes_of_ids = encode_labels(cells)
        return _named(distinct.tolist(), codes_of_ids)
    if cells.dtype.kind in "mM":
        raise InputError("X holds dates or times. Turn them into numbers first.")
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    values = [None if _is_gap(cell) else cell for cell in cells.tolist()]
    if not as_levels:
        with contextlib.suppress(TypeError, ValueError):
            return np.fromiter(values, object).astype(np.float64)
    places: dict[Any, int] = {}
    codes = [
        -1 if cell is None else places.setdefault(_name_of(cell), len(places)) for cell in values
    ]
    return Levels(list(places), np.array(codes, np.intp))


def _is_gap(cell: Any) -> bool:
    # pandas's NA is neither equal nor unequal to itself
    return cell is None or not isinstance(same := cell == cell, bool | np.bool_) or not same


def _name_of(value: Any) -> str:
    """Levels are compared as text, so that 1, 1.0, True and "1" are one level."""
    whole = isinstance(value, bool | np.bool_ | float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def _named(values: list[Any], codes: Array) -> Levels:
    return Levels([_name_of(value) for value in values], codes)


def _levels_of(numbers: Array) -> Levels:
    known, codes = ~np.isnan(numbers), np.full(len(numbers), -1)
    values = numbers[known]
    if len(values) and _are_whole(values):
        distinct, codes[known] = encode_labels(values)
    else:
        distinct, codes[known] = np.unique(values, return_inverse=True)
    return _named(distinct.tolist(), codes)


def _are_whole(values: Array) -> bool:
    return bool((np.rint(values) == values).all())


def _may_be_codes(values: Array) -> bool:
    return not are_measurements(values) and _are_whole(values)


def are_measurements(columns: Array) -> Array:
    """Whether their first rows show that these columns are no codes, as most do at once."""
    first = columns[: 8 * MOST_CODES]
    clear = (np.rint(first) != first).any(axis=0)
    if clear.all():
        return np.asarray(clear)
    first = np.sort(first, axis=0)
    return np.asarray(clear | ((first[1:] != first[:-1]).sum(axis=0) >= MOST_CODES))


def require_no_infinity(values: Array | Levels, name: str) -> None:
    if not isinstance(values, Levels):
        require_rows(~np.isinf(values), values, f"Column {name} must not contain infinity")


@dataclass
class ColumnTotals(Stored):
    """A column's moments in each class, and the weight of each of its levels in each class.

    Either is None once the column cannot be of that kind. Whole numbers keep both, so that the
    choice between them rests on all the rows, however they were split.
    """

    moments: GroupMoments | None
    levels: list[str]
    counts: Array | None

    @classmethod
    def of(
        cls, values: Array | Levels, y: Array, classes: int, weight: Array | None, kind: str
    ) -> "ColumnTotals":
        """`kind` is "category", "number" or "auto". Gaps are left out."""
        moments = None
        if not isinstance(values, Levels):
            known = ~np.isnan(values)
            if not known.all():
                values, y = values[known], y[known]
                weight = None if weight is None else weight[known]
            if kind != "category":
                moments = _moments_of(values, y, classes, weight)
                if kind == "number" or not _may_be_codes(values):
                    return cls(moments, [], None)
            values = _levels_of(values)
        size = len(values.names) + 1
        cells = np.bincount(y * size + values.codes + 1, weight, classes * size)
        counts = cells.reshape(classes, size)[:, 1:].astype(np.float64)
        return cls._tidy(moments, values.names, counts)

    @classmethod
    def _tidy(cls, moments: GroupMoments | None, names: list[str], counts: Array) -> "ColumnTotals":
        """One sorted entry for each level that has weight."""
        used = np.flatnonzero(counts.any(axis=0))
        places = {name: place for place, name in enumerate(sorted({names[at] for at in used}))}
        if moments is not None and len(places) > MOST_CODES:
            return cls(moments, [], None)
        merged = np.zeros((len(counts), len(places)))
        np.add.at(merged.T, np.array([places[names[at]] for at in used], np.intp), counts.T[used])
        return cls(moments, list(places), merged)

    def merge(self, other: "ColumnTotals") -> "ColumnTotals":
        moments = None
        if self.moments is not None and other.moments is not None:
            moments = self.moments.merge(other.moments)
        if self.counts is None or other.counts is None:
            return ColumnTotals(moments, [], None)
        return self._tidy(
            moments, self.levels + other.levels, np.hstack((self.counts, other.counts))
        )

    @property
    def is_categorical(self) -> bool:
        if self.moments is None or self.counts is None:
            return self.moments is None
        size = len(self.levels)
        return 0 < size <= 2 or 0 < ROWS_PER_CODE * size <= self.counts.sum()

    def as_category(self, alpha: float) -> "Categorical":
        assert self.counts is not None
        smoothed = self.counts + alpha
        table = np.zeros((len(smoothed), len(self.levels) + 1))
        table[:, :-1] = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        return Categorical({name: place for place, name in enumerate(self.levels)}, table)

    def check_classes(self, classes: int) -> None:
        if self.moments is not None:
            self.moments._expect("mean", (classes, 1))
        if self.moments is None or self.counts is not None:
            self._expect("counts", (classes, len(self.levels)))


def _moments_of(values: Array, y: Array, classes: int, weight: Array | None) -> GroupMoments:
    if not len(values):
        return GroupMoments(np.zeros(classes), np.zeros((classes, 1)), np.zeros((classes, 1)), None)
    return GroupMoments.of(DenseBlock(read_only(values[:, None]), 0, len(y)), y, classes, weight)


class Categorical(NamedTuple):
    """Each level's log probability in each class, and then zeros for a gap or an unseen level."""

    places: dict[str, int]
    table: Array

    def add_scores(self, values: Array | Levels, scores: Array) -> None:
        names, codes = values if isinstance(values, Levels) else _levels_of(values)
        places = [self.places.get(level, -1) for level in names]
        scores += self.table.take([*places, -1], axis=1).take(codes, axis=1)
