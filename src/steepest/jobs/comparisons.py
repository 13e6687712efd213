"""The scores that a less careful test would have given: on a random split, or with the leaks."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from steepest.core.engine.threads import run_tasks
from steepest.jobs.clock import Clock
from steepest.jobs.preparation import Prepared
from steepest.selection.candidates.split import Split
from steepest.selection.folds import Fold, folds_holding, held_out_rows, random_folds
from steepest.selection.metrics import row_losses, score
from steepest.selection.outcome import Outcome
from steepest.selection.problem import Problem, take, thinned
from steepest.selection.recipes import Recipe, fit_on

_ENOUGH_HELD_OUT = 1500
_MOST_ROWS = 30_000


def add_comparisons(
    report: dict[str, Any], data: Prepared, outcome: Outcome, seed: int, clock: Clock
) -> None:
    with_leaks = _score_with_leaks(data, outcome, seed) if clock.allows(0.3) else None
    for leak in report["leaks"]:
        leak["score_with"] = with_leaks
    if clock.allows(0.3):
        report["split"]["random_score"] = _score_at_random(data, outcome, seed)


def _score_at_random(data: Prepared, outcome: Outcome, seed: int) -> dict[str, Any] | None:
    """The best model's score on rows drawn at random, where it can recognise each entity."""
    problem, split = data.problem, data.split
    if split.kind == "random":
        return None
    if split.kind == "group" and split.column in data.excluded:
        problem = data.problem_with([replace(data.table.column(split.column), kind="category")])
    folds = random_folds(len(problem.y), seed, problem.y if problem.n_classes else None)
    return _best_score(problem, folds, outcome.recipe, data.metric, seed)


def _score_with_leaks(data: Prepared, outcome: Outcome, seed: int) -> dict[str, Any] | None:
    leaked = [data.table.column(name) for leak in data.leaks for name in leak.left_out]
    if not leaked:
        return None
    return _best_score(data.problem_with(leaked), outcome.folds, outcome.recipe, data.metric, seed)


def _best_score(
    problem: Problem, folds: Sequence[Fold], winner: Recipe, metric: str, seed: int
) -> dict[str, Any]:
    """The winner was chosen for another problem, and a plain line may suit this one better."""
    most = min(_MOST_ROWS, problem.rows_to_try)
    folds = [
        Fold(*(thinned(rows, most) for rows in fold))
        for fold in folds[: folds_holding(_ENOUGH_HELD_OUT, folds)]
    ]
    recipes = [winner, Recipe("linear", {})]
    found = np.empty((len(recipes), len(folds)), object)

    def fit_fold(number: int) -> None:
        split = Split(problem, *folds[number])
        for place, recipe in enumerate(recipes):
            found[place, number] = fit_on(split, recipe, seed).predicted

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # A leak separates the classes
        run_tasks(fit_fold, len(folds))
    rows = held_out_rows(folds)
    y, weights = problem.y[rows], take(problem.weights, rows)
    predicted = min(
        (np.concatenate(parts) for parts in found),
        key=lambda values: np.average(row_losses(problem.task, y, values), weights=weights),
    )
    return score(metric, y, predicted, weights)
