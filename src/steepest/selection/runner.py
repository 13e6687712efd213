"""One entry of the race, walking along its path on some folds, and all of them in step."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from steepest.core.engine.threads import run_tasks
from steepest.errors import InputError
from steepest.selection.candidates.base import Settings, Shape, Step
from steepest.selection.candidates.split import Split
from steepest.selection.candidates.trees import THREADED_ROWS
from steepest.selection.choice import Judge
from steepest.selection.recipes import CANDIDATES, Fit, Recipe

_WORTHWHILE = 4e-4  # A step that lowers the loss by less than this share ends the walk
_HOPELESS = 1.15  # Times the leader's loss
_SEPARATED = 1e-5  # Where classes separate, the log loss falls for ever
_KEPT_PREDICTIONS = 24  # Bytes for each row and class: a fifth are held out, for some 15 steps


class Runner:
    """Walks from its start in whichever direction the loss over all its folds falls."""

    judge: Judge

    def __init__(self, recipe: Recipe, fixed: Settings, shape: Shape, seed: int) -> None:
        self.recipe, self._entry, self._fixed, self.seed = recipe, recipe, fixed, seed
        self.candidate = candidate = CANDIDATES[recipe.model]
        self.stops, self.best = candidate.stops(shape, recipe.settings)
        if candidate.path in fixed or candidate.path not in recipe.settings:
            self.stops, self.best = [recipe.settings.get(candidate.path)], 0
        predictions = _KEPT_PREDICTIONS * max(1, shape.classes)
        self.row_bytes = candidate.row_bytes(shape, recipe.settings) + predictions
        self.shape = shape
        self.splits: Sequence[Split] = ()
        self.ran_out_of_time = False
        self.losses: dict[int, float] = {}  # By place, where it has been fitted on all its splits
        self.failure: str | None = None
        self.seconds = 0.0
        self._fits: dict[Split, Fit] = {}
        self._steps: dict[tuple[Split, int], Step] = {}
        self._before: tuple[Any, ...] = ()

    def enter(self, splits: Sequence[Split], judge: Judge, share: float = 1.0) -> None:
        """Start on these splits, keeping the work already done on any of them.

        `share` is below one if their training rows are a sample.
        """
        if self.losses:
            self._before = self.recipe, self.splits, self.judge, self.losses, self.best
        settings = self._entry.settings
        changes = self.candidate.for_sample(settings, share) if share < 1 else {}
        self.recipe = Recipe(self._entry.model, settings | changes | self._fixed)
        self.splits, self.judge, self.losses, self.ran_out_of_time = splits, judge, {}, False
        self._fits = {s: self._fits.get(s) or Fit(self.recipe, s, self.seed) for s in splits}
        self._start = 0 if self.candidate.only_rises else self.best

    def stay(self) -> None:
        """Walk no further than its best place."""
        self.stops, self.best = [self.stops[self.best]], 0

    def go_back(self) -> None:
        """Return to the splits that it ran on before these."""
        if self._before:
            self.recipe, self.splits, self.judge, self.losses, self.best = self._before

    @property
    def was_cut_short(self) -> bool:
        """Whether time ran out before it got as far as on the splits before."""
        is_behind = not self.losses or (self.candidate.only_rises and self.best < self._before[-1])
        return is_behind and self.ran_out_of_time

    @property
    def best_hope(self) -> float:
        """The loss if its gains, once they have begun to shrink, shrank no further."""
        if not self.candidate.only_rises or len(self.losses) < 4:
            return -math.inf
        gains = -np.diff(list(self.losses.values())[-4:])
        if not gains[0] > gains[1] > gains[2] > 0:
            return -math.inf
        last = max(self.losses)
        return self.losses[last] - gains[1] * (len(self.stops) - 1 - last)

    @property
    def seconds_a_row(self) -> float:
        """For its whole walk, and for each row that it trained on."""
        return self.seconds / sum(len(split.train.rows) for split in {s for s, _ in self._steps})

    def retire(self) -> None:
        """Free the matrices."""
        self._fits = {}

    def drop_out(self) -> None:
        """Free its models too, and keep only what they predicted."""
        self.retire()
        self._steps = {key: Step(step.predicted, lambda: None) for key, step in self._steps.items()}

    def recipe_at(self, place: int) -> Recipe:
        if self.stops[place] is None:
            return self.recipe
        return Recipe(
            self.recipe.model, self.recipe.settings | {self.candidate.path: self.stops[place]}
        )

    def steps_at(self, place: int) -> list[Step]:
        return [self._steps[split, place] for split in self.splits]

    def predicted(self, place: int) -> np.ndarray:
        return np.concatenate([step.predicted for step in self.steps_at(place)])

    def values(self, place: int) -> np.ndarray:
        return self.judge.read(self.predicted(place))

    def next_place(self) -> int | None:
        losses = self.losses
        if self.failure or not losses:
            return None if self.failure else self._start
        low, high = min(losses), max(losses)
        if self.candidate.only_rises:
            # Early steps are short, and chance can hide what they gain
            patience = 3 if self.stops[high] < 40 else 1
            return high + 1 if high + 1 < len(self.stops) and self._fell(high, patience) else None
        if low == self._start and high + 1 < len(self.stops) and (low == high or self._fell(high)):
            return high + 1
        went_up = high > self._start and self._fell(self._start + 1)
        if not went_up and low > 0 and (low == self._start or self._fell(low, -1)):
            return low - 1
        return None

    def lacking(self, place: int) -> list[Split]:
        return [split for split in self.splits if (split, place) not in self._steps]

    def run(self, split: Split, place: int, deadline: float) -> None:
        start = time.monotonic()
        if start > deadline or self.failure:
            return
        try:
            self._steps[split, place] = self._fits[split].step(self.stops[place], deadline)
        except TimeoutError:
            pass
        except InputError as error:
            self.failure = str(error)
        self.seconds += time.monotonic() - start

    def record(self, place: int) -> None:
        self.losses[place] = self.judge.loss(self.values(place))
        self.best = min(sorted(self.losses), key=self.losses.__getitem__)

    def _fell(self, place: int, steps: int = 1) -> bool:
        """Whether the loss here is lower than so many steps before, by enough to matter."""
        before = self.losses.get(place - steps, math.inf)
        least = _SEPARATED if self.judge.kind == "log_loss" else 0.0
        return self.losses[place] < min((1 - _WORTHWHILE) * before, before - least)


def run_all(
    runners: Sequence[Runner], progress: Callable[[str], None], deadline: float = math.inf
) -> None:
    """Walk every runner to its end, or until the deadline. Their fits share the threads."""
    while moves := _moves(runners):
        progress(f"Trying {', '.join(dict.fromkeys(r.recipe.model for r, _ in moves))}")
        # The slowest models are last in the list, and start first unless time is short
        order = moves if deadline < math.inf else moves[::-1]
        fits = [
            (runner, split, place) for runner, place in order for split in runner.lacking(place)
        ]
        run_fits(
            [partial(runner.run, split, place, deadline) for runner, split, place in fits],
            max((split.n_rows for _, split, _ in fits), default=0),
        )
        for runner, place in moves:
            if not runner.lacking(place):
                runner.record(place)
        if time.monotonic() > deadline:
            for runner in runners:
                runner.ran_out_of_time = runner.next_place() is not None
            return


def _moves(runners: Sequence[Runner]) -> list[tuple[Runner, int]]:
    leading = min((loss for runner in runners for loss in runner.losses.values()), default=0)
    hopeful = [runner for runner in runners if runner.best_hope <= _HOPELESS * leading]
    return [(runner, place) for runner in hopeful if (place := runner.next_place()) is not None]


def run_fits(fits: Sequence[Callable[[], None]], rows: int) -> None:
    """Small fits run side by side; a large one has all the threads to itself."""
    if rows < THREADED_ROWS:
        run_tasks(lambda number: fits[number](), len(fits))
    else:
        for fit in fits:
            fit()
