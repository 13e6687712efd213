"""Dask arrays and frames as parts."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array
from steepest.core.engine.parts import Part, Parts
from steepest.core.engine.workers import DaskKeeper
from steepest.core.inputs import require_count
from steepest.errors import InputError


def is_dask(values: Any) -> bool:
    return hasattr(values, "__dask_graph__") and hasattr(values, "npartitions")


def persisted(X: Any, columns: dict[str, Any]) -> Parts[Part]:
    """X and its columns, computed once and cut alike."""
    X, *others = in_one_order([_by_rows(X, "X"), *(_by_rows(v, k) for k, v in columns.items())])
    sizes, *other_sizes = _sizes_of([X, *others])
    shelves, names = [_Partitions(X)], list(columns)
    for name, values, own in zip(names, others, other_sizes, strict=True):
        require_count(sum(own), sum(sizes), name)
        shelves.append(_Partitions(values if own == sizes else _cut(values, own, sizes).persist()))

    def build(matrix: Any, *values: Any) -> Part:
        return Part(matrix, dict(zip(names, values, strict=True)))

    return Parts.of(DaskKeeper(), shelves, build, sizes)


def in_one_order(collections: list[Any]) -> list[Any]:
    """After a shuffle or a merge, Dask gives the rows in another order each time it computes."""
    import dask

    with warnings.catch_warnings():  # Arrays and frames must go together, at whatever cost
        warnings.filterwarnings("ignore", "Computing mixed collections")
        return list(dask.persist(*collections))


def made_up_row(X: Any) -> Any:
    """A row with X's columns and types, for which nothing is computed."""
    if not hasattr(X, "chunks"):
        return X._meta_nonempty.iloc[:1]
    row = np.ones((1, _by_rows(X, "X").shape[1]), X.dtype)
    return scipy.sparse.csr_array(row) if scipy.sparse.issparse(X._meta) else row


def mapped(X: Any, compute: Callable[[Any], Array], like: Array) -> Any:
    """A lazy array of `compute` on each partition. Nothing is computed, not even their sizes."""
    import dask.array

    X = _by_rows(X, "X")
    sizes: Any = X.chunks[0] if hasattr(X, "chunks") else [math.nan] * X.npartitions

    def answer(matrix: Any) -> Array:
        return compute(matrix) if matrix.shape[0] else like

    parts = Parts.of(DaskKeeper(), [_Partitions(X)], lambda matrix: matrix, sizes)
    return parts.join(answer, like) if parts.sizes else dask.array.from_array(like)


def _by_rows(values: Any, name: str) -> Any:
    if not hasattr(values, "chunks"):
        return values
    if values.ndim != 2 and (name == "X" or values.ndim != 1):
        raise InputError(f"{name} must have rows and columns, but its shape is {values.shape}.")
    return values.rechunk({1: -1}) if values.numblocks[1:] > (1,) else values


class _Partitions(dict[int, Any]):
    """A shelf of a collection's partitions. Workers keep them only while the collection lives."""

    def __init__(self, values: Any) -> None:
        is_array = hasattr(values, "chunks")
        blocks = values.to_delayed(optimize_graph=not is_array)
        super().__init__(enumerate(blocks.ravel() if is_array else blocks))
        self._collection = values


def _sizes_of(collections: Sequence[Any]) -> list[list[int]]:
    import dask

    def sizes(values: Any) -> list[Any]:
        if hasattr(values, "chunks") and not math.isnan(values.shape[0]):
            return list(values.chunks[0])
        return [block.shape[0] for block in _Partitions(values).values()]

    return dask.compute(list(map(sizes, collections)), optimize_graph=False)[0]


def _cut(values: Any, own: list[int], sizes: list[int]) -> Any:
    """A column, whose partitions have their `own` sizes, as an array cut to other `sizes`."""
    import dask.array

    like, as_array = np.asarray(values._meta), dask.delayed(np.asarray)
    blocks = [
        dask.array.from_delayed(as_array(block), (size, *values.shape[1:]), meta=like)
        for block, size in zip(_Partitions(values).values(), own, strict=True)
    ]
    return dask.array.concatenate(blocks).rechunk({0: tuple(sizes)})
