"""A table once it has been read: its typed columns and what is known about each."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from steepest.core.stored import Stored
from steepest.errors import InputError, suggest

Kind = Literal["number", "category", "text", "date", "id", "constant"]


@dataclass(frozen=True)
class Column(Stored):
    """What a column means. A model keeps these, so that later files are read the same way."""

    name: str
    kind: Kind


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers to what a file leaves ambiguous."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None


@dataclass(frozen=True)
class Table:
    """Rows as they were written (`raw`) and as they are understood (`frame`).

    In `frame` a gap is null; numbers are Int64 or Float64, dates are Datetime, and categories and
    text are String.
    """

    name: str
    raw: pl.DataFrame
    frame: pl.DataFrame
    columns: tuple[Column, ...]
    file_rows: pl.Series  # For each row, its number in the file as the user sees it
    notes: tuple[str, ...]  # Each decision taken while reading, in plain words

    def column(self, name: str) -> Column:
        """Find the column that a user's typed name means: exactly, else ignoring case and padding."""
        for fold in (str, lambda text: text.strip().casefold()):
            for column in self.columns:
                if fold(column.name) == fold(name):
                    return column
        nearest = suggest(name, (column.name for column in self.columns))
        raise InputError(f"{self.name} has no column {name!r}.{nearest}")
