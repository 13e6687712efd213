"""Least squares where X'X would be too large, or larger than X itself."""

import dataclasses
import functools

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import EPSILON, Array
from steepest.core.engine.dense import block_of
from steepest.core.engine.rows import Rows
from steepest.core.solvers.linear_systems import conjugate_gradient
from steepest.core.solvers.result import Stop
from steepest.core.statistics.moments import Moments, column_moments
from steepest.models.linear.cost import Average, LinearCost
from steepest.models.linear.families import Gaussian
from steepest.models.linear.normal_equations import Solution
from steepest.models.linear.row_space import row_products
from steepest.models.linear.second_order import diagonal_preconditioner


class DualEquations:
    """For fewer rows than columns: coef = X' (X X' + alpha I)^-1 y."""

    def __init__(self, rows: Rows, fit_intercept: bool) -> None:
        held, moments = rows.held(), column_moments(rows)
        batch = held.gather()
        weight = np.ones(rows.n_rows) if batch.weight is None else batch.weight
        targets = batch.y.reshape(rows.n_rows, -1)
        self.weight, self._centre = moments.weight, moments.mean * fit_intercept
        self._level = weight @ targets / moments.weight * fit_intercept
        self._root = root = np.sqrt(weight)[:, None]
        X = batch.X.dense() if rows.is_sparse else held.matrix()
        self._X, self._y = block_of(X).centred(self._centre), (targets - self._level) * root
        self._kernel = row_products(X, self._centre) * (root * root.T)
        self._rounding = rows.precision * np.sqrt(moments.weight) * np.abs(moments.mean)
        if fit_intercept:  # Centring leaves this direction null, and y has no part in it
            self._kernel += root * root.T * (self._kernel.trace() / len(root) / moments.weight)

    def solve(self, alpha: float) -> Solution:
        matrix = self._kernel + alpha * np.eye(len(self._kernel))
        factor, failed = lapack.dpotrf(matrix)
        if not failed and lapack.dpocon(factor, np.abs(matrix).sum(axis=0).max())[0] > 1e-8:
            dual = lapack.dpotrs(factor, self._y)[0]
            shares, errors = (dual * self._root).T, alpha * dual
            coef = np.atleast_2d(self._X.rmatvec(shares if len(shares) > 1 else shares[0]))
        else:
            outer, values, inner = self._svd
            noise = np.sqrt(inner**2 @ self._rounding**2) + len(values) * EPSILON * values[0]
            gain = np.where(values > noise, values / (values**2 + alpha), 0.0)
            coef = (self._y.T @ outer * gain) @ inner
            errors = self._X.matvec(coef).T * self._root - self._y
        cost = (errors**2).sum(axis=0) + alpha * (coef**2).sum(axis=1)
        return Solution(coef, self._level - coef @ self._centre, cost)

    @functools.cached_property
    def _svd(self) -> tuple[Array, Array, Array]:
        outer, values, inner = np.linalg.svd((self._X.dense() * self._root).T, full_matrices=False)
        return inner.T, values, outer.T


class IteratedEquations:
    """By conjugate gradients, which need only products with X. Each solve starts from the last."""

    def __init__(self, rows: Rows, fit_intercept: bool, tol: float, max_iter: int) -> None:
        self._moments, self._tol, self._max_iter = column_moments(rows), tol, max_iter
        self.weight = self._moments.weight
        self._costs = cost_of_each_target(rows, self._moments, fit_intercept)
        self._points = [cost.point_of(0.0, cost.average.eta) for cost in self._costs]

    def solve(self, alpha: float) -> Solution:
        weight, stop, parameters, costs = self.weight, Stop.CONVERGED, [], []
        for unpenalised, point in zip(self._costs, self._points, strict=True):
            cost = dataclasses.replace(unpenalised, ridge=alpha / weight)
            before, gradient = cost.evaluate(point)
            step, solved = conjugate_gradient(
                functools.partial(cost.hessian_times, cost.curved_rows(point)),
                -gradient,
                diagonal_preconditioner(cost, self._moments),
                self._tol,
                self._max_iter,
            )
            point += step
            stop = stop if solved else Stop.MAX_ITER
            parameters.append(cost.parameters_of(point))
            costs.append(weight * max(2 * before + gradient @ step, 0.0))
        table = np.array(parameters)
        return Solution(table[:, 1:], table[:, 0], np.array(costs), stop=stop)


def cost_of_each_target(rows: Rows, moments: Moments, fit_intercept: bool) -> list[LinearCost]:
    """Unpenalised squared error, centred on the features' `moments`."""

    def cost_of(one: Rows) -> LinearCost:
        average, centre = Average.of(one, Gaussian()), moments.mean * fit_intercept
        cost = LinearCost(one, Gaussian(), average, 0.0, centre, fit_intercept)
        cost.moments = moments
        return cost

    def only(target: int) -> Rows:
        return rows.with_column("y", lambda batch: batch.y[:, target] + 0.0)

    targets = rows.shape_of("y")
    return [cost_of(only(k)) for k in range(*targets)] if targets else [cost_of(rows)]
