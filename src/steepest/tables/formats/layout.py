"""Find the table in a grid of text: under any title, above any totals, without empty rows."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import polars as pl

from steepest.tables import kinds
from steepest.tables.cells import numbers
from steepest.tables.cells.spelling import VALUE_GAPS, sample_values
from steepest.tables.formats.header import Head, Row, filled
from steepest.tables.names import distinct_names, listed, loosely
from steepest.tables.table import Column

_HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_TOTAL = re.compile(
    r"(grand |sub ?)?(totals?|totale|sum|summe|suma|somme|gesamt(summe)?|totaal|average|mean|итого"
    r"|合计|合計)\b",
    re.I,
)
_FOOTNOTE = re.compile(
    r"(sources?|notes?|generated|exported|printed)\b.*[: ]|```|\(\d+ rows?", re.I
)


@dataclass(frozen=True)
class Layout:
    rows: pl.Series  # The grid's rows that hold data
    columns: dict[str, int]  # Each name, with its place in the grid
    has_header: bool
    notes: tuple[str, ...]

    def cut(self, grid: pl.DataFrame, first_row: int = 0) -> pl.DataFrame:
        """The table out of the grid, or out of its part from `first_row` down."""
        if self.rows.is_empty():
            return pl.DataFrame()
        cells = grid.get_columns()
        table = pl.DataFrame({name: cells[place] for name, place in self.columns.items()})
        if self.rows[-1] - self.rows[0] + 1 == len(self.rows):
            return table.slice(self.rows[0] - first_row, len(self.rows))
        return table[self.rows - first_row]


def find_layout(grid: pl.DataFrame, expect: Sequence[Column]) -> Layout:
    rows = pl.int_range(grid.height, eager=True)
    if grid.is_empty() or len(empty := _rows_equal_to(grid, [""] * grid.width)) == grid.height:
        return Layout(rows.clear(), {}, False, ())
    rows = _without(rows, empty)
    top = rows.head(min(_HEAD_ROWS, max(12, _HEAD_CELLS // grid.width)))
    head = Head(_texts(grid, top), top.to_list())
    start, has_header = head.find_start(expect)
    header = head.rows[start] if has_header else [""] * grid.width
    notes = [f"Skipped {_span(top[0], top[start - 1])} above the table."] if start else []

    rows = rows[start + has_header :]
    if has_header and len(rows) > 1 and head.is_units(head.rows[start + 1]):
        notes.append(f"Skipped row {rows[0] + 1}, which gives units.")
        rows = rows[1:]
    if has_header and grid.width > 1 and len(repeats := _rows_equal_to(grid, header)) > 1:
        notes.append(f"Skipped the header where it is repeated ({len(repeats) - 1} rows).")
        rows = _without(rows, repeats)
    while len(rows) > 1 and len(notes) < 20 and (footer := _footer(grid, rows, head)):
        notes.append(f"Skipped row {rows[-1] + 1}, {footer}.")
        rows = rows[:-1]
    if len(rows) and (inside := empty.is_between(rows[0], rows[-1]).sum()):
        notes.append(f"Skipped empty rows ({inside:,}).")

    places = _used_columns(grid, rows, header, expect)
    written = [header[place] for place in places]
    if written[1:] and written[0].startswith("# ") and head.types[places[0]] == "number":
        written[0] = written[0][2:]  # As NumPy writes a header
    names = distinct_names(written)
    if not has_header:
        notes.append("Found no header, so the columns are column_1, column_2, ...")
    elif renamed := [n for n, w in zip(names, written, strict=True) if loosely(n) != loosely(w)]:
        notes.append(f"Gave repeated or missing column names as {listed(renamed)}.")
    if len(places) < grid.width:
        notes.append(f"Skipped empty columns ({grid.width - len(places)}).")
    return Layout(rows, dict(zip(names, places, strict=True)), has_header, tuple(notes))


def _footer(grid: pl.DataFrame, rows: pl.Series, head: Head) -> str | None:
    """Say what the last row is, if it is not data."""
    last = _texts(grid, rows.tail(5))
    row = last[-1]
    place, label = next(((place, cell) for place, cell in enumerate(row) if cell), (0, ""))
    if head.fullest == 1:
        return "a note" if label == "```" else None
    is_words = kinds.shape(label) == "string" and label.lower() not in VALUE_GAPS
    is_out_of_place = is_words and head.types[place] != "string"
    if filled(row) == 1:
        lone = len(list(takewhile(lambda other: filled(other) == 1, reversed(last))))
        is_set_apart = lone < len(last) and rows[-1] - rows[-1 - lone] > lone
        if is_out_of_place or (is_words and is_set_apart) or _FOOTNOTE.match(label):
            return "a note"

    total = _TOTAL.match(label)
    if total and total.end() >= len(label.rstrip(": ")):
        leaves_blanks = any(
            not cell and len(values) == len(max(head.values, key=len)) > 0
            for cell, values in zip(row, head.values, strict=True)
        )
        if is_out_of_place or leaves_blanks:
            return "the totals"
    lacks_a_label = any(head.values[:place]) and len(rows) > 3
    return "the totals" if (total or lacks_a_label) and _adds_up(grid, rows, row) else None


def _adds_up(grid: pl.DataFrame, rows: pl.Series, last: Row) -> bool:
    """Whether most numbers in the last row are the sums of their columns."""

    def adds_up(place: int) -> bool:
        cells = grid.to_series(place).gather(rows)
        readings = numbers.readings(cells, numbers.usual_unit(sample_values(cells)))
        for reading in readings.values():
            values = reading.cast(pl.Float64).fill_null(0)
            total, above = values[-1], values[:-1]
            if (above != 0).sum() > 1 and math.isclose(above.sum(), total, rel_tol=1e-3):
                return True
        return False

    places = [place for place, cell in enumerate(last) if kinds.shape(cell) == "number"][:9]
    return 2 * sum(map(adds_up, places)) >= len(places) > 0


def _used_columns(
    grid: pl.DataFrame, rows: pl.Series, header: Row, expect: Sequence[Column]
) -> list[int]:
    """The columns with a name or a value. Without a header, those between them count too."""

    def has_value(cells: pl.Series) -> bool:
        parts = (cells.gather(some) for some in (rows.head(1), rows))
        return any(part.str.contains(r"\S").any() for part in parts)

    used = [place for place, cells in enumerate(grid) if header[place] or has_value(cells)]
    if any(header) or not used:
        return used
    if expect and grid.width in (len(expect), expect[0].table_width):
        return list(range(grid.width))
    return list(range(used[0], used[-1] + 1))


def _rows_equal_to(grid: pl.DataFrame, row: Row) -> pl.Series:
    """Narrow the rows down column by column, so that a clean file costs one comparison."""
    first = grid.to_series()
    could_be = (first == row[0]) if row[0] else first.is_null() | (first < "!")
    places = could_be.arg_true().cast(pl.Int64)
    if places.is_empty() or (len(places) == 1 and any(row)):
        return places
    for wanted, cells in zip(row, grid, strict=True):
        places = places.filter(cells.gather(places).fill_null("").str.strip_chars() == wanted)
        if places.is_empty():
            break
    return places


def _without(rows: pl.Series, unwanted: pl.Series) -> pl.Series:
    return rows.filter(~rows.is_in(unwanted.implode())) if len(unwanted) else rows


def _texts(grid: pl.DataFrame, rows: pl.Series) -> list[Row]:
    part = grid.slice(rows[0], rows[-1] - rows[0] + 1)
    part = part if part.height == len(rows) else part[rows - rows[0]]
    return [[(cell or "").strip() for cell in row] for row in part.rows()]


def _span(first: int, last: int) -> str:
    return f"row {first + 1}" if first == last else f"rows {first + 1} to {last + 1}"
