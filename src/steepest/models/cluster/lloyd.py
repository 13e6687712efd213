"""Lloyd's algorithm: give each row to its nearest centre, then move each centre to its mean."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array, to_host
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.solvers.result import Stop
from steepest.core.statistics.groups import weight_by_group
from steepest.core.statistics.moments import reject_overflow
from steepest.core.statistics.sums import Sums
from steepest.models.cluster import _lloyd_kernels as kernels
from steepest.models.cluster.centres import Centres, no_slack, unlabelled

# A running mean that is off by more of its cluster's radius has been spoilt by rounding
_MOST_DRIFT = 1e-7


@dataclass
class Clustering:
    """`shift` is the last step's sum of squared moves, over the variance within clusters."""

    centres: Array
    rows: Rows  # With the column "label"
    inertia: float
    found: int
    steps: int
    stop: Stop
    shift: float


class _Farthest(NamedTuple):
    """Up to `most` rows that are farthest from their centres, in that order."""

    errors: Array
    rows: Array
    labels: Array
    weight: Array
    most: int

    @classmethod
    def of(cls, centres: Centres, most: int, batch: Batch) -> "_Farthest":
        errors = to_host(centres.errors(batch.X, batch.columns["label"]))
        cut = np.partition(errors, -most)[-most] if most < len(errors) else -np.inf
        index = np.flatnonzero(errors >= cut)
        index = index[np.argsort(-errors[index], kind="stable")[:most]]
        labels, weight = batch.columns["label"], batch.weighted(batch.X.filled(1.0))
        labels, weight = to_host(labels)[index], to_host(weight)[index]
        return cls(errors[index], batch.X.rows_at(index), labels, weight, most)

    def merge(self, other: "_Farthest") -> "_Farthest":
        errors, rows, labels, weight = map(np.concatenate, zip(self[:4], other[:4], strict=True))
        kept = np.argsort(-errors, kind="stable")[: self.most]
        return _Farthest(errors[kept], rows[kept], labels[kept], weight[kept], self.most)


class _Clusters:
    """Rows with labels, and each cluster's running weight and mean."""

    def __init__(self, rows: Rows, start: Array) -> None:
        self.rows = rows.with_column("label", unlabelled).with_column("slack", no_slack)
        self.means = start
        self.weight, self.count = np.zeros(len(start)), np.zeros(len(start))

    def assign(self, centres: Array, loss: Array) -> tuple[float, float]:
        """Move rows to their nearest centres. Returns how many moved, and their squared error."""
        sparse = self.rows.is_sparse
        step = partial(Centres(centres, sparse).reassign, loss=loss, means=self.means)
        (sums, tally), self.rows = self.rows.update(step, quadratic=sparse)
        arrivals, error, is_spoilt = kernels.advance(
            self.means, sums, sparse, tally, self.weight, self.count
        )
        if not math.isfinite(error):
            reject_overflow(self.rows)
        if is_spoilt:
            self.recount(self.means)
        else:
            self.means = sums
        return arrivals, error

    def recount(self, about: Array) -> Array:
        """Find the means afresh, and return each cluster's sum of squares `about` a point."""
        sums, squares, self.weight[:] = self.rows.reduce(
            lambda batch: spread(batch, batch.columns["label"], about),
            quadratic=self.rows.is_sparse,
        )
        self.means = moved(about, sums, self.weight)
        return squares

    def refilled(self, centres: Array) -> Array:
        """The means, with the rows farthest from `centres` given to the empty clusters."""
        empty = np.flatnonzero(self.count == 0)
        taken = self.rows.reduce(
            partial(_Farthest.of, Centres(centres, self.rows.is_sparse), len(empty))
        )
        means, weight, count = self.means.copy(), self.weight.copy(), self.count.copy()
        for place in np.flatnonzero(taken.errors > 0):
            row, giver, share = taken.rows[place], taken.labels[place], taken.weight[place]
            if count[giver] > 1 and weight[giver] > share:
                count[giver] -= 1
                weight[giver] -= share
                means[giver] -= (row - means[giver]) * share / weight[giver]
                means[empty[place]] = row
            elif count[giver] > 1:
                means[empty[place]] = row
        return means

    def variance(self, start: Array, error: float) -> float:
        """The columns' mean variance, from the first step's error."""
        total = self.weight.sum()
        within = error - self.weight @ _squared_lengths(self.means - start)
        between = self.weight @ _squared_lengths(self.means - self.weight @ self.means / total)
        return float((max(float(within), 0.0) + between) / total / start.shape[1])


def lloyd(
    rows: Rows, start: Array, max_iter: int, tol: float, watch: Callable[[Array], bool]
) -> Clustering:
    """Stop when no row changes cluster, or the squared moves are within `tol` of the variance."""
    clusters, centres = _Clusters(rows, start), start
    loss, enough, shift = np.zeros(len(start)), 0.0, 0.0
    stop, squares, steps, corrected = Stop.MAX_ITER, None, 0, False
    while steps < max_iter and stop is Stop.MAX_ITER:
        steps += 1
        arrivals, error = clusters.assign(centres, loss)
        if steps == 1 and tol:
            enough = tol * clusters.variance(start, error)
        if not arrivals:
            squares = clusters.recount(centres)
            drift = clusters.weight * _squared_lengths(clusters.means - centres)
            sound = (drift <= _MOST_DRIFT**2 * squares).all()
            if sound or (corrected and clusters.count.all()):
                stop = Stop.CONVERGED
                break
        corrected = squares is not None
        new = clusters.refilled(centres) if 0 in clusters.count.tolist() else clusters.means
        loss = np.empty(len(new))  # A new one: work that is done twice may still need the last
        centres, shift, squares = new, kernels.slack_lost(centres, new, loss), None
        if watch(centres):
            stop = Stop.CALLBACK
        elif shift <= enough:
            stop = Stop.CONVERGED
    if squares is None:  # The labels must be those of the last centres
        clusters.assign(centres, loss)
        squares = clusters.recount(centres)
    inertia = float(squares.sum())
    shift *= clusters.weight.sum() * centres.shape[1] / (inertia or np.inf)
    found = int(np.count_nonzero(clusters.count))
    return Clustering(centres, clusters.rows, inertia, found, steps, stop, shift)


def spread(batch: Batch, labels: Array, centres: Array) -> Sums:
    """For each cluster, the sum of `x - centre`, the sum of its squared lengths, and the weight."""
    sums, squares = batch.X.group_spread(labels, centres, batch.weight)
    weight = weight_by_group(labels, len(centres), batch.weight)
    return Sums((sums, squares.sum(axis=1), weight))


def moved(points: Array, sums: Array, weight: Array) -> Array:
    return points + sums / np.where(weight > 0, weight, np.inf)[:, None]


def _squared_lengths(vectors: Array) -> Array:
    return np.vecdot(vectors, vectors)
