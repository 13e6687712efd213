"""A block in the words of the array API standard alone.

It computes on a GPU with CuPy or PyTorch, and is what the compiled blocks are tested against.
"""

from typing import Any

import numpy as np

from steepest.core.arrays import Array, beside, namespace, read_only, to_host
from steepest.core.engine.block import Block, median_of_three


class PlainBlock:
    """Rows of a float matrix of any array library. See `Block` for the methods."""

    is_compiled = False

    def __init__(self, matrix: Any, centre: Array | None = None) -> None:
        self._xp = xp = namespace(matrix)
        self._stored, self._centre = xp.astype(matrix, xp.float64, copy=False), centre
        self._written: Any = self._stored if centre is None else None
        self.shape = (matrix.shape[0], matrix.shape[1])

    def centred(self, centre: Array) -> "PlainBlock":
        return PlainBlock(self._stored, centre)

    def filled(self, value: float) -> Any:
        return self._xp.full_like(self._stored[:, 0], value)

    def matvec(self, coef: Array) -> Any:
        return self._moved(coef) @ self.dense().T

    def rmatvec(self, values: Any) -> Array:
        return to_host(values @ self.dense())

    def gram(self, weight: Any, extra: Any = None) -> Array:
        xp, X = self._xp, self.dense()
        whole = xp.concat([X, *([] if extra is None else [extra]), xp.ones_like(X[:, :1])], axis=1)
        if weight is not None:
            whole *= xp.sqrt(weight)[:, None]
        gram = to_host(whole.T @ whole)
        return (gram + gram.T) / 2

    def squares(self, weight: Any) -> Array:
        squares = self.dense() ** 2
        return to_host(self._xp.sum(squares, axis=0) if weight is None else weight @ squares)

    def typical_row(self) -> Array:
        return median_of_three(*self.rows_at(np.array([0, self.shape[0] // 2, self.shape[0] - 1])))

    def dense(self) -> Any:
        if self._written is None:
            self._written = self._stored - self._moved(self._centre)
        return self._written

    def stored_rows(self) -> tuple[Array, None, Array]:
        count, width = self.shape
        return read_only(to_host(self.dense()).ravel()), None, np.arange(count + 1) * width

    def stored_matrix(self) -> tuple[Array, int]:
        return read_only(np.ascontiguousarray(to_host(self._stored))), 0

    def rows_at(self, index: Array) -> Array:
        rows = self._xp.take(self._stored, beside(self._stored, index), axis=0)
        return np.array(to_host(rows), order="C")

    def least(self) -> float:
        return float(self._xp.min(self._stored))

    def above(self, threshold: float) -> "PlainBlock":
        xp, X = self._xp, self._stored
        return PlainBlock(xp.astype(threshold < X, xp.float64) + 0 * X)

    def group_sums(self, groups: Any, count: int, weight: Any) -> Array:
        return to_host(membership(groups, count, weight) @ self._stored)

    def group_spread(self, groups: Any, centres: Array, weight: Any) -> tuple[Array, Array]:
        members, gaps = membership(groups, len(centres), weight), self.gaps(groups, centres)
        return to_host(members @ gaps), to_host(members @ gaps**2)

    def group_scatter(
        self, groups: Any, centres: Array, weight: Any, *, pooled: bool = False
    ) -> tuple[Array, Array, Array]:
        sums, squares = self.group_spread(groups, centres, weight)
        members = membership(groups, len(centres), weight)
        totals = to_host(self._xp.sum(members, axis=1))[:, None]
        drift = PlainBlock(self.gaps(groups, centres))
        about_means = PlainBlock(drift.gaps(groups, sums / np.where(totals > 0, totals, np.inf)))
        if pooled:
            return sums, squares, about_means.gram(weight)[:-1, :-1].copy()
        scatter = [about_means.gram(members[g, :])[:-1, :-1] for g in range(len(centres))]
        return sums, squares, np.array(scatter)

    def distances(self, centres: Array, scales: Array) -> Any:
        xp, centres, scales = self._xp, self._moved(centres), self._moved(scales)
        each = range(centres.shape[0])
        return xp.stack(
            [xp.sum(((self._stored - centres[g, :]) * scales[g, :]) ** 2, axis=1) for g in each]
        )

    def gaps(self, groups: Any, centres: Array) -> Any:
        """Each stored row less the centre of its group."""
        xp = self._xp
        return self._stored - xp.take(self._moved(centres), xp.astype(groups, xp.int64), axis=0)

    def _moved(self, values: Any) -> Any:
        return beside(self._stored, np.asarray(values, np.float64))


def membership(groups: Any, count: int, weight: Any = None) -> Any:
    """For each of `count` groups, the weight of each row that is in it, and 0 for the others."""
    xp = namespace(groups)
    numbers = xp.arange(count, dtype=groups.dtype, device=groups.device)
    members = xp.astype(groups == numbers[:, None], xp.float64)
    return members if weight is None else members * weight


def whitened_distances(block: Block, centres: Array, axes: Array) -> Any:
    """`|axes @ (x - centre)| ** 2`: one value a row for each centre and its matrix of axes."""
    xp = namespace(block.dense())
    pairs = zip(centres, axes, strict=True)
    lengths = [xp.sum(block.centred(centre).matvec(own) ** 2, axis=0) for centre, own in pairs]
    return xp.stack(lengths) + 0 * xp.sum(block.dense(), axis=1)  # NaN shows even with no axes
