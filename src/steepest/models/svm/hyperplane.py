"""Linear machines: the choice of solver for the shape of the rows."""

import functools
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.parameters import generator
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.linear_systems import Factor
from steepest.core.solvers.newton import newton
from steepest.core.solvers.result import Stop
from steepest.models.svm.coordinate import Coordinates
from steepest.models.svm.design import Design
from steepest.models.svm.dual import Dual, Limits, Solution
from steepest.models.svm.gram import Space
from steepest.models.svm.interior import interior_point, point_of
from steepest.models.svm.similarity import Formula
from steepest.models.svm.smo import MOST_ROWS_SOLVED_EXACTLY, solve_dual

_WIDEST_FOR_NEWTON_FIRST = 300
_WIDEST_FOR_NEWTON = 4000
_STEPS_A_ROW_FOR_PAIRS = 40


class Hyperplanes:
    """Solves any number of problems on the same finite rows. Each solution has `coef`."""

    def __init__(self, X: Any, fit_intercept: bool = True, random_state: Any = None) -> None:
        self._X, self._fit_intercept = X, fit_intercept
        if X.shape[1] > _WIDEST_FOR_NEWTON_FIRST:
            self._seed = generator(random_state).integers(2**63)

    def solve(self, dual: Dual, limits: Limits, *, squared: bool = False) -> Solution:
        """Try the cheap method for about as long as Newton's would take, where that is possible."""
        count, width = self._X.shape
        newton_fits, solution = width <= _WIDEST_FOR_NEWTON, None
        few = count <= MOST_ROWS_SOLVED_EXACTLY and (count <= 400 or 10 * width > count)
        if few and self._fit_intercept and not squared:
            budget = _STEPS_A_ROW_FOR_PAIRS * count if width < count else None
            solution = self._by_pairs(dual, limits._replace(max_iter=budget))
        elif width > _WIDEST_FOR_NEWTON_FIRST:
            sweeps = width**3 / 5 + self._X.size**2 / count
            sweeps = int(sweeps / self._X.size / 2) + 50 if newton_fits else None
            budget = min(filter(None, (sweeps, limits.max_iter)), default=None)
            random = np.random.default_rng(self._seed)
            trial = limits._replace(max_iter=budget)
            solution = self._coordinates.solve(dual, trial, random, squared=squared)
            newton_fits &= budget != limits.max_iter
        if solution and (solution.stop in (Stop.CONVERGED, Stop.CALLBACK) or not newton_fits):
            return solution
        solution = (_squared_hinge if squared else interior_point)(self._design, dual, limits)
        point = point_of(self._design, solution)
        solution.intercept = self._design.intercept(point)
        return solution

    @functools.cached_property
    def _design(self) -> Design:
        return Design.about_mean(self._X) if self._fit_intercept else Design(self._X, None)

    @functools.cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self._X, self._fit_intercept)

    @functools.cached_property
    def _space(self) -> Space:
        return Space(Formula.fitted_to(MemoryRows(self._X), "linear"), self._X)

    def _by_pairs(self, dual: Dual, limits: Limits) -> Solution:
        centre = self._space.kernel.centre  # type: ignore[union-attr]
        limits = limits._replace(tol=min(limits.tol, 1e-6))
        solution = solve_dual(self._space, np.arange(len(dual.target)), dual, limits)
        solution.coef = Design(self._X, centre).totals(solution.beta)[:-1]
        solution.intercept -= float(centre @ solution.coef)
        return solution


def _squared_hinge(design: Design, dual: Dual, limits: Limits) -> Solution:
    """Newton's method on the primal, which is piecewise quadratic."""
    penalty, bound = design.penalty, dual.high - dual.low

    def beta_at(point: Array) -> Array:
        return 2 * bound * dual.target * np.maximum(1 - dual.target * design.predict(point), 0)

    def evaluate(point: Array) -> tuple[float, Array]:
        beta = beta_at(point)
        cost = point**2 @ penalty / 2 + beta @ (beta / bound) / 4
        return float(cost), penalty * point - design.totals(beta)

    def newton_step(point: Array, gradient: Array, _: float) -> tuple[Array, None]:
        hessian = design.gram(2 * bound * (beta_at(point) != 0)) + np.diag(penalty)
        return -Factor(hessian).solve(gradient), None

    start = np.zeros(len(penalty))
    result = newton(
        evaluate,
        newton_step,
        Trial(start, *evaluate(start)),
        tol=min(limits.tol, 1e-7),
        max_iter=limits.max_iter or 1000,
        floor=0.0,
        watch=lambda _: limits.watch(),
    )
    coef, intercept = np.split(result.point, [design.matrix.shape[1]])
    # The cost always has a minimum, however slowly its last corners are passed
    stop = Stop.CONVERGED if result.stop is Stop.NO_MINIMUM else result.stop
    return Solution(beta_at(result.point), float(intercept.sum()), result.steps, stop, coef)
