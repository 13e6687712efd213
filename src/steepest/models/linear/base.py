"""What every linear estimator has: coefficients, predictions and a summary."""

import math
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from steepest.core.arrays import Array, beside, flipped
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.estimator import Estimator
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.root import Root
from steepest.errors import InputError
from steepest.models.linear.summary import Inference, Summary

# A wider statistic would make the model far larger than its coefficients
_WIDEST_STATISTIC_KEPT_BY_FIT = 256


class LinearModel(Estimator):
    """A model of the form `link(mean) = intercept_ + X @ coef_.T`."""

    # Whether `coef_` has two axes even for one output
    _coef_is_matrix: ClassVar[bool] = False
    _is_pass_based = True

    fit_intercept: bool
    coef_: Array
    intercept_: Any
    _inference: Inference

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients, with standard errors, intervals and p-values where they are valid."""
        self._require_fitted()
        labels, table = self._summary_rows()
        errors = self._inference.standard_errors
        errors = np.full(table.shape, np.nan) if errors is None else errors
        first = 0 if self.fit_intercept else 1
        names = ["intercept", *self._feature_names()][first:]
        terms = [label + name for label in labels for name in names]
        figures = (table[:, first:].ravel(), errors[:, first:].ravel())
        return Summary.of(repr(self), terms, *figures, self._inference, level)

    def _summary_rows(self) -> tuple[list[str], Array]:
        """A prefix for each output's terms, and its parameters."""
        table = self._parameters()
        return [""] if len(table) == 1 else [f"y{k}: " for k in range(len(table))], table

    def _parameters(self) -> Array:
        coef = np.atleast_2d(self.coef_)
        return np.column_stack((np.broadcast_to(self.intercept_, len(coef)), coef))

    def _attributes(self, parameters: Array) -> dict[str, Any]:
        if parameters.ndim == 1 and not self._coef_is_matrix:
            return {"coef_": parameters[1:].copy(), "intercept_": float(parameters[0])}
        table = np.atleast_2d(parameters)
        return {"coef_": table[:, 1:].copy(), "intercept_": table[:, 0].copy()}

    def _eta(self, batch: Batch) -> Array:
        """One value a row; or, for several outputs, a row of them for each."""
        coef = np.asarray(self.coef_, np.float64)
        if coef.shape[-1] != batch.X.shape[1]:
            raise InputError(f"coef_ has {coef.shape[-1]} entries for {batch.X.shape[1]} features.")
        if coef.size == coef.shape[-1]:
            products, intercept = batch.X.matvec(coef.ravel()), self.intercept_
        else:
            products, intercept = batch.X.matvec(coef), np.reshape(self.intercept_, (-1, 1))
        products += beside(products, intercept)
        return products

    def _check_state(self) -> None:
        super()._check_state()
        outputs = len(np.atleast_2d(self.coef_))
        self._expect("coef_", (self._matrix_width(),), (outputs, self._matrix_width()))
        self._expect("intercept_", (), (outputs,))


class LinearRegressor(RegressorMixin, LinearModel):
    """A regression that depends on its rows only through their moments, so rows can be added."""

    _statistic: Root | Moments | None = None

    @property
    def _several_targets(self) -> bool:
        return True

    def predict(self, X: Any) -> Array:
        predictions = self._map(X, lambda batch: flipped(self._eta(batch)))
        return predictions[:, None] if predictions.ndim < self.coef_.ndim else predictions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags

    def _parameters_from(self, moments: Moments) -> Array | None:
        """The intercept and coefficients for these moments of `[X, y]`, if they alone suffice."""
        return None

    def _keep_statistic(self, statistic: Root | Moments | None, rows: Rows) -> None:
        self._statistic = statistic if rows.n_features <= _WIDEST_STATISTIC_KEPT_BY_FIT else None

    def _more_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        first = "coef_" not in vars(self)
        return self._regression_rows(
            X, y, sample_weight, first=first, several=self._several_targets
        )

    def _earlier_statistic(self, rows: Rows) -> Root | Moments | None:
        """The statistic to add these rows to, or None if they are the first."""
        if "coef_" not in vars(self):
            return None
        if self._statistic is None:
            raise InputError(
                "This fit kept no totals to add rows to. Use partial_fit from the first rows on."
            )
        if len(self._statistic.mean) != rows.n_features + math.prod(rows.shape_of("y")):
            raise InputError("y has another number of targets than it had before.")
        return self._statistic
