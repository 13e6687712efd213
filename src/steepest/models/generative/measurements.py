"""The columns of a mixed table that are measurements, handled together where that is possible."""

from typing import Any, NamedTuple

import numpy as np

from steepest.core import frames
from steepest.core.arrays import EPSILON, Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.inputs import as_matrix
from steepest.core.statistics.groups import GroupMoments
from steepest.models.generative import _kernels as kernels
from steepest.models.generative.columns import ColumnTotals, are_measurements
from steepest.models.generative.gaussian_bayes import class_variances

_SMOOTHING = 1e-9


def as_numbers(table: Any) -> Array | None:
    """The table as one matrix, if it holds only numbers."""
    if isinstance(table, np.ndarray):
        return as_matrix(table) if table.dtype.kind in "iuf" else None
    if all(dtype.is_float() or dtype.is_integer() for dtype in table.schema.dtypes()):
        matrix = frames.numbers_of(table)
        return as_matrix(matrix) if isinstance(matrix, np.ndarray) else None
    return None


def totals_at_once(
    table: Any, y: Array, classes: int, weight: Array | None, kinds: list[str]
) -> dict[int, ColumnTotals]:
    """By position, the totals of the columns that are plainly measurements and have no gaps."""
    matrix = as_numbers(table)
    if matrix is None:
        return {}
    given = np.array(kinds)
    is_plain = (given == "number") | ((given == "auto") & are_measurements(matrix))
    if not is_plain.any():
        return {}
    rows = MemoryRows(matrix, {"y": y} if weight is None else {"y": y, "weight": weight})
    moments = rows.reduce(lambda batch: GroupMoments.of(batch.X, batch.y, classes, batch.weight))
    is_plain &= np.isfinite(moments.squares + moments.mean).all(axis=0)
    columns = np.flatnonzero(is_plain)
    means, squares = (table.T[columns, :, None] for table in (moments.mean, moments.squares))
    return {
        j: ColumnTotals(GroupMoments(moments.weight, mean, square, None), [], None)
        for j, mean, square in zip(columns.tolist(), means, squares, strict=True)
    }


class Gaussians(NamedTuple):
    """Each class's mean and deviation in each column, and each column's variance over them all.

    A column that never varied, or that holds no numbers, has deviation 0.
    """

    mean: Array
    deviation: Array
    spread: Array

    @classmethod
    def of(cls, columns: list[GroupMoments | None], classes: int) -> "Gaussians":
        empty = GroupMoments(np.zeros(classes), *np.zeros((2, classes, 1)), None)
        each = [column or empty for column in columns]
        weight, mean, squares = (
            np.concatenate([getattr(column, name) for column in each]).reshape(-1, classes).T.copy()
            for name in ("weight", "mean", "squares")
        )
        # As `GroupMoments.overall`, but gaps give each column weights of its own
        total, origin = weight.sum(axis=0), mean[weight.argmax(axis=0), np.arange(len(each))]
        total[total == 0] = 1.0
        middle = origin + (weight / total * (mean - origin)).sum(axis=0)
        mean = np.where(weight > 0, mean, middle)
        spread = (squares + weight * (mean - middle) ** 2).sum(axis=0) / total
        spread[np.sqrt(spread) <= 2 * EPSILON * np.abs(middle)] = 0.0
        within = squares / np.where(weight > 0, weight, 1.0)
        return cls(mean, np.sqrt(class_variances(weight, mean, within, spread, _SMOOTHING)), spread)

    def densities(self, used: Array) -> tuple[Array, Array]:
        """One over each deviation in the `used` columns, and each class's greatest log density."""
        used = used & self.deviation.all(axis=0)
        deviation = np.where(used, self.deviation, (2 * np.pi) ** -0.5)
        return used / deviation, -np.log(deviation * np.sqrt(2 * np.pi)).sum(axis=1)[:, None]

    def scores(self, matrix: Array, scales: Array, peaks: Array) -> Array | None:
        """Each class's log density, given `densities`. None unless every cell is finite."""
        squares = MemoryRows(matrix).map(lambda batch: batch.X.distances(self.mean, scales).T)
        if not np.isfinite(squares.sum()):
            return None
        scores = np.multiply(squares.T, -0.5, order="C")
        scores += peaks
        return scores

    def add_scores(self, j: int, values: Array, scores: Array) -> None:
        """Add the log densities of one column, which may have gaps."""
        if self.deviation[:, j].all():
            mean, deviation = self.mean[:, j].copy(), self.deviation[:, j].copy()
            kernels.add_log_densities(values, mean, deviation, scores)
