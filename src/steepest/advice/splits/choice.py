"""The choice among a split by entity, by time and at random."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from steepest.advice.arrays import as_numbers, codes_of
from steepest.advice.splits.copies import find_copies, without_copies
from steepest.advice.splits.entities import View, find_entity
from steepest.advice.splits.survey import Survey
from steepest.advice.splits.time import find_time
from steepest.errors import InputError
from steepest.selection.folds import Fold, random_folds, time_folds
from steepest.tables.table import Column

_STRETCHES = 60  # Of time, taken as independent of each other; the later half is tested

Choice = Column | Literal["auto", "none"]


@dataclass(frozen=True)
class SplitPlan:
    """How a table's rows are parted into folds, and why."""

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
    survey: Survey | None = None,
) -> SplitPlan:
    """Split by entity, by time or at random. `columns` are all but the target, ids included.

    Rows are copies if they agree in the target and in the columns that are `learned_from`.
    """
    n = len(y)
    content = [column for column in columns if column.name in learned_from]
    originals = find_copies(frame, content, y)
    copied = 0 if originals is None else n - 1 - int(originals.max())

    kind, name, reason = _decide(frame, columns, content, y, originals, group, time, survey)
    if name is not None and kind == "time":
        times = _times(frame[name])
        if not (folds := time_folds(times)):
            raise InputError(f"--time {name!r} needs at least two different times.")
        order = np.concatenate(folds[0])
        stretch = np.empty(n, np.int64)
        stretch[order] = np.arange(n) * min(n, _STRETCHES) // n
        return SplitPlan(
            kind, name, reason, folds, order, stretch, copied, np.fmax(times, np.nanmin(times))
        )
    units = originals
    if name is not None:  # The same row may have been entered under two names
        unnamed = [column for column in content if column.name != name]
        units = _entities(frame[name], find_copies(frame, unnamed, y))
    if name is not None and units is not None and units.max() == 0:
        raise InputError(f"--group {name!r} needs at least two groups.")
    folds = random_folds(n, seed, y if is_class else None, units)
    return SplitPlan(kind, name, reason, folds, np.arange(n), units, copied)


def count_copies(survey: Survey, columns: list[Column]) -> int:
    """About how many rows of the whole table copy another, in these columns and the target."""
    frame, y = survey.by_content.rows()
    originals = find_copies(frame, columns, y, survey.n_rows)
    if originals is None:
        return 0
    return round((len(y) - 1 - int(originals.max())) * survey.n_rows / len(y))


def _decide(
    frame: pl.DataFrame,
    columns: list[Column],
    content: list[Column],
    y: np.ndarray,
    originals: np.ndarray | None,
    group: Choice,
    time: Choice,
    survey: Survey | None,
) -> tuple[Literal["random", "group", "time"], str | None, str]:
    if isinstance(group, Column):
        return "group", group.name, "as asked"
    if isinstance(time, Column):
        return "time", time.name, "as asked"
    share = len(y) / survey.n_rows if survey else 1.0
    frame, y = without_copies(frame, y, originals)  # They would pass for an entity's rows

    def view_of(name: str) -> View:
        if not (survey and (draw := survey.by_value.get(name))):
            return View(frame, y, share_of_rows=share)
        rows, targets = draw.rows()
        copies = find_copies(rows, content, targets)
        return View(*without_copies(rows, targets, copies), share_of_values=draw.share)

    entity = find_entity(columns, view_of) if group == "auto" else None
    clock = find_time(frame, columns, y) if time == "auto" else None
    # A few shops followed for long will be asked about later dates, not about other shops.
    if entity and (entity.is_person or not clock or entity.count >= entity.rows_each):
        count = f"{'roughly ' * (survey is not None)}{entity.count:,}"
        reason = f"its {count} values have about {entity.rows_each:,.3g} related rows each"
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
        most = max(n / 4, np.bincount(codes).max())  # Or none is left to test
        if np.bincount(joined).max() <= most:
            codes = joined
    return np.unique(codes, return_inverse=True)[1]
