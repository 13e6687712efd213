"""Linear regression by least squares, with or without a ridge penalty."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.core.engine.threads import serial_blas
from steepest.core.estimator import fitting
from steepest.core.solvers.result import LONGEST_POINT_KEPT, Stop, warn_unless_converged
from steepest.core.statistics.moments import Moments
from steepest.errors import InputError
from steepest.models.linear import inference
from steepest.models.linear.base import LinearRegressor
from steepest.models.linear.families import Gaussian
from steepest.models.linear.normal_equations import NormalEquations, Solution, solve_moments
from steepest.models.linear.second_order import products_per_factorisation
from steepest.models.linear.solving import DESCENT_STOPS, History, SolvedModel, solver_rules
from steepest.models.linear.summary import Inference
from steepest.models.linear.wide import DualEquations, IteratedEquations

Equations = NormalEquations | DualEquations | IteratedEquations

_MOST_CELLS_TO_DENSIFY = 20_000_000
_USUAL_PRODUCTS = 150


class LeastSquares(LinearRegressor, SolvedModel):
    """Solves `min sum(weight * (y - eta) ** 2) + alpha * sum(coef ** 2)` in closed form."""

    _observations: float  # How many rows the statistic stands for

    def _equations(self, rows: Rows, penalised: bool) -> Equations:
        positive = vars(self).get("positive", False)
        count, width = rows.n_rows, rows.n_features
        if self.solver != "normal" and not positive and width > 100:
            # Iterating is cheaper on sparse rows, but only a penalty makes it converge quickly
            densify = count * width <= _MOST_CELLS_TO_DENSIFY / (100 if penalised else 1)
            if count < width and (densify or not rows.is_sparse):
                return DualEquations(rows, self.fit_intercept)
            if products_per_factorisation(rows, 1, penalised and rows.is_sparse) > _USUAL_PRODUCTS:
                tol = 1e-8 if self.tol is None else self.tol
                return IteratedEquations(rows, self.fit_intercept, tol, self.max_iter or 10_000)
        return NormalEquations(rows, self.fit_intercept, positive)

    def _solve(self, rows: Rows, equations: Equations, alpha: Any, earlier: float = 0.0) -> None:
        """Set the fitted attributes. `earlier` counts the observations of earlier calls."""
        targets = rows.shape_of("y")
        penalised = bool(alpha) if np.isscalar(alpha) else bool(np.any(alpha))
        solution = _solve_each_target(equations, alpha, math.prod(targets))
        table = np.concatenate((solution.intercept[:, None], solution.coef), axis=1)
        parameters = table if targets else table[0]
        self.__dict__.update(self._attributes(parameters))
        self._observations = earlier + inference.observations(rows)
        self._statistic = None
        weight = equations.weight
        path = parameters[None] if table.size <= LONGEST_POINT_KEPT else None
        self.history_ = History(np.array([solution.cost.sum() / (2 * weight)]), path)
        self.n_iter_, self.converged_ = 1, solution.stop is Stop.CONVERGED
        self._seen = (rows.n_rows, weight)
        warn_unless_converged(solution.stop, self.max_iter or 10_000, self)
        if isinstance(equations, NormalEquations):
            self._statistic = equations.statistic
        if penalised:
            self._inference = Inference.withheld(inference.PENALISED)
        elif vars(self).get("positive"):
            self._inference = Inference.withheld("the coefficients are held positive")
        elif self._statistic is None:
            self._inference = Inference.withheld(inference.TOO_WIDE)
        else:
            self._inference = inference.for_least_squares(
                rows, solution, self._statistic, self.fit_intercept, self._observations
            )

    @property
    def _iterates(self) -> bool:
        return self.solver == "newton" or self.solver in DESCENT_STOPS

    def _fit_squares(self, rows: Rows, alpha: Any) -> None:
        if self._iterates:
            self._statistic = None
            self._finish(*self._minimise(rows, Gaussian(), alpha, self._warm_parameters()))
            return
        self._solve(rows, self._equations(rows, bool(np.all(alpha))), alpha)
        self._keep_statistic(self._statistic, rows)

    def _fit_more_squares(self, rows: Rows, alpha: Any) -> None:
        if self.solver in DESCENT_STOPS:
            self._statistic = None
            self._descend_once(rows, Gaussian(), alpha)
            return
        positive = vars(self).get("positive", False)
        earlier = self._earlier_statistic(rows)
        equations = NormalEquations(rows, self.fit_intercept, positive, earlier)
        equations.sharpen()  # These rows will not be here when later ones show what is weak
        self._solve(rows, equations, alpha, self._observations if earlier else 0.0)


def _solve_each_target(equations: Equations, alpha: Any, targets: int) -> Solution:
    if np.size(alpha) == 1:
        return equations.solve(float(np.ravel(alpha)[0]))
    if len(alpha) != targets:
        raise InputError(f"alpha has {len(alpha)} values, but y has {targets} targets.")
    solution = equations.solve(float(alpha[0]))
    for k in range(1, targets):
        own = equations.solve(float(alpha[k]))
        solution.coef[k], solution.intercept[k] = own.coef[k], own.intercept[k]
        solution.cost[k] = own.cost[k]
    return solution


class LinearRegression(LeastSquares):
    """Ordinary least squares: minimise `sum(weight * (y - intercept_ - X @ coef_) ** 2)`.

    Where columns are redundant, `coef_` is the shortest of the best answers.

    Parameters
    ----------
    fit_intercept : bool
        False fits a line through the origin.
    positive : bool
        Keep every coefficient at zero or above.
    solver : {"auto", "normal", "newton", "gd", "sgd", "minibatch"}
        The default is exact. The others are the course's: the normal equations, Newton's method,
        and batch, stochastic and mini-batch gradient descent.
    learning_rate : float, optional
        The step size of descent, on the features as they are. If unset, one is picked.
    batch_size : int
        Rows in each step of "minibatch".
    tol, max_iter : optional
        When an iterative solver stops. `tol` is relative, so units do not matter; 0 runs exactly
        `max_iter` steps.
    random_state : int, optional
        Seeds the order of rows in stochastic descent.
    copy_X, n_jobs
        Accepted for scikit-learn's sake. X is never changed, and BLAS's setting limits the threads.

    Attributes
    ----------
    coef_, intercept_
        With a 2-D y, a row and an entry for each target.
    history_ : History
        The cost and the parameters at each step.
    n_iter_, converged_
        The number of steps, and whether they reached the optimum.
    """

    _rules: ClassVar = solver_rules("normal") | {"positive": rule.FLAG}

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        solver: str = "auto",
        learning_rate: float | None = None,
        batch_size: int = 32,
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._regression_rows(X, y, sample_weight, several=self._several_targets)
        self._fit_squares(rows, self._penalty())
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result equals one `fit` on all of them; a descent solver makes one pass."""
        self._fit_more_squares(self._more_rows(X, y, sample_weight), self._penalty())
        return self

    def _parameters_from(self, moments: Moments) -> Array | None:
        if self._iterates or self.positive or np.ndim(self._penalty()):
            return None
        return solve_moments(moments, self._penalty(), self.fit_intercept)

    @property
    def _several_targets(self) -> bool:
        return not self._iterates

    def _penalty(self) -> Any:
        return 0.0

    def _needs_reference_levels(self) -> bool:
        return self.fit_intercept and not np.any(self._penalty())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._iterates and (self.positive or np.ndim(self._penalty())):
            raise InputError("positive=True, and an alpha for each target, need solver='auto'.")


class Ridge(LinearRegression):
    """Least squares plus `alpha * sum(coef_ ** 2)`. The intercept is not penalised.

    Parameters
    ----------
    alpha : float, or one for each target
        The course's lambda.

    The other parameters and the attributes are those of `LinearRegression`.
    """

    _rules: ClassVar = LinearRegression._rules | {
        "alpha": rule.NOT_NEGATIVE
        | rule.Rule(
            lambda value: np.ndim(value) == 1 and all(map(rule.NOT_NEGATIVE.accepts, value)),
            "one such number for each target",
        )
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        solver: str = "auto",
        learning_rate: float | None = None,
        batch_size: int = 32,
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
        copy_X: bool = True,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.copy_X = copy_X

    def _penalty(self) -> Any:
        return self.alpha


def ridge_path(
    X: Any, y: Any, alphas: Sequence[float] | Array, sample_weight: Any = None
) -> tuple[Array, Array]:
    """Ridge's coefficients and intercept for each alpha, from one reading of the rows."""
    model = Ridge()
    with serial_blas, np.errstate(all="ignore"):
        equations = model._equations(model._regression_rows(X, y, sample_weight), penalised=True)
        # Strongest first: an iterative solve starts from the one before
        solved = {alpha: equations.solve(float(alpha)) for alpha in sorted(alphas, reverse=True)}
    coefs = np.array([solved[alpha].coef[0] for alpha in alphas])
    return coefs, np.array([solved[alpha].intercept[0] for alpha in alphas])
