"""Kernel functions: points made ready for one, and blocks of its values between points."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array, read_only
from steepest.core.engine.intrinsics import aligned
from steepest.core.engine.threads import run_spans
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.units import Units
from steepest.errors import InputError
from steepest.models.svm import _tile_kernels as tiles
from steepest.models.svm._kernels import gather, half_norms

_CELLS_AT_ONCE = 1 << 20
_OPERATIONS_A_TASK = 1 << 25
_FUNCTION_COST = 16  # In features
SPARSE_COST = 8  # Of a stored value, in dense ones
# From this half norm on, the difference of norms and a product loses too many digits
_FARTHEST_FOR_PRODUCTS = {4: 300.0, 8: 1e4}


class Columns(Protocol):
    """Points that stand for the columns of a kernel matrix. `rows` picks its rows from `points`."""

    padded: int

    def values(self, points: Any, rows: Array) -> Array:
        """The matrix, perhaps followed by columns of padding up to `padded`."""

    def write(self, points: Any, rows: Array, out: Array, lines: Array) -> None:
        """`out[lines] = values`."""

    def sums(self, points: Any, rows: Array, coef: Array) -> Array:
        """The matrix times a vector, in bounded memory."""


class Points(NamedTuple):
    """Centred and scaled rows, flat or as the parts of a CSR matrix, with half their norms."""

    cells: Any
    norms: Array
    depth: int
    cost: float  # Of one kernel value, in multiplications


@dataclass(frozen=True)
class Formula:
    """A named kernel. Those that allow it are computed about `centre`, so that nothing cancels."""

    name: str
    gamma: float
    degree: int
    coef0: float
    centre: Array | None
    sparse: bool

    @classmethod
    def fitted_to(cls, X: Any, moments: Moments, name: str, gamma: float | str = 1.0) -> "Formula":
        """Settle gamma, the centre and the storage from the rows and their columns' moments."""
        height, width = X.shape
        mean, variance = moments.mean, moments.variance
        shift_invariant = name in ("rbf", "linear")
        if gamma == "scale":
            spread = variance.sum() + (0 if shift_invariant else width * mean.var())
            gamma = 1 / spread if spread > 1e-300 else 1.0
        sparse = not isinstance(X, np.ndarray) and SPARSE_COST * X.nnz < height * (width - 64)
        # A sparse column is worth filling in only if it has few zeros
        centre = mean * (mean**2 > variance) if sparse else mean
        gamma = 1 / width if gamma == "auto" else float(gamma)
        return cls(name, gamma, 1, 0.0, centre if shift_invariant else None, sparse)

    def points(self, X: Any, dtype: Any = np.float64) -> Points:
        scale = math.sqrt(self.gamma * (2 / math.log(2) if self.name == "rbf" else 1))
        centre = np.zeros(X.shape[1]) if self.centre is None else self.centre
        if self.sparse:
            X = scipy.sparse.csr_array(X) if isinstance(X, np.ndarray) else X
            units = Units(centre, np.full(X.shape[1], 1 / scale if scale else math.inf))
            data, features, bounds = units.tile(X, 0, X.shape[0], dtype)[0]
            norms = np.empty(X.shape[0], dtype)
            half_norms(data, bounds, norms)
            cost = _FUNCTION_COST + SPARSE_COST * bounds[-1] / max(len(norms), 1)
            cells = data, features.view(np.uint32), bounds.view(np.uint64)  # type: ignore[union-attr]
            return Points(cells, norms, X.shape[1], cost)
        dense = np.empty(X.shape, dtype)
        height = max(1, _CELLS_AT_ONCE // 16 // X.shape[1])
        for start in range(0, len(dense), height):
            part = X if height >= len(dense) else X[start : start + height]
            part = part if isinstance(part, np.ndarray) else part.toarray()
            np.multiply(part - centre, scale, out=dense[start : start + height])
        norms = np.vecdot(dense, dense) / 2
        return Points(dense.ravel(), norms, X.shape[1], _FUNCTION_COST + X.shape[1])

    def columns(self, points: Points, index: Array) -> "Panels":
        return Panels(self, points, index)

    def sizes(self, points: Points) -> Array:
        """For each point, about how many roundings a kernel value with it is off by."""
        norms = points.norms.astype(np.float64)
        if self.name == "rbf":
            farthest = math.inf if self.sparse else _FARTHEST_FOR_PRODUCTS[points.norms.itemsize]
            return 1 + np.where(norms > farthest, np.sqrt(norms), norms)
        if self.name != "poly":
            return 2 * np.sqrt(norms * norms.max())
        own = (2 * norms + abs(self.coef0)) ** (self.degree / 2)
        return max(self.degree, 1) * own * own.max()


class Panels:
    """The `Columns` of a `Formula`."""

    def __init__(self, formula: Formula, points: Points, index: Array) -> None:
        dtype = points.norms.dtype
        width = tiles.PANEL_BYTES // dtype.itemsize
        self.count, self.padded = len(index), -(-len(index) // width) * width
        self._norms = np.zeros(self.padded, dtype)
        self._norms[: self.count] = points.norms[index]
        self._tanh = formula.name == "sigmoid"
        kind = {"linear": tiles.PRODUCT, "rbf": tiles.GAUSSIAN}.get(formula.name, tiles.POWER)
        self._formula, self._width, self._points, self._index = formula, width, points, index
        self._panels = None
        if not formula.sparse:
            self._panels = aligned(self.padded * points.depth, dtype)
            tiles.pack(points.cells, points.depth, index, self._panels)
            far = self._norms.max(initial=0) > _FARTHEST_FOR_PRODUCTS[dtype.itemsize]
            if kind == tiles.GAUSSIAN and far:
                kind = tiles.GAUSSIAN_BY_DIFFERENCES
        self._function = kind, 1 if self._tanh else int(formula.degree), float(formula.coef0)

    def values(self, points: Points, rows: Array) -> Array:
        if self._suits_a_swap(rows):
            turned = Panels(self._formula, points, rows).values(self._points, self._index)
            return turned[:, : len(rows)].T
        out = aligned(len(rows) * self.padded, self._norms.dtype, np.empty)
        out = out.reshape(len(rows), self.padded)
        self.write(points, rows, out, np.arange(len(rows)))
        return out

    def write(self, points: Points, rows: Array, out: Array, lines: Array) -> None:
        places, panels = lines * self.padded, self.padded // self._width

        def task(part: slice) -> None:
            start, stop = part.start * self._width, part.stop * self._width
            self._run(points, rows, start, stop, self._norms[:0], out.ravel(), places + start)

        run_spans(task, panels, min(self._tasks(points, rows), panels))
        if self._tanh:
            out[lines] = np.tanh(out[lines])

    def sums(self, points: Points, rows: Array, coef: Array) -> Array:
        if self._tanh or not self.count or self._suits_a_swap(rows):
            return _sums_of_values(self, points, rows, coef)
        dtype = self._norms.dtype
        padded, out = np.zeros(self.padded, dtype), np.empty(len(rows), dtype)
        padded[: self.count], places = coef, np.arange(len(rows))
        # Each task reads or packs every panel, so it needs many rows
        most = 2 * (len(rows) // (1024 if self._panels is None else 320))

        def task(part: slice) -> None:
            self._run(points, rows[part], 0, self.padded, padded, out, places[part])

        run_spans(task, len(rows), min(self._tasks(points, rows), max(most, 1)))
        return out

    def _suits_a_swap(self, rows: Array) -> bool:
        """Sparse panels are made at every call, so a few rows had better be the panel."""
        return self._panels is None and 0 < len(rows) <= self._width < self.count

    def _tasks(self, points: Points, rows: Array) -> int:
        """Each value is the same however the work is shared out."""
        return 2 * round(len(rows) * self.padded * points.cost / _OPERATIONS_A_TASK / 2) or 1

    def _run(self, points: Points, rows: Array, start: int, stop: int, *results: Array) -> None:
        mine, depth = (points.cells, points.norms, rows), points.depth
        rest = (self._norms[start:stop], self._function, *results)
        if self._panels is None:
            tiles.sparse_tiles(*mine, self._points.cells, self._index[start:stop], depth, *rest)
        else:
            tiles.dense_tiles(*mine, self._panels[start * depth : stop * depth], *rest)


@dataclass(frozen=True)
class Given:
    """The user's function of two matrices or, with none, a matrix of kernel values."""

    function: Callable[[Any, Any], Any] | None

    def points(self, X: Any, dtype: Any = np.float64) -> Any:
        return X

    def columns(self, points: Any, index: Array) -> "GivenColumns":
        return GivenColumns(self.function, index if self.function is None else points[index])


class GivenColumns:
    """The `Columns` of a `Given` kernel."""

    def __init__(self, function: Callable[[Any, Any], Any] | None, chosen: Any) -> None:
        self._function, self._chosen = function, chosen
        self.padded = chosen.shape[0]

    def write(self, points: Any, rows: Array, out: Array, lines: Array) -> None:
        height = max(8, _CELLS_AT_ONCE // self.padded)
        for start in range(0, len(rows), height):
            out[lines[start : start + height]] = self.values(points, rows[start : start + height])

    def values(self, points: Any, rows: Array) -> Array:
        shape = len(rows), self._chosen.shape[0]
        if not all(shape):
            return np.zeros(shape)
        if self._function is None:
            values = np.empty(shape)
            gather(read_only(points), rows, self._chosen.astype(np.intp), values)
            return values
        values = self._function(points[rows], self._chosen)
        values = values.toarray() if scipy.sparse.issparse(values) else values
        values = np.require(values, np.float64, ["C", "W"])
        if values.shape != shape:
            raise InputError(
                f"The kernel function must return a value for each pair of rows: shape {shape} "
                f"here, not {values.shape}."
            )
        if not np.isfinite(values).all():
            raise InputError("The kernel function returned NaN or infinity.")
        return values

    def sums(self, points: Any, rows: Array, coef: Array) -> Array:
        return _sums_of_values(self, points, rows, coef)


def _sums_of_values(columns: Columns, points: Any, rows: Array, coef: Array) -> Array:
    out, height = np.empty(len(rows)), max(8, _CELLS_AT_ONCE // max(len(coef), 1))
    for start in range(0, len(rows), height):
        values = columns.values(points, rows[start : start + height])
        out[start : start + height] = values[:, : len(coef)] @ coef.astype(values.dtype)
    return out
