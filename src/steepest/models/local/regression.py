"""Locally weighted linear regression."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.estimator import Estimator, fitting
from steepest.core.inputs import as_finite
from steepest.errors import InputError
from steepest.models.local.neighbours import Boxes, Line, Neighbours, Window
from steepest.models.local.points import Coordinates, DistinctRows
from steepest.models.local.width import choose_width

# In spreads of the data. Farther out, squared distances could overflow
_FARTHEST = 1e100


class LocallyWeightedRegression(RegressorMixin, Estimator):
    """To predict at x, minimise `sum(w[i] * (y[i] - theta @ [1, x[i]]) ** 2)` and use that line.

    Give `tau` or `span`. With neither, the span is chosen by leave-one-out cross-validation.

    Parameters
    ----------
    tau : float, array or "auto", optional
        The course's weights, `w[i] = exp(-|x[i] - x| ** 2 / (2 * tau ** 2))`, in the units of X.
        An array has a tau for each column. "auto" cross-validates one multiple of the columns'
        standard deviations.
    span : float, optional
        The weights of lowess, `(1 - (distance / radius) ** 3) ** 3`, where the radius holds this
        share of the rows. Distances are between standardised columns. A span over 1 widens the
        radius further, towards one straight line.

    Attributes
    ----------
    span_, tau_
        The width in use; the other is None. `tau_` has an entry for each column.
    cv_widths_, cv_errors_
        The widths that were tried, if any, and their mean squared errors.
    """

    _accepts_sparse = False
    _rules: ClassVar = {
        "tau": rule.NONE
        | rule.POSITIVE
        | rule.one_of("auto")
        | rule.Rule(lambda value: np.ndim(value) == 1, "a number for each column"),
        "span": rule.NONE | rule.POSITIVE,
    }

    span_: float | None
    tau_: Array | None

    def __init__(self, tau: Any = None, *, span: float | None = None) -> None:
        self.tau = tau
        self.span = span

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.tau is not None and self.span is not None:
            raise InputError("Give tau or span, not both: they are two kinds of window.")
        given = self._regression_rows(X, y, sample_weight)
        given.require_finite()
        batch, tau = given.gather(), self._given_tau(given.n_features)
        weight = np.ones(given.n_rows) if batch.weight is None else batch.weight
        rows = DistinctRows.of(batch.X.dense(), batch.y, weight)

        point_weight = rows.by_point(rows.weight)
        self._coordinates = Coordinates.of(rows.X[rows.starts], point_weight, tau)
        self._level = float(np.median(rows.y))
        rows = rows._replace(X=self._coordinates(rows.X), y=rows.y - self._level)
        if not np.isfinite(rows.weight @ rows.y**2):
            raise InputError("y is too large: its squares overflow. Use larger units.")
        self._points = np.ascontiguousarray(
            np.vstack((point_weight, rows.by_point(rows.weight * rows.y), rows.X[rows.starts].T))
        )
        self._neighbours = self._arrange()

        gaussian, width = self.tau is not None, self.span if tau is None else self._coordinates.unit
        self.cv_widths_, self.cv_errors_ = np.empty((2, 0))
        if width is None:
            width, (self.cv_widths_, self.cv_errors_) = choose_width(
                self._neighbours, rows, gaussian, lambda: self._on_step(None)
            )
        self._width = float(width)
        self.span_, self.tau_ = None if gaussian else self._width, tau
        if gaussian and tau is None:
            self.tau_ = self._width / self._coordinates.scales
        return self

    def predict(self, X: Any) -> Array:
        matrix = self._matrix(X)
        with np.errstate(all="ignore"):
            queries = self._coordinates(matrix)
        if not np.abs(queries).max() < _FARTHEST:
            self._rows(matrix).require_finite()
            raise InputError("X is too far from the training rows: its distances overflow.")
        window = Window(self.span_ is None, self._width)
        return self._neighbours.predict(queries, window) + self._level

    def _given_tau(self, width: int) -> Array | None:
        if self.tau is None or isinstance(self.tau, str):
            return None
        tau = as_finite(self.tau, "tau")
        if tau.shape not in ((), (width,)) or tau.min() <= 0:
            raise InputError(
                f"tau must be one positive number, or one for each of {width} columns."
            )
        return np.full(width, tau)

    def _arrange(self) -> Neighbours:
        points = np.ascontiguousarray(self._points, np.float64)
        return Line(points) if len(points) == 3 else Boxes(points, self._coordinates.noise)

    _neighbours = cached_property(_arrange)

    def _check_state(self) -> None:
        super()._check_state()
        height = self._coordinates.dimensions(self._matrix_width()) + 2
        self._expect("_points", (height, max(np.size(self._points) // height, 1)))
        self._expect("_level", ())
        self._expect("_width", ())
        weight, places = self._points[0], self._points[2:]
        in_range = np.isfinite(weight.sum()) and (np.abs(places) < _FARTHEST).all()
        if not (in_range and (weight > 0).all() and 0 < self._width < np.inf):
            raise InputError("LocallyWeightedRegression holds an impossible point or width")
