"""Prediction: sums of kernel values between new rows and the support vectors."""

import functools
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.threads import run_spans
from steepest.models.svm.similarity import Columns, Formula, Given

_CELLS_A_TILE = 1 << 18
# One product for all classes spares calls, which are most of the time on a small model or few rows
_FEW_COEFFICIENTS, _FEW_PRODUCTS = 20_000, 500_000


@functools.lru_cache(8)
def pairs_of(classes: int) -> tuple[Array, ...]:
    """The first class of each machine, and the second."""
    return np.triu_indices(classes, 1)


class Expansion:
    """`K(rows, vectors) @ coef` for each machine.

    `coef` is laid out as `dual_coef_` is. With several classes the vectors are sorted by class, and
    each has a coefficient against every other class.
    """

    def __init__(
        self,
        kernel: Formula | Given,
        vectors: Any,
        index: Array,
        counts: Array,
        coef: Array,
        dtype: Any,
    ) -> None:
        self._kernel, self._dtype = kernel, dtype
        points = kernel.points(vectors, dtype)
        edges = np.cumsum([0, *counts]) if len(coef) > 1 else [0, len(index)]
        spans = list(map(slice, edges[:-1], edges[1:]))
        self._columns = [kernel.columns(points, index[span]) for span in spans]
        self._coef = [np.ascontiguousarray(coef[:, span].T, dtype) for span in spans]
        self._widest = max(len(part) for part in self._coef)
        self._spans, self._points, self._index = spans, points, index
        self._pairs = pairs_of(len(spans)) if len(coef) > 1 else None
        self._cost = len(index) * getattr(points, "cost", 1000)
        if dtype is np.float32 and isinstance(kernel, Formula):
            # A generous bound on the rounding of each machine's sum
            sizes = kernel.sizes(points) * 2.0**-24 * (8 + points.cost**0.5)
            by_class = np.array([sizes[span] @ np.abs(coef[:, span].T) for span in spans])
            self.error = self._by_machine(by_class[:, None])

    def __call__(self, X: Any) -> Array:
        """A column for each machine."""
        count = X.shape[0]
        height = max(256, _CELLS_A_TILE * X.shape[0] // max(X.size, 1))
        height = min(height, max(256, int(2e8 / (self._cost + 1))))
        if self._pairs is not None:
            height = min(height, max(64, _CELLS_A_TILE // max(self._widest, len(self._coef) ** 2)))
        if count <= height:
            return self._tile(X)
        out = np.empty((count, 1 if self._pairs is None else len(self._pairs[0])))

        def fill(rows: slice) -> None:
            out[rows] = self._tile(X[rows])

        run_spans(fill, count, -(-count // height))
        return out

    def _tile(self, X: Any) -> Array:
        points, rows = self._kernel.points(X, self._dtype), np.arange(X.shape[0])
        if self._pairs is None:
            return self._columns[0].sums(points, rows, self._coef[0][:, 0])[:, None]
        size = len(self._index) * len(self._spans) ** 2
        if size < _FEW_COEFFICIENTS or size * len(rows) < _FEW_PRODUCTS:
            columns, coef = self._merged
            return columns.values(points, rows)[:, : len(coef)] @ coef
        by_class = np.empty((len(self._coef), len(rows), len(self._coef) - 1), self._dtype)
        for columns, coef, out in zip(self._columns, self._coef, by_class, strict=True):
            np.matmul(columns.values(points, rows)[:, : len(coef)], coef, out=out)
        return self._by_machine(by_class)

    @functools.cached_property
    def _merged(self) -> tuple[Columns, Array]:
        """All the vectors, and each one's coefficient in every machine."""
        by_class = np.zeros((len(self._spans), len(self._index), len(self._spans) - 1), self._dtype)
        for part, span, values in zip(by_class, self._spans, self._coef, strict=True):
            part[span] = values
        return self._kernel.columns(self._points, self._index), self._by_machine(by_class)

    def _by_machine(self, by_class: Array) -> Array:
        if self._pairs is None:
            return by_class[0]
        first, second = self._pairs
        return (by_class[first, :, second - 1] + by_class[second, :, first]).T
