"""A run of fits that differ only in their penalty or their number of rows.

Each starts where the last ended, and is steered by the same sample. The costs are convex, so
this changes how soon the optimum is reached and not where it is.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from steepest.core.arrays import Array
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.newton import Inverse, newton
from steepest.core.solvers.result import Result
from steepest.models.linear import second_order
from steepest.models.linear.cost import LinearCost

_FEWEST_CELLS = 200_000  # Below this a fit's own set-up is most of its time
_TOL_FOR_SCORING = 5e-4  # Leaves the cost within about 1e-7 of its least
_MANY_ROWS = 160_000
_FAR = 1e-3  # A decrement this large, beside the cost, needs more than one Newton step


def continued(
    estimator: Any, settings: Sequence[dict[str, Any]], *, share: bool = True
) -> Iterator[tuple[int, Any]]:
    """For each of the settings, its number and a model to fit before asking for the next.

    With `share`, the rows of every fit must be the first so many of the same rows.
    """
    keys = {key for each in settings for key in each}
    if not (share and hasattr(estimator, "_continuation") and keys <= {"C", "alpha"}):
        for number, each in enumerate(settings):
            yield number, clone(estimator).set_params(**clone(each, safe=False))
        return
    models, shared = [clone(estimator).set_params(**each) for each in settings], Continuation()
    for model in models:
        model._check_parameters()
    strengths = [np.max(vars(m).get("alpha", 0.0)) - vars(m).get("C", 0.0) for m in models]
    for number in np.argsort(np.negative(strengths), kind="stable").tolist():
        models[number]._continuation = shared
        yield number, models[number]
        del models[number]._continuation  # A cycle, which would keep the rows alive


class Continuation:
    """What one fit hands to the next."""

    def __init__(self) -> None:
        self.parameters: Array | None = None
        self._cost: LinearCost | None = None
        self._pilot: LinearCost | None = None
        self._last: Trial | None = None  # The last point evaluated, which is all but the optimum

    def suits(self, cost: LinearCost) -> bool:
        smooth = cost.is_penalised and not cost.lasso
        return smooth and cost.size <= 1000 and cost.rows.n_stored >= _FEWEST_CELLS

    def minimise(self, cost: LinearCost, tol: float, max_iter: int) -> tuple[LinearCost, Result]:
        before, last = self._cost, self._last
        # A held-out score moves by the fit's error times its own noise, which few rows make large
        tol = max(tol, _TOL_FOR_SCORING * min(1.0, (cost.rows.n_rows / _MANY_ROWS) ** 0.5))
        if before is None or before.shape != cost.shape or last is None:
            last = cost.start_at(cost.point_of(0.0, cost.average.eta))
            self._pilot = second_order.pilot_of(cost)
        else:
            cost = dataclasses.replace(cost, centre=before.centre)
            if (before.rows.n_rows, vars(before.family)) == (cost.rows.n_rows, vars(cost.family)):
                last = cost.repenalised(last, before)
            else:
                last, self._pilot = cost.start_at(last.point), second_order.pilot_of(cost)
        self._cost, self._last = cost, last
        floor, guess = cost.floor(last.cost), None

        def evaluate(point: Array) -> tuple[float, Array]:
            trial = Trial(point, *cost.evaluate(point))
            if self._last is None or trial.cost <= self._last.cost:
                self._last = trial
            return trial.cost, trial.gradient

        if self._pilot is not None:
            pilot = dataclasses.replace(self._pilot, ridge=cost.ridge)
            guess = second_order.trusted_inverse(pilot, last.point)
            if guess is not None and last.gradient @ guess(last.gradient) > _FAR * last.cost:
                evaluate(_foresee(pilot, last, guess, floor))
                guess = second_order.trusted_inverse(pilot, self._last.point)
        steps = second_order.NewtonSteps(cost)
        stop: dict[str, Any] = {"tol": tol, "max_iter": max_iter, "floor": floor}
        return cost, newton(evaluate, steps, self._last, guess=guess, **stop)


def _foresee(pilot: LinearCost, start: Trial, guess: Inverse, floor: float) -> Array:
    """The optimum of the sample's cost, tilted to have the true gradient at the start."""
    value, gradient = pilot.evaluate(start.point)
    tilt, lift = start.gradient - gradient, start.cost - value

    def tilted(point: Array) -> tuple[float, Array]:
        value, gradient = pilot.evaluate(point)
        return value + lift + tilt @ (point - start.point), gradient + tilt

    steps = second_order.NewtonSteps(pilot)
    return newton(tilted, steps, start, tol=3e-3, max_iter=8, floor=floor, guess=guess).point
