"""The kernel matrix of the training rows, of which only a bounded part is ever held."""

import functools
import math
from typing import Any

import numpy as np

from steepest.core.arrays import Array, read_only
from steepest.core.engine.threads import run_spans
from steepest.errors import InputError
from steepest.models.svm import _kernels
from steepest.models.svm.similarity import Columns, Formula, Given

# A cheaper kernel value is computed again sooner than it is stored and read
_LEAST_COST_TO_CACHE = 100
_FEWEST_CELLS_FOR_THREADS = 1 << 19


class Space:
    """The training rows under a kernel, in each precision that is asked for."""

    def __init__(self, kernel: Formula | Given, X: Any) -> None:
        self.kernel, self.X = kernel, X
        self._prepared: dict[Any, tuple[Any, Array]] = {}

    def prepared(self, dtype: Any) -> tuple[Any, Array]:
        """The points, and the rounding error of a kernel value with each."""
        if dtype not in self._prepared:
            points = self.kernel.points(self.X, dtype)
            named = isinstance(self.kernel, Formula)
            sizes = self.kernel.sizes(points) if named else np.zeros(self.X.shape[0])  # type: ignore[union-attr]
            if dtype is np.float64 and not math.isfinite(sizes.sum()):
                raise InputError("The kernel's values overflow. Scale X, or lower gamma or degree.")
            self._prepared[dtype] = points, sizes * (np.finfo(dtype).eps / 2)
        return self._prepared[dtype]


class Gram:
    """The matrix among rows `index` of a space. Costly rows are kept, the latest used longest."""

    def __init__(self, space: Space, index: Array, cache_bytes: float, *, single: bool) -> None:
        self._space, self._index, self._cache_bytes = space, index, cache_bytes
        self._kernel = space.kernel
        # Polynomials and tiny values may not fit float32's range
        self.single = single and isinstance(self._kernel, Formula)
        self.single = self.single and 1e-20 < space.prepared(np.float32)[1].max() < 1
        self._dtype = np.float32 if self.single else np.float64
        self._points, errors = space.prepared(self._dtype)
        self._errors = errors[index]
        self._cache: Array | None = None

    def in_double(self) -> "Gram":
        return Gram(self._space, self._index, self._cache_bytes, single=False)

    def noise(self, beta: Array) -> float:
        """About how far rounding moves an entry of `K @ beta`."""
        errors = beta * self._errors
        return math.sqrt(errors @ errors)

    def block(self, rows: Array) -> Array:
        """The square among these rows, perhaps followed by columns of padding."""
        chosen = self._index[rows]
        return self._kernel.columns(self._points, chosen).values(self._points, chosen)

    def rows(self, rows: Array) -> Array:
        return self._everything.values(self._points, self._index[rows])[:, : len(self._index)]

    def times(self, rows: Array, columns: Array, coef: Array) -> Array:
        """`K[rows][:, columns] @ coef`."""
        total = np.zeros(len(rows))
        columns, coef = columns[coef != 0], coef[coef != 0]
        if isinstance(self._kernel, Given) and self._kernel.function is None:
            # The user's matrix is a cache that holds every row
            matrix = self._points if self._points.flags.c_contiguous else self._points.T
            return _sum_of_rows(matrix, self._index[columns], coef)[self._index[rows]]
        if getattr(self._points, "cost", math.inf) >= _LEAST_COST_TO_CACHE and len(rows):
            slots = self._slots(columns, add=3 * len(rows) > len(self._index))
            held = slots >= 0
            if held.any():
                total += _sum_of_rows(self._cache, slots[held], coef[held])[rows]
            columns, coef = columns[~held], coef[~held]
        if len(columns):
            packed = self._kernel.columns(self._points, self._index[columns])
            total += packed.sums(self._points, self._index[rows], coef)
        return total

    @functools.cached_property
    def _everything(self) -> Columns:
        return self._kernel.columns(self._points, self._index)

    def _slots(self, rows: Array, add: bool) -> Array:
        """Where the cache holds each row, or -1. With `add`, as many as fit are put there."""
        count = len(self._index)
        if self._cache is None:
            width = self._everything.padded
            room = min(count, int(self._cache_bytes / width / np.dtype(self._dtype).itemsize))
            self._cache = np.empty((room, width), self._dtype)
            self._slot_of = np.full(count + 1, -1)
            self._row_in, self._last_use = np.full(room, count), np.zeros(room, np.int64)
        slots, now = self._slot_of[rows], self._last_use.max(initial=0) + 1
        self._last_use[slots[slots >= 0]] = now
        missing = rows[slots < 0][: len(self._cache) - np.count_nonzero(slots >= 0)]
        if add and len(missing):
            oldest = np.argsort(self._last_use, kind="stable")[: len(missing)]
            self._slot_of[self._row_in[oldest]] = -1
            self._slot_of[missing], self._row_in[oldest] = oldest, missing
            self._last_use[oldest] = now
            self._everything.write(self._points, self._index[missing], self._cache, oldest)
        return self._slot_of[rows]


def _sum_of_rows(matrix: Any, rows: Array, coef: Array) -> Array:
    matrix, total = read_only(matrix), np.zeros(matrix.shape[1])

    def add(part: slice) -> None:
        _kernels.add_rows(matrix, rows, coef, part.start, total[part])

    run_spans(add, len(total), 1 if len(rows) * len(total) < _FEWEST_CELLS_FOR_THREADS else 2)
    return total
