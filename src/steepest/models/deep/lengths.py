"""Sequences sorted into a few lengths, since each padded length has to be compiled."""

import numpy as np

from steepest.core.arrays import Array
from steepest.models.deep.batches import Bucket

_SHORTEST_TO_PREDICT = 32
_SHORTEST_TO_SPLIT = 24
_ROWS_TO_PREDICT = 32
_MOST_TOKENS = 1 << 13  # Of sources and targets, in a batch
_MOST_TOKEN_PAIRS = 1 << 21  # Attention has a weight for each


def training_buckets(lengths: Array, batch_size: int) -> list[Bucket]:
    """`lengths` has a row for each pair. Those under a quarter of the longest go apart."""
    longer = lengths.max(axis=1).clip(_SHORTEST_TO_SPLIT)
    levels = np.log2(longer.max() / longer) // 2
    buckets = []
    for level in np.unique(levels):
        rows = np.flatnonzero(levels == level)
        shape = tuple(map(_rounded_up, lengths[rows].max(axis=0).tolist()))
        size = min(batch_size, _room(shape))
        if len(rows) < len(lengths):  # A few stray rows must not fill whole batches
            size = min(size, 1 << (len(rows).bit_length() - 1))
        buckets.append(Bucket(rows, size, shape))
    return buckets


def prediction_buckets(lengths: Array) -> list[Bucket]:
    """A row's own lengths decide its bucket, so its answer does not depend on the other rows."""
    powers = np.ceil(np.log2(lengths.clip(_SHORTEST_TO_PREDICT))).astype(int)
    shapes, kinds = np.unique(1 << powers, axis=0, return_inverse=True)
    return [
        Bucket(np.flatnonzero(kinds == kind), min(_ROWS_TO_PREDICT, _room(shape)), shape)
        for kind, shape in enumerate(map(tuple, shapes.tolist()))
    ]


def _rounded_up(length: int) -> int:
    """To 8, 12, 16, 24, 32, 48, 64, ..."""
    step = 1 << max(2, length.bit_length() - 2)
    return max(8, step * -(-length // step))


def _room(shape: tuple[int, ...]) -> int:
    return max(1, min(_MOST_TOKENS // sum(shape), _MOST_TOKEN_PAIRS // int(np.prod(shape))))
