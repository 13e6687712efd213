"""Say how a table was read: its rows, each column's kind, and every decision taken."""

import math
from typing import Any

import polars as pl

from steepest.tables.memory import Memory
from steepest.tables.stream import TableStream, open_table
from steepest.tables.stream.distinct import Distinct
from steepest.tables.table import Column, ReadOptions

_EXAMPLES = 3
_MOST_ROOM = 16 * 10**6


def inspect_table(table: Any, memory: str | float | None = None, **options: Any) -> dict[str, Any]:
    """Describe a path or a frame as plain data. The options are those of `read_table`."""
    limit = Memory.of(memory)
    read = open_table(table, ReadOptions(**options), limit, verbatim=False, copies=0)
    is_streamed = isinstance(read, TableStream)
    room = limit.spare // (10 * len(read.columns)) if is_streamed else None
    summaries = [_Summary(column, room) for column in read.columns]
    for part in read.parts(raw=False):
        for summary, cells in zip(summaries, part.frame, strict=True):
            summary.add(cells)
    columns = [summary.describe() for summary in summaries]
    return {"file": read.name, "rows": read.n_rows, "columns": columns, "notes": list(read.notes)}


class _Summary:
    """Of a column's parts. `room` is the bytes for its distinct values; None for a sole part."""

    def __init__(self, column: Column, room: int | None) -> None:
        self._column, self._room = column, room
        self._is_number = column.made_of == "number" and column.kind != "id"
        self._missing = self._count = self._sole_distinct = 0
        self._mean, self._distinct = 0.0, Distinct()
        self._ends: list[Any] = []
        self._examples = list(column.levels[:_EXAMPLES])

    def add(self, cells: pl.Series) -> None:
        values = cells.drop_nulls()
        self._missing += cells.null_count()
        if values.is_empty():
            return
        self._count += len(values)
        if self._is_number:
            share = len(values) / self._count
            self._mean = self._mean * (1 - share) + _mean(values) * share
        if self._is_number or self._column.kind == "date":
            ends: list[Any] = [*self._ends, values.min(), values.max()]
            self._ends = [min(ends), max(ends)]
            return
        if not self._examples:
            first = values.head(100).unique(maintain_order=True).cast(pl.String)
            self._examples = first[:_EXAMPLES].to_list()
        if self._room is None:
            self._sole_distinct = values.n_unique()
        else:
            self._distinct.add(values, min(self._room, _MOST_ROOM))

    def describe(self) -> dict[str, Any]:
        facts = {"name": self._column.name, "kind": self._column.kind, "missing": self._missing}
        if self._ends and self._is_number:
            return facts | {"mean": self._mean, "min": self._ends[0], "max": self._ends[1]}
        if self._ends:
            return facts | {"min": _moment(self._ends[0]), "max": _moment(self._ends[1])}
        facts |= {
            "distinct": self._sole_distinct or self._distinct.count,
            "examples": self._examples,
        }
        return facts | ({"is_estimate": True} if self._distinct.is_estimate else {})


def _mean(values: pl.Series) -> float:
    mean = float(values.mean())  # type: ignore[arg-type]
    if math.isfinite(mean):
        return mean
    return float((values / len(values)).sum())  # The sum overflowed


def _moment(value: object) -> str:
    return str(value).removesuffix(" 00:00:00")
