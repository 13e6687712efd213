"""Totals and notes below a table."""

import math
import re
from collections.abc import Callable, Iterable
from itertools import takewhile

import polars as pl

from steepest.tables import kinds
from steepest.tables.cells import numbers
from steepest.tables.cells.spelling import VALUE_GAPS, evaluate, sample_values
from steepest.tables.formats.grid import texts
from steepest.tables.formats.header import Head, Row, filled
from steepest.tables.table import DecimalMark

Bodies = Callable[[], Iterable[pl.DataFrame]]  # Reads a long file's earlier rows of data again

_TOTAL = re.compile(
    r"(grand |sub ?)?(total[se]?|totaal|sum|summe|suma|somme|gesamt(summe)?|average|mean|итого"
    r"|合计|合計)\b",
    re.I,
)
_FOOTNOTE = re.compile(r"(sources?|notes?):|(generated|exported|printed) |```|\(\d+ rows?", re.I)


def footer_kind(
    body: pl.DataFrame, rows: pl.Series, head: Head, above: Bodies | None
) -> str | None:
    """Say what the last row is, if it is not data."""
    last = texts(body, rows.tail(5))
    row = last[-1]
    place, label = next(((place, cell) for place, cell in enumerate(row) if cell), (0, ""))
    if head.fullest == 1:
        return "a note" if label == "```" else None
    is_words = kinds.shape(label) == "string" and label.lower() not in VALUE_GAPS
    is_out_of_place = is_words and head.types[place] != "string"
    is_first = not any(head.values[:place])
    if filled(row) == 1 and is_first:
        lone = len(list(takewhile(lambda other: filled(other) == 1, reversed(last))))
        follows_data = is_words and lone < len(last)
        is_set_apart = follows_data and rows[-1] - rows[-1 - lone] > lone
        if is_out_of_place or is_set_apart or (follows_data and _FOOTNOTE.match(label)):
            return "a note"

    total = _TOTAL.match(label)
    if total and total.end() >= len(label.rstrip(": ")):
        is_sparser = (
            filled(row) < max(map(filled, last[:-1])) and label not in head.values[place][:-1]
        )
        follows_another = last[-2][place] != label and _TOTAL.fullmatch(last[-2][place])
        if is_out_of_place or is_sparser or follows_another:
            return "the totals"
    if total:
        of_means = label.lower().startswith(("average", "mean"))
        return "the totals" if _share_adding_up(body, rows, row, above, of_means) >= 0.5 else None
    lacks_a_label = not is_first and len(rows) > 3
    adds_up = lacks_a_label and _share_adding_up(body, rows, row, above) > 0.7
    return "the totals" if adds_up else None


def _share_adding_up(
    body: pl.DataFrame, rows: pl.Series, last: Row, above: Bodies | None, of_means: bool = False
) -> float:
    """How many of the last row's numbers are the sums, or the means, of their columns."""
    places = [place for place, cell in enumerate(last) if kinds.shape(cell) == "number"][:9]
    sums = [each for place in places for each in _Sum.readings(place, body[:, place].gather(rows))]
    if above and (of_means or any(each.stands_out for each in sums)):
        for earlier in above():
            for each in sums:
                each.add(earlier.to_series(each.place))
    return len({each.place for each in sums if each.adds_up(of_means)}) / max(1, len(places))


class _Sum:
    """The last number of a column and the sum of those above it, under one decimal mark."""

    def __init__(self, place: int, mark: DecimalMark, unit: str, values: pl.Series) -> None:
        self.place, self.mark, self.unit = place, mark, unit
        self.last, self.total, self.count, self.nonzero = values[-1] or 0, 0.0, 0, 0
        self.stands_out = bool((values[:-1].abs() < abs(self.last)).all())
        self.add(values[:-1])

    @classmethod
    def readings(cls, place: int, cells: pl.Series) -> list["_Sum"]:
        if cells.dtype != pl.String:
            return [cls(place, ".", "", cells.cast(pl.Float64))]
        unit = numbers.usual_unit(sample_values(cells))
        found = numbers.readings(cells, unit)
        return [cls(place, mark, unit, text.cast(pl.Float64)) for mark, text in found.items()]

    def add(self, cells: pl.Series) -> None:
        if cells.dtype == pl.String:
            cells = evaluate(cells, lambda cell: numbers.plain_text(cell, self.mark, self.unit))
        values = cells.cast(pl.Float64)
        self.total += float(values.sum())
        self.count += values.count()
        self.nonzero += int((values != 0).sum())

    def adds_up(self, of_means: bool) -> bool:
        summary = self.total / (self.count or 1 if of_means else 1)
        return self.nonzero > 1 and math.isclose(summary, self.last, rel_tol=2e-3)
