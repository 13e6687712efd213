"""From a table to a problem: its target, its usable rows, its split, and its honest columns."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steepest.advice.leaks.search import Leak, find_leaks
from steepest.advice.splits.choice import Choice, SplitPlan, choose_split
from steepest.advice.splits.survey import Survey
from steepest.errors import InputError
from steepest.jobs.request import Request, names_a_column
from steepest.jobs.target import Answers, Target, choose_target
from steepest.jobs.usable import IDLE, first_reasons, usable_columns
from steepest.report.numbers import plural
from steepest.selection.folds import N_FOLDS
from steepest.selection.metrics import find_metric
from steepest.selection.problem import Problem
from steepest.tables.encoding.features import extract_features
from steepest.tables.names import require_name
from steepest.tables.reader import load_table
from steepest.tables.table import Column, ReadOptions, Table

_MOST_DROPPED_READ = 30


@dataclass(frozen=True)
class Question:
    """What is asked of a table, before its rows are split or its columns doubted."""

    table: Table  # With the dropped columns that can be read
    target: Target
    task_reason: str
    metric: str
    answers: Answers
    frame: pl.DataFrame  # The usable rows, which a problem's rows line up with
    columns: list[Column]  # To learn from
    excluded: dict[str, str]  # Why each other column is left out
    keep: set[str]

    @property
    def splitters(self) -> list[Column]:
        """Dropping a person's id or a date does not make the rows independent."""
        taken = {column.name for column in self.target.columns}
        return [c for c in self.table.columns if c.name not in taken and c.kind != "constant"]

    @property
    def content(self) -> list[Column]:
        """The columns in which copied rows agree."""
        learned_from = {column.name for column in self.columns}
        return [c for c in self.splitters if c.name in learned_from and c.kind != "id"]


@dataclass(frozen=True)
class Prepared(Question):
    """With its `columns` cut down to the honest ones."""

    split: SplitPlan
    leaks: list[Leak]
    problem: Problem

    def problem_with(self, columns: list[Column]) -> Problem:
        features = self.problem.features | extract_features(self.frame, columns)
        return replace(self.problem, features=features)

    def require_a_column(self, used: set[str]) -> dict[str, str]:
        """Return why each column that is not among those `used` is left out."""
        idle = [column.name for column in self.columns if column.name not in used]
        excluded = self.excluded | dict.fromkeys(idle, IDLE)
        if not used:
            reasons = first_reasons(excluded)
            target = self.target.column.name
            raise InputError(f"{self.table.name} has no column to learn {target!r} from.{reasons}")
        return excluded


def prepare(table: Table, request: Request, options: ReadOptions) -> Prepared:
    check_roles(table, request)
    return prepare_for(ask(table, request, options), request)


def check_roles(table: Table, request: Request) -> None:
    request.check_roles(lambda name: require_name(name, table.raw.columns, table.name))


def ask(
    table: Table, request: Request, options: ReadOptions, known: tuple[Target, str] | None = None
) -> Question:
    """`known` is the target and its task's reason, where more rows than these have told them."""
    target, task_reason = known or choose_target(
        table, request.target, request.task, request.weight, request.exposure
    )
    metric = find_metric(request.metric, target.task)
    answers = target.answers(table)
    _check_answers(table, target, answers, request)
    keep = {table.column(name).name for name in request.keep}
    columns, excluded = usable_columns(table, {c.name for c in target.columns}, keep)
    whole = _with_dropped(table, options)
    frame = whole.frame[answers.rows] if answers.left_out else whole.frame
    return Question(whole, target, task_reason, metric, answers, frame, columns, excluded, keep)


def prepare_for(
    question: Question,
    request: Request,
    survey: Survey | None = None,
    neighbours: Callable[[str], np.ndarray | None] = lambda time: None,
) -> Prepared:
    """Where the rows are a sample, `survey` and `neighbours` tell what it hides.

    `neighbours` gives the targets of some rows that follow each other by a column of time.
    """
    whole, frame = question.table, question.frame
    target, answers = question.target, question.answers
    columns, excluded, keep = question.columns, dict(question.excluded), question.keep
    taken = {column.name for column in target.columns}
    y, is_class = answers.y, bool(target.labels)
    split = choose_split(
        frame,
        question.splitters,
        y,
        learned_from={column.name for column in question.content},
        is_class=is_class,
        group=_splitter(whole, request.group),
        time=_splitter(whole, request.time),
        seed=request.seed,
        survey=survey,
    )
    if split.kind == "group" and split.column not in {*keep, *taken} and len(columns) > 1:
        excluded.setdefault(str(split.column), "it names the groups (--keep uses it)")
        columns = [column for column in columns if column.name != split.column]
    run = neighbours(str(split.column)) if split.kind == "time" else None
    leaks = find_leaks(frame, columns, y, split, is_class=is_class, keep=keep, neighbours=run)
    for leak in leaks:
        excluded |= dict.fromkeys(leak.left_out, f"a leak, as {leak.reason} (--keep uses it)")
    columns = [column for column in columns if column.name not in excluded]

    problem = target.problem(extract_features(frame, columns), answers)
    honest = replace(question, columns=columns, excluded=excluded)
    prepared = Prepared(**vars(honest), split=split, leaks=leaks, problem=problem)
    prepared.require_a_column({column.name for column in columns})
    return prepared


def _check_answers(table: Table, target: Target, answers: Answers, request: Request) -> None:
    name, y = target.column.name, answers.y
    if len(y) < N_FOLDS:
        raise InputError(
            f"{table.name} has {plural(len(y), 'row')} with a usable {name!r}. "
            f"Training and testing a model takes at least {N_FOLDS}."
        )
    if y.min() == y.max():
        raise InputError(f"{table.name}: {name!r} is the same in every row that can be used.")
    if request.cost_ratio is not None and len(target.labels) != 2:
        holds = f"{len(target.labels):,} classes" if target.labels else "numbers"
        raise InputError(
            f"--cost-ratio is for a target with two classes, and {name!r} has {holds}."
        )


def _with_dropped(table: Table, options: ReadOptions) -> Table:
    """Add the dropped columns that can be read. A fault in one must not stop the job."""
    spelling = ReadOptions(decimal=options.decimal, date_order=options.date_order)
    dropped = [name for name in table.raw.columns if name not in table.frame]
    for name in dropped[:_MOST_DROPPED_READ]:
        with suppress(InputError):
            read = load_table(table.raw.select(name), spelling)
            if read.frame.columns == [name] and read.frame.height == table.frame.height:
                frame, columns = table.frame.hstack(read.frame), table.columns + read.columns
                table = replace(table, frame=frame, columns=columns)
    return table


def dropped_cells(part: Table, column: Column) -> pl.Series:
    """A dropped column of one part, read as in the sample; or gaps, if it cannot be."""
    with suppress(InputError):
        cells = load_table(part.raw.select(column.name), expect=[column]).frame.to_series()
        if len(cells) == part.frame.height:
            return cells
    return pl.repeat(None, part.frame.height, eager=True).alias(column.name)


def _splitter(table: Table, name: str | None) -> Choice:
    if not names_a_column(name):
        return "auto" if name is None else "none"
    found = require_name(str(name), table.raw.columns, table.name)
    if found not in table.frame:
        raise InputError(f"{table.name}: {found!r} cannot be read. To see why, do not --drop it.")
    return table.column(found)
