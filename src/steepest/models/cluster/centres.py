"""Centres, laid out for finding each row's nearest."""

import math
from functools import cached_property

import numpy as np

from steepest.core.arrays import Array, namespace
from steepest.core.engine.block import Batch, Block, median_of_three
from steepest.core.engine.dense import NO_EXTRA, NO_WEIGHT
from steepest.core.engine.intrinsics import LANES, aligned_zeros
from steepest.core.statistics.sums import Sums
from steepest.models.cluster import _lloyd_kernels as kernels
from steepest.models.cluster import _strip_kernels as strip_kernels
from steepest.models.cluster import plain_steps as plain


def unlabelled(batch: Batch) -> Array:
    if batch.X.is_compiled:
        return np.full(batch.X.shape[0], -1, np.int32)
    labels = batch.X.filled(-1.0)
    return namespace(labels).astype(labels, namespace(labels).int32)


def no_slack(batch: Batch) -> Array:
    return batch.X.filled(0.0)


class Centres:
    """Points to measure rows against; `sparse` says how the rows are stored."""

    def __init__(self, points: Array, sparse: bool) -> None:
        self.points, self._sparse = points, sparse
        self._layout = self._as_panels() if sparse else self._as_screen()

    def reassign(self, batch: Batch, loss: Array, means: Array) -> Sums:
        """Update the columns "label" and "slack", and total the changes in sums and tallies."""
        if not batch.X.is_compiled:
            return plain.reassign(batch, self.points, means)
        sums, state = np.zeros(means.shape), batch.columns
        weight = NO_WEIGHT if batch.weight is None else batch.weight
        tally = self._search(batch.X, loss, state["label"], state["slack"], weight, means, sums)
        return Sums((sums, tally))

    def nearest(self, batch: Batch) -> Array:
        """Each row's nearest centre; or -1 throughout, if some distance is not finite."""
        if not batch.X.is_compiled:
            labels = plain.nearest(batch.X, self.points)
            errors = self.errors(batch.X, labels)
            return labels if math.isfinite(namespace(errors).sum(errors)) else unlabelled(batch)
        labels, loss = unlabelled(batch), np.zeros(1)
        tally = self._search(batch.X, loss, labels, no_slack(batch), NO_WEIGHT, NO_EXTRA, NO_EXTRA)
        return labels if math.isfinite(tally[kernels.ERROR, 0]) else unlabelled(batch)

    def errors(self, block: Block, labels: Array) -> Array:
        """Each row's squared distance to the centre that it is labelled with."""
        if not block.is_compiled:
            return plain.errors(block.dense(), self.points, labels)
        out = np.empty(len(labels))
        if self._sparse:
            kernels.sparse_errors(*block.stored_rows(), self.points, self._layout[1], labels, out)
        else:
            kernels.dense_errors(*block.stored_matrix(), self.points, labels, out)
        return out

    def distances(self, block: Block, is_single: bool = False) -> Array:
        """A row of distances for each row, in float32 if `is_single`."""
        if not block.is_compiled:
            squares = block.distances(self.points, self._ones).T
            xp = namespace(squares)
            return xp.astype(xp.sqrt(squares), xp.float32 if is_single else xp.float64)
        dtype = np.float32 if is_single else np.float64
        if self._sparse:
            return np.sqrt(np.maximum(block.distances(self.points, self._ones), 0).T, dtype=dtype)
        out: Array = np.empty((block.shape[0], len(self.points)), dtype)
        strip_kernels.distances(*block.stored_matrix(), self.points, out)
        return out

    def _search(
        self,
        block: Block,
        loss: Array,
        labels: Array,
        slack: Array,
        weight: Array,
        means: Array,
        sums: Array,
    ) -> Array:
        tally = np.zeros((4, len(self.points)))
        given = (self.points, *self._layout, loss, labels, slack, weight)
        if self._sparse:
            kernels.reassign_sparse(*block.stored_rows(), *given, sums, tally)
        else:
            kernels.reassign_dense(*block.stored_matrix(), *given, means, sums, tally)
        return tally

    def _as_screen(self) -> tuple[Array, Array, float]:
        points, screen = self.points, np.empty(self.points.shape, np.float32)
        origin = median_of_three(points[0], points[len(points) // 2], points[-1])
        return screen, origin, kernels.lay_out_screen(points, origin, screen)

    def _as_panels(self) -> tuple[Array, Array, float]:
        (count, width), norms = self.points.shape, np.vecdot(self.points, self.points)
        scale = math.ldexp(1.0, -math.frexp(math.sqrt(norms.max()))[1])
        screen = aligned_zeros(width, -(-count // kernels.PANEL) * LANES).view(np.float32)
        kernels.transpose(self.points, scale, screen)
        return screen, norms, scale

    @cached_property
    def _ones(self) -> Array:
        return np.ones(self.points.shape)
