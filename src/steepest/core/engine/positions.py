"""Which rows to pick, and where to cut them: the same in every source."""

from collections.abc import Sequence

import numpy as np

from steepest.core.arrays import Array


def spread_over(n_rows: int, size: int) -> Array:
    """One row from each of `size` equal stretches: neither sorting nor a period can mislead it."""
    edges = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def rows_at_marks(chances: Array, marks: Array) -> tuple[Array, Array]:
    """The rows in which the running total of `chances` passes marks, and how many in each."""
    return np.unique(chances[:-1].cumsum().searchsorted(marks), return_counts=True)


def between_runs(edges: Sequence[int], starts: Array) -> list[int]:
    """Edges from 0 to the number of rows, each moved to the nearest start of a run."""
    cuts = np.unique(np.concatenate(([0], starts, edges[-1:])))
    return np.unique(cuts[((cuts[:-1] + cuts[1:]) / 2).searchsorted(edges)]).tolist()
