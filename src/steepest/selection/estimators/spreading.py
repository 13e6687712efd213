"""A study's work on a Dask cluster: rows that stay in their parts, or fits that go to workers."""

import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import scipy.sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags

from steepest.core.arrays import Array
from steepest.core.engine.parts import Part, Parts
from steepest.core.engine.workers import DaskKeeper
from steepest.core.sources.opening import open_parts


def parts_for(estimator: Any, X: Any) -> Parts[Part]:
    """X, read once for all the fits. A bad cell is named now, while its row has its own number."""
    parts = open_parts(X, {})
    if not get_tags(estimator).input_tags.allow_nan:
        clone(estimator)._weighted_rows(parts).require_finite()
    return parts


def rows_of_parts(parts: Parts[Part], rows: Array) -> Parts[Part]:
    return parts.take(rows, _rows_of_part)


def count_workers() -> int:
    """The threads of the Dask cluster that is now in use, if there is one."""
    distributed = sys.modules.get("distributed")
    try:
        return sum(distributed.get_client().nthreads().values()) if distributed else 0
    except ValueError:
        return 0


def on_workers(task: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]) -> list[Any]:
    """`task(shared, job)` for each job. What they share is sent once."""
    keeper, numbers = DaskKeeper(), range(len(jobs))
    shelves = [
        dict.fromkeys(numbers, keeper.shelve({0: shared})[0]),
        keeper.shelve(dict(enumerate(jobs))),
    ]
    return keeper.fold(lambda _, *given: [task(*given)], shelves, numbers, operator.add)


def _rows_of_part(part: Part, rows: Array) -> Part:
    matrix = part.matrix.tocsr() if scipy.sparse.issparse(part.matrix) else part.matrix
    return Part(_safe_indexing(matrix, rows), {})
