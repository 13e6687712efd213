"""Find the table in a grid of cells: under any title, above any totals, without empty rows."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import polars as pl

from steepest.tables import kinds
from steepest.tables.cells import numbers
from steepest.tables.cells.spelling import VALUE_GAPS, evaluate, sample_values
from steepest.tables.formats.header import Head, Row, filled
from steepest.tables.names import distinct_names, listed, loosely
from steepest.tables.table import Column, DecimalMark

_HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_MOST_FOOTER_ROWS = 20
_TOTAL = re.compile(
    r"(grand |sub ?)?(total[se]?|totaal|sum|summe|suma|somme|gesamt(summe)?|average|mean|итого"
    r"|合计|合計)\b",
    re.I,
)
_FOOTNOTE = re.compile(r"(sources?|notes?):|(generated|exported|printed) |```|\(\d+ rows?", re.I)


@dataclass(frozen=True)
class Top:
    """What stands above the data."""

    head: Head
    header: Row | None
    height: int  # The rows of the grid that it takes up
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    """Where the data is in the body, which is the grid below its `Top`."""

    rows: pl.Series
    columns: dict[str, int]  # Each name, with its place
    notes: tuple[str, ...]
    repeats: int  # Of the header

    def cut(self, body: pl.DataFrame) -> pl.DataFrame:
        table = _take(body[:, list(self.columns.values())], self.rows)
        table.columns = list(self.columns)
        return table


@dataclass(frozen=True)
class Above:
    """Where a body is one stretch of a long file, what the stretches before it held."""

    repeats: int = 0
    empty: int = 0
    used: Collection[int] = ()  # The columns known to have a value
    bodies: Callable[[], Iterable[pl.DataFrame]] | None = None  # Reads their rows of data again


_NOTHING = Above()


def find_top(grid: pl.DataFrame, expect: Sequence[Column]) -> Top | None:
    """Read the first rows of a grid of text. The result is None if it is all empty."""
    wanted = min(_HEAD_ROWS, max(12, _HEAD_CELLS // max(1, grid.width)))
    places = filled_rows(grid.head(10 * wanted)).head(wanted)
    if len(places) < wanted:
        places = filled_rows(grid).head(wanted)
    if places.is_empty():
        return None
    head = Head(_texts(grid, places), places.to_list())
    start, has_header = head.find_start(expect)
    above = f"rows {places[0] + 1} to" if start > 1 else "row"
    notes = [f"Skipped {above} {places[start - 1] + 1}, above the table."] if start else []
    if not has_header:
        notes.append("Found no header, so the columns are column_1, column_2, ...")
        return Top(head, None, places[start], tuple(notes))
    has_units = len(places) > start + 2 and head.is_units(head.rows[start + 1])
    if has_units:
        notes.append(f"Skipped row {places[start + 1] + 1}, which gives units.")
    return Top(head, head.rows[start], places[start + has_units] + 1, tuple(notes))


def find_layout(
    body: pl.DataFrame,
    top: Top,
    expect: Sequence[Column],
    above: Above = _NOTHING,
    *,
    is_last: bool = True,
) -> Layout:
    rows, notes = filled_rows(body), list(top.notes)
    repeats = _rows_equal_to(body, top.header) if top.header and body.width > 1 else rows.clear()
    if count := above.repeats + len(repeats):
        notes.append(f"Skipped repeats of the header ({count:,}).")
        rows = _without(rows, repeats)
    for _ in range(min(_MOST_FOOTER_ROWS, len(rows) - 1) if is_last else 0):
        if not (footer := _footer(body, rows, top.head, above)):
            break
        notes.append(f"Skipped row {top.height + rows[-1] + 1}, {footer}.")
        rows = rows[:-1]
    has_holes = len(rows) and rows[-1] >= len(rows)
    if count := above.empty + (len(_rows_equal_to(body[: rows[-1]], None)) if has_holes else 0):
        notes.append(f"Skipped empty rows ({count:,}).")

    header = top.header or [""] * body.width
    places = _used_columns(body, rows, header, expect, above.used)
    written = [header[place] for place in places]
    if written[1:] and re.fullmatch(r"# \w+", written[0]) and "string" not in top.head.types:
        written[0] = written[0][2:]  # As NumPy writes a header
    names = distinct_names(written)
    renamed = [n for n, w in zip(names, written, strict=True) if loosely(n) != loosely(w)]
    if top.header and renamed:
        notes.append(f"Named the repeated or unnamed columns {listed(renamed)}.")
    if len(places) < body.width:
        notes.append(f"Skipped empty columns ({body.width - len(places):,}).")
    return Layout(rows, dict(zip(names, places, strict=True)), tuple(notes), len(repeats))


def _footer(body: pl.DataFrame, rows: pl.Series, head: Head, above: Above) -> str | None:
    """Say what the last row is, if it is not data."""
    last = _texts(body, rows.tail(5))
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
    body: pl.DataFrame, rows: pl.Series, last: Row, above: Above, of_means: bool = False
) -> float:
    """How many of the last row's numbers are the sums, or the means, of their columns."""
    places = [place for place, cell in enumerate(last) if kinds.shape(cell) == "number"][:9]
    sums = [each for place in places for each in _Sum.readings(place, body[:, place].gather(rows))]
    if above.bodies and (of_means or any(each.stands_out for each in sums)):
        for earlier in above.bodies():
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


def _used_columns(
    body: pl.DataFrame,
    rows: pl.Series,
    header: Row,
    expect: Sequence[Column],
    known: Collection[int],
) -> list[int]:
    """The columns with a name or a value. Without a header, those between them count too."""

    def has_value(cells: pl.Series) -> bool:
        return any(_trimmed(cells, some).ne("").any() for some in (rows.head(1), rows))

    used = [at for at, cells in enumerate(body) if header[at] or at in known or has_value(cells)]
    if any(header) or not used:
        return used
    if expect and body.width in (len(expect), expect[0].table_width):
        return list(range(body.width))
    return list(range(used[0], used[-1] + 1))


def filled_rows(grid: pl.DataFrame) -> pl.Series:
    rows = pl.int_range(grid.height, eager=True)
    return _without(rows, _rows_equal_to(grid, None)) if grid.width else rows


def _rows_equal_to(grid: pl.DataFrame, row: Row | None) -> pl.Series:
    """None is the empty row. Each column narrows the rows down, so a clean file costs little."""
    row, first = row or [""] * grid.width, grid.to_series()
    if first.dtype == pl.String:
        could_be = (first == row[0]) if row[0] else (first < "!").fill_null(True)
    else:
        could_be = first.is_null()
    places = could_be.arg_true().cast(pl.Int64)
    for wanted, cells in zip(row, grid, strict=True):
        if places.is_empty():
            break
        places = places.filter(_trimmed(cells, places) == wanted)
    return places


def _trimmed(cells: pl.Series, rows: pl.Series) -> pl.Series:
    return cells.gather(rows).cast(pl.String).fill_null("").str.strip_chars()


def _without(rows: pl.Series, unwanted: pl.Series) -> pl.Series:
    return rows.filter(~rows.is_in(unwanted.implode())) if len(unwanted) else rows


def _take(grid: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """Copy nothing where the rows are adjacent."""
    if rows.is_empty():
        return grid.clear()
    part = grid.slice(rows[0], rows[-1] - rows[0] + 1)
    return part if part.height == len(rows) else part[rows - rows[0]]


def _texts(grid: pl.DataFrame, rows: pl.Series) -> list[Row]:
    cells = _take(grid, rows).rows()
    return [["" if cell is None else str(cell).strip() for cell in row] for row in cells]
