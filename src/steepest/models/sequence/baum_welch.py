"""Baum and Welch's EM: a pass over the rows for each step, and leaps where it crawls."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.core.solvers.result import Stop
from steepest.models.sequence.model import Model
from steepest.models.sequence.probabilities import estimated, from_roots
from steepest.models.sequence.trellis import expectations

_LEAP_GROWTH = 4.0
# The step after a leap can gain little with much left to gain, so several are judged together
_STEPS_JUDGED = 4
_NEGLIGIBLE = 1e-3  # This share of `tol` ends the climb in one step


@dataclass
class Climb:
    """The last model, and the log-likelihood of each one before it. Not finite: it failed."""

    model: Model
    counts: tuple[Array, Array] | None = None  # Of first states and of moves, in the last step
    likelihoods: list[float] = field(default_factory=list)
    steps: int = 0
    stop: Stop = Stop.MAX_ITER

    @property
    def occupancy(self) -> Array:
        """The share of the rows in each state."""
        if self.counts is None:
            return self.model.start
        sizes = self.counts[0] + self.counts[1].sum(axis=0)
        return sizes / sizes.sum()


@dataclass
class BaumWelch:
    """`letters` name what is learned, as hmmlearn's `params` do."""

    rows: Rows
    letters: str
    start_prior: Any = 1.0
    transition_prior: Any = 1.0

    def step(self, model: Model) -> tuple[float, Model, tuple[Array, Array] | None]:
        """The model's log-likelihood, the model after one step, and `Climb.counts`."""
        likelihood, first, moves, *totals = self.rows.reduce(partial(expectations, model))
        start, transitions = model.start, model.transitions
        if not math.isfinite(likelihood):
            return likelihood, model, None
        if "s" in self.letters:
            start = estimated(first, self.start_prior, start)
        if "t" in self.letters:
            transitions = estimated(moves, self.transition_prior, transitions)
        following = Model(start, transitions, model.emissions.updated(tuple(totals), self.letters))
        return likelihood, following, (first, moves)

    def climb(
        self,
        start: Model,
        max_iter: int,
        tol: float,
        *,
        leaps: bool = True,
        watch: Callable[[Model], bool] = lambda _: False,
    ) -> Climb:
        """Step until the log-likelihood gains less than `tol`. Every pass counts as a step."""
        result, trail, longest = Climb(start), [start], _LEAP_GROWTH
        history = result.likelihoods
        while result.steps < max_iter and result.stop is Stop.MAX_ITER:
            leap, length = None, 0.0
            if leaps and len(trail) == 3 and result.steps + 2 <= max_iter:
                leap, length = self._leap(trail, longest)
            # One step first undoes a leap's overshoot in the fast directions
            model = self.step(leap)[1] if leap else result.model
            likelihood, following, counts = self.step(model)
            result.steps += 2 if leap else 1
            if leap and not likelihood >= history[-1]:
                trail, longest = trail[-1:], max(length / 2, 2.0)
                continue
            if length == longest:
                longest = longest * _LEAP_GROWTH if leap else max(length / 2, 2.0)
            # The first step is too long to tell where the later ones are heading
            trail = [*trail[-2:], following] if history and not leap else [model, following]
            trail = trail if history else trail[1:]
            result.model, result.counts = following, counts
            history.append(likelihood)
            if not math.isfinite(likelihood):
                result.stop = Stop.STALLED
            elif watch(following):
                result.stop = Stop.CALLBACK
            elif _has_levelled(history, tol, _STEPS_JUDGED if leaps else 1):
                result.stop = Stop.CONVERGED
        return result

    def _leap(self, trail: list[Model], longest: float) -> tuple[Model | None, float]:
        """Where three successive models are heading (Varadhan and Roland's SQUAREM), if anywhere.

        Probabilities move as their square roots, so that none can turn negative.
        """
        base = trail[-1]
        first, second, third = (
            np.concatenate(
                (np.sqrt(m.start), np.sqrt(m.transitions), m.emissions.coordinates(base.emissions)),
                axis=None,
            )
            for m in trail
        )
        move = second - first
        bend = third - second - move
        length = min(math.sqrt(move @ move / (bend @ bend)), longest)
        if not length > 1.5:
            return None, 0.0
        point, count = first + 2 * length * move + length**2 * bend, len(base.start)
        emissions = base.emissions.moved_to(point[count + count**2 :], self.letters)
        start, transitions = base.start, base.transitions
        if "s" in self.letters:
            start = from_roots(point[:count], start)
        if "t" in self.letters:
            transitions = from_roots(point[count : count + count**2], transitions)
        return None if emissions is None else Model(start, transitions, emissions), length


def _has_levelled(history: list[float], tol: float, judged: int) -> bool:
    if len(history) > judged and abs(history[-1] - history[-1 - judged]) < tol:
        return True
    return len(history) > 1 and abs(history[-1] - history[-2]) < tol * _NEGLIGIBLE
