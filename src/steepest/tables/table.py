"""A table once it has been read: its typed columns and what is known about each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import polars as pl

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.tables.names import require_name

Kind = Literal["number", "category", "text", "date", "id", "constant"]
Holds = Literal["number", "date", "string"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Column(Stored):
    """What a column means. A model keeps these, so that later files are read the same way."""

    name: str
    kind: Kind
    holds: Holds = "string"  # What an id or a constant is made of
    levels: tuple[str, ...] = ()  # A category's usual values, to which other spellings are matched
    decimal: DecimalMark | None = None
    unit: str = ""  # The sign beside each number, such as $ or %
    magnitude: int | None = None  # The power of ten nearest to a typical number
    date_order: DateOrder | None = None
    position: int = 0  # Its place among the `table_width` columns, for a file without a header
    table_width: int = 0

    @property
    def made_of(self) -> Holds:
        if self.kind == "number" or self.kind == "date":
            return self.kind
        return self.holds if self.kind in ("id", "constant") else "string"

    def _check_state(self) -> None:
        name, kind, holds, levels, decimal, unit, magnitude, order, position, width = (
            getattr(self, field.name, None) for field in fields(self)
        )
        if not (
            kind in ("number", "category", "text", "date", "id", "constant")
            and holds in ("number", "date", "string")
            and decimal in (".", ",", None)
            and order in ("dmy", "mdy", None)
            and isinstance(levels, tuple | list)
            and all(isinstance(text, str) for text in (name, unit, *levels))
            and all(isinstance(whole, int) for whole in (magnitude or 0, position, width))
        ):
            raise InputError("a column's description is not valid")


def blank_row(columns: Iterable[Column]) -> pl.DataFrame:
    """One row of gaps, on which a model just read from a file can be tried."""
    dtypes = {"number": pl.Float64, "date": pl.Datetime}
    return pl.DataFrame([pl.Series(c.name, [None], dtypes.get(c.kind, pl.String)) for c in columns])


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers to what a file leaves ambiguous."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (".", ",", None):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in ("dmy", "mdy", None):
            raise InputError(f"date_order must be 'dmy' or 'mdy', not {self.date_order!r}.")


class StartAgain(Exception):
    """A later row shows that the earlier rows of a long file must be read in another way."""


class EmptyFileError(InputError):
    """A file without so much as a header. Among the parts of a folder, that is no fault."""


@dataclass(frozen=True)
class Source:
    """What a format's reader finds: named columns, not yet typed."""

    raw: pl.DataFrame
    file_rows: pl.Series
    notes: tuple[str, ...] = ()
    has_header: bool = True
    favours_point: bool = False  # Whether numbers in this format usually have a decimal point
    omits_gaps: bool = False  # Whether a column with no value in these rows may be absent
    again: pl.LazyFrame | None = None  # `raw` once more, where that costs little
    origin: tuple[str, pl.Series] | None = None  # Of a folder's part: its name, and its own rows
    locate: Callable[[int], str] | None = None  # Of a whole folder: a row's part and number there

    def place(self, name: str, row: int) -> str:
        """Where the user finds this row of the table called `name`."""
        return self.locate(row) if self.locate else f"{name}, row {self.file_rows[row]}"

    @classmethod
    def of(cls, raw: pl.DataFrame, *notes: str) -> "Source":
        """For a format whose rows are simply counted from 1."""
        return cls(raw, pl.int_range(1, raw.height + 1, eager=True), notes, favours_point=True)


@dataclass(frozen=True)
class Table:
    """Rows as they were written (`raw`) and as they are understood (`frame`).

    In `frame` a gap is null; numbers are Int64 where all are whole and otherwise Float64, dates are
    Datetime, and categories and text are String.
    """

    name: str
    raw: pl.DataFrame
    frame: pl.DataFrame
    columns: tuple[Column, ...]
    file_rows: pl.Series  # For each row, its number in the file as the user sees it
    notes: tuple[str, ...]  # Each decision taken while reading, in plain words

    @property
    def n_rows(self) -> int:
        return self.frame.height

    @property
    def sample(self) -> "Table":
        """With `n_rows` and `parts`, this lets a table stand wherever a `TableStream` may."""
        return self

    def parts(self, raw: bool = True) -> Iterator["Table"]:
        yield self

    def take(self, rows: Any) -> "Table":
        """The rows at these positions."""
        rows = pl.Series(rows, dtype=pl.Int64)
        raw, frame = self.raw[rows], self.frame[rows]
        return replace(self, raw=raw, frame=frame, file_rows=self.file_rows.gather(rows))

    def slice(self, start: int, length: int) -> "Table":
        raw, frame = self.raw.slice(start, length), self.frame.slice(start, length)
        return replace(self, raw=raw, frame=frame, file_rows=self.file_rows.slice(start, length))

    def column(self, name: str) -> Column:
        """Find the column that a user's name means: exactly, else ignoring case and padding."""
        by_name = {column.name: column for column in self.columns}
        return by_name[require_name(name, by_name, self.name)]
