"""Rows dealt into batches of a few fixed shapes, since each shape has to be compiled."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from steepest.core.arrays import Array

_FEWEST_STEPS = 40  # In an epoch


class Bucket(NamedTuple):
    """Rows that are padded to one shape, and go `size` to a batch."""

    rows: Array
    size: int
    shape: tuple[int, ...] = ()

    def among(self, rows: Array) -> "Bucket":
        return self._replace(rows=np.intersect1d(self.rows, rows))


def deal(
    buckets: list[Bucket], weight: Array, random: np.random.Generator
) -> list[tuple[Bucket, Array]]:
    """An epoch of full batches. A row comes up as often as its weight says, to within one."""
    buckets = [bucket for bucket in buckets if len(bucket.rows)]
    totals = np.array([weight[bucket.rows].sum() for bucket in buckets])
    draws = sum(len(bucket.rows) for bucket in buckets) * totals / totals.sum()
    steps = draws / [bucket.size for bucket in buckets]
    steps = np.ceil(steps * max(1.0, _FEWEST_STEPS / steps.sum()) - 1e-9).astype(int)
    batches = []
    for bucket, count in zip(buckets, steps, strict=True):
        rows = random.permutation(bucket.rows)
        ends, wanted = weight[rows].cumsum(), count * bucket.size
        chosen = np.searchsorted(
            ends[:-1], (np.arange(wanted) + random.random()) / wanted * ends[-1]
        )
        batches += [(bucket, b) for b in random.permutation(rows[chosen]).reshape(-1, bucket.size)]
    return [batches[k] for k in random.permutation(len(batches))]


def each_row(buckets: list[Bucket], compute: Callable[[Bucket, Array], Any]) -> list[Any]:
    """What `compute` gives for each row, in their order. A last batch is filled with repeats."""
    found = dict(_computed(buckets, compute))
    return [found[row] for row in sorted(found)]


def _computed(
    buckets: list[Bucket], compute: Callable[[Bucket, Array], Any]
) -> Iterator[tuple[int, Any]]:
    for bucket in buckets:
        for start in range(0, len(bucket.rows), bucket.size):
            rows = bucket.rows[start : start + bucket.size]
            yield from zip(
                rows.tolist(), compute(bucket, np.resize(rows, bucket.size)), strict=False
            )
