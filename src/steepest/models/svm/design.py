"""The rows of a linear model, centred on the fly, with a column of ones for the intercept."""

from typing import Any, NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.sums import Sums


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

    def take(self, index: Array) -> "Design":
        return Design(self.matrix[index], self.centre)

    def intercept(self, point: Array) -> float:
        """The intercept at the origin."""
        return 0.0 if self.centre is None else float(point[-1] - self.centre @ point[:-1])

    def _centred(self, block: Any) -> Any:
        return block if self.centre is None else block.centred(self.centre)
