"""A table of who chose or rated what, as one entry for each distinct pair."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from steepest.errors import InputError
from steepest.jobs.cells import numbers_in, refuse
from steepest.models.recommend.ids import Ids
from steepest.models.recommend.links import Links
from steepest.tables.kinds import as_strings
from steepest.tables.memory import Memory, in_words, row_bytes
from steepest.tables.names import require_name
from steepest.tables.reader import load_table
from steepest.tables.stream import TableStream, open_table
from steepest.tables.table import ReadOptions, Table

_BYTES_FOR_AN_ENTRY = 150  # Its ids as numbers, its links both ways, and the held-out trials


@dataclass(frozen=True)
class Interactions:
    pairs: np.ndarray  # Places among the users and the items
    values: np.ndarray  # Ratings, or else counts
    shape: tuple[int, int]
    liked_from: float | None  # The lowest rating that counts as liked; None for counts

    def take(self, chosen: np.ndarray) -> "Interactions":
        return replace(self, pairs=self.pairs[chosen], values=self.values[chosen])

    @property
    def is_liked(self) -> np.ndarray:
        return self.values >= (self.liked_from if self.liked_from is not None else 0)

    def links(self) -> Links:
        return Links.of(self.pairs[:, 0], self.pairs[:, 1], self.values, self.shape, add=True)


def read_untyped(source: Any, options: Mapping[str, Any]) -> Table:
    """A table of which only ids are wanted, so that nothing in its cells can stop the job."""
    return load_table(source, ReadOptions(**options), only=[])


def read_ids(table: Table, name: str) -> pl.Series:
    """Ids as they are written. Read as categories, `aB` and `Ab` could be taken for one."""
    cells = table.raw[name]
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        raise InputError(f"{table.name}: {name!r} holds {cells.dtype} data, which is no id.")
    cells = cells.cast(pl.Float64).fill_nan(None) if cells.dtype.is_float() else cells
    return as_strings(cells).str.strip_chars().str.replace(r"^(\d+)\.0$", "${1}").replace("", None)


def read_interactions(
    source: Any, options: Mapping[str, Any], roles: dict[str, str | None], implicit: bool
) -> tuple[Interactions, Ids, Ids, dict[str, Any]]:
    """Return the entries, the users, the items, and what the report says of the table."""
    rating = roles["rating"]
    memory, only = Memory.of(None), [] if rating is None else [rating]
    opened = open_table(source, ReadOptions(**options), memory, only=only, copies=0)
    table = opened.sample
    names = {
        role: None if name is None else require_name(str(name), table.raw.columns, table.name)
        for role, name in roles.items()
    }
    given = [name for name in names.values() if name is not None]
    if len(set(given)) < len(given):
        raise InputError("--user, --item and --rating must name different columns.")
    if isinstance(opened, TableStream):
        table = _gathered(opened, given, memory)
    user_cells, item_cells = (read_ids(table, name) for name in given[:2])
    values = np.ones(table.raw.height)
    if rating is not None:
        values = numbers_in(table, given[2], "a count" if implicit else "a rating")
        refuse(table, given[2], implicit & (values < 0), "a count cannot be negative")
    usable, left_out = np.ones(len(values), bool), {}
    for reason, lacks in (
        ("no user", user_cells.is_null().to_numpy()),
        ("no item", item_cells.is_null().to_numpy()),
        ("no rating", np.isnan(values)),
        ("a count of zero", implicit & (values == 0)),
    ):
        if count := int((usable & lacks).sum()):
            left_out[reason], usable = count, usable & ~lacks
    if not usable.any():
        raise InputError(
            f"{table.name} has no row to learn from: each has {' or '.join(left_out)}."
        )

    users, rows = _number(user_cells.filter(usable), "user")
    items, columns = _number(item_cells.filter(usable), "item")
    for ids, name in ((users, given[0]), (items, given[1])):
        if len(ids) == 1:
            raise InputError(f"{table.name}: {name!r} is the same in every row that can be used.")
    shape, are_counts = (len(users), len(items)), implicit or rating is None
    links = Links.of(rows, columns, values[usable], shape, add=are_counts)
    liked_from = None if are_counts else _liked_from(links.values)
    facts = {
        "table": table.name,
        "rows": int(usable.sum()),
        "rows_left_out": left_out,
        **names,
        "users": shape[0],
        "items": shape[1],
        "pairs": len(links.values),
        "kind": "clicks" if are_counts else "ratings",
        "liked_from": liked_from,
        "reading": list(table.notes),
    }
    pairs = np.column_stack((links.rows, links.partners))
    return Interactions(pairs, links.values, shape, liked_from), users, items, facts


def _gathered(stream: TableStream, names: list[str], memory: Memory) -> Table:
    """Just these columns of a table that is too large to hold."""
    needed = stream.n_rows * (row_bytes(stream.sample.raw[names]) + _BYTES_FOR_AN_ENTRY)
    if needed > memory.spare:
        raise InputError(
            f"{stream.name} has {stream.n_rows:,} rows, and recommend holds them all: that takes "
            f"about {in_words(needed)} of memory, where there is {memory}. Give it fewer rows, "
            "such as the latest."
        )
    parts = [(p.raw[names], p.frame, p.file_rows) for p in stream.parts()]
    raw, frame, file_rows = (pl.concat(each) for each in zip(*parts, strict=True))
    return replace(stream.sample, raw=raw, frame=frame, file_rows=file_rows)


def _number(cells: pl.Series, what: str) -> tuple[Ids, np.ndarray]:
    distinct = cells.unique(maintain_order=True)
    ids, places = Ids.of(distinct.to_numpy(), what)
    return ids, places[cells.cast(pl.Enum(distinct)).to_physical().to_numpy()]


def _liked_from(ratings: np.ndarray) -> float:
    """The median, unless that is the lowest rating of several, as with mostly thumbs down."""
    median = np.quantile(ratings, 0.5, method="higher")
    above = ratings[ratings > ratings.min()]
    return float(max(median, above.min()) if len(above) else median)
