"""The assignment step of k-means as matrix products: for a GPU, and to test the kernels by."""

import numpy as np

from steepest.core.arrays import Array, beside, namespace, to_host
from steepest.core.engine.block import Batch, Block
from steepest.core.engine.plain import membership
from steepest.core.statistics.sums import Sums


def nearest(block: Block, centres: Array) -> Array:
    origin = np.median(centres, axis=0)
    gaps = centres - origin
    closeness = block.centred(origin).matvec(gaps)
    closeness -= beside(closeness, np.vecdot(gaps, gaps)[:, None] / 2)
    xp = namespace(closeness)
    return xp.astype(xp.argmax(closeness, axis=0), xp.int32)


def errors(points: Array, centres: Array, labels: Array) -> Array:
    """Each point's squared distance from the centre that it is labelled with."""
    return namespace(labels).sum(_gaps(points, centres, labels) ** 2, axis=1)


def reassign(batch: Batch, centres: Array, means: Array) -> Sums:
    """Update the column "label". The totals are those of `_lloyd_kernels.reassign_dense`."""
    labels, found = batch.columns["label"], nearest(batch.X, centres)
    xp = namespace(labels)
    (moved,) = xp.nonzero(found != labels)
    given = batch.X.dense(), labels, found, batch.weighted(batch.X.filled(1.0))
    points, old, new, weight = (xp.take(values, moved, axis=0) for values in given)
    labels[...] = found
    arrive, leave = (membership(own, len(centres)) for own in (new, old))
    sums = arrive @ (_gaps(points, means, new) * weight[:, None])
    sums -= leave @ (_gaps(points, means, xp.clip(old, 0, None)) * weight[:, None])
    ones, error = xp.ones_like(weight), weight * errors(points, centres, new)
    tally = xp.stack((weight, ones, ones, error)) @ arrive.T
    tally[:2, :] -= xp.stack((weight, ones)) @ leave.T
    return Sums((to_host(sums), to_host(tally)))


def _gaps(points: Array, centres: Array, labels: Array) -> Array:
    xp = namespace(labels)
    return points - xp.take(beside(labels, centres), xp.astype(labels, xp.int64), axis=0)
