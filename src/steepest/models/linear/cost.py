"""The cost J of a linear model, and its derivatives, as sums over rows."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from steepest.core.arrays import EPSILON, Array, flipped, namespace
from steepest.core.engine.block import Batch, Block
from steepest.core.engine.rows import Rows
from steepest.core.solvers.line_search import Trial
from steepest.core.statistics.moments import Moments, column_moments, reject_overflow
from steepest.core.statistics.sums import Greatest, Sums
from steepest.models.linear.families import Family, LogLink
from steepest.models.linear.passes import linear_scores, slope_totals


@dataclass
class Average:
    """What the targets alone tell: the model that gives every row the average."""

    weight: float
    eta: Array  # Infinite if every target lies at one extreme
    least_loss: float  # The mean loss of a perfect fit

    @classmethod
    def of(cls, rows: Rows, family: Family) -> "Average":
        multiplies = isinstance(family, LogLink)

        def summarise(batch: Batch) -> Sums:
            least, offset = family.least_loss(batch.y), batch.columns.get("offset")
            if offset is not None and multiplies:
                offset = family.mean(offset)
            totals = (0.0 if values is None else batch.total(values) for values in (least, offset))
            return Sums((batch.total_weight(), family.target_total(batch), *totals))

        weight, target, least, offset = rows.reduce(summarise)
        eta = family.link(np.asarray(target / weight))
        if rows.has("offset"):
            eta = eta - (np.log(offset / weight) if multiplies else offset / weight)
        return cls(weight, eta, least / weight)


@dataclass
class LinearCost:
    """J = mean(loss - least loss) + sum(ridge * coef ** 2) / 2.

    A point is the coefficients and then the value of eta at `centre`, for each output in turn.
    Measuring from a centre amid the rows keeps columns that lie far from zero from cancelling.
    Without an intercept, the centre and that last entry stay zero.
    """

    rows: Rows
    family: Family
    average: Average
    ridge: Array | float
    centre: Array
    fit_intercept: bool
    lasso: float = 0.0  # The weight of sum(abs(coef)), which is not smooth: its solver adds it
    is_sample: bool = False  # Whether the rows were drawn from many more

    def __post_init__(self) -> None:
        width, outputs = self.rows.n_features, self.family.outputs
        self.shape = (width + 1,) if outputs == 1 else (outputs, width + 1)
        self.size = outputs * (width + 1)
        self.penalty = np.zeros(width + 1)
        self.penalty[:-1] = self.ridge
        self.is_penalised = bool(self.lasso or self.penalty.any())

    @functools.cached_property
    def moments(self) -> Moments:
        return column_moments(self.rows)

    @functools.cached_property
    def typical_curvature(self) -> float:
        eta = np.atleast_1d(self.average.eta)
        return float(self.family.information(eta).mean())

    def spread(self, moments: Moments) -> Array:
        """The mean square of each centred feature, and 1 for the intercept."""
        return np.append(moments.variance + (moments.mean - self.centre) ** 2, 1.0)

    def point_of(self, coef: Array | float, intercept: Array | float) -> Array:
        theta = np.zeros(self.shape)
        theta[..., :-1] = coef
        if self.fit_intercept:
            theta[..., -1] = intercept + theta[..., :-1] @ self.centre
        return theta.ravel()

    def point_from(self, parameters: Array) -> Array:
        """The inverse of `parameters_of`."""
        theta = parameters.reshape(self.shape)
        return self.point_of(theta[..., 1:], theta[..., 0])

    def parameters_of(self, points: Array) -> Array:
        """The intercept and then the coefficients, for one point or for a stack of them."""
        theta = points.reshape(*points.shape[:-1], *self.shape)
        intercept = theta[..., -1] - theta[..., :-1] @ self.centre
        if self.lasso and self.family.outputs > 1:  # Without it, they sum to zero already
            intercept = intercept - intercept.mean(axis=-1, keepdims=True)
        return np.concatenate((intercept[..., None], theta[..., :-1]), axis=-1)

    def eta(self, batch: Batch, point: Array) -> tuple[Block, Array]:
        """The batch's centred block, and its rows' eta."""
        block = batch.X.centred(self.centre)
        eta, offset = linear_scores(block, point.reshape(self.shape)), batch.columns.get("offset")
        return block, eta if offset is None else eta + offset

    def evaluate(self, point: Array) -> tuple[float, Array]:
        """The cost and its gradient."""
        loss, gradient = self._slope_totals(self.rows, point)
        pull = (self.penalty * point.reshape(self.shape)).ravel()
        cost = loss / self.average.weight - self.average.least_loss + 0.5 * float(pull @ point)
        return cost, gradient / self.average.weight + pull

    def start_at(self, point: Array) -> Trial:
        """A solver's first point. This is where NaN in the rows comes to light."""
        start = Trial(point, *self.evaluate(point))
        if not math.isfinite(start.cost + start.gradient @ start.gradient):
            reject_overflow(self.rows)
        return start

    def repenalised(self, trial: Trial, before: "LinearCost") -> Trial:
        """A trial of a cost that differs from this one only in its penalty, with no pass."""
        pull = ((self.penalty - before.penalty) * trial.point.reshape(self.shape)).ravel()
        return Trial(
            trial.point, trial.cost + 0.5 * float(pull @ trial.point), trial.gradient + pull
        )

    def floor(self, null_cost: float) -> float:
        """A cost that counts as nothing, so that a perfect fit can stop."""
        rounding = EPSILON * self.typical_curvature * (1 + float(np.max(self.average.eta**2)))
        return 0.01 * abs(null_cost) + rounding

    def hessian(self, point: Array) -> Array:
        def summarise(batch: Batch) -> Sums:
            block, eta = self.eta(batch, point)
            return Sums((self.family.hessian(batch, block, self.family.curvature(batch.y, eta)),))

        return self.complete_hessian(self.rows.reduce(summarise, quadratic=True)[0])

    def complete_hessian(self, total: Array) -> Array:
        """The Hessian of the cost, from that of the total loss."""
        hessian, outputs = total / self.average.weight, self.family.outputs
        size = len(self.penalty)
        if not math.isfinite(hessian.trace()):
            reject_overflow(self.rows)
        if outputs > 1:
            # Adding one vector to every class changes no probability. Curvature in that direction
            # makes the matrix regular, and leaves alone the steps, which sum to zero over classes
            stiffness = hessian.diagonal().reshape(self.shape).min(axis=0) / outputs
            stiffness[:-1] *= not self.lasso  # The L1 norm prefers a sum other than zero
            hessian += np.tile(np.diag(stiffness), (outputs, outputs))
        hessian.reshape(-1)[:: self.size + 1].reshape(self.shape)[...] += self.penalty
        if not self.fit_intercept:
            hessian[size - 1 :: size] = hessian[:, size - 1 :: size] = 0.0
        return hessian

    def curved_rows(self, point: Array) -> Rows:
        """The rows with their curvature at this point, for `hessian_times`."""

        def curvature(batch: Batch) -> Array:
            return flipped(self.family.curvature(batch.y, self.eta(batch, point)[1]))

        return self.rows.with_column("curvature", curvature)

    def hessian_times(self, curved_rows: Rows, vector: Array) -> Array:
        product = self._slope_totals(curved_rows, vector, curved=True)[1] / self.average.weight
        return product + (self.penalty * vector.reshape(self.shape)).ravel()

    def mean_class_hessian(self, curved_rows: Rows) -> Array:
        """For softmax: the mean of the Hessian's diagonal blocks."""

        def summarise(batch: Batch) -> Sums:
            chances = batch.columns["curvature"]
            curvature = namespace(chances).mean(chances * (1 - chances), axis=1)
            return Sums((batch.X.centred(self.centre).gram(batch.weighted(curvature)),))

        hessian = curved_rows.reduce(summarise, quadratic=True)[0] / self.average.weight
        if not self.fit_intercept:
            hessian[-1] = hessian[:, -1] = 0.0
        return hessian + np.diag(self.penalty)

    def largest_change(self, step: Array) -> float:
        """The furthest that this step moves any row's eta."""

        def summarise(batch: Batch) -> Greatest:
            change = linear_scores(batch.X.centred(self.centre), step.reshape(self.shape))
            return Greatest(float(namespace(change).max(abs(change))))

        return self.rows.reduce(summarise).value

    def _slope_totals(self, rows: Rows, point: Array, curved: bool = False) -> tuple[float, Array]:
        theta = point.reshape(self.shape)
        loss, totals = slope_totals(
            rows, self.family, self.centre, theta, curved=curved, is_sample=self.is_sample
        )
        if not self.fit_intercept:
            totals[..., -1] = 0.0
        return loss, totals.ravel()
