"""Choosing held-out rows that are as new to the model as the rows that it will meet in use."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from steepest.advice.splits_columns import as_numbers, codes_of
from steepest.advice.splits_copies import number_originals
from steepest.advice.splits_entities import find_entity
from steepest.advice.splits_time import find_time
from steepest.errors import InputError
from steepest.selection.folds import Fold, random_folds, time_folds
from steepest.tables.table import Column

_STRETCHES = 60  # Of time, taken as independent of each other; the later half is tested

Choice = Column | Literal["auto", "none"]


@dataclass(frozen=True)
class Split:
    kind: Literal["random", "group", "time"]
    column: str | None
    reason: str
    folds: list[Fold]
    order: np.ndarray  # All the rows, in time order if they have one
    clusters: np.ndarray | None  # Rows with one number are not independent
    copied_rows: int
    times: np.ndarray | None = None  # Of each row, with the least time for one that has none


def choose_split(
    frame: pl.DataFrame,
    columns: list[Column],
    y: np.ndarray,
    *,
    learned_from: Collection[str],
    is_class: bool,
    group: Choice = "auto",
    time: Choice = "auto",
    seed: int = 0,
) -> Split:
    """Split by entity, by time or at random. `columns` are all but the target, ids included.

    Rows are copies if they agree in the target and in the columns that are `learned_from`.
    """
    n = len(y)
    content = [column for column in columns if column.name in learned_from]
    originals = _find_copies(frame, content, y)
    copied = 0 if originals is None else n - 1 - int(originals.max())

    kind, name, reason = _decide(frame, columns, y, originals, group, time)
    if name is not None and kind == "time":
        times = _times(frame[name])
        if not (folds := time_folds(times)):
            raise InputError(f"--time {name!r} needs at least two different times.")
        order = np.concatenate(folds[0])
        stretch = np.empty(n, np.int64)
        stretch[order] = np.arange(n) * min(n, _STRETCHES) // n
        return Split(
            kind, name, reason, folds, order, stretch, copied, np.fmax(times, np.nanmin(times))
        )
    units = originals
    if name is not None:  # The same row may have been entered under two names
        unnamed = [column for column in content if column.name != name]
        units = _entities(frame[name], _find_copies(frame, unnamed, y))
    if name is not None and units is not None and units.max() == 0:
        raise InputError(f"--group {name!r} needs at least two groups.")
    folds = random_folds(n, seed, y if is_class else None, units)
    return Split(kind, name, reason, folds, np.arange(n), units, copied)


def _find_copies(frame: pl.DataFrame, columns: list[Column], y: np.ndarray) -> np.ndarray | None:
    cells = [*(frame[column.name] for column in columns), pl.Series(y)]
    texts = {str(place) for place, column in enumerate(columns) if column.kind == "text"}
    return number_originals(pl.DataFrame({str(i): c for i, c in enumerate(cells)}), texts)


def _decide(
    frame: pl.DataFrame,
    columns: list[Column],
    y: np.ndarray,
    originals: np.ndarray | None,
    group: Choice,
    time: Choice,
) -> tuple[Literal["random", "group", "time"], str | None, str]:
    if isinstance(group, Column):
        return "group", group.name, "as asked"
    if isinstance(time, Column):
        return "time", time.name, "as asked"
    if originals is not None:  # Copies would pass for an entity's rows
        is_first = pl.Series(originals).is_first_distinct()
        frame, y = frame.filter(is_first), y[is_first.to_numpy()]
    entity = find_entity(frame, columns, y) if group == "auto" else None
    clock = find_time(frame, columns, y) if time == "auto" else None
    # A few shops followed for long will be asked about later dates, not about other shops.
    if entity and (entity.is_person or not clock or entity.count**2 >= len(y)):
        rows_each = len(y) / entity.count
        reason = f"its {entity.count:,} values have about {rows_each:,.3g} related rows each"
        return "group", entity.column, reason
    if clock:
        return "time", *clock
    asked = "none" in (group, time)
    return "random", None, "as asked" if asked else "no repeated entity or time order was found"


def _times(cells: pl.Series) -> np.ndarray:
    if cells.dtype == pl.String:
        numbers, known = cells.cast(pl.Float64, strict=False), cells.drop_nulls()
        if numbers.count() == len(known):
            return as_numbers(numbers)
        # Spellings such as 2021-Q3 and 2021-W07 sort as their times do.
        if known.str.len_chars().n_unique() > 1 or not known.str.contains(r"^\d{4}").all():
            raise InputError(
                f"--time needs dates or numbers, and {cells.name!r} holds {known[0]!r:.60}."
            )
    return as_numbers(cells)


def _entities(cells: pl.Series, originals: np.ndarray | None) -> np.ndarray:
    """Number the entities. A row with none stands alone, and a copied row joins its two owners."""
    codes, n = codes_of(cells), len(cells)
    codes = np.where(codes == 0, codes.max() + 1 + np.arange(n), codes)
    if originals is not None:
        size = 3 * n + 1
        links = sparse.coo_array((np.ones(n), (codes, 2 * n + 1 + originals)), (size, size))
        joined = connected_components(links, directed=False)[1][codes]
        if np.bincount(joined).max() <= max(
            n / 4, np.bincount(codes).max()
        ):  # Or none is left to test
            codes = joined
    return np.unique(codes, return_inverse=True)[1]
