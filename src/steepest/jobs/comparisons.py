"""The scores that a less careful test would have given: on a random split, or with the leaks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.jobs.clock import Clock
from steepest.jobs.preparation import Prepared
from steepest.selection.folds import Fold, random_folds
from steepest.selection.metrics import score
from steepest.selection.outcome import Outcome
from steepest.selection.problem import Problem, take
from steepest.selection.recipes import fit_recipe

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
    return _score(problem, folds, outcome, data.metric, seed)


def _score_with_leaks(data: Prepared, outcome: Outcome, seed: int) -> dict[str, Any] | None:
    leaked = [data.table.column(name) for leak in data.leaks for name in leak.left_out]
    if not leaked:
        return None
    return _score(data.problem_with(leaked), outcome.folds, outcome, data.metric, seed)


def _score(
    problem: Problem, folds: Sequence[Fold], outcome: Outcome, metric: str, seed: int
) -> dict[str, Any]:
    held_out = np.cumsum([len(fold.test) for fold in folds])
    random, tested, predicted = np.random.default_rng(seed), [], []
    for train, test in folds[: 1 + int(np.searchsorted(held_out, _ENOUGH_HELD_OUT))]:
        train, test = (
            rows[random.random(len(rows)) * len(rows) < _MOST_ROWS] for rows in (train, test)
        )
        predictor = fit_recipe(problem, outcome.recipe, train, seed)
        predicted.append(predictor.predict(problem.features, test, problem.exposure))
        tested.append(test)
    rows = np.concatenate(tested)
    return score(metric, problem.y[rows], np.concatenate(predicted), take(problem.weights, rows))
