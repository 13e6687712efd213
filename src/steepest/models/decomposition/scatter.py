"""The scatter of the centred rows: gathered in one pass, or applied without being formed."""

import functools
import math

import numpy as np

from steepest.core.arrays import Array, to_host
from steepest.core.engine.block import Batch
from steepest.core.engine.dense import in_own_precision
from steepest.core.engine.rows import Rows
from steepest.core.statistics.moments import Moments, column_moments, reject_overflow
from steepest.core.statistics.root import Root
from steepest.core.statistics.sums import Sums
from steepest.errors import InputError

# The most cells that a model writes out to solve exactly: 2 GB
MOST_CELLS = 1 << 28
# A total with more cells than this is too dear to merge after every small tile
_MOST_CELLS_TO_MERGE = 1 << 15


def moments_of(rows: Rows) -> Moments:
    require_room(rows.n_features, rows.n_features)
    moments = rows.reduce(lambda batch: Moments.of(batch.X, batch.weight), quadratic=True)
    return moments.require_finite(rows)


def rough_moments_of(rows: Rows) -> Moments:
    """From products in the rows' own precision, which may have overflowed."""
    require_room(rows.n_features, rows.n_features)
    return rows.reduce(
        lambda batch: Moments.of(in_own_precision(batch.X), batch.weight), quadratic=True
    )


def root_of(rows: Rows, earlier: Root | Moments | None = None) -> Root:
    """The root of the scatter of these rows and any earlier ones."""
    if rows.n_rows > rows.n_features:
        root = Root.from_moments(moments_of(rows), rows)
    else:
        require_room(rows.n_rows, rows.n_features)
        batch = rows.gather()
        root = Root.of(batch.X.dense(), batch.weight)
        if not math.isfinite(np.vdot(root.triangle, root.triangle)):
            reject_overflow(rows)
    if earlier is None:
        return root
    return (earlier if isinstance(earlier, Root) else Root.from_moments(earlier)).merge(root)


def require_room(height: int, width: int) -> None:
    if height * width > MOST_CELLS:
        raise InputError(
            f"This needs a {height:,} x {width:,} matrix ({8e-9 * height * width:,.0f} GB). Reduce "
            "the columns first with `PCA(n_components=100).fit`, which takes any number of them."
        )


def _weights(batch: Batch) -> Array:
    return batch.columns["weight"]


class Centred:
    """C, the rows less their mean and times the roots of their weights. C'C is the scatter.

    Several vectors at once are the rows of an array.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows, self.columns = rows, column_moments(rows)

    @functools.cached_property
    def roots(self) -> Array | None:
        return np.sqrt(to_host(self.rows.map(_weights))) if self.rows.has("weight") else None

    def project(self, axes: Array) -> Array:
        """`axes @ C.T`."""
        axes, mean = np.asfortranarray(axes), self.columns.mean
        scores = to_host(self.rows.map(lambda batch: batch.X.centred(mean).matvec(axes).T)).T
        return scores if self.roots is None else scores * self.roots

    def combine(self, mixes: Array) -> Array:
        """`mixes @ C`."""
        mixes, mean = mixes if self.roots is None else mixes * self.roots, self.columns.mean
        (totals,) = self.rows.with_values("y", mixes.T).reduce(
            lambda batch: Sums([batch.X.centred(mean).rmatvec(batch.y.T)]),
            quadratic=self._is_large(mixes),
        )
        return totals

    def times_scatter(self, axes: Array) -> Array:
        """`axes @ C.T @ C`, in one pass."""
        axes = np.asfortranarray(axes)

        def summarise(batch: Batch) -> Sums:
            block = batch.X.centred(self.columns.mean)
            return Sums([block.rmatvec(batch.weighted(block.matvec(axes)))])

        return self.rows.reduce(summarise, quadratic=self._is_large(axes))[0]

    def _is_large(self, vectors: Array) -> bool:
        return len(vectors) * self.rows.n_features > _MOST_CELLS_TO_MERGE
