"""Try the candidate models on shared folds, drop the losers early, and pick or blend the rest."""

import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from steepest.core.engine.threads import run_tasks, serial_blas
from steepest.errors import InputError
from steepest.selection.candidates.base import Settings, Shape
from steepest.selection.candidates.split import Split
from steepest.selection.choice import Judge
from steepest.selection.folds import Fold, folds_holding, held_out_rows, runs_forward
from steepest.selection.outcome import Outcome, conclude
from steepest.selection.problem import Problem
from steepest.selection.recipes import CANDIDATES, Recipe, check_settings
from steepest.selection.runner import Runner, run_all

MODELS = ("auto", *CANDIDATES)

_HEAT_ROWS = 800  # Held out; on fewer, a winner too often looks like a loser
_MOST_HEAT_ROWS = 30_000  # To train on
_USUAL_SECONDS = 7.0
_CLOSE, _FAR = 1.5, 0.3  # Behind the leader: in standard errors, and as a share of its loss
_WORTH_BLENDING = 0.1  # The share in the heat's blend that earns a place in the final


def race(
    problem: Problem,
    folds: Sequence[Fold],
    model: str,
    progress: Callable[[str], None],
    *,
    settings: Mapping[str, Any] | None = None,
    budget: float | None = None,
    seed: int = 0,
    metric: str | None = None,
    passes: Callable[[Fold], Split] | None = None,
) -> Outcome:
    """`settings` fixes some of a named model's. `budget` is in seconds, the final fit included.

    Where the problem is a sample there is one fold, and `passes` gives its split in the whole
    table. Pass-based models run their final on that.
    """
    start = time.monotonic()
    end = math.inf if budget is None else start + budget
    fixed = check_settings(model, settings, problem) if settings else {}
    effort = 1.0 if budget is None else min(20.0, max(0.1, budget / _USUAL_SECONDS))
    shape = Shape.of(problem, folds[0].train, effort)
    whole = shape
    if problem.whole:
        whole = replace(shape, rows=problem.whole.rows, width=problem.whole.width, room=math.inf)
    runners, skipped = _line_up(shape, whole, model, fixed, seed)
    folds = heat_folds = _enough_folds(problem, folds, effort)
    room = _rows_with_room(shape, runners)
    if len(runners) > 1 or budget or passes or room < shape.rows * len(folds):
        heat_folds = _heat(problem, folds, effort, seed, room)
    splits: dict[int, Split] = {}

    def run(entries: Sequence[Runner], chosen: Sequence[Fold], share_of_time: float) -> None:
        progress("Encoding the folds")
        new = [fold for fold in chosen if id(fold) not in splits]
        run_tasks(lambda i: splits.update({id(new[i]): Split(problem, *new[i])}), len(new))
        judge = Judge.of(problem, held_out_rows(chosen), metric)
        share = 1.0 if id(chosen[0]) in real else len(chosen[0].train) / len(folds[0].train)
        for runner in entries:
            runner.enter([splits[id(fold)] for fold in chosen], judge, share)
        run_all(entries, progress, start + share_of_time * (end - start))

    real = set(map(id, folds))
    with warnings.catch_warnings(), serial_blas as threads:
        # A setting at which a fit stops short is judged, like any other, by its held-out loss
        warnings.simplefilter("ignore", ConvergenceWarning)
        run(runners, heat_folds, 0.85 if heat_folds is folds else 0.5)
        if not any(runner.losses for runner in runners):  # However short the time, one model
            first = next((runner for runner in runners if not runner.failure), runners[0])
            first.stay()
            run([first], heat_folds, math.inf)
        finalists = _survivors(runners, shape, may_blend=model == "auto")
        leader = min(finalists, key=lambda runner: runner.losses[runner.best])
        streamed = _for_every_row(runners, finalists) if passes else []
        finalists = _with_room(shape, [r for r in finalists if r not in streamed], folds)
        for runner in set(runners) - set(finalists):
            runner.drop_out()

        core_seconds = (start + 0.85 * (end - start) - time.monotonic()) * min(threads, 4)
        count = min(len(folds), _rows_with_room(shape, finalists) / shape.rows)
        final_folds = folds[: max(int(count), 1 + runs_forward(folds))]
        if finalists:
            final_folds = _affordable(finalists, final_folds, heat_folds, core_seconds)
        if finalists and final_folds is not heat_folds:
            run(finalists, final_folds, 0.9)
            finalists, final_folds = _finishers(finalists, final_folds, heat_folds)
        for runner in finalists:
            runner.retire()
        for split in splits.values():
            split.forget_matrices()
        if finalists and leader not in streamed and time.monotonic() > end:
            streamed = []
        if passes and streamed:
            everywhere = passes(Fold(heat_folds[0].train, final_folds[0].test))
            judge = Judge.of(problem, final_folds[0].test, metric)
            for runner in streamed:
                _run_on_every_row(runner, everywhere, judge, progress, end)
            finalists = [runner for runner in runners if runner in (*finalists, *streamed)]
        may_blend = model == "auto"
        return conclude(problem, final_folds, runners, finalists, skipped, may_blend, seed, end)


def _line_up(
    sample: Shape, whole: Shape, model: str, fixed: Settings, seed: int
) -> tuple[list[Runner], dict[str, str]]:
    """The entries, the simplest first, and why each other model takes no part."""
    runners: list[Runner] = []
    skipped = {}
    for name in CANDIDATES if model == "auto" else [model]:
        candidate = CANDIDATES[name]
        shape = whole if candidate.in_passes else sample
        why_not = candidate.why_not(shape)
        if why_not and model != "auto":
            raise InputError(f"--model {name} cannot be used here: {why_not}. Try --model auto.")
        if model == "auto" and (why := why_not or candidate.why_skipped(shape)):
            skipped[name] = why
            continue
        for entry in candidate.entries(shape, alone=model != "auto"):
            if fixed.get("knots") or fixed.get("degree", 1) > 1:  # One rules out the other
                entry = entry | {"knots": 0, "degree": 1}
            recipe = Recipe(name, entry | fixed).complete(shape.task)
            if all(recipe != runner.recipe for runner in runners):
                runners.append(Runner(recipe, fixed, shape, seed))
    return runners, skipped


def _enough_folds(problem: Problem, folds: Sequence[Fold], effort: float) -> Sequence[Fold]:
    """Once enough rows are held out, one more fold costs much and tells little."""
    enough = min(28_000, max(6000, 1_000_000 // max(1, len(problem.features))))
    if problem.n_classes > 10:  # Each class costs as much as a model of its own
        enough = min(enough, max(1500, 100_000 // problem.n_classes))
    if len(problem.y) > 50_000:
        enough = enough * 50_000 // len(problem.y)
    spare = runs_forward(folds)  # The earliest fold then only chooses, and is not scored
    if spare:
        folds = sorted(folds, key=lambda fold: -len(fold.train))
    return folds[: folds_holding(enough * effort, folds) + spare]


def _rows_with_room(shape: Shape, runners: Sequence[Runner]) -> float:
    """How many rows the memory holds for these entries together, counted once for each fold."""
    return shape.room / (1 + shape.row_bytes + sum(runner.row_bytes for runner in runners))


def _heat(
    problem: Problem, folds: Sequence[Fold], effort: float, seed: int, room: float
) -> Sequence[Fold]:
    """The first folds, or a sample of the first: enough to tell the clear losers."""
    first = folds[::-1] if runs_forward(folds) else folds
    count = int(min(folds_holding(_HEAT_ROWS, first), max(1, room / len(problem.y))))
    width = min(1, 30 / (len(problem.features) + 1)) * min(1, 5 / (problem.n_classes + 1))
    most = max(4000, 30 * problem.n_classes, int(_MOST_HEAT_ROWS * min(effort, 3) * width))
    if len(first[0].train) > 1.5 * most or len(problem.y) > room:
        most = min(most, len(first[0].train), max(_HEAT_ROWS, int(min(room / 1.5, most))))
        train, test = first[0]
        chosen = np.random.default_rng([seed, most]).choice(len(train), most, replace=False)
        return [Fold(train[np.sort(chosen)], test[:: 1 + 2 * len(test) // most])]
    if count >= len(folds):
        return folds
    return folds[:count] if first is folds else folds[-count:]


def _survivors(runners: Sequence[Runner], shape: Shape, *, may_blend: bool) -> list[Runner]:
    """Those that may yet win, and those that the others need beside them in a blend."""
    ran = [runner for runner in runners if runner.losses]
    if not ran:
        raise InputError(f"--model {runners[0].recipe.model} cannot be used: {runners[0].failure}")
    judge, values = ran[0].judge, np.array([runner.values(runner.best) for runner in ran])
    losses = np.array([runner.losses[runner.best] for runner in ran])
    shares = judge.blend(values) if may_blend else np.zeros(len(ran))
    leader = int(losses.argmin())
    kept: list[int] = []
    # The plainest stays if it can, since it wins a tie
    for number in dict.fromkeys([leader, 0, *np.lexsort((losses, -shares)).tolist()]):
        gain, error = judge.gain(values[leader], values[number])
        candidate = ran[number].candidate
        rivals = sum(ran[other].candidate is candidate for other in kept)
        is_close = gain <= min(_CLOSE * error, _FAR * losses[leader]) and (
            number == 0 or rivals < 2
        )
        is_needed = shares[number] >= _WORTH_BLENDING
        if number == leader or (
            (is_close or is_needed) and rivals < candidate.most_finalists(shape)
        ):
            kept.append(number)
    return [ran[number] for number in sorted(kept)]


def _for_every_row(runners: Sequence[Runner], finalists: Sequence[Runner]) -> list[Runner]:
    """The pass-based finalists; and the best linear model, as a sample may not do it justice."""
    linear = [runner for runner in runners if runner.losses and runner.recipe.model == "linear"]
    best = min(linear, key=lambda runner: runner.losses[runner.best], default=None)
    return [r for r in runners if r is best or (r in finalists and r.candidate.in_passes)]


def _run_on_every_row(
    runner: Runner, split: Split, judge: Judge, progress: Callable[[str], None], deadline: float
) -> None:
    is_settled = runner.candidate.is_settled(runner.shape, runner.stops[runner.best])
    if is_settled or deadline < math.inf:
        runner.stay()
    runner.enter([split], judge)
    run_all([runner], lambda text: progress(f"{text} on all the rows"))
    runner.retire()
    if runner.failure:
        raise InputError(runner.failure)


def _with_room(shape: Shape, finalists: list[Runner], folds: Sequence[Fold]) -> list[Runner]:
    """Let the worst go until the rest can run side by side."""
    kept = sorted(finalists, key=lambda runner: runner.losses[runner.best])
    while len(kept) > 1 and _rows_with_room(shape, kept) < shape.rows * (1 + runs_forward(folds)):
        kept.pop()
    return [runner for runner in finalists if runner in kept]


def _affordable(
    finalists: Sequence[Runner], folds: Sequence[Fold], heat: Sequence[Fold], core_seconds: float
) -> Sequence[Fold]:
    """As many folds as there is time for; the heat itself if that is no more than it had."""
    cost = sum(runner.seconds_a_row for runner in finalists)
    new_rows = np.cumsum([len(fold.train) * all(fold is not own for own in heat) for fold in folds])
    count = int(np.searchsorted(cost * new_rows, core_seconds))
    if count < 1 + runs_forward(folds) or not new_rows[count - 1]:
        return heat
    return folds[:count]


def _finishers(
    finalists: Sequence[Runner], folds: Sequence[Fold], heat_folds: Sequence[Fold]
) -> tuple[list[Runner], Sequence[Fold]]:
    """Those that ran on all the folds. If time ran out for any, the heat's result stands."""
    finished = [runner for runner in finalists if runner.losses and not runner.failure]
    if any(runner.was_cut_short for runner in finalists):
        finished = []
    for runner in finalists:
        if runner not in finished:
            runner.go_back()
    return (finished, folds) if finished else (list(finalists), heat_folds)
