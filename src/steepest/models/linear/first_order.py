"""The course's gradient descent for a linear model: batch, stochastic and mini-batch."""

import math
from dataclasses import dataclass

import numpy as np

from steepest.core.arrays import Array
from steepest.core.solvers.descent import DivergenceError, Epoch, descend
from steepest.core.solvers.result import Result, Watch
from steepest.core.statistics.moments import Moments
from steepest.models.linear._kernels import descend_rows
from steepest.models.linear.cost import LinearCost


@dataclass
class Descent:
    """`rate` is used on the features as they are; None acts as if they were standardised.

    `batch_size` is None for batch descent.
    """

    cost: LinearCost
    moments: Moments
    rate: float | None
    batch_size: int | None
    shuffler: np.random.Generator

    def run(self, point: Array, tol: float, max_iter: int, watch: Watch | None) -> Result:
        cost = self.cost
        units = self._units(cost.spread(self.moments))
        # Progress is judged about the mean, wherever the steps are measured from
        gap = self.moments.mean - cost.centre if cost.fit_intercept else 0.0
        standard = (
            self._units(np.append(self.moments.variance, 1.0)) if cost.fit_intercept else units
        )

        def steepness(gradient: Array) -> float:
            centred = gradient.reshape(cost.shape).copy()
            centred[..., :-1] -= centred[..., -1:] * gap
            return float((centred**2 * standard).sum())

        return descend(
            cost.evaluate,
            steepness,
            cost.start_at(point),
            rate=self.rate,
            units=np.tile(units, cost.family.outputs),
            epoch=None if self.batch_size is None else self._epoch(self.batch_size),
            tol=tol,
            max_iter=max_iter,
            floor=cost.floor(0.0),
            watch=watch,
        )

    def run_once(self, point: Array, rows_seen: float) -> Result:
        """One pass over rows that are part of a stream. A picked rate falls as rows go by."""
        cost = self.cost
        batch_size = self.batch_size or cost.rows.n_rows
        start, epoch = cost.start_at(point), self._epoch(batch_size)
        result = Result.starting(point, start.cost)
        steps_seen = rows_seen / (batch_size + len(cost.centre))
        rate = self.rate or 1 / math.sqrt(1 + steps_seen / 20)
        for _ in range(60):
            moved = epoch(point, rate)
            new_cost = cost.evaluate(moved)[0]
            if new_cost <= (1e6 if self.rate else 1.5) * abs(start.cost) + cost.floor(0.0):
                result.record(moved, new_cost)
                break
            if self.rate:
                raise DivergenceError(rate, result, new_cost)
            rate /= 2
        return result

    def _units(self, spread: Array) -> Array:
        """One over each parameter's curvature: the step that standardising would give it."""
        curvature = self.cost.typical_curvature * spread + self.cost.penalty
        units = 1 / np.where(curvature > 0, curvature, np.inf)
        units[-1] *= self.cost.fit_intercept
        return units

    def _epoch(self, batch_size: int) -> Epoch:
        cost, rows = self.cost, self.cost.rows.held()  # They are visited in a random order
        batch_size = min(batch_size, rows.n_rows)
        if self.rate is None:
            # A row's step shortens its own error by the sum of its squared standardised features
            units = self._units(cost.spread(self.moments)) * 0.5 / (1 + cost.size / batch_size)
        else:
            units = np.append(np.ones(rows.n_features), cost.fit_intercept)
        mean_weight = cost.average.weight / rows.n_rows

        def epoch(point: Array, rate: float) -> Array:
            theta = point.reshape(cost.family.outputs, -1).copy()
            for batch in rows.take(self.shuffler.permutation(rows.n_rows)).batches():
                count = batch.X.shape[0]
                filled = count / (batch_size * math.ceil(count / batch_size))
                descend_rows(
                    *batch.X.centred(cost.centre).stored_rows(),
                    np.asarray(batch.y, np.float64),
                    batch.weighted(np.full(count, 1 / mean_weight)),
                    batch.columns.get("offset", np.zeros(count)),
                    cost.family.compiled,
                    float(cost.family.parameter),
                    batch_size,
                    rate * units,
                    1 - rate * filled * units * cost.penalty,
                    theta,
                )
            return theta.ravel()

        return epoch
