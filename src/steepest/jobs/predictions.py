"""What `steepest predict` writes, for any model that reads tables."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import polars as pl

from steepest.tables.memory import WIDE
from steepest.tables.stream import TableStream
from steepest.tables.table import Table


@dataclass(frozen=True)
class Predictions:
    table: pl.DataFrame  # The input's columns as they were, and then the predictions
    added: list[str]
    notes: list[str]

    @classmethod
    def beside(
        cls, rows: pl.DataFrame, added: dict[str, pl.Series], notes: list[str]
    ) -> "Predictions":
        """Add columns to the input's. One of its own with the same name is kept under another."""
        notes = list(notes)
        for name in added:
            if name in rows:
                new_name = name
                while new_name in rows:
                    new_name = f"input_{new_name}"
                rows = rows.rename({name: new_name})
                notes.append(f"The input's column {name!r} is kept as {new_name!r}.")
        return cls(rows.hstack([cells.alias(n) for n, cells in added.items()]), list(added), notes)


class PredictedParts:
    """Predictions as one Polars frame after another, in the order of the input.

    It is read once. `rows`, `added` and `notes` are complete after that.
    """

    def __init__(
        self, parts: Iterable[Predictions], notes_on_all: Callable[[], list[str]] = list
    ) -> None:
        self._parts, self._notes_on_all = parts, notes_on_all
        self.rows, self.added, self.notes = 0, list[str](), list[str]()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for part in self._parts:
            self.rows, self.added = self.rows + part.table.height, part.added
            self.notes += [note for note in part.notes if note not in self.notes]
            yield part.table
        self.notes[:0] = self._notes_on_all()


def parts_of(read: Table | TableStream, *, raw: bool) -> Iterable[Table]:
    if isinstance(read, Table):
        return [read]
    parts = read.parts(raw=raw)
    return parts if len(read.columns) > WIDE else _read_ahead(parts)


def _read_ahead(parts: Iterator[Table]) -> Iterator[Table]:
    """Read the next part while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = reader.submit(next, parts, None)
            yield part
            gc.collect(1)  # Arrays in cycles are too few objects to set off a collection


def beside(table: Table, added: Mapping[str, Any], notes: Iterable[str] = ()) -> Predictions:
    """Every input row with its columns as they were, ids included, and then these columns."""
    columns = {name: pl.Series(values, nan_to_null=True) for name, values in added.items()}
    return Predictions.beside(table.raw, columns, list(notes))
