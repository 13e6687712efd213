"""Linear machines: the choice of solver for the shape of the rows."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.parameters import generator
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.linear_systems import Factor
from steepest.core.solvers.newton import newton
from steepest.core.solvers.result import Stop
from steepest.core.statistics.moments import Moments
from steepest.models.svm.coordinate import Coordinates
from steepest.models.svm.design import Design
from steepest.models.svm.dual import Dual, Limits, Solution
from steepest.models.svm.gram import Space
from steepest.models.svm.interior import interior_point, point_of
from steepest.models.svm.similarity import Formula
from steepest.models.svm.smo import MOST_ROWS_SOLVED_EXACTLY, solve_dual

Method = Callable[[Dual, Limits], Solution]

_WIDEST_FOR_NEWTON_FIRST = 300
_WIDEST_FOR_NEWTON = 4000
# With more, a shuffled pass waits on memory, while Newton's method needs only a small share of them
_NARROW_ROWS_FOR_DESCENT = range(MOST_ROWS_SOLVED_EXACTLY + 1, 120_000)
_MOST_ROWS_FOR_PAIRS_FIRST = 100
_PASSES_FOR_PAIRS, _PASSES_BEFORE_PAIRS = 20, 100
_STIFFEST_FOR_PAIRS = 15  # C times the total variance. Their steps on tall rows grow with it
_BREACH_FOR_PAIRS = 1e-6
_NEAR = 0.02  # A duality gap, relative to the cost


class Hyperplanes:
    """Solves any number of problems on the same rows. Each solution has `coef`."""

    def __init__(
        self, rows: MemoryRows, fit_intercept: bool = True, random_state: Any = None
    ) -> None:
        self._X = rows.matrix()
        # In one block: merging tiles' moments would outweigh the fit where columns are millions
        block, ones = MemoryRows(self._X).gather().X, np.ones(rows.n_rows)
        mean = block.rmatvec(ones) / rows.n_rows
        scatter = block.centred(mean).squares(ones)
        self._moments = Moments(rows.n_rows, mean, scatter).require_finite(rows)
        self._design = Design(self._X, self._moments.mean if fit_intercept else None)
        self._seed = 0 if random_state is None else int(generator(random_state).integers(2**62))

    def solve(self, dual: Dual, limits: Limits, *, squared: bool = False) -> Solution:
        """Try cheap methods for about as long as Newton's would take, where that is possible.

        A step, as counted and as `max_iter` limits it, is a pass over the rows.
        """
        solution = None
        for method, passes in self._cheap_methods(dual, squared):
            solution = method(dual, limits._replace(max_iter=_least(limits.max_iter, passes)))
            if solution.stop in (Stop.CONVERGED, Stop.CALLBACK):
                return solution
        if solution and self._X.shape[1] > _WIDEST_FOR_NEWTON:
            return solution
        design, rotation = self._untangled
        if squared:
            solution = _squared_hinge(design, dual, limits)
        else:
            errors = self._errors(dual, solution) if solution else None
            solution = interior_point(design, dual, limits, errors)
        if rotation is not None:
            solution.coef = rotation @ solution.coef
        solution.intercept = self._design.intercept(point_of(self._design, solution))
        return solution

    def _cheap_methods(self, dual: Dual, squared: bool) -> Iterator[tuple[Method, int | None]]:
        """Those that suit these rows, each with the passes that it is worth."""
        (count, width), cells = self._X.shape, max(self._X.size, 1)
        is_wide, is_sparse = width > _WIDEST_FOR_NEWTON_FIRST, not isinstance(self._X, np.ndarray)
        descend = functools.partial(self._by_coordinates, squared=squared)
        few = count <= MOST_ROWS_SOLVED_EXACTLY and (count <= 400 or 10 * width > count)
        if few and self._design.centre is not None and not squared:
            if is_sparse and is_wide and count > _MOST_ROWS_FOR_PAIRS_FIRST:
                yield descend, _PASSES_BEFORE_PAIRS
            if width >= count:
                yield self._by_pairs, None
            elif 4 * width > count or self._stiffness(dual) < _STIFFEST_FOR_PAIRS:
                yield self._by_pairs, _PASSES_FOR_PAIRS + width
        elif is_wide or (is_sparse and not squared and count in _NARROW_ROWS_FOR_DESCENT):
            worth = int(width**3 / 10 / cells + cells / count / 4 + 150_000 / count) + 12
            yield descend, worth if width <= _WIDEST_FOR_NEWTON else None

    def _errors(self, dual: Dual, solution: Solution) -> Array | None:
        """Those of an unfinished fit, if it is near enough to the optimum to be worth knowing."""
        assert solution.coef is not None
        errors = dual.target - self._X @ solution.coef - solution.intercept
        half_norm = solution.squared_norm / 2
        cost = half_norm + dual.loss(errors)
        least = dual.target @ solution.beta - dual.epsilon * np.abs(solution.beta).sum() - half_norm
        return errors if abs(cost - least) < _NEAR * cost else None

    def _stiffness(self, dual: Dual) -> float:
        return (dual.high - dual.low).max() * self._moments.variance.sum()

    @functools.cached_property
    def _untangled(self) -> tuple[Design, Array | None]:
        return self._design.untangled()

    @functools.cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self._X, self._moments, self._design.centre is not None)

    @functools.cached_property
    def _linear_kernel(self) -> tuple[Space, Design]:
        formula = Formula.fitted_to(self._X, self._moments, "linear")
        return Space(formula, self._X), Design(self._X, formula.centre)

    def _by_coordinates(self, dual: Dual, limits: Limits, squared: bool) -> Solution:
        return self._coordinates.solve(dual, limits, self._seed, squared=squared)

    def _by_pairs(self, dual: Dual, limits: Limits) -> Solution:
        (space, design), count = self._linear_kernel, len(dual.target)
        limits = limits._replace(
            tol=_BREACH_FOR_PAIRS, max_iter=limits.max_iter and limits.max_iter * count
        )
        solution = solve_dual(space, np.arange(count), dual, limits)
        solution.coef = design.totals(solution.beta)[:-1]
        solution.intercept = design.intercept(point_of(design, solution))
        solution.steps = -(-solution.steps // count)
        return solution


def _least(first: int | None, second: int | None) -> int | None:
    return min(first, second) if first and second else first or second


def _squared_hinge(design: Design, dual: Dual, limits: Limits) -> Solution:
    """Newton's method on the primal, which is piecewise quadratic."""
    penalty, bound = design.penalty, dual.high - dual.low
    pull, latest = 2 * bound * dual.target, (penalty, bound)

    def beta_at(point: Array) -> Array:
        nonlocal latest
        if point is not latest[0]:  # Each step starts from the point that was last tried
            latest = point, pull * np.maximum(1 - dual.target * design.predict(point), 0)
        return latest[1]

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
