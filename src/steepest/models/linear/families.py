"""The distributions of a generalised linear model, as functions of eta = intercept + x . coef.

Each `loss` is the negative log-likelihood of one row, less terms that hold only y. `slope` and
`curvature` are its first two derivatives in eta.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from steepest.core.arrays import Array, as_floats, beside, namespace, to_host
from steepest.core.engine.block import Batch, Block
from steepest.core.engine.plain import membership
from steepest.core.statistics.groups import weight_by_group
from steepest.models.linear import _kernels, _pass_kernels

_TINY = 1e-300
# Up to here, a product for each pair of classes would spend its time in calls
_MOST_CELLS_FOR_ONE_PRODUCT = 100_000


class Family:
    """A distribution with one eta a row."""

    outputs = 1
    # Whether y has an extreme that eta can only approach, so that a fit may have no optimum
    can_separate = False
    # Whether the mean alone sets the variance
    has_fixed_dispersion = False
    # The same slope inside compiled loops: a code and one parameter
    compiled: ClassVar[int]
    parameter = 0.0
    # Its code in the fused pass, if that knows it
    fused: ClassVar[int | None] = None

    def mean(self, eta: Array) -> Array:
        raise NotImplementedError

    def link(self, mean: Array) -> Array:
        raise NotImplementedError

    def loss_and_slope(self, y: Array, eta: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def information(self, eta: Array) -> Array:
        """The curvature that y has on average."""
        raise NotImplementedError

    def curvature(self, y: Array, eta: Array) -> Array:
        return self.information(eta)

    def least_loss(self, y: Array) -> Array | None:
        """The loss where the mean equals y, or None if that is 0."""
        return None

    def log_constant(self, y: Array) -> Array | None:
        """The log-likelihood plus the loss, or None if that is 0."""
        return None

    def target_total(self, batch: Batch) -> Array | float:
        return batch.total(as_floats(batch.y))

    def curve(self, curvature: Array, change: Array) -> Array:
        """The change of slope for a change of eta."""
        return curvature * change

    def hessian(self, batch: Batch, block: Block, curvature: Array) -> Array:
        """The Hessian of the batch's total loss in (coef, intercept)."""
        return block.gram(batch.weighted(curvature))


class Gaussian(Family):
    """Least squares."""

    compiled = _kernels.GAUSSIAN

    def mean(self, eta: Array) -> Array:
        return eta

    def link(self, mean: Array) -> Array:
        return mean

    def loss_and_slope(self, y: Array, eta: Array) -> tuple[Array, Array]:
        error = eta - y
        return 0.5 * error * error, error

    def information(self, eta: Array) -> Array:
        return namespace(eta).ones_like(eta)


class Bernoulli(Family):
    """Logistic regression: y is 0 or 1, and the mean is the sigmoid of eta."""

    can_separate = has_fixed_dispersion = True
    compiled, fused = _kernels.BINOMIAL, _pass_kernels.LOGISTIC

    def mean(self, eta: Array) -> Array:
        return 1 / (1 + namespace(eta).exp(-eta))

    def link(self, mean: Array) -> Array:
        return np.log(mean) - np.log1p(-mean)

    def loss_and_slope(self, y: Array, eta: Array) -> tuple[Array, Array]:
        # Written around the smaller of the two probabilities, which is exact far into the tails
        xp = namespace(eta)
        odds = xp.exp(-xp.abs(eta))
        half = xp.copysign(beside(eta, 0.5), eta)
        miss = half + 0.5 - as_floats(y)
        return miss * eta + xp.log1p(odds), miss - 2 * half * odds / (1 + odds)

    def information(self, eta: Array) -> Array:
        xp = namespace(eta)
        odds = xp.exp(-xp.abs(eta))
        return odds / (1 + odds) ** 2


class Binomial(Bernoulli):
    """The same for a share of successes, weighted by the number of trials."""

    def least_loss(self, y: Array) -> Array:
        return -_x_log_x(y) - _x_log_x(1 - y)


class LogLink(Family):
    """A distribution whose mean is exp(eta), and so always positive."""

    def mean(self, eta: Array) -> Array:
        return namespace(eta).exp(eta)

    def link(self, mean: Array) -> Array:
        return np.log(mean)


class Poisson(LogLink):
    """Counts whose variance is the mean."""

    can_separate = has_fixed_dispersion = True
    compiled, parameter, fused = _kernels.POWER, 1.0, _pass_kernels.POISSON

    def loss_and_slope(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return mean - y * eta, mean - y

    def information(self, eta: Array) -> Array:
        return self.mean(eta)

    def least_loss(self, y: Array) -> Array:
        return y - _x_log_x(y)

    def log_constant(self, y: Array) -> Array:
        return -on_counts(lambda count: gammaln(count + 1), y)


class Gamma(LogLink):
    """Positive amounts whose spread is in proportion to the mean."""

    compiled, parameter = _kernels.POWER, 2.0

    def loss_and_slope(self, y: Array, eta: Array) -> tuple[Array, Array]:
        ratio = self.curvature(y, eta)
        return ratio + eta, 1 - ratio

    def information(self, eta: Array) -> Array:
        return namespace(eta).ones_like(eta)

    def curvature(self, y: Array, eta: Array) -> Array:
        return y * self.mean(-eta)

    def least_loss(self, y: Array) -> Array:
        return 1 + namespace(y).log(y)


class Tweedie(LogLink):
    """The variance is in proportion to mean ** power. Between 1 and 2: amounts with exact zeros."""

    compiled = _kernels.POWER

    def __init__(self, power: float) -> None:
        self.parameter, self.can_separate = power, power < 2

    def loss_and_slope(self, y: Array, eta: Array) -> tuple[Array, Array]:
        power, (rising, falling) = self.parameter, self._terms(y, eta)
        return rising / (2 - power) - falling / (1 - power), rising - falling

    def information(self, eta: Array) -> Array:
        return self.mean((2 - self.parameter) * eta)

    def curvature(self, y: Array, eta: Array) -> Array:
        power, (rising, falling) = self.parameter, self._terms(y, eta)
        observed = (2 - power) * rising + (power - 1) * falling
        # Above power 2 the loss is not convex, and Newton's method needs a positive curvature
        return observed if power < 2 else namespace(eta).maximum(observed, 0.5 * rising)

    def least_loss(self, y: Array) -> Array:
        power = self.parameter
        return y ** (2 - power) / ((2 - power) * (power - 1))

    def _terms(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return self.information(eta), y * self.mean((1 - self.parameter) * eta)


class NegativeBinomial(LogLink):
    """Counts whose variance is mean + dispersion * mean ** 2."""

    can_separate = has_fixed_dispersion = True
    compiled = _kernels.NEGATIVE_BINOMIAL

    def __init__(self, dispersion: float) -> None:
        self.parameter = dispersion

    def loss_and_slope(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        extra = self.parameter * mean
        loss = (y + 1 / self.parameter) * namespace(eta).log1p(extra) - y * eta
        return loss, (mean - y) / (1 + extra)

    def information(self, eta: Array) -> Array:
        return 1 / (self.mean(-eta) + self.parameter)

    def curvature(self, y: Array, eta: Array) -> Array:
        extra = self.parameter * self.mean(eta)
        return self.information(eta) * (1 + self.parameter * y) / (1 + extra)

    def least_loss(self, y: Array) -> Array:
        return (y + 1 / self.parameter) * namespace(y).log1p(self.parameter * y) - _x_log_x(y)

    def log_constant(self, y: Array) -> Array:
        size = 1 / self.parameter
        return on_counts(
            lambda k: gammaln(k + size) - gammaln(size) - gammaln(k + 1) - k * math.log(size), y
        )


@dataclass
class Softmax(Family):
    """Several classes: y is a class's number, and eta has a row for each class."""

    outputs: int
    can_separate = has_fixed_dispersion = True
    compiled, fused = _kernels.SOFTMAX, _pass_kernels.SOFTMAX

    def mean(self, eta: Array) -> Array:
        xp = namespace(eta)
        odds = xp.exp(eta - xp.max(eta, axis=0))
        odds /= xp.sum(odds, axis=0)
        return odds

    def link(self, mean: Array) -> Array:
        return np.log(mean) - np.log(mean).mean()

    def loss_and_slope(self, y: Array, eta: Array) -> tuple[Array, Array]:
        xp = namespace(eta)
        truth = membership(y, self.outputs)
        eta = eta - xp.max(eta, axis=0)
        odds = xp.exp(eta)
        total = xp.sum(odds, axis=0)
        return xp.log(total) - xp.sum(eta * truth, axis=0), odds / total - truth

    def information(self, eta: Array) -> Array:
        """The probabilities p, which stand for the matrix diag(p) - p p'."""
        return self.mean(eta)

    def target_total(self, batch: Batch) -> Array:
        return weight_by_group(batch.y, self.outputs, batch.weight)

    def curve(self, curvature: Array, change: Array) -> Array:
        return curvature * (change - namespace(change).sum(curvature * change, axis=0))

    def hessian(self, batch: Batch, block: Block, curvature: Array) -> Array:
        """The pairs of classes give the rest by sums, where a difference would cancel."""
        classes, size = np.arange(self.outputs), block.shape[1] + 1
        if block.shape[0] and _is_same_for_all_rows(curvature):  # As it is at the usual start
            chances = to_host(curvature[:, 0])
            pairs = np.outer(chances, chances) * (classes[:, None] != classes)
            hessian = -pairs[:, None, :, None] * block.gram(batch.weight)[:, None]
        elif block.shape[0] * size * self.outputs <= _MOST_CELLS_FOR_ONE_PRODUCT:
            rows = np.ones((size, block.shape[0]))
            rows[:-1] = to_host(block.dense()).T
            if batch.weight is not None:
                rows *= np.sqrt(to_host(batch.weight))
            spread = (to_host(curvature)[:, None] * rows).reshape(self.outputs * size, -1)
            hessian = -(spread @ spread.T).reshape(self.outputs, size, self.outputs, size)
            hessian[classes, :, classes] = 0.0
        else:
            hessian = np.zeros((self.outputs, size, self.outputs, size))
            for a, b in itertools.combinations(range(self.outputs), 2):
                gram = block.gram(batch.weighted(curvature[a, :] * curvature[b, :]))
                hessian[a, :, b] = hessian[b, :, a] = -gram
        hessian[classes, :, classes] = -hessian.sum(axis=2)
        return hessian.reshape(self.outputs * size, -1)


def _is_same_for_all_rows(values: Array) -> bool:
    if float(values[0, 0]) != float(values[0, -1]):
        return False
    return bool(namespace(values).all(values == values[:, :1]))


def on_counts(function: Callable[[Array], Array], y: Array) -> Array:
    """`function(y)`, computed once for each value where y holds small whole numbers."""
    values = to_host(y)  # The standard has no gamma functions
    top = float(values.max())
    if top < len(values) / 4 and np.array_equal(counts := values.astype(np.intp), values):
        return beside(y, function(np.arange(top + 1))[counts])
    return beside(y, function(values))


def _x_log_x(x: Array) -> Array:
    return x * namespace(x).log(x + _TINY)
