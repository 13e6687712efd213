"""Reading a table for a job with no target: the columns to use, and the rows at hand."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from steepest.jobs.unsupervised.whole import COPIES, Whole, width_of
from steepest.jobs.usable import as_names, one_role_each, usable_columns
from steepest.tables.memory import Memory
from steepest.tables.reader import Wanted
from steepest.tables.stream import open_table, stream_table
from steepest.tables.table import Column, Kind, ReadOptions, Table

_RARE_ROWS, _RARE_LABELS = 20, 300  # Added to a sample that would lack them


@dataclass(frozen=True)
class Choice:
    """A table, the columns to learn from, and the reason for leaving out each of the others.

    If there is a `whole`, the table is a sample of it.
    """

    table: Table
    columns: tuple[Column, ...]
    excluded: dict[str, str]
    kept: frozenset[str]  # Those named by --keep
    whole: Whole | None = None

    @property
    def n_rows(self) -> int:
        return self.whole.stream.n_rows if self.whole else self.table.frame.height


def read_columns(
    source: Any,
    options: Mapping[str, Any],
    *,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    kinds: Collection[Kind] = ("number", "category"),
    reserved: Mapping[str, str | None] | None = None,
    memory: Memory | str | float | None = None,
    seed: int = 0,
    indicators: bool = True,
) -> Choice:
    """Read a path or a frame, and choose its columns of these `kinds` and those named in `keep`.

    `reserved` maps a flag, such as "label", to a column that has that role and no other.
    `indicators` says whether the job makes a column of each level, which takes memory.
    """
    drop, keep = as_names(drop), as_names(keep)
    roles = [(flag, name) for flag, name in (reserved or {}).items() if name is not None]
    roles += [("keep", name) for name in keep]
    one_role_each([*roles, *(("drop", name) for name in drop)])
    limit, reading = Memory.of(memory), ReadOptions(**options)
    opened = open_table(source, reading, limit, skip=drop, copies=COPIES, seed=seed)
    choice = _chosen(opened.sample, roles, kinds)
    width = width_of(choice.columns, indicators=indicators)
    if isinstance(opened, Table):
        if opened.frame.height * 8 * width * COPIES <= limit.spare:
            return choice
        choice = replace(choice, table=opened.take([]))
        del opened  # Its matrix would not fit, so it makes room for a stream
        opened = stream_table(source, reading, limit, Wanted(skip=drop), COPIES, seed)

    whole, frame = Whole(opened, limit, width), opened.sample.frame
    least = {c.name: _RARE_ROWS for c in choice.columns if _hardly_varies(frame[c.name])}
    least |= {opened.column(str(n)).name: _RARE_LABELS for flag, n in roles if flag != "keep"}
    return replace(choice, table=whole.sample(least, seed), whole=whole)


def _hardly_varies(cells: pl.Series) -> bool:
    """Whether a sample, or a part of it, could make this column seem constant."""
    values = cells.drop_nulls()
    return len(values) < _RARE_ROWS or (values != values[len(values) // 2]).sum() < _RARE_ROWS


def _chosen(table: Table, roles: list[tuple[str, str]], kinds: Collection[Kind]) -> Choice:
    role_of = one_role_each((flag, table.column(str(name)).name) for flag, name in roles)
    kept = frozenset(name for name, role in role_of.items() if role == "keep")
    columns, excluded = usable_columns(table, role_of.keys() - kept, kept, kinds)
    return Choice(table, tuple(columns), excluded, kept)


def name_rows(table: Table, rows: Iterable[int]) -> list[str]:
    """What the user calls these rows: "Order ID 1042" by the first id column, or else "row 17"."""
    ids = next((table.raw[c.name] for c in table.columns if c.kind == "id"), None)
    return [
        f"row {table.file_rows[row]}"
        if ids is None or ids[row] in (None, "")
        else f"{ids.name} {ids[row]!s:.40}"
        for row in map(int, rows)
    ]
