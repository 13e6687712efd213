"""The column to predict: its task and classes, and the rows of a table that can be learned from."""

from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation

import numpy as np
import polars as pl

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.cells import amounts_in, numbers_in, refuse
from steepest.jobs.task import infer_task
from steepest.selection.problem import Problem, Task, take
from steepest.tables.encoding.features import Features
from steepest.tables.table import Column, Table

MAX_CLASSES = 1000
_MANY_VALUES = 20

Label = str | bool | int | float


@dataclass(frozen=True)
class Answers:
    """The rows that have a usable target, and their target, weight and exposure."""

    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    exposure: np.ndarray | None
    left_out: dict[str, int]  # How many other rows there are, by reason
    unmatched: dict[str, int]  # Labels that the model does not know, and their rows


@dataclass(frozen=True)
class Target(Stored):
    column: Column
    task: Task
    labels: tuple[Label, ...] = ()  # The classes, as the user spelled them
    weight: Column | None = None
    exposure: Column | None = None

    @property
    def columns(self) -> list[Column]:
        """What to read from a file of labelled rows."""
        # A label that is not a number is then a label to report, and not a fault in the file.
        as_text = self.task == "classification" and self.column.kind == "number"
        column = replace(self.column, kind="category") if as_text else self.column
        return [found for found in (column, self.weight, self.exposure) if found is not None]

    def answers(self, table: Table) -> Answers:
        name = self.column.name
        unmatched: dict[str, int] = {}
        if self.task == "classification":
            y, unmatched = self._classes(table.frame[name])
            usable = y >= 0
        else:
            y = numbers_in(table, name, "the target")
            usable = ~np.isnan(y)
            if self.task == "count":
                refuse(table, name, y < 0, "a count cannot be negative")
        n_unmatched = sum(unmatched.values())
        left_out = {
            "no target": int((~usable).sum()) - n_unmatched,
            "an unknown label": n_unmatched,
        }
        weights = exposure = None
        if self.weight is not None and self.weight.name in table.frame:
            weights = amounts_in(table, self.weight.name, "a weight", usable)
            left_out["a weight of zero"] = int((usable & (weights == 0)).sum())
            usable &= weights > 0
        if self.exposure is not None:
            exposure = amounts_in(table, self.exposure.name, "an exposure", usable)
            none = usable & (exposure == 0)
            refuse(table, self.exposure.name, none & (y > 0), "its count is above zero")
            left_out["an exposure of zero"] = int(none.sum())
            usable &= ~none
        rows = np.flatnonzero(usable)
        left_out = {reason: count for reason, count in left_out.items() if count}
        return Answers(
            rows, y[rows], take(weights, rows), take(exposure, rows), left_out, unmatched
        )

    def problem(self, features: Features, answers: Answers) -> Problem:
        amounts = answers.weights, answers.exposure
        return Problem(self.task, features, answers.y, len(self.labels), *amounts)

    def _classes(self, cells: pl.Series) -> tuple[np.ndarray, dict[str, int]]:
        """Return each row's class, or -1, and the labels that match none."""
        exact = {str(label): index for index, label in enumerate(self.labels)}
        loose: dict[object, int] = {}
        for spelling, index in exact.items():
            key = _loosely(spelling)
            loose[key] = -1 if key in loose else index
        found = cells.drop_nulls().rename("label").value_counts()
        found = found.sort("count", "label", descending=[True, False])
        classes = [
            exact.get(str(cell), loose.get(_loosely(str(cell)), -1)) for cell in found["label"]
        ]
        unmatched = {
            str(cell): n for (cell, n), k in zip(found.rows(), classes, strict=True) if k < 0
        }
        if not classes:
            return np.full(len(cells), -1), unmatched
        y = cells.replace_strict(found["label"], classes, default=-1, return_dtype=pl.Int64)
        return y.to_numpy(), unmatched

    def _check_state(self) -> None:
        if len({type(label) for label in self.labels}) != (self.task == "classification"):
            raise InputError("the classes do not fit the task")


def _loosely(label: str) -> object:
    """A label without its case, padding, quotes or full stop; or its value, if it is a number."""
    text = " ".join(label.casefold().split()).strip("'\"").rstrip(".").strip()
    with suppress(InvalidOperation):
        if (number := Decimal(text.replace(",", "."))).is_finite():
            return number
    return text


def choose_target(
    table: Table, name: str, task: Task | None, weight: str | None, exposure: str | None
) -> tuple[Target, str]:
    """Return the target of a training table, and why it has its task."""
    column = table.column(name)
    name, cells = column.name, table.frame[column.name].drop_nulls()
    distinct = cells.unique()
    if len(distinct) < 2:
        found = f"is {distinct[0]!r:.60} in every row" if len(distinct) else "is empty in every row"
        raise InputError(
            f"{table.name}: the target {name!r} {found}, so there is nothing to learn."
        )
    if column.kind == "date":
        raise InputError(
            f"{table.name}: the target {name!r} holds dates. Choose numbers or classes."
        )
    reason = "as asked"
    if exposure is not None:
        if task not in (None, "count"):
            raise InputError(f"--exposure is for counts, and cannot go with --task {task}.")
        task, reason = "count", "it has an exposure"
    elif task is None and _holds_numbers(column, distinct):
        y = numbers_in(table, name, "a target that is otherwise numeric")
        task, reason = infer_task(name, y[~np.isnan(y)])
    elif task is None:
        task, reason = "classification", "it holds labels"

    labels: tuple[Label, ...] = ()
    if task == "classification":
        _check_classes(table, name, len(distinct), len(cells))
        labels = _labels(table, name)
    is_number = task != "classification" or cells.dtype.is_numeric()
    column = replace(column, kind="number" if is_number else "category")
    extra = [
        None if n is None else replace(table.column(n), kind="number") for n in (weight, exposure)
    ]
    return Target(column, task, labels, *extra), reason


def _holds_numbers(column: Column, distinct: pl.Series) -> bool:
    """A few stray words among many numbers are faults to name, not classes."""
    if distinct.dtype.is_numeric():
        return True
    are_codes = column.kind != "id" and distinct.str.contains(r"^0\d").any()
    n_numbers = distinct.cast(pl.Float64, strict=False).count()
    many = len(distinct) > _MANY_VALUES or column.kind == "id"
    return many and not are_codes and n_numbers > 0.9 * len(distinct)


def _check_classes(table: Table, name: str, n_classes: int, n_rows: int) -> None:
    if n_classes > MAX_CLASSES:
        problem = f"the limit is {MAX_CLASSES:,} classes"
    elif n_classes == n_rows or (n_classes > _MANY_VALUES and n_classes > n_rows / 2):
        problem = "a class cannot be learned from one row"
    else:
        return
    raise InputError(
        f"{table.name}: the target {name!r} has {n_classes:,} different values in {n_rows:,} rows, "
        f"and {problem}. Choose another target, or --task regression if it holds numbers."
    )


def _labels(table: Table, name: str) -> tuple[Label, ...]:
    cells = table.frame[name]
    first_rows = cells.arg_unique()
    first_rows = first_rows.filter(cells.gather(first_rows).is_not_null())
    first_rows = first_rows.gather(cells.gather(first_rows).arg_sort())
    values = tuple(cells.gather(first_rows))
    if name not in table.raw:
        return values
    written = table.raw[name].gather(first_rows)
    if written.dtype == pl.Boolean or written.dtype.is_integer() or written.dtype == pl.Float64:
        return tuple(written)
    # A number keeps its spelling ("+1", "2.50") wherever that still names the same number.
    spelled = tuple(written.cast(pl.String).str.strip_chars())
    differs = any(str(value) != text for value, text in zip(values, spelled, strict=True))
    same = all(_loosely(str(v)) == _loosely(text) for v, text in zip(values, spelled, strict=True))
    return spelled if cells.dtype.is_numeric() and differs and same else values
