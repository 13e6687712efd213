"""Find the table in a grid of text: under any title, above any totals, without empty rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from steepest.tables import kinds
from steepest.tables.cells import numbers
from steepest.tables.cells.spelling import VALUE_GAPS, sample_values
from steepest.tables.names import distinct_names, listed, loosely
from steepest.tables.table import Column, Holds

Row = list[str]

_HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_TOTAL = re.compile(
    r"(grand |sub ?)?(totals?|totale|sum|summe|suma|somme|gesamt(summe)?|totaal|average|mean|итого"
    r"|合计|合計)\b(.*)",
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
    head = _Head(_texts(grid, top), top.to_list())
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


class _Head:
    """The first rows that are not empty. Columns of numbers or dates show where data begins."""

    def __init__(self, rows: list[Row], places: list[int]) -> None:
        self.rows, self.places = rows, places
        self.filled = [sum(map(bool, row)) for row in rows]
        fullest = max(self.filled)
        body = [row for row, n in zip(rows, self.filled, strict=True) if n > fullest / 2]
        body = body[len(body) // 3 or len(body) > 1 :]
        self.values = [
            [cell for cell in cells if cell.lower() not in VALUE_GAPS]
            for cells in zip(*body, strict=True)
        ]
        self.types = [kinds.resembles(values[-15:]) for values in self.values]

    def find_start(self, expect: Sequence[Column]) -> tuple[int, bool]:
        """The table's first row, and whether it is a header."""
        if expect:
            known = {loosely(column.name) for column in expect}
            hits = [len(known.intersection(map(loosely, row))) for row in self.rows[:50]]
            best = hits.index(max(hits))
            if hits[best] > min(len(known), self.filled[best]) / 2 and (
                hits[best] > 1 or self.filled[best] > max(self.filled) / 2
            ):
                return best, True

        # The header is the last row of names with only shorter rows, or a break, above it.
        header, widest = None, 0
        for at, row in enumerate(self.rows[:100]):
            fits, misfits = self._fit(row)
            if fits > misfits and self.filled[at] > max(self.filled) / 2 and header is not None:
                if fits > 1 or self.filled[at] == max(self.filled):
                    break
            follows_break = at > 0 and self.places[at] > self.places[at - 1] + 1
            stands_out = self.filled[at] > widest or (follows_break and not fits)
            if stands_out and (misfits > fits or self._is_run(row)):
                header = at
            is_comment = row[0].startswith("# ")
            if fits and not misfits and self.filled[at] == max(self.filled) and not is_comment:
                break
            widest = max(widest, 0 if is_comment else self.filled[at])
        if header is not None and self._is_wide(header):
            return header, True

        start = next((at for at in range(len(self.rows)) if self._could_start(at)), 0)
        if any(sort != "string" for sort in self.types):
            return start, False
        was_headerless = bool(expect) and all(c.name.startswith("column_") for c in expect)
        return start, not was_headerless and not self._recurs(start)

    def _is_wide(self, at: int) -> bool:
        """A header may leave the first cell empty, as pandas and R do."""
        row = self.rows[at]
        return self.filled[at] + (not row[0] and row[-1] != "") > max(self.filled) / 2

    def _could_start(self, at: int) -> bool:
        fits, misfits = self._fit(self.rows[at])
        is_comment = self.rows[at][0].startswith("# ") and misfits > 0
        return (self._is_wide(at) or (fits > 0 and not misfits)) and not is_comment

    def _fit(self, row: Row) -> tuple[int, int]:
        """How many cells are, and are not, the numbers or dates that their columns hold."""
        fits = Counter(
            _shape(cell, values) == sort
            for cell, sort, values in zip(row, self.types, self.values, strict=True)
            if sort != "string" and cell.lower() not in VALUE_GAPS
        )
        return fits[True], fits[False]

    def _is_run(self, row: Row) -> bool:
        """Whether columns are numbered 0, 1, 2, ..., as pandas does, or are years in order."""
        cells = [
            cell for cell, sort in zip(row, self.types, strict=True) if sort == "number" and cell
        ]
        if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
            return False
        numbered = [cell for cell in row if cell] == [str(n) for n in range(sum(map(bool, row)))]
        if numbered:
            return len(cells) > 4 or any("." in "".join(values) for values in self.values[:2])
        steps = {int(after) - int(before) for before, after in pairwise(cells)}
        return len(cells) > 2 and _is_year(cells[0]) and steps in ({1}, {5}, {10})

    def _recurs(self, at: int) -> bool:
        """Whether a row of words is data: its cells come again in the columns that repeat."""
        row = self.rows[at]
        below = [
            other for other in self.rows[at + 1 :] if other != row or len(below_row := row) < 2
        ]
        votes = [
            cell in cells
            for cell, cells in zip(row, zip(*below, strict=True), strict=False)
            if len(set(cells)) <= len(cells) / 2 or (cell and cell in cells)
        ]
        return sum(votes) > len(votes) / 2

    def is_units(self, row: Row) -> bool:
        """Whether a row has short words over the numbers, and nothing over the text."""
        fits, misfits = self._fit(row)
        words = [c for c, sort in zip(row, self.types, strict=True) if sort == "string" and c]
        plain_words = [word for word in words if not re.fullmatch(r"-|[(\[].*[)\]]", word)]
        has_sign = misfits > 0 or (self.types.count("number") > 1 and not words and "-" in row)
        return not fits and has_sign and (not plain_words or misfits > max(1, len(plain_words)))


def _is_year(cell: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d", cell) is not None


def _shape(cell: str, column: Sequence[str]) -> Holds:
    """A year is a name over numbers of another size."""
    if _is_year(cell) and len(column) > 2:
        others = list(column)
        if cell in others:
            others.remove(cell)
        if not any(re.fullmatch(r"\d{4}(\.0+)?", other) for other in others):
            return "string"
    return kinds.shape(cell)


def _footer(grid: pl.DataFrame, rows: pl.Series, head: _Head) -> str | None:
    """Say what the last row is, if it is not data."""
    (row,) = _texts(grid, rows.tail(1))
    place, label = next((place, cell) for place, cell in enumerate(row) if cell)
    filled, fullest = sum(map(bool, row)), max(head.filled)
    out_of_place = head.types[place] != "string" and kinds.shape(label) == "string"
    out_of_place &= label.lower() not in VALUE_GAPS
    if filled == 1:
        set_apart = rows[-1] > rows[-2] + 1 or (
            len(rows) > 2
            and rows[-2] > rows[-3] + 1
            and sum(map(bool, _texts(grid, rows[-2:-1])[0])) == 1
        )
        is_words = kinds.shape(label) == "string"
        is_note = _FOOTNOTE.match(label) or (is_words and set_apart) or out_of_place
        if label.startswith("```") or (fullest > 1 and is_note):
            return "a note"
    total = _TOTAL.fullmatch(label)
    if (
        total
        and not total[4].strip(": ")
        and (out_of_place or filled < min(head.filled[1:-1], default=0))
    ):
        return "the totals" if fullest > 1 else None
    has_blank_label = any(
        not cell and values for cell, values in zip(row[:place], head.values, strict=False)
    )
    if (total or (has_blank_label and len(rows) > 3)) and _adds_up(grid, rows, row):
        return "the totals"
    return None


def _adds_up(grid: pl.DataFrame, rows: pl.Series, last: Row) -> bool:
    """Whether most numbers in the last row are the sums of their columns."""
    agree = []
    for place in [p for p, cell in enumerate(last) if kinds.shape(cell) == "number"][:9]:
        cells = grid.to_series(place).gather(rows)
        readings = numbers.readings(cells, numbers.usual_unit(sample_values(cells)))
        values = next(iter(readings.values())).cast(pl.Float64)
        total, above = values[-1], values[:-1]
        several = (above != 0).sum() > 1
        agree.append(several and total and abs(above.sum() - total) <= abs(total) * 1e-3)
    return sum(map(bool, agree)) * 2 >= len(agree) > 0


def _used_columns(
    grid: pl.DataFrame, rows: pl.Series, header: Row, expect: Sequence[Column]
) -> list[int]:
    """The columns with a name or a value. Without a header, those between them count too."""

    def has_value(cells: pl.Series) -> bool:
        if rows.is_empty() or (cells[rows[0]] and cells[rows[0]].strip()):
            return not rows.is_empty()
        return bool(cells.gather(rows).str.contains(r"\S").any())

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
