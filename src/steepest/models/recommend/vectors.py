"""A float32 vector for each user or item, and the two things that are asked of them."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.intrinsics import aligned
from steepest.core.engine.threads import run_spans
from steepest.models.recommend._kernels import pair_scores
from steepest.models.recommend._ranking_kernels import PANEL, best_items

LINE = 16  # The entries in a cache line. A vector fills whole lines, and so whole registers
_PAIRS_A_TASK = 1 << 16
_QUERIES_A_TASK = 64
_ROUNDING = 1.0001  # A float32 product can come out this much above the product of the lengths


def zero_vectors(count: int, size: int) -> Array:
    """Vectors of at least this size, each at the start of a cache line."""
    size = -(-size // LINE) * LINE
    return aligned(count * size, np.float32).reshape(count, size)


def as_vectors(values: Array) -> Array:
    vectors = zero_vectors(*values.shape)
    vectors[:, : values.shape[1]] = values
    return vectors


def with_stand_in(vectors: Array, chosen: Array) -> Array:
    """The vectors, and then the mean of the chosen ones."""
    out = zero_vectors(len(vectors) + 1, vectors.shape[1])
    out[:-1], out[-1] = vectors, vectors[chosen].mean(axis=0, dtype=np.float64)
    return out


def scores_of_pairs(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """`left[rows[p]] @ right[columns[p]]` for each pair p."""
    out = np.empty(len(rows))

    def score(part: slice) -> None:
        pair_scores(left, right, rows[part], columns[part], out[part])

    run_spans(score, len(out), -(-len(out) // _PAIRS_A_TASK))
    return out


class Catalogue:
    """Items' vectors, laid out for finding those with the largest product with a query."""

    def __init__(self, vectors: Array) -> None:
        self._count, depth = vectors.shape
        padded = np.full((-(-self._count // PANEL) * PANEL, depth), np.nan, np.float32)
        lengths = np.sqrt(np.einsum("if,if->i", vectors, vectors, dtype=np.float64))
        order = np.argsort(-lengths, kind="stable")
        padded[: self._count] = vectors[order]
        panels = aligned(padded.size, np.float32).reshape(-1, depth, PANEL)
        panels[:] = padded.reshape(-1, PANEL, depth).transpose(0, 2, 1)
        self._arrays = (panels, order, lengths[order[::PANEL]] * _ROUNDING)

    def best(self, queries: Array, n: int, skip: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        """The places and scores of each query's `n` best items, with place -1 where none is left.

        Query q leaves out the ascending places `skip[2][skip[0][q] : skip[1][q]]`.
        """
        shape = (len(queries), min(n, self._count))
        items, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)

        def search(part: slice) -> None:
            skipped = (skip[0][part], skip[1][part], skip[2])
            best_items(queries[part], self._arrays, skipped, items[part], scores[part])

        if len(queries) == 1:  # Slicing would be a quarter of its time
            best_items(queries, self._arrays, skip, items, scores)
        else:
            run_spans(search, len(queries), -(-len(queries) // _QUERIES_A_TASK))
        return items, scores
