"""Rows held in memory, worked on in cache-sized tiles by the thread pool."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from steepest.core.arrays import EPSILON, SINGLE_EPSILON, Array, read_only
from steepest.core.engine.block import Batch, Block
from steepest.core.engine.dense import DenseBlock
from steepest.core.engine.positions import between_runs, rows_at_marks, spread_over
from steepest.core.engine.rows import S, merged
from steepest.core.engine.sparse import SparseBlock, parts_of
from steepest.core.engine.threads import fold_tasks, run_spans, run_tasks
from steepest.errors import InputError

# A tile is read twice in most passes, so it should fit a core's share of the last cache level.
# Smaller ones spend their time handing the GIL back and forth.
_TILE_CELLS = 1 << 19
_TILE_ROWS = 1 << 15
_FEWEST_CELLS_FOR_THREADS = 1 << 17
_CELLS_LIKE_A_STEP = 32  # A step along a run of rows takes about as long as reading these


class MemoryRows:
    """A contiguous or CSR float matrix and its per-row columns. See `Rows` for the methods.

    `index` picks rows of the matrix; `columns` have an entry for each row picked. `names`
    is asked for the features' names only if an error needs one. No tile cuts a run of rows that
    the column "starts" marks.
    """

    def __init__(
        self,
        matrix: Any,
        columns: dict[str, Array] | None = None,
        *,
        names: Callable[[], Sequence[str] | None] = lambda: None,
        index: Array | None = None,
    ) -> None:
        self.is_sparse = not isinstance(matrix, np.ndarray)
        self._matrix: Any = matrix if self.is_sparse else read_only(matrix)
        self.columns, self._names, self._index = columns or {}, names, index
        height, self.n_features = matrix.shape
        self.n_rows = height if index is None else len(index)
        self.n_given, self.n_stored = height, matrix.size * self.n_rows // max(height, 1)
        self.precision = EPSILON if matrix.dtype.itemsize == 8 else SINGLE_EPSILON
        self._edges = self._tile_edges(_TILE_CELLS)

    def __sizeof__(self) -> int:
        """Dask asks, to place its tasks."""
        return self.n_stored * (12 if self.is_sparse else 8)

    def has(self, column: str) -> bool:
        return column in self.columns

    def shape_of(self, column: str) -> tuple[int, ...]:
        return self.columns[column].shape[1:]

    def reduce(self, summarise: Callable[[Batch], S], *, quadratic: bool = False) -> S:
        edges = self._edges
        if quadratic and len(edges) > 2:
            edges = self._tile_edges(max(_TILE_CELLS, 8 * self.n_features**2))
        if len(edges) == 2:
            return summarise(self.gather())
        return fold_tasks(
            lambda tile: summarise(self._batch(*edges[tile : tile + 2])), len(edges) - 1, merged
        )

    def update(
        self, summarise: Callable[[Batch], S], *, quadratic: bool = False
    ) -> tuple[S, "MemoryRows"]:
        return self.reduce(summarise, quadratic=quadratic), self

    def map(self, compute: Callable[[Batch], Array]) -> Array:
        if len(self._edges) == 2:
            return compute(self.gather())
        lock, made = threading.Lock(), list[Array]()

        def fill(tile: int) -> None:
            start, stop = self._edges[tile : tile + 2]
            part = compute(self._batch(start, stop))
            with lock:
                if not made:  # The first part to be done tells the shape and type of the result
                    made.append(np.empty((self.n_rows, *part.shape[1:]), part.dtype))
            made[0][start:stop] = part

        run_tasks(fill, len(self._edges) - 1)
        return made[0]

    def with_column(self, name: str, compute: Callable[[Batch], Array]) -> "MemoryRows":
        return self.with_values(name, self.map(compute))

    def with_values(self, name: str, values: Array) -> "MemoryRows":
        return self.with_columns({name: values})

    def with_columns(self, columns: dict[str, Array]) -> "MemoryRows":
        columns = self.columns | columns
        return MemoryRows(self._matrix, columns, names=self._names, index=self._index)

    def column(self, name: str) -> Array:
        return self.columns[name]

    def in_runs(self, lengths: Array) -> "MemoryRows":
        starts = np.zeros(self.n_rows + 1, bool)
        starts[0] = starts[np.cumsum(lengths)] = True
        return self.with_values("starts", starts[:-1])

    def take(self, index: Array) -> "MemoryRows":
        columns = {name: values[index] for name, values in self.columns.items()}
        return MemoryRows(self._matrix, columns, names=self._names, index=self._positions(index))

    def select(self, features: Array) -> "MemoryRows":
        by_rows = not self.is_sparse and self._matrix.flags.c_contiguous
        matrix = self._matrix.take(features, axis=1) if by_rows else self._matrix[:, features]
        return MemoryRows(matrix, self.columns, index=self._index)

    def sample(self, size: int) -> "MemoryRows":
        return self if size >= self.n_rows else self.copied(spread_over(self.n_rows, size))

    def draw(self, chance: Callable[[Batch], Array], marks: Array) -> tuple["MemoryRows", Array]:
        index, times = rows_at_marks(self.map(chance), marks)
        return self.copied(index), times

    def typical_row(self) -> Array:
        return self._block(0, self._edges[1]).typical_row()

    def held(self) -> "MemoryRows":
        return self

    def copied(self, index: Array) -> "MemoryRows":
        """The rows at these positions, in a matrix of their own."""
        columns = {name: values[index] for name, values in self.columns.items()}
        return MemoryRows(self._copy(self._positions(index)), columns)

    def compact(self) -> "MemoryRows":
        """The same rows, with no others behind them to be sent along."""
        return MemoryRows(self.matrix(), self.columns)

    def batches(self) -> Iterator[Batch]:
        """The batches in order, for work that cannot be spread."""
        for start, stop in itertools.pairwise(self._edges):
            yield self._batch(start, stop)

    def gather(self) -> Batch:
        return Batch(self._block(0, self.n_rows), self.columns)

    def matrix(self) -> Any:
        """The stored array or CSR matrix, for a model that drives its own work over it."""
        return self._matrix if self._index is None else self._copy(self._index)

    def origin(self) -> tuple[Any, Array]:
        """The matrix as it was given, and the position in it of each of these rows."""
        return self._matrix, self._positions(np.arange(self.n_rows))

    def require_finite(self) -> None:
        cell = self.first_cell_not_finite()
        if cell is not None:
            row, column = cell
            what = "NaN" if np.isnan(self._matrix[row, column]) else "infinity"
            names = self._names()
            name = column if names is None else repr(names[column])
            raise InputError(
                f"X contains {what} in row {row}, column {name} (counting from 0). "
                "Fill or drop such cells first; `steepest.train` does so by itself."
            )

    def first_cell_not_finite(self) -> tuple[int, int] | None:
        if self.is_sparse:
            finite = np.isfinite(self._matrix.data)
            if finite.all():
                return None
            cell = finite.argmin()
            row = np.searchsorted(self._matrix.indptr, cell, side="right") - 1
            return int(row), int(self._matrix.indices[cell])
        height = max(1, _TILE_CELLS // self.n_features)
        for start in range(0, len(self._matrix), height):
            finite = np.isfinite(self._matrix[start : start + height])
            if not finite.all():
                row, column = np.argwhere(~finite)[0]
                return start + int(row), int(column)
        return None

    def _tile_edges(self, cells: int) -> Sequence[int]:
        """They depend on the shape alone, never on the number of threads."""
        starts = self.columns.get("starts")
        stored = self.n_stored + (0 if starts is None else _CELLS_LIKE_A_STEP * self.n_rows)
        if stored < _FEWEST_CELLS_FOR_THREADS:
            return 0, self.n_rows
        cells = max(cells, 16 * self.n_features)  # Each tile costs a few feature-length vectors
        rows = max(_TILE_ROWS, _TILE_ROWS * cells // _TILE_CELLS, 2 * self.n_features)
        pairs = max(-(-stored // (2 * cells)), -(-self.n_rows // (2 * rows)))
        count = min(2 * pairs, self.n_rows)
        edges = [tile * self.n_rows // count for tile in range(count + 1)]
        return edges if starts is None else between_runs(edges, np.flatnonzero(starts))

    def _batch(self, start: int, stop: int) -> Batch:
        columns = {name: values[start:stop] for name, values in self.columns.items()}
        return Batch(self._block(start, stop), columns)

    def _block(self, start: int, stop: int) -> Block:
        matrix = self._matrix
        if self._index is not None:
            matrix, start, stop = self._copy(self._index[start:stop]), 0, stop - start
        if not self.is_sparse:
            return DenseBlock(matrix, start, stop)
        data, indices, bounds = parts_of(matrix)
        return SparseBlock((data, indices, bounds[start : stop + 1]), self.n_features)

    def _positions(self, index: Array) -> Array:
        return index if self._index is None else self._index[index]

    def _copy(self, positions: Array) -> Any:
        if self.is_sparse:
            return self._matrix[positions]
        return read_only(copy_rows(self._matrix, positions))


def copy_rows(matrix: Array, positions: Array) -> Array:
    """`matrix[positions]`, by several threads if it is large."""
    height = max(1, 2 * _TILE_CELLS // max(matrix.shape[1], 1))
    if not matrix.flags.c_contiguous:
        return matrix.T.take(positions, axis=1).T if matrix.flags.forc else matrix[positions]
    if len(positions) <= height:
        return matrix.take(positions, axis=0)
    if not -len(matrix) <= positions.min() <= positions.max() < len(matrix):
        raise IndexError(f"a position is outside the {len(matrix)} rows")
    out = np.empty((len(positions), matrix.shape[1]), matrix.dtype)

    def fill(part: slice) -> None:
        matrix.take(positions[part], axis=0, out=out[part], mode="wrap")  # "raise" would buffer

    run_spans(fill, len(positions), -(-len(positions) // height))
    return out
