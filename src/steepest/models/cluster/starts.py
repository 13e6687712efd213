"""Where k-means starts: the best of several trials on a sample, with its mistakes mended."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.intrinsics import aligned
from steepest.core.engine.lanes import STRIP
from steepest.core.engine.rows import Rows
from steepest.core.engine.threads import run_tasks
from steepest.core.statistics.groups import member_of_each
from steepest.core.statistics.moments import reject_overflow
from steepest.core.statistics.sums import Sums
from steepest.models.cluster import _start_kernels as kernels
from steepest.models.cluster.centres import Centres
from steepest.models.cluster.lloyd import moved, spread

_FEWEST_SAMPLED = 4000
_SAMPLED_PER_CLUSTER = 50
_TRIAL_STEPS = 25
_MOST_TRIALS = 10
# Rows x clusters x columns: for all trials together, and the least that is worth threads
_TRIAL_WORK = 2e6
_WORK_FOR_THREADS = 1e5
# A wider sparse sample is searched in its leading directions
_WIDEST_WRITTEN_OUT = 300
# Up to this many rows of far more columns are searched in the space that they span
_MOST_ROWS_TURNED = 600
# Removing a centre costs up to this many times less than its worth, once the others have moved
_WORTH_RECOVERED = 4


class Trial(NamedTuple):
    inertia: float
    centres: Array
    labels: Array
    worth: Array


class Sample:
    """Weighted points, in an order of their own.

    So neither the rows' order, nor repeats in place of weights, changes what a seed draws. With
    `may_turn`, only the trials' labels are of use: their centres may be in other coordinates.
    """

    def __init__(self, points: Array, weight: Array | None, *, may_turn: bool = False) -> None:
        slant = np.cos(np.arange(1.0, points.shape[1] + 1))
        gaps = np.subtract(points, points[0], dtype=np.float64, order="C")
        self.order = (gaps @ slant).argsort()
        if may_turn and len(points) <= min(_MOST_ROWS_TURNED, points.shape[1] // 3):
            gaps += points[0] - points[self.order[len(points) // 2]]
            self.points = _in_their_span(gaps, self.order)
        else:
            self.points = points.take(self.order, axis=0, out=gaps, mode="wrap")
            self.points -= points[self.order[len(points) // 2]]
        self.weight = np.ones(len(points)) if weight is None else weight[self.order]
        self._strips = _as_strips(self.points)

    def seeded(self, draws: Array, by_error: bool = True, steps: int = _TRIAL_STEPS) -> Trial:
        """k-means from rows picked by `draws`, which has a few uniform numbers a cluster."""
        centres = np.empty((len(draws), self.points.shape[1]))
        kernels.plus_plus(self.points, self._strips, self.weight, draws, by_error, centres)
        return self.settled(centres, steps)

    def settled(self, centres: Array, steps: int = _TRIAL_STEPS) -> Trial:
        labels, worth = np.empty(len(self.points), np.intp), np.empty(len(centres))
        given = (self.points, self._strips, self.weight)
        return Trial(kernels.settle(*given, steps, centres, labels, worth), centres, labels, worth)

    def best(
        self, count: int, trials: int | None, random: np.random.Generator, by_error: bool = True
    ) -> Trial:
        """The best of some trials, mended. By default there are fewer as they get dearer."""
        work = self.points.size * count
        trials = trials or min(max(2 * int(_TRIAL_WORK / work / 2), 2), _MOST_TRIALS)
        draws, results = seed_draws(random, trials, count), {}

        def attempt(number: int) -> None:
            results[number] = self.seeded(draws[number], by_error)

        if work > _WORK_FOR_THREADS:
            run_tasks(attempt, trials)
        else:
            for number in range(trials):
                attempt(number)
        least = min(trial.inertia for trial in results.values()) * (1 + 1e-9)
        # Rounding must not choose between trials that found the same clusters
        first = min((n for n, trial in results.items() if trial.inertia <= least), default=0)
        return self.mended(results[first])

    def mended(self, trial: Trial) -> Trial:
        """Move centres from where they are least missed to clusters that gain most by a split.

        Lloyd's steps cannot do that, and with many clusters hardly any start is free of the need.
        """
        count = most = len(trial.centres)
        while most and 0 < trial.inertia < math.inf:
            centres, swaps = self._swapped(trial, most)
            if not swaps:
                break
            new = self.settled(centres)
            if new.inertia > trial.inertia * (1 - 0.05 / count):
                most = swaps // 4 or int(swaps > 1)
            if new.inertia < trial.inertia * (1 - 1e-9):
                trial = new
        return trial

    def labels_in_order(self, trial: Trial) -> Array:
        """The trial's labels, for the points as they were given."""
        labels = np.empty_like(trial.labels)
        labels[self.order] = trial.labels
        return labels

    def _swapped(self, trial: Trial, most: int) -> tuple[Array, int]:
        old, (count, width) = trial.centres, trial.centres.shape
        halves, gain = np.zeros((count, 2, width)), np.zeros(count)
        kernels.split(self.points, self.weight, old, trial.labels, halves, gain)
        centres, swaps, used = old.copy(), 0, set[int]()
        spare = trial.worth.argsort(kind="stable").tolist()
        for wide in (-gain).argsort(kind="stable").tolist():
            if wide in used:
                continue
            idle = next((g for g in spare if g != wide and g not in used), None)
            if idle is None or swaps == most or gain[wide] * _WORTH_RECOVERED <= trial.worth[idle]:
                break
            centres[wide], centres[idle] = old[wide] + halves[wide]
            neighbours = np.square(old - old[idle]).sum(axis=1).argpartition(1)[:2]
            used.update((wide, idle, *neighbours.tolist()))  # Its neighbour takes over its rows
            swaps += 1
        return centres, swaps


def _in_their_span(points: Array, order: Array) -> Array:
    """The points in this order, as far apart as they were, in no more columns than rows."""
    products = np.nan_to_num(points @ points.T)[np.ix_(order, order)]
    root, pivots, rank, _ = lapack.dpstrf(products)
    return np.ascontiguousarray(np.triu(root)[: max(rank, 1)].T[pivots.argsort()])


def _as_strips(points: Array) -> Array:
    count, width = points.shape
    whole, rest = divmod(count, STRIP)
    strips = aligned((whole + bool(rest)) * width * STRIP, np.float64).reshape(-1, width, STRIP)
    strips[:whole] = points[: whole * STRIP].reshape(whole, STRIP, width).mT
    strips[whole:, :, :rest] = points[whole * STRIP :].T
    return strips.reshape(-1, STRIP)


def seed_draws(random: np.random.Generator, trials: int, count: int) -> Array:
    return random.random((trials, count, 4 if count < 20 else 8))


def find_start(
    rows: Rows, count: int, trials: int | None, random: np.random.Generator, by_error: bool
) -> Array:
    """Centres from which Lloyd's algorithm should find every clear cluster."""
    batch = representative(rows, count, sample_size(count), random)
    return _centres_of(rows, batch, count, trials, random, by_error)


def sample_size(count: int) -> int:
    return max(_FEWEST_SAMPLED, _SAMPLED_PER_CLUSTER * count)


def representative(rows: Rows, count: int, size: int, random: np.random.Generator) -> Batch:
    """All the rows, or a weighted sample that also covers small, distant clusters."""
    if rows.n_rows <= 2 * size:
        return rows.gather()
    # Half is drawn evenly, and half by the distance from rough centres
    rough = _centres_of(rows, rows.sample(size // 4).gather(), count, 1, random, True)
    centres = Centres(rough, rows.is_sparse)
    rows = rows.with_column("error", lambda batch: centres.errors(batch.X, centres.nearest(batch)))
    error, weight = rows.reduce(
        lambda batch: Sums((batch.total(batch.columns["error"]), batch.total_weight()))
    )
    if not math.isfinite(error):
        reject_overflow(rows)

    def chance(batch: Batch) -> Array:
        return batch.weighted(batch.columns["error"] / (error or 1.0) + 1 / weight)

    step = (2 if error else 1) / size
    drawn, times = rows.draw(chance, (np.arange(size) + random.random(size)) * step)
    batch = drawn.gather()
    return Batch(batch.X, {"weight": batch.weighted(times * step / chance(batch))})


def _centres_of(
    rows: Rows,
    batch: Batch,
    count: int,
    trials: int | None,
    random: np.random.Generator,
    by_error: bool,
) -> Array:
    projected = rows.is_sparse and rows.n_features > max(_WIDEST_WRITTEN_OUT, 2 * count)
    points = _leading_coordinates(batch, count, random) if projected else batch.X.dense()
    sample = Sample(points, batch.weight, may_turn=True)
    trial = sample.best(count, trials, random, by_error)
    if not math.isfinite(trial.inertia):
        reject_overflow(rows)
    labels = sample.labels_in_order(trial)
    # About one of its own rows, the mean of a cluster of equal rows is exact
    centres = batch.X.rows_at(member_of_each(labels, count))
    sums, _, weight = spread(batch, labels, centres)
    return moved(centres, sums, weight)


def _leading_coordinates(batch: Batch, count: int, random: np.random.Generator) -> Array:
    """The rows along their few widest directions, which is where the centres lie."""
    height = batch.X.shape[0]
    weight = np.ones(height) if batch.weight is None else batch.weight
    block = batch.X.centred(batch.X.rmatvec(weight) / weight.sum())
    axes = block.rmatvec(random.standard_normal((min(count + 8, 128), height)) * np.sqrt(weight))
    for _ in range(3):
        coordinates = np.linalg.qr(np.nan_to_num(block.matvec(axes).T * np.sqrt(weight)[:, None]))[
            0
        ]
        axes = block.rmatvec(coordinates.T * np.sqrt(weight))
    lengths, turn = np.linalg.eigh(np.nan_to_num(axes @ axes.T))
    kept = lengths > 1e-13 * lengths[-1]
    kept[-1] = True
    return block.matvec(axes).T @ (turn[:, kept] / np.sqrt(np.maximum(lengths[kept], 1e-300)))
