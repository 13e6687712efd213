"""Rows in an array of another library, such as CuPy's or PyTorch's on a GPU."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from steepest.core.arrays import EPSILON, SINGLE_EPSILON, Array, beside, namespace, to_host
from steepest.core.engine.block import Batch
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.plain import PlainBlock
from steepest.core.engine.positions import rows_at_marks, spread_over
from steepest.core.engine.rows import S, merged

# Large enough to fill a GPU; small enough that a tile's float64 intermediates are a few GB
_TILE_CELLS = 1 << 26


class DeviceRows:
    """A float matrix with per-row columns on the same device. See `Rows` for the methods.

    `names` and `index` are as in `MemoryRows`. A pass works out `breadth` numbers for each row.
    """

    is_sparse = False

    def __init__(
        self,
        matrix: Any,
        columns: dict[str, Any],
        names: Callable[[], Sequence[str] | None] = lambda: None,
        breadth: int = 0,
        index: Any = None,
    ) -> None:
        self._xp, self._matrix, self._index = namespace(matrix), matrix, index
        self._names, self._breadth = names, breadth
        self._columns = {name: self._moved(values) for name, values in columns.items()}
        self.n_given, self.n_features = matrix.shape
        self.n_rows = self.n_given if index is None else index.shape[0]
        self.n_stored = self.n_rows * self.n_features
        self.precision = EPSILON if matrix.dtype == self._xp.float64 else SINGLE_EPSILON

    def has(self, column: str) -> bool:
        return column in self._columns

    def shape_of(self, column: str) -> tuple[int, ...]:
        return tuple(self._columns[column].shape[1:])

    def reduce(self, summarise: Callable[[Batch], S], *, quadratic: bool = False) -> S:
        return functools.reduce(merged, map(summarise, self._batches()))

    def update(
        self, summarise: Callable[[Batch], S], *, quadratic: bool = False
    ) -> tuple[S, "DeviceRows"]:
        return self.reduce(summarise), self

    def map(self, compute: Callable[[Batch], Array]) -> Any:
        first, *others = map(compute, self._batches())
        return namespace(first).concat([first, *others]) if others else first

    def with_column(self, name: str, compute: Callable[[Batch], Array]) -> "DeviceRows":
        return self.with_values(name, self.map(compute))

    def with_values(self, name: str, values: Any) -> "DeviceRows":
        columns = {**self._columns, name: values}
        return DeviceRows(self._matrix, columns, self._names, self._breadth, self._index)

    def column(self, name: str) -> Any:
        return self._columns[name]

    def in_runs(self, lengths: Array) -> MemoryRows:
        """One step after another along a run is no work for a GPU."""
        return self.held().in_runs(lengths)

    def take(self, index: Array) -> "DeviceRows":
        index = self._moved(index)
        columns = {name: self._at(values, index) for name, values in self._columns.items()}
        index = index if self._index is None else self._at(self._index, index)
        return DeviceRows(self._matrix, columns, self._names, self._breadth, index)

    def select(self, features: Array) -> "DeviceRows":
        matrix = self._xp.take(self._matrix, self._moved(features), axis=1)
        return DeviceRows(matrix, self._columns, breadth=self._breadth, index=self._index)

    def sample(self, size: int) -> MemoryRows:
        return (self if size >= self.n_rows else self.take(spread_over(self.n_rows, size))).held()

    def draw(self, chance: Callable[[Batch], Array], marks: Array) -> tuple[MemoryRows, Array]:
        index, times = rows_at_marks(to_host(self.map(chance)), marks)
        return self.take(index).held(), times

    def typical_row(self) -> Array:
        return self.sample(3).typical_row()

    def held(self) -> MemoryRows:
        columns = {name: np.array(to_host(values)) for name, values in self._columns.items()}
        return MemoryRows(np.ascontiguousarray(to_host(self._tile(0, self.n_rows))), columns)

    def gather(self) -> Batch:
        return self.held().gather()

    def require_finite(self) -> None:
        if not self._xp.all(self._xp.isfinite(self._matrix)):
            MemoryRows(to_host(self._matrix), names=self._names).require_finite()

    def _batches(self) -> Iterator[Batch]:
        height = max(_TILE_CELLS // (self.n_features + self._breadth), 1)
        for start in range(0, self.n_rows, height):
            stop = min(start + height, self.n_rows)
            columns = {name: values[start:stop, ...] for name, values in self._columns.items()}
            yield Batch(PlainBlock(self._tile(start, stop)), columns)

    def _tile(self, start: int, stop: int) -> Any:
        if self._index is None:
            return self._matrix[start:stop, :]
        return self._at(self._matrix, self._index[start:stop])

    def _at(self, values: Any, index: Any) -> Any:
        return self._xp.take(values, index, axis=0)

    def _moved(self, values: Any) -> Any:
        return beside(self._matrix, values) if isinstance(values, np.ndarray) else values
