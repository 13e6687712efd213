"""The assignment step of k-means as matrix products: for a GPU, and to test the kernels by."""

import numpy as np

from steepest.core.arrays import Array, as_floats, beside, namespace, to_host
from steepest.core.engine.block import Batch, Block
from steepest.core.engine.plain import membership
from steepest.core.statistics.sums import Sums


def nearest(block: Block, centres: Array) -> tuple[Array, Array]:
    """Each row's nearest centre, and its squared distance from it."""
    origin = np.median(centres, axis=0)
    gaps = centres - origin
    closeness = block.centred(origin).matvec(gaps)
    closeness -= beside(closeness, np.vecdot(gaps, gaps)[:, None] / 2)
    xp = namespace(closeness)
    labels = xp.astype(xp.argmax(closeness, axis=0), xp.int32)
    return labels, errors(block, centres, labels)


def errors(block: Block, centres: Array, labels: Array) -> Array:
    return namespace(labels).sum(_gaps(block, centres, labels) ** 2, axis=1)


def reassign(batch: Batch, centres: Array, means: Array) -> Sums:
    """Update the column "label". The totals are those of `_lloyd_kernels.reassign_dense`."""
    old, (new, error) = batch.columns["label"], nearest(batch.X, centres)
    xp, moves = namespace(new), as_floats(new != old)
    arrive, leave = (membership(labels, len(centres), moves) for labels in (new, old))
    sums = batch.weighted(arrive) @ _gaps(batch.X, means, new)
    sums -= batch.weighted(leave) @ _gaps(batch.X, means, xp.clip(old, 0, None))
    lines = (batch.weighted(arrive - leave), arrive - leave, arrive, arrive * batch.weighted(error))
    old[...] = new
    return Sums((to_host(sums), to_host(xp.stack([xp.sum(line, axis=1) for line in lines]))))


def _gaps(block: Block, centres: Array, labels: Array) -> Array:
    xp = namespace(labels)
    return block.dense() - xp.take(beside(labels, centres), xp.astype(labels, xp.int64), axis=0)
