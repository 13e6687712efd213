"""From a source's parts as the user gave them to rows for the engine, each checked once."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from steepest.core import frames
from steepest.core.arrays import Array, is_on_device, to_host
from steepest.core.engine.block import Batch
from steepest.core.engine.device import DeviceRows
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.part_rows import Layout, PartRows
from steepest.core.engine.parts import Part, Parts
from steepest.core.engine.rows import Rows, S, merged
from steepest.core.engine.spool import Stream
from steepest.core.inputs import require_some_weight
from steepest.core.sources.opening import Source, is_in_parts, open_parts

# Given the number of rows and the per-row arguments by name, the checked columns
Prepare = Callable[..., dict[str, Any]]
Names = list[str] | None


def first_row(source: Source) -> Any:
    """The first row of X, as it was given."""
    if isinstance(source, Stream):
        return _head(source.first)
    return source.only([next(iter(source.sizes))]).each(_head)[0]


def categories_of(parts: Parts[Part], reference: bool) -> frames.Categories | None:
    """The levels of the category columns, over all the parts."""
    found = parts.each(lambda part: frames.category_positions(frames.as_frame(part.matrix)))
    if not (positions := sorted(set().union(*found))):
        return None
    levels = parts.fold(
        lambda part: [frames.Levels.of(frames.as_frame(part.matrix)[:, at]) for at in positions],
        lambda first, second: list(map(merged, first, second)),
    )
    ordered = {at: own.ordered() for at, own in zip(positions, levels, strict=True)}
    return frames.Categories(ordered, reference)


class Reading:
    """A source, with the function that makes a matrix of a part of X, and the features' names."""

    def __init__(self, source: Source, convert: Callable[[Any], Any], names: Names) -> None:
        self._source, self._convert, self._names = source, convert, names
        if isinstance(source, Stream):  # If it comes to a spool, that should hold matrices
            self._source = source.changed(lambda part: Part(convert(part.matrix), part.columns))
            self._convert = lambda matrix: matrix

    def parts(self) -> Parts[Part]:
        if isinstance(self._source, Stream):
            self._source = self._source.parts()
        return self._source

    def rows(self, prepare: Prepare) -> Rows:
        source = self._source
        if isinstance(source, Stream) and source.n_rows and "weight" not in source.first.columns:
            return _StreamRows(source, prepare, self._names)
        return _checked(self.parts(), self._convert, prepare, self._names)


class Tables:
    """Any X as it was given, whole or in parts, for a model that reads its columns itself.

    `example` is some of its rows.
    """

    def __init__(self, X: Any, **given: Any) -> None:
        self._parts: Parts[Part] | None = None
        if is_in_parts(X):
            self._parts = open_parts(X, given)
            self.example = first_row(self._parts)
        else:
            self.example = X = np.array(X, object) if isinstance(X, list | tuple) else to_host(X)
            self._whole = Part(X if hasattr(X, "shape") else np.asarray(X), given)

    def reduce(self, summarise: Callable[[Part], S]) -> S:
        return (
            summarise(self._whole) if self._parts is None else self._parts.fold(summarise, merged)
        )


def rows_with_weight(
    matrix: Any, columns: dict[str, Any], names: Callable[[], Names], breadth: int = 0
) -> Any:
    """A matrix and those of its columns that are there, without the rows that weigh nothing.

    `breadth` is that of `DeviceRows`.
    """
    weight, columns = columns.get("weight"), _present(columns)
    rows: Rows = (
        DeviceRows(matrix, columns, names, breadth)
        if is_on_device(matrix)
        else MemoryRows(matrix, columns, names=names)
    )
    if weight is None or weight.all():
        return rows
    rows.require_finite()  # No total will include these rows
    return rows.take(np.flatnonzero(weight))


class _StreamRows(PartRows):
    """The first pass reads the stream straight through. Anything more makes a spool of it."""

    def __init__(self, stream: Stream, prepare: Prepare, names: Names) -> None:
        self._stream, self._prepare, self._names, self._was_read = stream, prepare, names, False
        layout = Layout.of(self._rows(stream.first)).with_rows(stream.n_rows or 0)
        self._describe(replace(layout, n_given=layout.n_rows), (), None)

    @functools.cached_property
    def _base(self) -> Parts[MemoryRows]:  # type: ignore[override]
        return _checked(
            self._stream.parts(), lambda matrix: matrix, self._prepare, self._names
        )._base

    def reduce(self, summarise: Callable[[Batch], S], *, quadratic: bool = False) -> S:
        if self._was_read or "_base" in vars(self):
            return super().reduce(summarise, quadratic=quadratic)
        self._was_read = True
        each = self._stream.each(
            lambda part: self._rows(part).reduce(summarise, quadratic=quadratic)
        )
        return functools.reduce(merged, each)

    def _rows(self, part: Part) -> MemoryRows:
        columns = self._prepare(part.matrix.shape[0], **part.columns)
        return MemoryRows(part.matrix, _present(columns))


def _checked(
    parts: Parts[Part], convert: Callable[[Any], Any], prepare: Prepare, names: Names
) -> PartRows:
    """Keep the checked columns, and each matrix that had to be made."""

    def check(part: Part) -> tuple[Any, tuple[Layout, bool]]:
        matrix = convert(part.matrix)
        columns = _present(prepare(matrix.shape[0], **part.columns))
        rows = rows_with_weight(matrix, columns, lambda: names)
        index = rows.origin()[1] if rows.n_rows < rows.n_given else None
        is_new = matrix is not part.matrix
        return (matrix if is_new else None, rows.columns, index), (Layout.of(rows), is_new)

    def build(part: Part | None, kept: Any) -> MemoryRows:
        matrix, columns, index = kept
        matrix = part.matrix if part is not None and matrix is None else matrix
        return MemoryRows(matrix, columns, names=lambda: names, index=index)

    shelf, notes = parts.keep(check)
    layout = functools.reduce(merged, (layout for layout, _ in notes.values()))
    require_some_weight(layout.n_rows > 0)
    if all(is_new for _, is_new in notes.values()):  # Let go of X as it was given
        parts = replace(parts, shelves=(), build=lambda: None)  # type: ignore[arg-type,return-value]
    sizes = {number: own.n_rows for number, (own, _) in notes.items()}
    return PartRows(parts.with_shelf(shelf, build).resized(sizes), layout)


def _present(columns: dict[str, Any]) -> dict[str, Array]:
    return {name: values for name, values in columns.items() if values is not None}


def _head(part: Part) -> Any:
    if frames.as_frame(part.matrix) is not None:
        return part.matrix.head(1)
    return (part.matrix.tocsr() if scipy.sparse.issparse(part.matrix) else part.matrix)[:1].copy()
