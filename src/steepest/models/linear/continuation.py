"""A run of fits that differ only in their penalty or their number of rows.

Each starts where the last ended, with the last Hessian. The costs are convex, so this changes how
soon the optimum is reached and not where it is.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from steepest.core.arrays import Array
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.linear_systems import Factor
from steepest.core.solvers.newton import Inverse, newton
from steepest.core.solvers.result import Result
from steepest.models.linear import second_order
from steepest.models.linear.cost import LinearCost

_FEWEST_CELLS = 200_000  # Below this a fit's own set-up is most of its time
_TOL_FOR_SCORING = 1e-4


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


class Continuation:
    """What one fit hands to the next."""

    def __init__(self) -> None:
        self.parameters: Array | None = None
        self._cost: LinearCost | None = None
        self._last: Trial | None = None  # The last point evaluated, which is all but the optimum
        self._hessian: Array | None = None  # Without the penalty

    def suits(self, cost: LinearCost) -> bool:
        smooth = cost.is_penalised and not cost.lasso
        return smooth and cost.size <= 1000 and cost.rows.n_stored >= _FEWEST_CELLS

    def minimise(self, cost: LinearCost, tol: float, max_iter: int) -> tuple[LinearCost, Result]:
        before, last, tol = self._cost, self._last, max(tol, _TOL_FOR_SCORING)
        if before is None or before.shape != cost.shape or last is None:
            result = second_order.minimise(cost, None, tol, max_iter, None)
            self._cost, self._last = cost, cost.start_at(result.point)
            self._hessian = None
            return cost, result
        cost = self._cost = dataclasses.replace(cost, centre=before.centre)
        same = (before.rows.n_rows, vars(before.family)) == (cost.rows.n_rows, vars(cost.family))
        self._last = cost.repenalised(last, before) if same else cost.start_at(last.point)
        penalty = np.diag(np.tile(cost.penalty, cost.family.outputs))

        def evaluate(point: Array) -> tuple[float, Array]:
            trial = Trial(point, *cost.evaluate(point))
            if self._last is None or trial.cost <= self._last.cost:
                self._last = trial
            return trial.cost, trial.gradient

        def exact_step(point: Array, gradient: Array, _: float) -> tuple[Array, Inverse]:
            self._hessian = cost.hessian(point) - penalty
            inverse = Factor(self._hessian + penalty).solve
            return -inverse(gradient), inverse

        guess = None if self._hessian is None else Factor(self._hessian + penalty).solve
        stop: dict[str, Any] = {"tol": tol, "max_iter": max_iter, "floor": cost.floor(last.cost)}
        return cost, newton(evaluate, exact_step, self._last, guess=guess, **stop)
