"""Find where a table starts, and whether it starts with names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from steepest.tables import kinds
from steepest.tables.cells import numbers
from steepest.tables.cells.spelling import VALUE_GAPS
from steepest.tables.names import loosely
from steepest.tables.table import Column, Holds

Row = list[str]

_LONGEST_NAME = 60


def filled(row: Row) -> int:
    return len(row) - row.count("")


class Head:
    """The first rows that are not empty. A word above numbers or dates is a name."""

    def __init__(self, rows: list[Row], places: list[int]) -> None:
        self.rows, self.places = rows, places
        self.fullest = max(map(filled, rows))
        body = [row for row in rows if filled(row) > self.fullest / 2]
        body = body[max(1, len(body) // 3) :] or rows[-1:]
        columns = zip(*body, strict=True)
        self.values = [[c for c in cells if c.lower() not in VALUE_GAPS] for cells in columns]
        self.types = [kinds.resembles(values[-9:]) for values in self.values]

    def find_start(self, expect: Sequence[Column]) -> tuple[int, bool]:
        """The table's first row, and whether it is a header."""
        for header in (self._row_naming(expect), self._row_above_values()):
            if header is not None:
                return header, True
        start = next((at for at, row in enumerate(self.rows) if self._could_start(row)), 0)
        was_headerless = bool(expect) and all(c.name == f"column_{c.position + 1}" for c in expect)
        fits, _ = self._fit(self.rows[start])
        return start, not (fits or was_headerless or self._resembles_later_rows(start))

    def is_units(self, row: Row) -> bool:
        """Whether a row has words over the numbers, and next to nothing over the text."""
        fits, misfits = self._fit(row)
        over_text = [cell for cell, sort in zip(row, self.types, strict=True) if sort == "string"]
        words = sum(not re.fullmatch(r"-?|[(\[].*[)\]]", cell) for cell in over_text)
        if fits or words >= max(misfits, 1):
            return False
        has_unit = any(re.fullmatch(rf"{numbers.UNITS}|[(\[].*[)\]]", cell) for cell in row)
        return misfits > 1 or (misfits == 1 and has_unit) or (not misfits and row.count("-") > 1)

    def _row_naming(self, expect: Sequence[Column]) -> int | None:
        if not expect:
            return None
        known = {loosely(column.name) for column in expect}
        hits = [len(known.intersection(map(loosely, row))) for row in self.rows[:30]]
        best = max(range(len(hits)), key=lambda at: (hits[at], filled(self.rows[at])))
        is_mostly_known = hits[best] > min(len(known), filled(self.rows[best])) / 2
        return (
            best if is_mostly_known and (hits[best] > 1 or self._is_wide(self.rows[best])) else None
        )

    def _row_above_values(self) -> int | None:
        """The last row of names that has only shorter rows, remarks or a break above it."""
        header, widest = None, 0
        for at, row in enumerate(self.rows):
            fits, misfits = self._fit(row)
            if misfits > fits or (filled(row) > widest and self._is_numbered(at)):
                follows_break = at > 0 and self.places[at] > self.places[at - 1] + 1
                if self._is_wide(row) and (filled(row) > widest or (follows_break and not fits)):
                    header = at
            elif fits and self.fullest in (filled(row), widest):
                break
            if not _is_remark(row):
                widest = max(widest, filled(row))
        return header

    def _is_wide(self, row: Row) -> bool:
        """A header may leave its first cell empty, as pandas and R do."""
        return filled(row) + (not row[0] and row[-1] != "") > self.fullest / 2

    def _could_start(self, row: Row) -> bool:
        fits, misfits = self._fit(row)
        return self._is_wide(row) or (fits > 0 and not misfits)

    def _fit(self, row: Row) -> tuple[int, int]:
        """How many cells are, and are not, the numbers or dates that their columns hold."""
        fits = Counter(
            _shape_above(cell, values) == sort
            for cell, sort, values in zip(row, self.types, self.values, strict=True)
            if sort != "string" and cell.lower() not in VALUE_GAPS
        )
        return fits[True], fits[False]

    def _is_numbered(self, at: int) -> bool:
        """Whether numbers are names: 0, 1, 2 as pandas writes, years, or other even steps."""
        run = _even_steps(self.rows[at])
        later = filter(None, map(_even_steps, self.rows[at + 1 : at + 3]))
        if not run or any(other[1] - other[0] == run[1] - run[0] for other in later):
            return False
        others = (cell for row in self.rows[at + 1 : at + 9] for cell in row)
        is_out_of_place = self._fit(self.rows[at])[1] > 0 or any("." in cell for cell in others)
        are_years = 1900 <= run[0] < 2100 and run[1] - run[0] in (1, 5, 10)
        return len(run) > 4 or are_years or (run[:2] == [0, 1] and is_out_of_place)

    def _resembles_later_rows(self, at: int) -> bool:
        """Whether a row of words is data: its cells come again, or are long as the others are."""
        first = [cell.casefold() for cell in self.rows[at]]
        later = [[cell.casefold() for cell in row] for row in self.rows[at + 1 :]]
        later = [row for row in later if row != first or len(first) == 1]
        votes = 0
        for cell, cells in zip(first, zip(*later, strict=True), strict=False):
            if len(cell) > _LONGEST_NAME and not cell.endswith("?"):
                votes += 2 * (max(map(len, cells)) > _LONGEST_NAME)
            elif cell and cell in cells:
                votes += 1
            elif cell:
                votes -= len(set(cells)) <= len(cells) / 2
        return votes > 0


def _is_remark(row: Row) -> bool:
    """As are `# A note` and `Exported:,2024-01-31`."""
    has_value = filled(row) == 2 and kinds.shape(row[1]) == "date"
    return row[0].startswith("# ") or row[0].endswith(":") or has_value


def _even_steps(row: Row) -> list[int]:
    cells = [cell for cell in row if kinds.shape(cell) == "number"]
    if not all(cell.isdecimal() for cell in cells):
        return []
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return [int(cell) for cell in cells] if len(steps) == 1 and steps != {0} else []


def _shape_above(cell: str, column: Sequence[str]) -> Holds:
    """A year is a name above numbers that are nowhere near it."""
    if re.fullmatch(r"(19|20)\d\d", cell) and len(column) > 2:
        sizes = {len(re.match(r"\d*", other)[0]) for other in column if other != cell}  # type: ignore[index]
        if sizes and sizes.isdisjoint((3, 4, 5)):
            return "string"
    return kinds.shape(cell)
