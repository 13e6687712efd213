"""`train`: from a table and a target to a model and an honest score."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from steepest.errors import InputError, suggest
from steepest.jobs.model_file import MODEL_NAME, save
from steepest.jobs.scoring import describe_scores
from steepest.jobs.target import Answers, Target, choose_target
from steepest.jobs.trained_model import TrainedModel
from steepest.report.summary import plural
from steepest.selection.folds import N_FOLDS, random_folds
from steepest.selection.intervals import PredictionInterval
from steepest.selection.metrics import find_metric
from steepest.selection.problem import Problem, Task, take
from steepest.selection.race import MODELS, race
from steepest.storage.atomic import PathLike, atomic_write, check_destination
from steepest.tables.encoding.features import extract_features
from steepest.tables.names import listed
from steepest.tables.reader import load_table
from steepest.tables.table import Column, Kind, ReadOptions, Table

REPORT_NAME = "report.json"
_KIND_OF_ID: dict[str, Kind] = {"number": "number", "date": "date", "string": "category"}


def train(
    table: Any,
    target: str,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    model: str = "auto",
    task: Task | None = None,
    metric: str | None = None,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    weight: str | None = None,
    exposure: str | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> TrainedModel:
    """Learn to predict the column `target` of a file, or of a pandas or Polars frame.

    The keywords are the flags of `steepest train`, and `options` are those of `read_table`.
    `progress` is called with a line of text at each step. Nothing is written unless `out` names a
    folder.
    """
    _check_choice("model", model, MODELS)
    if task is not None:
        _check_choice("task", task, get_args(Task))
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number, zero or above, and not {seed!r}.")
    if out is not None:
        out = Path(out).expanduser()
        inputs = [table] if isinstance(table, str | os.PathLike) else []
        for name in (MODEL_NAME, REPORT_NAME):
            check_destination(out / name, overwrite=overwrite, inputs=inputs)
    drop, keep = ([names] if isinstance(names, str) else list(names) for names in (drop, keep))
    roles = {"target": [str(target)], "weight": [weight], "exposure": [exposure], "keep": keep}
    _check_roles(roles | {"drop": drop}, str)

    progress("Reading the table")
    read = load_table(table, ReadOptions(**options), skip=drop)
    _check_roles(roles, lambda name: read.column(name).name)
    goal, task_reason = choose_target(read, str(target), task, weight, exposure)
    metric = find_metric(metric, goal.task)
    answers = goal.answers(read)
    _check_enough(read, goal, answers)
    columns, excluded = _choose_columns(read, goal, keep)

    frame = read.frame[answers.rows] if answers.left_out else read.frame
    features = extract_features(frame, columns)
    y, n_classes = answers.y, len(goal.labels)
    problem = Problem(goal.task, features, y, n_classes, answers.weights, answers.exposure)
    folds = random_folds(len(y), seed, y if n_classes else None)
    outcome = race(problem, folds, model, progress)
    progress("Fitting on all the rows")
    predictor = outcome.winner.fit(np.arange(len(y)))

    used = predictor.encoder.columns
    excluded |= {
        c.name: "its values never vary, or never repeat" for c in columns if c.name not in used
    }
    if not used:
        reasons = "".join(
            f" {name!r} is left out: {why}." for name, why in list(excluded.items())[:5]
        )
        raise InputError(f"{read.name} has no column to learn {goal.column.name!r} from.{reasons}")
    rows, predicted = outcome.rows, outcome.predicted
    interval = None
    if not n_classes:
        weights = take(answers.weights, rows)
        interval = PredictionInterval.learn(y[rows], predicted, weights, count=goal.task == "count")
    report = {
        "table": read.name,
        "target": goal.column.name,
        "task": goal.task,
        "task_reason": task_reason,
        "classes": list(goal.labels),
        "rows": len(y),
        "rows_left_out": answers.left_out,
        "columns": [{"name": c.name, "kind": c.kind} for c in columns if c.name in used],
        "excluded": [{"column": name, "reason": why} for name, why in excluded.items()],
        "weight": goal.weight and goal.weight.name,
        "exposure": goal.exposure and goal.exposure.name,
        "model": outcome.winner.model,
        "settings": outcome.winner.settings,
        "split": {"kind": "random", "column": None, "folds": outcome.n_folds, "rows": len(rows)},
        "seed": int(seed),
        **describe_scores(metric, predictor, answers, rows, predicted, outcome.widen),
        "reading": list(read.notes),
        "notes": _notes(goal, answers),
    }
    kept = tuple(column for column in columns if column.name in used)
    trained = TrainedModel(kept, goal, predictor, interval, report)
    if out is not None:
        _write(trained, out, overwrite)
    return trained


def _write(trained: TrainedModel, folder: Path, overwrite: bool) -> None:
    """Write every file before replacing any, so that a full disk leaves an old set as it was."""
    with atomic_write(folder / REPORT_NAME, overwrite=overwrite) as report:
        report.write_text(json.dumps(trained.report, indent=2) + "\n", encoding="utf-8")
        save(trained, folder / MODEL_NAME, overwrite=overwrite)


def _check_choice(what: str, name: str, known: tuple[str, ...]) -> None:
    if name not in known:
        hint = suggest(str(name), known)
        raise InputError(f"There is no {what} {name!r}.{hint} Choose from: {', '.join(known)}.")


def _check_roles(names_of_role: dict[str, Any], resolve: Callable[[str], str]) -> None:
    role_of_name: dict[str, str] = {}
    for role, names in names_of_role.items():
        for name in map(resolve, filter(None, names)):
            if (other := role_of_name.setdefault(name, role)) != role:
                raise InputError(f"The column {name!r} is given to both --{other} and --{role}.")


def _check_enough(table: Table, target: Target, answers: Answers) -> None:
    name, y = target.column.name, answers.y
    if len(y) < N_FOLDS:
        raise InputError(
            f"{table.name} has {plural(len(y), 'row')} with a usable {name!r}. "
            f"Training and testing a model takes at least {N_FOLDS}."
        )
    if y.min() == y.max():
        raise InputError(f"{table.name}: {name!r} is the same in every row that can be used.")


def _choose_columns(
    table: Table, target: Target, keep: list[str]
) -> tuple[list[Column], dict[str, str]]:
    """Return the columns to learn from, and the reason for leaving out each of the others."""
    kept = {table.column(name).name for name in keep}
    taken = {column.name for column in target.columns}
    excluded = {name: "dropped as asked" for name in table.raw.columns if name not in table.frame}
    columns = []
    for column in table.columns:
        if column.name in taken:
            continue
        if column.kind == "constant":
            excluded[column.name] = "it is constant"
        elif column.kind != "id":
            columns.append(column)
        elif column.name in kept:
            columns.append(replace(column, kind=_KIND_OF_ID[column.made_of]))
        else:
            excluded[column.name] = "it is an id (--keep uses it)"
    return columns, excluded


def _notes(target: Target, answers: Answers) -> list[str]:
    if not target.labels:
        return []
    sizes = np.bincount(answers.y, minlength=len(target.labels))
    rare = listed(str(target.labels[k]) for k in np.flatnonzero(sizes < N_FOLDS))
    note = f"Classes with fewer than {N_FOLDS} rows can hardly be learned or tested: {rare}."
    return [note] if rare else []
