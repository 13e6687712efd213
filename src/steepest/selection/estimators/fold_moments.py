"""Cross-validating least squares from one pass over the rows.

Rows that every fold treats alike form a cell. Any training or test set is a union of cells, so its
moments are merged from theirs: nothing is subtracted, and no held-out row touches a fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from steepest.core.arrays import Array
from steepest.core.engine.threads import run_tasks, serial_blas
from steepest.core.statistics.moments import Moments
from steepest.models.linear.base import LinearRegressor
from steepest.models.linear.normal_equations import joint_moments
from steepest.selection.estimators.scorers import FROM_SQUARES
from steepest.selection.folds import Fold

_MOST_NUMBERS_KEPT = 30_000_000
_WIDEST = 500


@dataclass
class FoldMoments:
    """For each fold, the moments of `[X, y]` on its test rows and on each size of training set."""

    estimator: LinearRegressor
    scoring: str
    tests: list[Moments]
    trains: dict[int | None, list[Moments]]

    @classmethod
    def of(
        cls,
        estimator: Any,
        X: Any,
        y: Array,
        weight: Array | None,
        folds: Sequence[Fold],
        sizes: Sequence[int],
        scoring: Any,
    ) -> "FoldMoments | None":
        """None where this shortcut does not apply."""
        if not (isinstance(estimator, LinearRegressor) and scoring in list(FROM_SQUARES)):
            return None
        if y.ndim > 1 or (weight is not None and not weight.all()) or len(folds) * len(y) > 1e8:
            return None
        reader = clone(estimator)
        rows = reader._regression_rows(X, y, weight)
        if reader._categories or rows.n_features > _WIDEST:
            return None
        roles = _roles(len(y), folds, sizes)
        if roles is None:
            return None
        order, bounds = _cells(roles)
        if (len(bounds) + len(folds) * (len(sizes) + 2)) * rows.n_features**2 > _MOST_NUMBERS_KEPT:
            return None
        cells = [Moments.empty(0)] * (len(bounds) - 1)

        def summarise(cell: int) -> None:
            cells[cell] = joint_moments(rows.take(order[bounds[cell] : bounds[cell + 1]]))

        with np.errstate(all="ignore"):
            run_tasks(summarise, len(cells))
        of_cell, union = roles[:, order[bounds[:-1]]], _Union(cells)
        trains = {
            size: [union.of(role <= level) for role in of_cell]
            for level, size in enumerate([*sizes, None])
        }
        return cls(estimator, scoring, [union.of(role == _TEST) for role in of_cell], trains)

    def scores(self, settings: dict[str, Any], size: int | None, columns: Any) -> Array | None:
        """Test and training scores by fold, or None if moments are not accurate enough for them."""
        model = clone(self.estimator).set_params(**settings) if settings else self.estimator
        model._check_parameters()
        scores = np.empty((2, len(self.tests)))
        with serial_blas, np.errstate(all="ignore"):
            for fold, pair in enumerate(zip(self.tests, self.trains[size], strict=True)):
                test, train = pair if columns is None else (_only(each, columns) for each in pair)
                parameters = model._parameters_from(train)
                if parameters is None:
                    return None
                scores[:, fold] = [self._score(parameters, each) for each in (test, train)]
        return scores if np.isfinite(scores).all() else None

    def _score(self, parameters: Array, moments: Moments) -> float:
        along, variance = np.append(parameters[1:], -1.0), moments.variance
        error = along @ moments.scatter @ along / moments.weight
        error += (parameters[0] + along @ moments.mean) ** 2
        if error < 1e-9 * (along**2 @ variance):  # It has cancelled
            return np.nan
        return FROM_SQUARES[self.scoring](error, variance[-1])


_TEST, _UNUSED = 254, 255


def _roles(count: int, folds: Sequence[Fold], sizes: Sequence[int]) -> Array | None:
    """For each fold and row: the first of the sizes to include it, or _TEST, or _UNUSED."""
    roles = np.full((len(folds), count), _UNUSED, np.uint8)
    for role, fold in zip(roles, folds, strict=True):
        for level, rows in enumerate(np.split(fold.train, list(sizes))):
            role[rows] = min(level, _TEST - 1)
        role[fold.test] = _TEST
        if np.count_nonzero(role != _UNUSED) < len(fold.train) + len(fold.test):
            return None  # A row is used twice, as in a bootstrap
    return roles if len(sizes) < _TEST else None


def _cells(roles: Array) -> tuple[Array, Array]:
    """The rows in an order that keeps each cell together, and the bounds between cells."""
    order = np.lexsort(roles)
    ordered = roles.take(order, axis=1)
    changes = np.flatnonzero((ordered[:, 1:] != ordered[:, :-1]).sum(axis=0, dtype=bool))
    return order, np.concatenate(([0], changes + 1, [len(order)]))


class _Union:
    """Merges many cells at once."""

    def __init__(self, cells: list[Moments]) -> None:
        self._weights = np.array([cell.weight for cell in cells])
        self._means = np.array([cell.mean for cell in cells])
        self._scatters = [cell.scatter for cell in cells]

    def of(self, members: Array) -> Moments:
        weights, means = self._weights[members], self._means[members]
        gaps = means - means[0]  # Leaves a constant column exactly zero
        drift = weights @ gaps / weights.sum()
        scatter = (gaps - drift).T * weights @ (gaps - drift)
        for cell in np.flatnonzero(members):
            scatter += self._scatters[cell]
        return Moments(float(weights.sum()), means[0] + drift, scatter)


def _only(moments: Moments, columns: Sequence[int]) -> Moments:
    kept = [*columns, -1]
    return Moments(moments.weight, moments.mean[kept], moments.scatter[kept][:, kept])
