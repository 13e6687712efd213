"""Least squares with an L1 penalty, which sets some coefficients to exactly zero."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.core.engine.threads import serial_blas
from steepest.core.estimator import fitting
from steepest.core.solvers.coordinate_descent import minimise_quadratic
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.statistics.moments import Moments, column_moments
from steepest.errors import InputError
from steepest.models.linear import inference
from steepest.models.linear.base import LinearRegressor
from steepest.models.linear.normal_equations import joint_moments
from steepest.models.linear.proximal import ProximalNewton
from steepest.models.linear.summary import Inference
from steepest.models.linear.wide import cost_of_each_target


class _Fit(NamedTuple):
    """One target's optimum, with the value and slope there of the cost less its L1 term."""

    parameters: Array
    smooth: float
    slope: Array
    steps: int
    stop: Stop

    def duality_gap(self, lasso: float, positive: bool) -> float:
        """A bound on how much lower the cost could go."""
        coef = self.parameters[1:]
        steepest = (-self.slope if positive else np.abs(self.slope)).max()
        shrink = lasso / steepest if steepest > lasso > 0 else 1.0
        dual = shrink * (2 * self.smooth - coef @ self.slope) - shrink**2 * self.smooth
        return max(float(self.smooth + lasso * np.abs(coef).sum() - dual), 0.0)


class _FromMoments:
    """For tall data: one pass gives the Gram matrix, and every penalty is solved from that."""

    def __init__(self, moments: Moments, width: int, target: int, model: "ElasticNet") -> None:
        self._model, kept = model, np.append(np.arange(width), width + target)
        self._mean = moments.mean[kept] * model.fit_intercept
        about = moments.mean[kept] - self._mean
        products = moments.scatter[np.ix_(kept, kept)] / moments.weight + np.outer(about, about)
        self._matrix, self._across = products[:-1, :-1].copy(), products[-1, :-1]
        self._diagonal, self._null = self._matrix.diagonal().copy(), products[-1, -1] / 2
        self._coef, self.null_slope = np.zeros(width), -self._across

    def solve(self, ridge: float, lasso: float, tol: float, max_iter: int) -> _Fit:
        matrix, coef = self._matrix, self._coef
        matrix.flat[:: len(coef) + 1] = self._diagonal + ridge
        slope = matrix @ coef - self._across
        steps, converged = minimise_quadratic(
            matrix,
            slope,
            coef,
            np.full(len(coef), lasso),
            least_gain=max(1e-6 * tol**2, 1e-26) * self._null,
            positive=bool(self._model.positive),
            max_iter=max_iter,
        )
        parameters = np.append(self._mean[-1] - self._mean[:-1] @ coef, coef)
        smooth = max(self._null + coef @ (slope - self._across) / 2, 0.0)
        return _Fit(
            parameters, smooth, slope, steps, Stop.CONVERGED if converged else Stop.MAX_ITER
        )


class _FromRows:
    """For wide data: working sets."""

    def __init__(self, solver: ProximalNewton) -> None:
        self._solver, self.null_slope = solver, solver.here.gradient[:-1]

    def solve(self, ridge: float, lasso: float, tol: float, max_iter: int) -> _Fit:
        self._solver.repenalise(ridge, lasso)
        result = self._solver.run(tol, max_iter)
        point, smooth, slope = self._solver.here
        parameters = self._solver.cost.parameters_of(point)
        return _Fit(parameters, smooth, slope[:-1], result.steps, result.stop)


class ElasticNet(LinearRegressor):
    """Minimise `mean(error ** 2) / 2 + alpha * penalty`.

    The penalty is `l1_ratio * sum(abs(coef_)) + (1 - l1_ratio) * sum(coef_ ** 2) / 2`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty. The intercept has none.
    l1_ratio : float
        1 is the lasso, and 0 is ridge.
    fit_intercept, positive, tol, max_iter
        As in `LinearRegression`.
    precompute, copy_X, warm_start, random_state, selection
        Accepted for scikit-learn's sake. They do not change the optimum.

    Attributes
    ----------
    coef_, intercept_, n_iter_, converged_
        As in `LinearRegression`.
    dual_gap_
        A bound on how much lower the cost could go.
    """

    _rules: ClassVar = {
        "alpha": rule.NOT_NEGATIVE,
        "l1_ratio": rule.FRACTION,
        "fit_intercept": rule.FLAG,
        "positive": rule.FLAG,
        "tol": rule.NOT_NEGATIVE,
        "max_iter": rule.COUNT,
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        positive: bool = False,
        tol: float = 1e-5,
        max_iter: int = 1000,
        precompute: Any = False,
        copy_X: bool = True,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.tol = tol
        self.max_iter = max_iter
        self.precompute = precompute
        self.copy_X = copy_X
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._regression_rows(X, y, sample_weight, several=True)
        moments = joint_moments(rows) if _is_tall(rows, solves=1) else None
        self._solve(rows, moments)
        self._keep_statistic(moments, rows)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result equals one `fit` on all of them."""
        rows = self._more_rows(X, y, sample_weight)
        earlier, moments = self._earlier_statistic(rows), joint_moments(rows)
        self._statistic = earlier.merge(moments) if isinstance(earlier, Moments) else moments
        self._solve(rows, self._statistic)
        return self

    @staticmethod
    def path(X: Any, y: Any, **settings: Any) -> tuple[Array, Array, Array]:
        """See `enet_path`."""
        return enet_path(X, y, **settings)

    def _parameters_from(self, moments: Moments) -> Array:
        problem = _FromMoments(moments, len(moments.mean) - 1, 0, self)
        return self._fit_at(problem, self.alpha)[0].parameters

    def _problems(self, rows: Rows, moments: Moments | None) -> list[_FromMoments | _FromRows]:
        if moments is not None:
            targets = range(len(moments.mean) - rows.n_features)
            return [_FromMoments(moments, rows.n_features, k, self) for k in targets]
        costs = cost_of_each_target(rows, column_moments(rows), self.fit_intercept)
        return [_FromRows(ProximalNewton(cost, positive=bool(self.positive))) for cost in costs]

    def _fit_at(self, problem: _FromMoments | _FromRows, alpha: float) -> tuple[_Fit, float]:
        lasso = float(alpha * self.l1_ratio)
        fit = problem.solve(float(alpha) - lasso, lasso, self.tol, self.max_iter)
        warn_unless_converged(fit.stop, fit.steps, self)
        return fit, fit.duality_gap(lasso, self.positive)

    def _solve(self, rows: Rows, moments: Moments | None) -> None:
        solved = [self._fit_at(problem, self.alpha) for problem in self._problems(rows, moments)]
        table = np.array([fit.parameters for fit, _ in solved])
        several = bool(rows.shape_of("y"))
        self.__dict__.update(self._attributes(table if several else table[0]))
        self.dual_gap_ = np.array([gap for _, gap in solved]) if several else solved[0][1]
        self.n_iter_ = max(fit.steps for fit, _ in solved)
        self.converged_ = all(fit.stop is Stop.CONVERGED for fit, _ in solved)
        self._inference = Inference.withheld(inference.PENALISED)


class Lasso(ElasticNet):
    """Minimise `mean(error ** 2) / 2 + alpha * sum(abs(coef_))`: `ElasticNet` with `l1_ratio=1`."""

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        tol: float = 1e-5,
        max_iter: int = 1000,
        precompute: Any = False,
        copy_X: bool = True,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.tol = tol
        self.max_iter = max_iter
        self.precompute = precompute
        self.copy_X = copy_X
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection

    @staticmethod
    def path(X: Any, y: Any, **settings: Any) -> tuple[Array, Array, Array]:
        """See `lasso_path`."""
        return lasso_path(X, y, **settings)


def _is_tall(rows: Rows, solves: int) -> bool:
    """Whether the whole Gram matrix is cheaper than working sets."""
    width = rows.n_features
    widest = 500 if solves == 1 or rows.is_sparse else 2000
    return width <= 100 or width <= min(widest, 4 * rows.n_rows)


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    alphas: Any = 100,
    eps: float = 1e-3,
    sample_weight: Any = None,
    fit_intercept: bool = False,
    **settings: Any,
) -> tuple[Array, Array, Array]:
    """The elastic net's coefficients along a path of penalties, as scikit-learn gives them.

    `alphas` is a list, or how many to space from the least that zeroes every coefficient down to
    `eps` times that. With `fit_intercept`, an intercept is fitted too: it is the mean of
    `y - X @ coef`. Other settings are those of `ElasticNet`.

    Returns the alphas, largest first; the coefficients, a column for each; and the duality gaps.
    """
    model = ElasticNet(l1_ratio=l1_ratio, fit_intercept=fit_intercept, **settings)
    model._check_parameters()
    with serial_blas, np.errstate(all="ignore"):
        rows = model._regression_rows(X, y, sample_weight)
        (problem,) = model._problems(
            rows, joint_moments(rows) if _is_tall(rows, solves=2) else None
        )
        if np.ndim(alphas) == 0:
            if not l1_ratio:
                raise InputError(
                    "With l1_ratio=0 no alpha zeroes the coefficients: list the alphas."
                )
            slope = -problem.null_slope if model.positive else np.abs(problem.null_slope)
            alphas = max(slope.max(), 0.0) / l1_ratio * np.geomspace(1, eps, alphas)
        alphas = -np.sort(-np.asarray(alphas, np.float64))
        if not (len(alphas) and all(map(rule.NOT_NEGATIVE.accepts, alphas))):
            raise InputError(f"alphas must be numbers of at least 0, not {alphas}.")
        solved = [model._fit_at(problem, alpha) for alpha in alphas]
    coefs = np.array([fit.parameters[1:] for fit, _ in solved]).T
    return alphas, coefs, np.array([gap for _, gap in solved])


def lasso_path(X: Any, y: Any, **settings: Any) -> tuple[Array, Array, Array]:
    """`enet_path` with `l1_ratio=1`."""
    return enet_path(X, y, l1_ratio=1.0, **settings)
