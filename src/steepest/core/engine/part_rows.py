"""Rows in parts, on disk or on other machines. Each part is worked on as rows in memory."""

import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.parts import Part, Parts, Shelf
from steepest.core.engine.positions import between_runs, spread_over
from steepest.core.engine.rows import S, merged
from steepest.errors import InputError

_MOST_CELLS_SAMPLED = 8_000_000


@dataclass(frozen=True)
class Layout:
    """What is known of some rows without reading them. `columns` holds no row of each column."""

    n_given: int
    n_rows: int
    n_stored: int
    n_features: int
    is_sparse: bool
    precision: float
    columns: dict[str, Array]

    @classmethod
    def of(cls, rows: MemoryRows) -> "Layout":
        columns = {name: values[:0].copy() for name, values in rows.columns.items()}
        sizes = (rows.n_given, rows.n_rows, rows.n_stored, rows.n_features)
        return cls(*sizes, rows.is_sparse, rows.precision, columns)

    def merge(self, other: "Layout") -> "Layout":
        if self.is_sparse != other.is_sparse:
            raise InputError("Some parts of X are sparse and some are not. Make them all one kind.")
        return replace(
            self,
            n_given=self.n_given + other.n_given,
            n_rows=self.n_rows + other.n_rows,
            n_stored=self.n_stored + other.n_stored,
            precision=max(self.precision, other.precision),
        )

    def with_rows(self, n_rows: int) -> "Layout":
        return replace(self, n_rows=n_rows, n_stored=self.n_stored * n_rows // self.n_rows)


class PartRows:
    """See `Rows` for the methods. The columns that were `added` have a shelf of their own."""

    def __init__(
        self,
        base: Parts[MemoryRows],
        layout: Layout,
        added: Sequence[str] = (),
        shelf: Shelf | None = None,
    ) -> None:
        self._base = base
        self._describe(layout, added, shelf)

    def __getstate__(self) -> dict[str, Any]:
        """A function sent to a worker may hold its rows, to ask their shape. The parts stay."""
        public = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return public | {"_layout": self._layout}

    def has(self, column: str) -> bool:
        return column in self._layout.columns

    def shape_of(self, column: str) -> tuple[int, ...]:
        return self._layout.columns[column].shape[1:]

    def reduce(self, summarise: Callable[[Batch], S], *, quadratic: bool = False) -> S:
        return self._parts.fold(lambda rows: rows.reduce(summarise, quadratic=quadratic), merged)

    def update(
        self, summarise: Callable[[Batch], S], *, quadratic: bool = False
    ) -> tuple[S, "PartRows"]:
        added = self._added

        def on_copies(rows: MemoryRows) -> tuple[dict[str, Array], S]:
            # A lost part is computed again from the old values, so those must not change
            columns = {name: rows.column(name).copy() for name in added}
            return columns, rows.with_columns(columns).reduce(summarise, quadratic=quadratic)

        shelf, totals = self._parts.keep(on_copies)
        total = functools.reduce(merged, totals.values())
        return total, PartRows(self._base, self._layout, added, shelf)

    def map(self, compute: Callable[[Batch], Array]) -> Array:
        return np.concatenate(self._parts.each(lambda rows: rows.map(compute).copy()))

    def with_column(self, name: str, compute: Callable[[Batch], Array]) -> "PartRows":
        added = [other for other in self._added if other != name]

        def extend(rows: MemoryRows) -> tuple[dict[str, Array], Array]:
            values = rows.map(compute)
            return {other: rows.column(other) for other in added} | {name: values}, values[
                :0
            ].copy()

        shelf, kinds = self._parts.keep(extend)
        layout = self._layout_with(name, next(iter(kinds.values())))
        return PartRows(self._base, layout, [*added, name], shelf)

    def with_values(self, name: str, values: Array) -> "PartRows":
        parts = self._parts.with_slices(values, lambda rows, own: rows.with_values(name, own))
        return PartRows(parts, self._layout_with(name, values[:0].copy()))

    def column(self, name: str) -> Any:
        return self._parts.join(lambda rows: rows.column(name), self._layout.columns[name])

    def in_runs(self, lengths: Array) -> "PartRows":
        parts, ends = self._parts, np.cumsum(lengths)
        old = np.cumsum([0, *parts.sizes.values()])
        new = np.array(between_runs(old.tolist(), ends))
        if not np.array_equal(old, new):
            parts = _recut(parts, old, new)
        own = [
            np.diff(ends[(a < ends) & (ends <= b)], prepend=a) for a, b in itertools.pairwise(new)
        ]
        shelf = parts.keeper.shelve(dict(zip(parts.sizes, own, strict=True)))
        layout = self._layout_with("starts", np.zeros(0, bool))
        return PartRows(parts.with_shelf(shelf, MemoryRows.in_runs), layout)

    def take(self, index: Array) -> "PartRows":
        parts = self._parts.take(index, MemoryRows.take)
        return PartRows(parts, self._layout.with_rows(len(index)))

    def select(self, features: Array) -> "PartRows":
        stored = self.n_stored * len(features) // self.n_features
        layout = replace(self._layout, n_features=len(features), n_stored=stored)
        return PartRows(self._parts.changed(lambda rows: rows.select(features)), layout)

    def sample(self, size: int) -> MemoryRows:
        size = min(size, max(_MOST_CELLS_SAMPLED * self.n_rows // max(self.n_stored, 1), 1))
        return (self if size >= self.n_rows else self.take(spread_over(self.n_rows, size))).held()

    def draw(self, chance: Callable[[Batch], Array], marks: Array) -> tuple[MemoryRows, Array]:
        parts = self._parts
        edges = np.cumsum([0.0, *parts.each(lambda rows: rows.map(chance).sum())])
        pieces = np.split(marks, marks.searchsorted(edges[1:-1], side="right"))
        own = {
            n: piece - start for n, start, piece in zip(parts.sizes, edges, pieces, strict=False)
        }
        parts = parts.only([number for number, piece in own.items() if len(piece)])
        pairs = parts.with_shelf(parts.keeper.shelve(own), lambda rows, at: (rows, at))
        drawn, times = zip(*pairs.each(lambda pair: pair[0].draw(chance, pair[1])), strict=True)
        return stacked(drawn), np.concatenate(times)

    def typical_row(self) -> Array:
        return self._parts.only([next(iter(self._parts.sizes))]).each(MemoryRows.typical_row)[0]

    def held(self) -> MemoryRows:
        import psutil

        size = self.n_stored * (12 if self.is_sparse else 8)
        if 3 * size > psutil.virtual_memory().available:
            raise InputError(
                f"With these settings and this shape, the fit needs all {self.n_rows:,} rows in "
                f"memory, and they take {size / 1e9:.1f} GB. Use the default solver, fewer columns "
                "or a sample of the rows."
            )
        # A view would keep its part mapped, and each map takes one of the few open files allowed
        return stacked(self._parts.each(lambda rows: copy.deepcopy(rows.compact())))

    def gather(self) -> Batch:
        return self.held().gather()

    def require_finite(self) -> None:
        # Of all the workers' errors, the first part's is to be raised, not the quickest
        spoiled = self._parts.each(lambda rows: rows.first_cell_not_finite() is not None)
        if any(spoiled):
            self._parts.only([list(self._parts.sizes)[spoiled.index(True)]]).each(
                MemoryRows.require_finite
            )

    @property
    def _parts(self) -> Parts[MemoryRows]:
        if self._shelf is None:
            return self._base
        return self._base.with_shelf(self._shelf, MemoryRows.with_columns)

    def _describe(self, layout: Layout, added: Sequence[str], shelf: Shelf | None) -> None:
        self._layout, self._added, self._shelf = layout, added, shelf
        self.n_given, self.n_rows, self.n_stored = layout.n_given, layout.n_rows, layout.n_stored
        self.n_features, self.is_sparse = layout.n_features, layout.is_sparse
        self.precision = layout.precision

    def _layout_with(self, name: str, kind: Array) -> Layout:
        return replace(self._layout, columns=self._layout.columns | {name: kind})


def stacked(pieces: Sequence[MemoryRows]) -> MemoryRows:
    """The rows of all the pieces, in one matrix."""
    matrices, first = [piece.matrix() for piece in pieces], pieces[0]
    matrix = scipy.sparse.vstack(matrices, "csr") if first.is_sparse else np.concatenate(matrices)
    columns = {name: np.concatenate([p.column(name) for p in pieces]) for name in first.columns}
    return MemoryRows(matrix if first.is_sparse else np.ascontiguousarray(matrix), columns)


def _recut(parts: Parts[MemoryRows], old: Array, new: Array) -> Parts[MemoryRows]:
    """The same rows, between `new` edges. Each new part is built from the old ones in it."""
    numbers, build, count = list(parts.sizes), parts.build, len(parts.shelves)
    firsts, lasts = old.searchsorted(new[:-1], "right") - 1, old.searchsorted(new[1:]) - 1
    shelves = [
        {
            n: shelf[numbers[min(first + k, last)]]
            for n, (first, last) in enumerate(zip(firsts, lasts, strict=True))
        }
        for k in range(int((lasts - firsts).max()) + 1)
        for shelf in parts.shelves
    ]

    def cut(number: int, *items: Any) -> tuple[Part, None]:
        pieces = []
        for k, at in enumerate(range(firsts[number], lasts[number] + 1)):
            rows = build(*items[k * count : (k + 1) * count])
            begin, end = np.clip(new[number : number + 2] - old[at], 0, rows.n_rows)
            pieces.append(rows.take(np.arange(begin, end)))
        whole = stacked(pieces)
        return Part(whole.matrix(), whole.columns), None

    shelf, _ = parts.keeper.keep(cut, shelves, range(len(firsts)))
    return Parts.of(parts.keeper, [shelf], lambda part: MemoryRows(*part), np.diff(new).tolist())
