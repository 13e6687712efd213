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
_ROWS_INSPECTED = 1000


def as_numbers(table: Any) -> Array | None:
    """The table as one matrix, if it holds only numbers."""
    if isinstance(table, np.ndarray):
        return as_matrix(table) if table.dtype.kind in "iuf" else None
    if all(dtype.is_float() or dtype.is_integer() for dtype in table.schema.dtypes()):
        matrix = frames.numbers_of(table)
        return as_matrix(matrix) if isinstance(matrix, np.ndarray) else None
    return None


def moments_at_once(
    table: Any, y: Array, classes: int, weight: Array | None, kinds: list[str]
) -> tuple[GroupMoments | None, Array]:
    """Moments as wide as the table, and the columns that they serve: plain ones with no gaps."""
    matrix, given = as_numbers(table), np.array(kinds)
    if matrix is None:
        return None, np.zeros(len(kinds), bool)
    is_plain = are_measurements(matrix)
    unclear = np.flatnonzero(~is_plain)  # Mostly zero, perhaps
    some = matrix[:: 1 + len(matrix) // _ROWS_INSPECTED, unclear]
    is_plain[unclear] = (np.rint(some) != some).any(axis=0)
    is_plain = (given == "number") | ((given == "auto") & is_plain)
    if not is_plain.any():
        return None, is_plain
    rows = MemoryRows(matrix, {"y": y} if weight is None else {"y": y, "weight": weight})
    moments = rows.reduce(lambda batch: GroupMoments.of(batch.X, batch.y, classes, batch.weight))
    is_plain &= np.isfinite(moments.squares + moments.mean).all(axis=0)
    moments.mean[:, ~is_plain] = moments.squares[:, ~is_plain] = 0.0
    return moments, is_plain


def totals_of(shared: GroupMoments | None, j: int) -> ColumnTotals:
    """One column of such moments."""
    assert shared is not None
    mean, squares = shared.mean[:, [j]], shared.squares[:, [j]]
    return ColumnTotals(GroupMoments(shared.weight, mean, squares, None), [], None)


class Gaussians(NamedTuple):
    """Each class's mean and deviation in each column, and each column's variance over them all.

    A column that never varied, or that holds no numbers, has deviation 0.
    """

    mean: Array
    deviation: Array
    spread: Array

    @classmethod
    def of(
        cls, shared: GroupMoments | None, own: dict[int, ColumnTotals], shape: tuple[int, int]
    ) -> "Gaussians":
        """From the moments of the plain columns, and the totals of each of the others."""
        weight, mean, squares = np.zeros((3, *shape))
        if shared is not None:
            weight[:], mean[:], squares[:] = shared.weight[:, None], shared.mean, shared.squares
        for j, column in own.items():
            if (moments := column.moments) is not None:
                weight[:, j], mean[:, j] = moments.weight, moments.mean[:, 0]
                squares[:, j] = moments.squares[:, 0]
        # As `GroupMoments.overall`, but gaps give each column weights of its own
        total, origin = weight.sum(axis=0), mean[weight.argmax(axis=0), np.arange(shape[1])]
        total[total == 0] = 1.0
        middle = origin + (weight / total * (mean - origin)).sum(axis=0)
        mean = np.where(weight > 0, mean, middle)
        spread = (squares + weight * (mean - middle) ** 2).sum(axis=0) / total
        spread[np.sqrt(spread) <= 2 * EPSILON * np.abs(middle)] = 0.0
        within = squares / np.where(weight > 0, weight, 1.0)
        return cls(mean, np.sqrt(class_variances(weight, mean, within, spread, _SMOOTHING)), spread)

    def densities(self, left_out: list[int]) -> tuple[Array, Array]:
        """One over each deviation (0 in the columns left out), and each class's peak."""
        used = self.deviation.min(axis=0) > 0
        used[left_out] = False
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
