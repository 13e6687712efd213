"""The rows of a linear model, centred on the fly, with a column of ones for the intercept."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.sums import Sums

_ROWS_TO_JUDGE = 1000
_LEAST_PIVOT = 1e-7
_MOST_CELLS_TO_FILL = 1 << 25


class Design(NamedTuple):
    """A point is the weights, then the intercept at `centre`. With no centre there is none."""

    matrix: Any
    centre: Array | None

    @property
    def penalty(self) -> Array:
        """1 for each weight, and 0 for the intercept."""
        width = self.matrix.shape[1]
        return (np.arange(width + (self.centre is not None)) < width).astype(np.float64)

    def predict(self, point: Array) -> Array:
        coef = point[: self.matrix.shape[1]]
        products = MemoryRows(self.matrix).map(lambda batch: self._centred(batch.X).matvec(coef))
        return products if self.centre is None else products + point[-1]

    def totals(self, values: Array) -> Array:
        """`values @ rows`."""
        rows = MemoryRows(self.matrix, {"y": values})
        (totals,) = rows.reduce(lambda batch: Sums([self._centred(batch.X).rmatvec(batch.y)]))
        return totals if self.centre is None else np.append(totals, values.sum())

    def gram(self, weight: Array) -> Array:
        rows = MemoryRows(self.matrix, {"weight": weight})
        if not weight.all():
            rows = rows.take(np.flatnonzero(weight)) if weight.any() else rows
        (gram,) = rows.reduce(
            lambda batch: Sums([self._centred(batch.X).gram(batch.weight)]), quadratic=True
        )
        return gram[:-1, :-1] if self.centre is None else gram

    def untangled(self) -> tuple["Design", Array | None]:
        """The same problem for Newton's method, and the rotation of its columns if it needs one.

        A Gram matrix loses the small difference of two large columns, such as a start and an end
        time. Principal axes keep it, and rotating to them leaves the penalty as it is.
        """
        rows, width = MemoryRows(self.matrix), self.matrix.shape[1]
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

    def _centred(self, block: Any) -> Any:
        return block if self.centre is None else block.centred(self.centre)
