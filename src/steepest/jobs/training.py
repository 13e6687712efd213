"""`train`: from a table and a target to a model, an honest score, and what to try next."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from steepest.advice.adviser import advise
from steepest.advice.drift import TableProfile
from steepest.advice.errors.analysis import analyse_errors
from steepest.advice.yardstick import check_level
from steepest.jobs.calibration import Calibration
from steepest.jobs.clock import Clock
from steepest.jobs.comparisons import add_comparisons
from steepest.jobs.held_table import HeldTable
from steepest.jobs.outputs import Folder
from steepest.jobs.preparation import Prepared
from steepest.jobs.request import Request
from steepest.jobs.room import open_to_train
from steepest.jobs.site import open_site
from steepest.jobs.streamed.account import advise_memory
from steepest.jobs.streamed.whole_table import WholeTable
from steepest.jobs.trained_model import TrainedModel
from steepest.jobs.usable import as_names
from steepest.report.scores import Report
from steepest.selection.intervals import PredictionInterval
from steepest.selection.outcome import Outcome
from steepest.selection.problem import Task, take
from steepest.selection.race import race
from steepest.storage.atomic import PathLike
from steepest.tables.memory import Memory
from steepest.tables.table import ReadOptions, Table

_SECONDS_TO_FINISH, _SECONDS_TO_WRITE = 0.4, 1.4

Progress = Callable[[str], None]


def train(
    table: Any,
    target: str,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    model: str = "auto",
    settings: Mapping[str, Any] | None = None,
    task: Task | None = None,
    metric: str | None = None,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    exposure: str | None = None,
    cost_ratio: float | None = None,
    good_enough: float | None = None,
    budget: float | None = None,
    seed: int = 0,
    memory: str | float | None = None,
    scheduler: str | None = None,
    advice: bool = True,
    progress: Progress = lambda step: None,
    started: float | None = None,
    **options: Any,
) -> TrainedModel:
    """Learn to predict the column `target` of a file, a pandas or Polars frame, or a lazy frame.

    The keywords are the flags of `steepest train`, with `settings` for `--set`, and `options` are
    those of `read_table`. `progress` is called with a line of text at each step. The `budget` runs
    from `started`, a reading of `time.monotonic`, or else from now. Nothing is written unless `out`
    names a folder.
    """
    drop, keep = as_names(drop), as_names(keep)
    group, time, weight, exposure = (
        None if name is None else str(name) for name in (group, time, weight, exposure)
    )
    limit = Memory.of(memory)
    size = memory if isinstance(memory, str | None) else str(limit.limit)
    request = Request(
        str(target), model, settings, task, metric, drop, keep, group, time,
        weight, exposure, cost_ratio, good_enough, budget, seed, size, scheduler,
    )  # fmt: skip
    reading, folder = ReadOptions(**options), Folder.checked(out, overwrite, [], [table])
    reserve = _SECONDS_TO_FINISH + _SECONDS_TO_WRITE * bool(folder)
    clock = Clock(budget, started or monotonic(), reserve)

    with ExitStack() as stack:
        if scheduler is not None:
            progress("Joining the cluster")
        cluster = stack.enter_context(open_site(scheduler)).cluster
        progress("Reading the table")
        read = open_to_train(table, reading, limit, request)
        setting = request, reading, limit, cluster, progress
        rows = HeldTable(read, *setting) if isinstance(read, Table) else WholeTable(read, *setting)
        stack.callback(rows.close)
        data = rows.data
        limit.give_back()
        check_level(good_enough, data.metric)
        outcome = race(
            data.problem,
            data.split.folds,
            model,
            progress,
            settings=settings,
            budget=clock.share(0.6 if advice else 0.85),
            seed=seed,
            metric=data.metric,
            passes=rows.split,
        )
        progress("Fitting on all the rows")
        trained, predicted = _fit(rows, outcome)
    limit.give_back()
    progress("Looking at the errors")
    add_comparisons(trained.report, data, outcome, seed, clock)
    trained.report["errors"] = _analyse(data, outcome, predicted, request, clock)
    if advice:
        place = folder.path if folder else None
        found = advise(
            data.problem,
            data.split,
            outcome,
            trained.report["score"],
            command=request.command(table, reading, place),
            good_enough=good_enough,
            seed=seed,
            progress=progress,
            budget=clock.share(0.9),
            calibrate=Calibration.learn,
        )
        trained.report.update(found)
        advise_memory(
            trained.report,
            limit,
            lambda more: replace(request, memory=more).command(table, reading, place),
        )
    if folder is not None:
        progress("Writing the report")
        limit.give_back()
        from steepest.report.page import render  # Matplotlib is slow to import

        folder.write(trained, trained.report, render(trained.report), {})
    return trained


def _fit(table: HeldTable | WholeTable, outcome: Outcome) -> tuple[TrainedModel, np.ndarray]:
    """Return the model, and the held-out rows' predictions as it would give them."""
    data = table.data
    problem, split, rows, predicted = data.problem, data.split, outcome.rows, outcome.predicted
    predictor = outcome.winner.fit(split.order, table.every_row())
    y, weights = problem.y[rows], take(problem.weights, rows)
    used = {key: f for key, f in problem.features.items() if key[0] in predictor.encoder.columns}
    interval = calibration = None
    if not problem.n_classes:
        interval = PredictionInterval.learn(
            y,
            predicted,
            weights,
            used,
            rows,
            count=problem.task == "count",
            clusters=split.clusters,
        )
    elif calibration := Calibration.learn(y, predicted, weights):
        predicted = calibration.apply(predicted)
    recall = table.recall(used, rows, predicted)
    report = table.findings(outcome, predicted, predictor, calibration)
    columns = tuple(column for column in data.columns if column.name in predictor.encoder.columns)
    profile = TableProfile.learn(data.frame, columns, split)
    parts = interval, report, calibration, profile, recall
    return TrainedModel(columns, data.target, predictor, *parts), predicted


def _analyse(
    data: Prepared, outcome: Outcome, predicted: np.ndarray, request: Request, clock: Clock
) -> Report:
    return analyse_errors(
        data.problem,
        outcome.rows,
        predicted,
        outcome.fold_predictor() if clock.allows(0.5) else None,
        frame=data.frame,
        columns=data.columns,
        file_rows=data.table.file_rows.gather(data.answers.rows),
        labels=data.target.labels,
        metric=data.metric,
        cost_ratio=request.cost_ratio,
        clusters=data.split.clusters,
        seed=request.seed,
    )
