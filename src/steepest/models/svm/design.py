"""The rows of a linear model, centred on the fly, with a column of ones for the intercept."""

import functools
from typing import Any

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import Array
from steepest.core.engine.block import Block
from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.sums import Sums

_ROWS_TO_JUDGE = 1000
_LEAST_PIVOT = 1e-7
_MOST_CELLS_TO_FILL = 1 << 25
_MOST_CELLS_TO_WRITE, _WIDEST_TO_WRITE = 1 << 17, 32


class Design:
    """A point is the weights, then the intercept at `centre`. With no centre there is none."""

    def __init__(self, matrix: Any, centre: Array | None) -> None:
        self.matrix, self.centre, self._rows = matrix, centre, MemoryRows(matrix)
        self.penalty = np.ones(matrix.shape[1] + (centre is not None))
        self.penalty[matrix.shape[1] :] = 0

    def predict(self, point: Array) -> Array:
        if self._written is not None:
            return self._written @ point
        coef = point[: self._rows.n_features]
        products = self._rows.map(lambda batch: self._centred(batch.X).matvec(coef))
        return products if self.centre is None else products + point[-1]

    def totals(self, values: Array) -> Array:
        """`values @ rows`."""
        if self._written is not None:
            return values @ self._written
        rows = self._rows.with_values("y", values)
        (totals,) = rows.reduce(lambda batch: Sums([self._centred(batch.X).rmatvec(batch.y)]))
        return totals if self.centre is None else np.append(totals, values.sum())

    def gram(self, weight: Array) -> Array:
        if self._written is not None:
            return (self._written.T * weight) @ self._written
        rows = self._rows.with_values("weight", weight)
        if weight.any() and not weight.all():
            rows = rows.take(np.flatnonzero(weight))
        (gram,) = rows.reduce(
            lambda batch: Sums([self._centred(batch.X).gram(batch.weight)]), quadratic=True
        )
        return gram[:-1, :-1] if self.centre is None else gram

    def untangled(self) -> tuple["Design", Array | None]:
        """The same problem for Newton's method, and the rotation of its columns if it needs one.

        A Gram matrix loses the small difference of two large columns, such as a start and an end
        time. Principal axes keep it, and rotating to them leaves the penalty as it is.
        """
        rows, width = self._rows, self._rows.n_features
        sample = self._centred(rows.sample(max(_ROWS_TO_JUDGE, 2 * width)).gather().X)
        if sample.squares(None).max() < 1 / _LEAST_PIVOT:
            return self, None
        gram = sample.gram(None)[:-1, :-1] + np.eye(width)
        scale = gram.diagonal() ** -0.5
        triangle, failed = lapack.dpotrf(gram * scale * scale[:, None])
        tangled = failed or triangle.diagonal().min() ** 2 < _LEAST_PIVOT
        if not tangled or rows.n_rows * width > max(rows.n_stored, _MOST_CELLS_TO_FILL):
            return self, None
        axes = np.linalg.svd(sample.dense(), full_matrices=rows.n_rows < width)[2]
        rotated = rows.map(lambda batch: self._centred(batch.X).matvec(axes).T)
        return Design(rotated, None if self.centre is None else np.zeros(width)), axes.T

    def take(self, index: Array) -> "Design":
        return Design(self.matrix[index], self.centre)

    def intercept(self, point: Array) -> float:
        """The intercept at the origin."""
        return 0.0 if self.centre is None else float(point[-1] - self.centre @ point[:-1])

    @functools.cached_property
    def _written(self) -> Array | None:
        """Few rows, written out: a solver makes hundreds of passes, each with a fixed cost."""
        count, width = self.matrix.shape
        if width > _WIDEST_TO_WRITE or count * width > _MOST_CELLS_TO_WRITE:
            return None
        written = np.ones((count, len(self.penalty)), order="F")
        written[:, :width] = self._centred(self._rows.gather().X).dense()
        return written

    def _centred(self, block: Block) -> Block:
        return block if self.centre is None else block.centred(self.centre)
