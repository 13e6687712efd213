"""What one column holds, gathered piece by piece in a bounded space."""

import math
from collections.abc import Callable, Hashable

import numpy as np
import polars as pl

from steepest.tables import kinds, names
from steepest.tables.cells import dates, numbers
from steepest.tables.cells.spelling import GAPS, detached, evaluate, is_value_gap, sample_values
from steepest.tables.limits import MOST_CELL_BYTES
from steepest.tables.stream.distinct import Distinct

_FIRST_VALUES = 30  # To tell what a column is made of where the sample has only its gaps
_MOST_OF_A_SORT = {"gap word": 100, "shape": 300, "word": _FIRST_VALUES}
_MOST_BREAKS = 1000
_LONG = 1e15


class Tally:
    """Keeps *witnesses*: for each way of writing a cell, the first that is written so.

    Beside a random sample, they lead `ColumnReader` to what it would make of all the cells.
    With `as_written`, every cell is taken as text and none is parsed on the way.
    """

    def __init__(self, name: str, room: int, *, as_written: bool) -> None:
        self._name, self._room, self._as_written = name, room, as_written
        self._is_id, self._is_date = names.names_an_id(name), names.names_a_date(name)
        self._positions: list[int] = []
        self._witnesses: list[pl.DataFrame] = []
        self._new_rows: set[int] = set()
        self._seen: dict[str, set[Hashable]] = {}
        self._first: dict[pl.DataType, object] = {}
        self._values = self._breaks = 0
        self._last: int | None = None
        self._distinct = Distinct()
        self.has_text = self.has_parsed = self.has_fractions = self.has_uncounted = False

    def add(self, raw: pl.Series, start: int) -> pl.Series | None:
        """Take in the cells from position `start`. Return them parsed, if they are plain text."""
        if raw.dtype in (pl.Binary, pl.Object):
            return None
        parsed = self._add(kinds.simplified(raw))
        if rows := sorted(self._new_rows):
            self._positions += [start + row for row in rows]
            self._witnesses.append(detached(raw.gather(rows)).to_frame())
            self._new_rows.clear()
        return parsed

    def witnesses(self) -> tuple[np.ndarray, list[pl.DataFrame]]:
        """Their positions, and their cells a few at a time."""
        return np.array(self._positions, int), self._witnesses

    def census(self, locate: Callable[[int], str]) -> kinds.Census:
        if self.has_uncounted or not self._distinct.cells:
            return kinds.Census(None, None, self._breaks, locate)
        return kinds.Census(self._distinct.share, self._distinct.counts, self._breaks, locate)

    def _add(self, cells: pl.Series) -> pl.Series | None:
        if cells.has_nulls():
            self._once("null", cells.is_null)
        if not cells.count():
            return None
        if self._as_written:
            cells = kinds.as_strings(cells)
        if cells.dtype != pl.String:
            self._add_values(cells)
            self.has_parsed = True
            if cells.dtype == pl.Int64 and (self._is_id or abs(self._first[cells.dtype]) >= _LONG):  # type: ignore[arg-type]
                self._distinct.add(cells, self._room)
            else:
                self.has_uncounted = True
            return None

        self.has_text = True
        values = sample_values(cells)
        looks = kinds.resembles(values)
        plain = self._plainly(cells, values, looks)
        if plain is not None:
            self._add_values(plain)
            if plain.null_count() > cells.null_count():
                self._each("gap word", cells, cells.filter(plain.is_null()))
            if not (self._as_written or self._is_id):
                self.has_parsed = self.has_uncounted = True
                return plain
        elif looks == "string":
            self._add_words(cells)
        else:
            self._add_spelled(cells, looks)
        self._distinct.add(cells, self._room)
        return None

    def _plainly(self, cells: pl.Series, values: list[str], looks: str) -> pl.Series | None:
        if looks == "date":
            return dates.read_plainly(cells, values)
        plain = numbers.read_plainly(cells, values) if looks == "number" else None
        if plain is None or kinds.is_written_as_code(cells, plain):
            return None
        self.has_fractions |= plain.dtype == pl.Float64
        return numbers.narrowed(plain)

    def _add_values(self, typed: pl.Series) -> None:
        self._add_first(typed.is_not_null)
        if not typed.count():
            return
        if typed.dtype not in self._first:
            self._first[typed.dtype] = typed.to_physical().drop_nulls()[0]
            self._witness(typed.is_not_null().arg_max() if typed.has_nulls() else 0)
        self._once("other", lambda: typed.to_physical() != self._first[typed.dtype])
        if typed.dtype == pl.Float64:
            self.has_fractions, self._breaks = True, _MOST_BREAKS
            self._once(
                "fraction", lambda: (typed != typed.floor()) | (typed.abs() > numbers.EXACT_WHOLE)
            )
            if not math.isfinite(typed.sum()):
                self._once("infinity", typed.is_infinite)
        elif typed.dtype == pl.Int64:
            self._count_breaks(typed)
        if self._is_date and typed.dtype.is_numeric():
            self._once(
                "no day", lambda: evaluate(typed, dates.from_number).is_null() & typed.is_not_null()
            )

    def _add_words(self, cells: pl.Series) -> None:
        lengths = cells.str.len_bytes()
        self._once("long", lambda: lengths > MOST_CELL_BYTES)
        short = cells.filter(lengths <= 2 * max(map(len, GAPS))).unique()
        self._each("gap word", cells, short.filter(evaluate(short, is_value_gap)))
        if len(self._seen.get("word", ())) < _FIRST_VALUES:
            self._each("word", cells, cells)
        self._breaks = _MOST_BREAKS

    def _add_spelled(self, cells: pl.Series, looks: str) -> None:
        """Numbers or dates that people wrote, perhaps with other things among them."""
        distinct = cells.drop_nulls().unique(maintain_order=True)
        shapes = evaluate(distinct, _shape)
        is_new = shapes.is_first_distinct()
        self._each("shape", cells, distinct.filter(is_new), shapes.filter(is_new))
        if len(self._seen.get("word", ())) < _FIRST_VALUES:
            self._each("word", cells, distinct)
        if looks == "date" and "order" not in self._seen:
            doubtful = dates.either_order(distinct)
            evident = doubtful.filter(pl.max_horizontal("first", "second").is_between(13, 31))
            for sort, found in (("doubt", doubtful), ("order", evident)):
                if len(found):
                    self._once(sort, lambda found=found: cells == found["cell"][0])  # type: ignore[misc]
        if self._breaks < _MOST_BREAKS:
            self._count_breaks(cells.str.strip_chars().cast(pl.Int64, strict=False))

    def _count_breaks(self, whole: pl.Series) -> None:
        if self._breaks < _MOST_BREAKS and len(whole := whole.drop_nulls()):
            self._breaks += int((whole.diff() != 1).sum())
            self._breaks += self._last is not None and whole[0] != self._last + 1
            self._last = whole[-1]
        elif not len(whole):
            self._breaks = _MOST_BREAKS

    def _add_first(self, where: Callable[[], pl.Series]) -> None:
        if self._values < _FIRST_VALUES:
            for row in where().arg_true().head(_FIRST_VALUES - self._values):
                self._witness(row)
                self._values += 1

    def _once(self, sort: str, where: Callable[[], pl.Series]) -> None:
        if sort not in self._seen and (found := where()).any():
            self._seen[sort] = set()
            self._witness(found.arg_true()[0])

    def _each(
        self, sort: str, cells: pl.Series, some: pl.Series, keys: pl.Series | None = None
    ) -> None:
        """Witness each of `some` cells whose key, by default itself, has not been seen."""
        seen, most = self._seen.setdefault(sort, set()), _MOST_OF_A_SORT[sort]
        if keys is None:
            keys = some = some.drop_nulls().unique(maintain_order=True)
        for cell, key in zip(some.head(2 * most), keys.head(2 * most), strict=True):
            if len(seen) < most and key not in seen:
                seen.add(key)
                self._witness(cells.index_of(cell))

    def _witness(self, row: int | None) -> None:
        assert row is not None
        self._new_rows.add(row)


def _shape(cell: pl.Expr) -> pl.Expr:
    """The same for 12.50 and 34.75, but not for 12.00, 02.50 or 12.5."""
    digits = cell.str.replace_many(list("012345678"), ["9"] * 9)
    zeros = (cell.str.contains(pattern) for pattern in (r"^\D*0", r"(^|[.,])0+\D*$"))
    return pl.concat_str(digits, *(has.cast(pl.UInt8) for has in zeros))
