"""A linear model's cost as a function of two of its parameters."""

from typing import Any

import numpy as np

from steepest.core.arguments import pick_two
from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.errors import InputError
from steepest.models.linear.cost import Average
from steepest.models.linear.families import Family, Gaussian
from steepest.models.linear.glm import GLM
from steepest.models.linear.logistic import LogisticRegression
from steepest.models.linear.solving import SolvedModel

_MOST_ROWS = 10_000
_CELLS_AT_ONCE = 1 << 16
_CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


class CostSlice:
    """J over two parameters, with the others held at their fitted values.

    `path` has a row for each step of the fit, and `names` says what its two columns are.
    `is_whole` says that there are no other parameters.
    """

    def __init__(self, model: Any, X: Any, y: Any, parameters: Any, **per_row: Any) -> None:
        if not isinstance(model, SolvedModel):
            raise InputError(
                "The cost can be drawn for Steepest's LinearRegression, Ridge, LogisticRegression "
                f"and GLM, and this is a {type(model).__name__}."
            )
        table = model._parameters()
        if len(table) > 1:
            raise InputError("The cost can be drawn for one target or two classes, not for more.")
        names, fitted = ["intercept", *model._feature_names()], table[0]
        if parameters is None:
            parameters = (0, 1) if model.fit_intercept and len(names) != 3 else (1, 2)
        places = pick_two(parameters, names, "parameters")
        self.names = [names[j] if j == 0 else f"coefficient of {names[j]}" for j in places]
        self.is_whole = len(names) - (not model.fit_intercept) <= 2
        steps = model.history_.parameters
        self.path = np.reshape(table if steps is None else steps, (-1, len(names)))[:, places]

        rows, self._family, penalty = _problem(model, X, y, **per_row)
        rows.require_finite()
        strength = penalty / Average.of(rows, self._family).weight
        self._lasso = model._l1_share() * strength
        self._ridge = strength - self._lasso
        sample = rows.sample(_MOST_ROWS)
        self._average, self._batch = Average.of(sample, self._family), sample.gather()
        picks = np.zeros((2, len(names)))
        picks[[0, 1], places] = 1
        self._columns = self._batch.X.matvec(picks[:, 1:]) + picks[:, :1]
        held = fitted * (1 - picks.sum(axis=0))
        self._eta = self._batch.X.matvec(held[1:]) + held[0] + self._batch.columns.get("offset", 0)
        self._penalised = 1 - picks[:, 0]
        self._constant = self._penalty(held[1:]) - self._average.least_loss

    def __call__(self, points: Array) -> Array:
        """The cost at each pair of values along the last axis."""
        flat, batch = points.reshape(-1, 2), self._batch
        shares = batch.weighted(np.full(len(self._eta), 1 / self._average.weight))
        parts = np.array_split(flat, 1 + len(flat) * len(shares) // _CELLS_AT_ONCE)
        with np.errstate(over="ignore", invalid="ignore"):
            losses = [
                self._family.loss_and_slope(batch.y.ravel(), self._eta + part @ self._columns)[0]
                @ shares
                for part in parts
            ]
        cost = np.concatenate(losses) + self._penalty(flat * self._penalised) + self._constant
        return cost.reshape(points.shape[:-1])

    def grid(self) -> tuple[Array, Array, Array]:
        """Both parameters and the cost, over a window that holds the path and the bowl round it."""
        end = self.path[-1]
        start = self.path[0] if len(self.path) > 1 else np.zeros(2)
        high, low = self(np.array([start, end]))
        rise = high - low if high > low else abs(low) or 1.0
        information = self._family.information(np.atleast_1d(self._average.eta).clip(-30, 30))
        squares = np.average(self._columns**2, axis=1, weights=self._batch.weight)
        curvature = information * squares + self._ridge * self._penalised
        climb = np.sqrt(2 * rise / np.where(curvature > 0, curvature, 2 * rise))
        away = abs(np.vstack((self.path, start)) - end).max(axis=0)
        for _ in range(6):  # An exponential mean would leave all but one corner looking flat
            reach = 1.25 * np.maximum(away, climb)
            if self(end + reach * _CORNERS).max() <= low + 12 * rise:
                break
            climb = 0.85 * climb
        size = int(np.clip(np.sqrt(2e7 / len(self._eta)), 60, 300)) | 1
        first, second = np.meshgrid(*np.linspace(end - reach, end + reach, size).T)
        return first, second, self(np.stack((first, second), axis=-1))

    def _penalty(self, coef: Array) -> Array:
        return (self._ridge * coef**2 / 2 + self._lasso * abs(coef)).sum(axis=-1)


def _problem(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
) -> tuple[Rows, Family, float]:
    """The rows, the family, and the penalty on the total loss."""
    if isinstance(model, GLM):
        rows = model._training_rows(X, y, sample_weight, offset, exposure, first=False)
        family = model._family(vars(model).get("dispersion_"))
        return rows, family, model.alpha * rows.gather().total_weight()
    if offset is not None or exposure is not None:
        raise InputError("offset and exposure belong to GLM alone.")
    if isinstance(model, LogisticRegression):
        rows = model._classification_rows(X, y, sample_weight, first=False)
        return rows, model._family(), model._penalty()
    rows = model._regression_rows(X, np.ravel(y), sample_weight, first=False)
    return rows, Gaussian(), float(np.ravel(model._penalty())[0])
