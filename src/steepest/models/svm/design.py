"""The rows of a linear model, centred on the fly, with a column of ones for the intercept."""

from collections.abc import Callable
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
_MOST_CELLS_IN_ONE_BLOCK = 1 << 18


class Design:
    """A point is the weights, then the intercept at `centre`. With no centre there is none."""

    def __init__(self, matrix: Any, centre: Array | None) -> None:
        self.matrix, self.centre, self._rows = matrix, centre, MemoryRows(matrix)
        self.penalty = np.ones(matrix.shape[1] + (centre is not None))
        self.penalty[matrix.shape[1] :] = 0
        # A solver makes hundreds of passes, and on few rows their fixed costs would be most of it
        is_small = matrix.size <= _MOST_CELLS_IN_ONE_BLOCK
        self._whole = self._centred(self._rows.gather().X) if is_small else None

    def predict(self, point: Array) -> Array:
        coef = point[: self._rows.n_features]
        if self._whole is None:
            products = self._rows.map(lambda batch: self._centred(batch.X).matvec(coef))
        else:
            products = self._whole.matvec(coef)
        if self.centre is not None:
            products += point[-1]
        return products

    def totals(self, values: Array) -> Array:
        """`values @ rows`."""
        totals, width = np.empty(len(self.penalty)), self._rows.n_features
        totals[:width] = self._sum(lambda block, values: block.rmatvec(values), values)
        totals[width:] = values.sum()
        return totals

    def gram(self, weight: Array) -> Array:
        gram = self._sum(lambda block, weight: block.gram(weight), weight, quadratic=True)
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

    def _sum(
        self, find: Callable[[Block, Array], Array], values: Array, *, quadratic: bool = False
    ) -> Array:
        """The total of `find(block, its values)`, to which a row of value zero adds nothing."""
        if self._whole is not None:
            return find(self._whole, values)
        rows = self._rows.with_values("y", values)
        if quadratic and values.any() and not values.all():
            rows = rows.take(np.flatnonzero(values))
        return rows.reduce(
            lambda batch: Sums([find(self._centred(batch.X), batch.y)]), quadratic=quadratic
        )[0]

    def _centred(self, block: Block) -> Block:
        return block if self.centre is None else block.centred(self.centre)
