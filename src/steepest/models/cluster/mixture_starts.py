"""Where EM starts: k-means in several kinds of unit, each tried for a few steps on a sample."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.rows import Rows
from steepest.core.engine.threads import run_tasks
from steepest.core.statistics.groups import Form, GroupMoments, member_of_each
from steepest.core.statistics.moments import column_moments
from steepest.models.cluster.centres import Centres
from steepest.models.cluster.covariances import Constraint, local_spread
from steepest.models.cluster.em import Climb, climb
from steepest.models.cluster.gaussians import Mixture
from steepest.models.cluster.starts import Sample, representative, sample_size, seed_draws

# The floor, as a share of a column's local variance: by default, and beside a `reg_covar`
_FLOOR = 1e-7
_FLOOR_FOR_ROUNDING = 1e-12
_ROWS_PER_COLUMN = 10
_TRIAL_STEPS = 10
_SAMPLE_STEPS = 200
_SAMPLE_TOL = 1e-5
_AUTOMATIC_STARTS = 5
_CHEAP_WORK = 2e4  # Products in a step, below which starts and their steps are doubled
_WORK_FOR_THREADS = 1e6


class Starter:
    """A sample of the rows, the constraint that their scale sets, and mixtures to start from."""

    def __init__(
        self,
        rows: Rows,
        count: int,
        form: str,
        reg_covar: float | None,
        random: np.random.Generator,
    ) -> None:
        self._count, self._random, self._all = count, random, rows
        cells = count * rows.n_features if form == "full" else 0
        self._size = max(sample_size(count), _ROWS_PER_COLUMN * cells)
        # The floor must not depend on the seed or the count, or likelihoods could not be compared
        even = rows.sample(2 * sample_size(1)).gather()
        self._deviation = np.sqrt(column_moments(rows).variance)
        self.constant = np.flatnonzero(self._deviation == 0)
        self._spread, steps = local_spread(even.X.dense(), even.weight, self._deviation)
        floor = self._spread**2 * (_FLOOR if reg_covar is None else _FLOOR_FOR_ROUNDING)
        if form == "spherical":
            floor[:] = np.mean(floor[self._deviation > 0] if self._deviation.any() else floor)
        self.constraint = Constraint(form, np.maximum(floor, 1e-300), reg_covar or 0.0, steps)

    def best(self, method: str, starts: int | None) -> Mixture:
        """The likeliest start, not counting what it gains by collapse."""
        if self._count == 1:
            return self._from_labels(np.zeros(self._sample.X.shape[0], np.intp))
        rows = MemoryRows(self._sample.X.dense(), self._sample.columns)
        work = rows.n_stored * self._count * (1 if self.constraint.is_diagonal else rows.n_features)
        effort = 2 if work < _CHEAP_WORK else 1
        trials: dict[int, Climb] = {}
        partitions: dict[bytes, Array] = {}

        def attempt(number: int) -> None:
            if number not in trials:
                start = self._from_labels(list(partitions.values())[number])
                steps = effort * _TRIAL_STEPS
                trials[number] = climb(rows, start, self.constraint, steps, _SAMPLE_TOL)

        for number, labels in enumerate(self._labellings(method), 1):
            partitions.setdefault(_name_of(labels, self._count), labels)
            if number == (starts or effort * _AUTOMATIC_STARTS):
                break
            # The clusters are clear if the first three starts agree, and EM has nothing to add
            if number == 3 and len(partitions) == 1 and not starts:
                attempt(0)
                if trials[0].likelihoods[-1] - trials[0].likelihoods[0] < 10 * _SAMPLE_TOL:
                    break
        if work > _WORK_FOR_THREADS:
            run_tasks(attempt, len(partitions))
        else:
            for number in range(len(partitions)):
                attempt(number)
        scores = np.array([self._honest_score(trials[number]) for number in sorted(trials)])
        best = trials[int(np.argmax(scores >= scores.max() - 1e-7))].mixture
        if rows.n_rows < self._all.n_rows:
            best = climb(rows, best, self.constraint, _SAMPLE_STEPS, _SAMPLE_TOL).mixture
        return best

    def around(self, means: Array) -> Mixture:
        """The mixture with these means, and the weight and spread of the rows nearest to each."""
        points = MemoryRows(self._sample.X.dense() / self._units).gather()
        labels = Centres(means / self._units, sparse=False).nearest(points)
        return self._from_labels(np.maximum(labels, 0), spare=1.0)._replace(means=means)

    @cached_property
    def _sample(self) -> Batch:
        return representative(self._all, self._count, self._size, self._random)

    @cached_property
    def _units(self) -> Array:
        if self.constraint.form == "spherical":
            return np.ones(len(self._spread))
        return np.where(self._deviation > 0, self._deviation, 1.0)

    def _labellings(self, method: str) -> Iterator[Array]:
        batch, count, random = self._sample, self._count, self._random
        points = batch.X.dense() - batch.X.typical_row()
        standard = Sample(points / self._units, batch.weight)
        if method == "kmeans":
            yield standard.labels_in_order(standard.best(count, 2, random))
            # Local units stretch the columns that have gaps; whitening parts parallel clusters
            for view in (lambda: points / self._spread, lambda: self._whitened(points)):
                sample = Sample(view(), batch.weight)
                yield sample.labels_in_order(sample.best(count, 1, random))
        while method == "random":
            yield random.permutation(len(points)) % count
        while True:
            draws, by_error = seed_draws(random, 1, count)[0], method != "random_from_data"
            # Not the best of several rows for each centre: those starts would be too alike
            yield standard.labels_in_order(standard.seeded(draws[:, :1].copy(), by_error, steps=0))

    def _whitened(self, points: Array) -> Array:
        if self.constraint.is_diagonal:
            return points / np.sqrt(self._units * self._spread)
        weight = np.ones(len(points)) if self._sample.weight is None else self._sample.weight
        shares = weight / weight.sum()
        gaps = (points - shares @ points) * np.sqrt(shares)[:, None]
        covariance = gaps.T @ gaps
        covariance += np.diag(1e-3 * np.maximum(self._units**2, covariance.diagonal()))
        return points @ self.constraint.factors(covariance[None])[0]

    def _from_labels(self, labels: Array, spare: float = 0.0) -> Mixture:
        """Each group's Gaussian. One without rows gets the columns' spread, and `spare` rows."""
        batch, diagonal = self._sample, self.constraint.is_diagonal
        form: Form = "diagonal" if diagonal else "separate"
        groups = GroupMoments.of(batch.X, labels, self._count, batch.weight, form)
        scatter = groups.squares[:, None] if groups.scatter is None else groups.scatter
        weights, means, empty = groups.weight, groups.mean, groups.weight == 0
        covariances = scatter / weights[:, None, None]
        if empty.any():
            covariances[empty] = self._deviation**2 if diagonal else np.diag(self._deviation**2)
            means[empty] = means[weights.argmax()]
            weights[empty] = spare * weights.sum() / len(labels)
        return self.constraint.estimated(weights / weights.sum(), means, covariances)

    def _honest_score(self, trial: Climb) -> float:
        mixture = trial.mixture
        return trial.likelihoods[-1] - mixture.weights @ self.constraint.collapse(mixture)


def _name_of(labels: Array, count: int) -> bytes:
    """The same for two labellings that differ only in their numbering."""
    return member_of_each(labels, count)[labels].tobytes()
