"""Telling what kind of input X is, and opening it with its per-row arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np
from narwhals.dependencies import is_polars_lazyframe

from steepest.core.arrays import to_host
from steepest.core.engine.parts import Part, Parts
from steepest.core.engine.spool import NO_ROWS, Spool, Stream
from steepest.core.inputs import is_plain_matrix, require_length
from steepest.core.sources import dask_collections, streams
from steepest.errors import InputError, suggest

Source = Stream | Parts[Part]

_MOST_MAPPED_BYTES_TO_COPY = 1 << 26


def is_in_parts(X: Any) -> bool:
    if isinstance(X, np.memmap):  # One that needs no copy is read where it lies
        return X.ndim == 2 and X.nbytes > _MOST_MAPPED_BYTES_TO_COPY and not is_plain_matrix(X)
    return isinstance(X, Spool | Stream | Parts) or _is_lazy(X)


def whole(values: Any) -> Any:
    """A lazy or device array, frame or column, in this process's memory."""
    if is_polars_lazyframe(values):
        return values.collect()
    return values.compute() if dask_collections.is_dask(values) else to_host(values)


def whole_column(values: Any) -> Any:
    if values is None or type(values) is np.ndarray:
        return values
    return streams.as_column(values.collect()) if is_polars_lazyframe(values) else whole(values)


def without_named_columns(X: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A per-row argument may name a column of a lazy frame, which is then no feature.

    The lazy frames that come back stay in step, row for row, even if they are read apart.
    """
    if not (_is_lazy(X) and hasattr(type(X), "columns")):
        return X, given
    is_polars = is_polars_lazyframe(X)
    is_alike = is_polars_lazyframe if is_polars else dask_collections.is_dask
    named = {name: column for name, column in given.items() if isinstance(column, str)}
    lazy = {name: values for name, values in given.items() if is_alike(values)}
    if not (named or lazy):
        return X, given
    present = X.collect_schema().names() if is_polars else list(X.columns)
    for name, column in named.items():
        if column not in present:
            hint = suggest(column, map(str, present))
            raise InputError(f"{name} names the column {column!r}, which X lacks.{hint}")
    X, *others = (streams if is_polars else dask_collections).in_one_order([X, *lazy.values()])
    given = given | dict(zip(lazy, others, strict=True))
    if not named:
        return X, given
    pick: Callable[[Any], Any] = X.select if is_polars else X.__getitem__
    rest = [column for column in present if column not in named.values()]
    return pick(rest), given | {name: pick(column) for name, column in named.items()}


def open_source(X: Any, given: dict[str, Any]) -> Source:
    """X in parts, whose columns are the per-row arguments that were `given`, as yet unchecked."""
    X, given = without_named_columns(X, {k: v for k, v in given.items() if v is not None})
    source: Source
    lazy: dict[str, Any]
    if is_polars_lazyframe(X):
        lazy = {name: values for name, values in given.items() if is_polars_lazyframe(values)}
        source = streams.of_lazy_frame(X, lazy)
    elif dask_collections.is_dask(X):
        lazy = {name: values for name, values in given.items() if dask_collections.is_dask(values)}
        source = dask_collections.persisted(X, lazy)
    elif isinstance(X, np.memmap):
        source, lazy = streams.of_memory_map(X), {}
    else:
        source = X.parts() if isinstance(X, Spool) else X
        lazy = {name: column for name, column in given.items() if isinstance(column, str)}
        source = source.changed(lambda part: _renamed(part, lazy))
    if source.n_rows == 0:
        raise InputError(NO_ROWS)
    for name in given.keys() - lazy.keys():
        source = _with_values(source, name, np.asarray(whole_column(given[name])))
    return source


def open_parts(X: Any, given: dict[str, Any]) -> Parts[Part]:
    """`open_source`, for work that reads the parts again and again."""
    source = open_source(X, given)
    return source.parts() if isinstance(source, Stream) else source


def _is_lazy(X: Any) -> bool:
    return is_polars_lazyframe(X) or dask_collections.is_dask(X)


def _renamed(part: Part, names: dict[str, str]) -> Part:
    return Part(part.matrix, {name: part.columns[column] for name, column in names.items()})


def _with_values(source: Source, name: str, values: Any) -> Source:
    def combine(part: Part, own: Any) -> Part:
        return Part(part.matrix, part.columns | {name: own})

    if values.ndim == 0:
        return source.changed(lambda part: combine(part, values))
    parts = source.parts() if isinstance(source, Stream) and source.n_rows is None else source
    require_length(values, parts.n_rows or 0, name)
    return parts.with_slices(values, combine)
