"""The end of the race: the winner, an honest set of predictions to score it by, and its fit."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from steepest.core.engine.threads import run_tasks
from steepest.selection.candidates.split import Split
from steepest.selection.choice import Choice, choose, choose_without
from steepest.selection.folds import (
    N_FOLDS,
    SHARED_TRAINING,
    Fold,
    fold_numbers,
    held_out_rows,
    runs_forward,
)
from steepest.selection.predictor import Member, Predictor
from steepest.selection.problem import Problem
from steepest.selection.recipes import Recipe, fit_on, fit_recipe
from steepest.selection.runner import Runner, run_fits

Part = tuple[float, Runner, int]  # A share of the winner, its entry, and the place on its path


@dataclass(frozen=True, eq=False)
class Trial:
    """One recipe, or a blend of several."""

    recipe: Recipe
    rows: np.ndarray  # All the held-out rows, or only some of them if it was dropped early
    predicted: np.ndarray
    fit: Callable[..., Predictor]  # Fits the same again, on these rows

    @property
    def model(self) -> str:
        return self.recipe.model

    @property
    def settings(self) -> dict[str, float]:
        return self.recipe.settings


@dataclass(frozen=True)
class Outcome:
    winner: Trial  # Its model is "blend" if it is one, and its settings are then the shares
    recipe: Recipe  # Of the winner, or of the best single model in its blend
    folds: Sequence[Fold]
    rows: np.ndarray  # The rows that were held out
    predicted: np.ndarray  # For those rows, by models that were neither fitted nor chosen on them
    trials: list[Trial]
    leaderboard: list[dict[str, Any]]
    # The winner as it was fitted on one fold, and the rows held out from it
    fold_predictor: Callable[[], tuple[Predictor, np.ndarray]]

    @property
    def n_folds(self) -> int:
        return len(self.folds)

    @property
    def widen(self) -> float:
        return SHARED_TRAINING if self.n_folds > 1 else 1.0


def conclude(
    problem: Problem,
    folds: Sequence[Fold],
    runners: Sequence[Runner],
    finalists: Sequence[Runner],
    skipped: dict[str, str],
    may_blend: bool,
    seed: int,
    deadline: float,
) -> Outcome:
    """The winner's own predictions would look too good, since it won on them.

    So each fold's rows are predicted by whatever wins on the other folds: in time, on earlier ones.
    """
    judge, rows = finalists[0].judge, held_out_rows(folds)
    places = [sorted(runner.losses) for runner in finalists]
    paths = [np.array([r.values(p) for p in own]) for r, own in zip(finalists, places, strict=True)]

    def parts_of(choice: Choice) -> list[Part]:
        return [(share, finalists[i], places[i][place]) for (i, place), share in choice.items()]

    is_forward = runs_forward(folds)
    fold_of = fold_numbers(folds) if len(folds) > 1 else rows % N_FOLDS
    parts = parts_of(choose(judge, paths, may_blend=may_blend))
    own = _blended(parts)
    predicted = own.copy()

    def predict_fold(fold: int) -> None:
        hidden = fold_of <= fold if is_forward else fold_of == fold
        choice = choose_without(judge, paths, hidden, may_blend=may_blend)
        predicted[fold_of == fold] = _blended(parts_of(choice))[fold_of == fold]

    run_tasks(predict_fold, int(fold_of.max()) + 1)
    # In time, the last fold has no earlier one to choose for it. It only chooses for the others.
    scored = slice(-len(folds[-1].test) if is_forward else None)
    trials = [
        Trial(
            recipe := runner.recipe_at(place),
            np.concatenate([split.test.rows for split in runner.splits])[kept],
            runner.predicted(place)[kept],
            partial(fit_recipe, problem, recipe, seed=seed),
        )
        for runner in runners
        for place in sorted(runner.losses)
        for kept in [scored if runner in finalists else slice(None)]
    ]
    _, lead, place = min(parts, key=lambda part: part[1].losses[part[2]])
    recipe = shown = lead.recipe_at(place)
    if len(parts) > 1:
        by_share = sorted(parts, key=lambda part: -part[0])
        shown = Recipe("blend", {r.recipe.title: round(share, 2) for share, r, _ in by_share})
    fit = partial(_fit, problem, parts, not is_forward and len(folds) >= N_FOLDS, seed, deadline)
    return Outcome(
        Trial(shown, rows[scored], own[scored], fit),
        recipe,
        folds[:-1] if is_forward else folds,
        rows[scored],
        predicted[scored],
        trials,
        _leaderboard(runners, finalists, parts, skipped),
        cache(partial(_fold_predictor, parts)),
    )


def _blended(parts: Sequence[Part]) -> np.ndarray:
    return np.sum([share * runner.predicted(place) for share, runner, place in parts], axis=0)


def _fold_predictor(parts: Sequence[Part]) -> tuple[Predictor, np.ndarray]:
    split = parts[0][1].splits[0]
    members = [(share, runner.steps_at(place)[0].member()) for share, runner, place in parts]
    return split.average.blending(members), split.test.rows


def _fit(
    problem: Problem,
    parts: Sequence[Part],
    may_bag: bool,
    seed: int,
    deadline: float,
    rows: np.ndarray,
    passes: Split | None = None,
) -> Predictor:
    """Fit each part on these rows; or use its folds' models, if better or if time is short.

    Given `passes`, a pass-based part is fitted on that, however short the time.
    """
    split, is_whole = Split(problem, rows), len(rows) == len(problem.y)
    deadline = deadline if is_whole else math.inf
    found: list[list[tuple[float, Member | None]]] = [[] for _ in parts]

    def fit_part(number: int) -> None:
        share, runner, place = parts[number]
        # Networks differ so much by chance that the folds' together beat one fit on all the rows
        is_bagged = may_bag and is_whole and runner.recipe.model == "network"
        has_time = time.monotonic() + runner.seconds_a_row * len(rows) / 2 < deadline
        steps = runner.steps_at(place)[: None if may_bag else 1]
        if passes is not None and runner.candidate.in_passes:
            steps = [fit_on(passes, runner.recipe_at(place), seed)]
        elif has_time and not is_bagged:
            with suppress(TimeoutError):
                steps = [fit_on(split, runner.recipe_at(place), seed, deadline)]
        found[number] = [(share / len(steps), step.member()) for step in steps]

    fits = [partial(fit_part, number) for number in reversed(range(len(parts)))]
    run_fits(fits, (passes or split).n_rows)
    return (passes or split).average.blending([member for members in found for member in members])


def _leaderboard(
    runners: Sequence[Runner],
    finalists: Sequence[Runner],
    parts: Sequence[Part],
    skipped: dict[str, str],
) -> list[dict[str, Any]]:
    """Each entry at its best: the finalists, those dropped early, then the models left out."""
    shares = {runner: share for share, runner, _ in parts}
    board: list[dict[str, Any]] = []
    for runner in runners:
        recipe, judge = runner.recipe_at(runner.best), runner.judge
        loss = judge.in_units(runner.losses.get(runner.best, math.inf))
        status, reason = "finished", None
        if not runner.losses:
            status, reason = "skipped", runner.failure or "the time ran out"
        elif runner not in finalists:
            status, reason = "dropped", "it was behind after the first rows, and added no more"
        board.append(
            {
                "model": recipe.model,
                "title": recipe.title,
                "settings": recipe.settings,
                "metric": judge.kind,
                "loss": loss if math.isfinite(loss) else None,
                "rows": len(judge.y) if runner.losses else 0,
                "learned_from": max(split.n_rows for split in runner.splits) * bool(runner.losses),
                "share": shares.get(runner, 0.0),
                "chosen": runner in shares,
                "status": status,
                "reason": reason,
            }
        )
    rank = ("finished", "dropped", "skipped").index
    board.sort(key=lambda row: (rank(row["status"]), row["loss"] is None, row["loss"] or 0))
    blank: dict[str, Any] = {"metric": None, "loss": None, "rows": 0, "learned_from": 0}
    blank |= {"share": 0.0, "chosen": False}
    return board + [
        {"model": name, "title": name, "settings": {}, **blank, "status": "skipped", "reason": why}
        for name, why in skipped.items()
    ]
