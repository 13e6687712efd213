"""Find the table in a grid of cells: under any title, without totals or empty rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from steepest.tables.formats.footers import Bodies, footer_kind
from steepest.tables.formats.grid import filled_rows, rows_equal_to, take, texts, trimmed, without
from steepest.tables.formats.header import Head, Row
from steepest.tables.formats.subtotals import Form, find_subtotals
from steepest.tables.names import distinct_names, listed, loosely
from steepest.tables.table import Column

_HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_MOST_FOOTER_ROWS = 20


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
    subtotals: int
    forms: frozenset[Form]

    def cut(self, body: pl.DataFrame) -> pl.DataFrame:
        table = take(body[:, list(self.columns.values())], self.rows)
        table.columns = list(self.columns)
        return table


@dataclass(frozen=True)
class Above:
    """Where a body is one stretch of a long file, what the stretches before it held."""

    repeats: int = 0
    empty: int = 0
    used: Collection[int] = ()  # The columns known to have a value
    bodies: Bodies | None = None
    subtotals: int = 0
    forms: frozenset[Form] = frozenset()  # Of those subtotals
    has_rows: bool = False

    def after(self, layout: Layout, height: int) -> "Above":
        """With one more stretch, of this height."""
        return replace(
            self,
            repeats=self.repeats + layout.repeats,
            empty=self.empty + height - len(layout.rows) - layout.repeats - layout.subtotals,
            subtotals=self.subtotals + layout.subtotals,
            forms=layout.forms,
            has_rows=True,
        )


_NOTHING = Above()


def find_top(grid: pl.DataFrame, expect: Sequence[Column]) -> Top | None:
    """Read the first rows of a grid of text. The result is None if it is all empty."""
    wanted = min(_HEAD_ROWS, max(12, _HEAD_CELLS // max(1, grid.width)))
    places = filled_rows(grid.head(10 * wanted)).head(wanted)
    if len(places) < wanted:
        places = filled_rows(grid).head(wanted)
    if places.is_empty():
        return None
    head = Head(texts(grid, places), places.to_list())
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
    repeats = rows_equal_to(body, top.header) if top.header and body.width > 1 else rows.clear()
    if count := above.repeats + len(repeats):
        notes.append(f"Skipped repeats of the header ({count:,}).")
        rows = without(rows, repeats)
    footers: list[str] = []

    def without_footers(rows: pl.Series) -> pl.Series:
        for _ in range(min(_MOST_FOOTER_ROWS, len(rows) - 1) if is_last else 0):
            if not (footer := footer_kind(body, rows, top.head, above.bodies)):
                break
            footers.append(f"Skipped row {top.height + rows[-1] + 1}, {footer}.")
            rows = rows[:-1]
        return rows

    rows = without_footers(rows)
    subtotals, forms = find_subtotals(body, rows, top.head, above.forms, above.has_rows)
    if len(subtotals):  # Only without them does a grand total add up
        rows = without_footers(without(rows, subtotals))
    if count := above.subtotals + len(subtotals):
        notes.append(f"Skipped rows of subtotals ({count:,}).")
    notes += footers
    has_holes = len(rows) and rows[-1] >= len(rows)
    if count := above.empty + (len(rows_equal_to(body[: rows[-1]], None)) if has_holes else 0):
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
    columns = dict(zip(names, places, strict=True))
    return Layout(rows, columns, tuple(notes), len(repeats), len(subtotals), forms)


def _used_columns(
    body: pl.DataFrame,
    rows: pl.Series,
    header: Row,
    expect: Sequence[Column],
    known: Collection[int],
) -> list[int]:
    """The columns with a name or a value. Without a header, those between them count too."""

    def has_value(cells: pl.Series) -> bool:
        return any(trimmed(cells, some).ne("").any() for some in (rows.head(1), rows))

    used = [at for at, cells in enumerate(body) if header[at] or at in known or has_value(cells)]
    if any(header) or not used:
        return used
    if expect and body.width in (len(expect), expect[0].table_width):
        return list(range(body.width))
    return list(range(used[0], used[-1] + 1))
