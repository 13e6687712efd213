"""Newton's method for a linear model, by the cheapest route that the data's shape allows.

Tall data: solve a sample, then finish with its Hessian in a few gradient passes.
Wide data: conjugate gradients, until they have cost as much as factorising the Hessian would.
Wider than tall: the same, from the optimum in the span of the rows.
"""

import dataclasses
import math

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.linear_systems import Factor, conjugate_gradient
from steepest.core.solvers.newton import Inverse, newton
from steepest.core.solvers.result import Result, Stop, Watch
from steepest.core.statistics.moments import Moments
from steepest.models.linear.cost import Average, LinearCost
from steepest.models.linear.row_space import in_row_space

MOST_PARAMETERS_TO_FACTORISE = 5000
_USUAL_PRODUCTS = 20  # For one Newton step by conjugate gradients
_MOST_PRODUCTS = 1000
_MOST_STEPS_TO_START = 50
_FEWEST_CELLS_TO_SAMPLE, _MOST_CELLS_IN_A_SAMPLE = 400_000, 8_000_000
_CELLS_LIKE_A_ROW = 10  # A row's loss and slope take about as long as reading these


def products_per_factorisation(rows: Rows, outputs: int, penalised: bool) -> float:
    """How many Hessian-vector products take as long as forming and factorising the Hessian."""
    size = outputs * (rows.n_features + 1)
    if size > MOST_PARAMETERS_TO_FACTORISE:
        return math.inf
    if not penalised:
        return 0.0  # Only a factorisation reveals separation and redundant columns
    # Rough nanoseconds
    grams = max(1, outputs * (outputs - 1) // 2)
    per_pair, per_cell = (0.5, 1.2) if rows.is_sparse else (0.015, 0.5)
    gram = per_pair * rows.n_stored**2 / rows.n_rows + per_cell * rows.n_stored
    factorise = grams * (gram + 5 * rows.n_features**2) + 0.01 * size**3 + 10 * size**2
    return factorise / (40_000 + per_cell * rows.n_stored * (1 + outputs) / 2)


def choose_centre(rows: Rows, outputs: int, penalised: bool) -> Array | None:
    """A cheap centre that outliers do not move; None where the solver will need the mean."""
    if products_per_factorisation(rows, outputs, penalised) > _USUAL_PRODUCTS:
        return None
    return rows.typical_row()


def _is_large(rows: Rows) -> bool:
    return rows.n_stored + _CELLS_LIKE_A_ROW * rows.n_rows >= _FEWEST_CELLS_TO_SAMPLE


class NewtonSteps:
    """Solves H step = -gradient. `rough` is for a fit that is only the start of another."""

    def __init__(self, cost: LinearCost, *, exact: bool = False, rough: bool = False) -> None:
        self._cost = cost
        self._allowance = products_per_factorisation(
            cost.rows, cost.family.outputs, cost.is_penalised and not exact
        )
        self._precondition: Inverse | None = None
        self._products = 0  # In the last step
        # Without a penalty, only a run of exact steps can show that there is no minimum
        self._reuse = self._allowance > 0 and (rough or _is_large(cost.rows))
        self.patience = min(1 + self._allowance / 6, 4.0)

    def __call__(
        self, point: Array, gradient: Array, accuracy: float
    ) -> tuple[Array, Inverse | None]:
        cost = self._cost
        if self._allowance > _USUAL_PRODUCTS:
            step, solved = self._iterate(cost.curved_rows(point), gradient, accuracy)
            if solved or self._allowance == math.inf:
                return step, None
        self._precondition = Factor(cost.hessian(point)).solve
        return -self._precondition(gradient), self._precondition if self._reuse else None

    def _iterate(self, curved: Rows, gradient: Array, accuracy: float) -> tuple[Array, bool]:
        cost, outputs = self._cost, self._cost.family.outputs
        # One class's Hessian is cheap beside that of all, and captures how the features correlate
        one_class = products_per_factorisation(cost.rows, 1, True) * 2 / (1 + outputs)
        if outputs > 1 and self._products > max(one_class, 5):
            factor = Factor(cost.mean_class_hessian(curved))
            self._precondition = lambda vector: factor.solve(vector.reshape(cost.shape)).ravel()
        self._precondition = self._precondition or diagonal_preconditioner(cost, cost.moments)
        self._products = 0

        def multiply(vector: Array) -> Array:
            self._products += 1
            return cost.hessian_times(curved, vector)

        most = int(min(self._allowance, _MOST_PRODUCTS))
        return conjugate_gradient(multiply, -gradient, self._precondition, accuracy, most)


def diagonal_preconditioner(cost: LinearCost, moments: Moments) -> Inverse:
    # The full diagonal would scatter the many eigenvalues that the penalty alone sets. A small
    # share of it keeps them together and still evens out the units (Hsia, Chiang and Lin, 2018)
    diagonal = cost.typical_curvature * cost.spread(moments)
    diagonal[:-1] = 0.01 * diagonal[:-1] + cost.penalty[:-1]
    inverse = np.tile(1 / np.where(diagonal > 0, diagonal, np.inf), cost.family.outputs)
    return lambda vector: inverse * vector


def minimise(
    cost: LinearCost, warm: Array | None, tol: float, max_iter: int, watch: Watch | None
) -> Result:
    """The default solver. `warm` is a point to start from if it is any good."""
    pilot, guess = pilot_of(cost), None
    point = cost.point_of(0.0, cost.average.eta)
    null = Trial(point, *pilot.evaluate(point)) if pilot else None
    if null is None or not math.isfinite(null.cost + null.gradient @ null.gradient):
        pilot, null = None, cost.start_at(point)
    floor, start = cost.floor(null.cost), null
    if warm is None and (reduced := in_row_space(cost)):
        few, lifted = reduced
        warm = lifted(
            _solve_start(few, few.start_at(few.point_of(0.0, cost.average.eta)), floor, tol / 10)
        )
    if warm is not None and (trial := Trial(warm, *cost.evaluate(warm))).cost < null.cost:
        start = trial
    if pilot:
        point = _solve_pilot(pilot, null, floor) if start is null else start.point
        guess = trusted_inverse(pilot, point)
        if start is null:
            start = Trial(point, *cost.evaluate(point))
            if not start.cost < 2 * null.cost:  # Rows outside the sample are quite unlike it
                start, guess = cost.start_at(null.point), None
    steps = NewtonSteps(cost)
    return newton(
        cost.evaluate,
        steps,
        start,
        tol=tol,
        max_iter=max_iter,
        floor=floor,
        guess=guess,
        patience=steps.patience,
        watch=watch,
    )


def pilot_of(cost: LinearCost) -> LinearCost | None:
    """The same cost on a sample, if a small share of the rows can pin down its Hessian."""
    rows = cost.rows
    per_feature = min(cost.family.outputs, 3) * (rows.n_features + 1)
    # Past a tenth of the rows, a larger sample costs more than the passes that it saves
    worthwhile = max(min(1000 * per_feature, rows.n_rows // 10), 200 * per_feature, 10_000)
    fits = _MOST_CELLS_IN_A_SAMPLE * rows.n_rows // max(rows.n_stored, 1)
    size = min(worthwhile, rows.n_rows // 6, fits)
    if size < 15 * per_feature or not _is_large(rows) or cost.size > 2000:
        return None
    sample = rows.sample(size)
    average = Average.of(sample, cost.family)
    if not np.isfinite(average.eta).all():
        return None
    return dataclasses.replace(cost, rows=sample, average=average, is_sample=True)


def trusted_inverse(pilot: LinearCost, point: Array) -> Inverse | None:
    """The sample's inverse Hessian, unless it is blind to a column or could hide separation."""
    factor = Factor(pilot.hessian(point))
    if factor.rank < pilot.size - (not pilot.fit_intercept) * pilot.family.outputs:
        return None
    if pilot.is_penalised or not pilot.family.can_separate:
        return factor.solve
    # Toward an infinite optimum, every Newton step moves some row's eta by 1
    step = factor.solve(pilot.evaluate(point)[1])
    return factor.solve if pilot.largest_change(step) < 0.5 else None


def _solve_pilot(pilot: LinearCost, null: Trial, floor: float) -> Array:
    # A prior worth one row keeps the sample from fitting its own accidents, such as separation
    prior = pilot.typical_curvature * pilot.moments.variance / pilot.rows.n_rows
    tame = dataclasses.replace(pilot, ridge=pilot.ridge + prior)
    # Well inside the sample's own error
    return _solve_start(tame, null, floor, min(0.05, 0.3 * math.sqrt(tame.size / tame.rows.n_rows)))


def _solve_start(cost: LinearCost, null: Trial, floor: float, tol: float) -> Array:
    steps = NewtonSteps(cost, rough=True)
    result = newton(cost.evaluate, steps, null, tol=tol, max_iter=_MOST_STEPS_TO_START, floor=floor)
    return null.point if result.stop is Stop.STALLED else result.point
