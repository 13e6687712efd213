"""Standard errors from the curvature of the likelihood at its maximum."""

import math

import numpy as np
from scipy.special import chdtrc

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.solvers.linear_systems import Factor
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.root import Root
from steepest.core.statistics.sums import Sums
from steepest.models.linear.cost import LinearCost
from steepest.models.linear.families import Gaussian, Poisson
from steepest.models.linear.normal_equations import Solution
from steepest.models.linear.summary import Inference

PENALISED = "a penalty biases the coefficients toward zero. For inference, fit without one"
TOO_WIDE = "there are too many columns for the rows, or to invert their covariance"

_REDUNDANT = (
    "A term with no standard error is constant, or a combination of others: the rows cannot tell "
    "its effect from theirs."
)


def for_least_squares(
    rows: Rows, solution: Solution, statistic: Root | Moments, fit_intercept: bool, count: float
) -> Inference:
    """`count` is the number of observations behind the statistic."""
    root, undetermined = solution.inverse_root, solution.undetermined
    if root is None or undetermined is None:
        return Inference.withheld(TOO_WIDE)
    width, weight = rows.n_features, statistic.weight
    freedom = count - root.shape[1] - fit_intercept
    if freedom <= 0:
        return Inference.withheld("there are no more rows than terms, so the noise is unknown")
    lever = statistic.mean[:width] @ root
    unit = np.empty(width + 1)
    unit[0], unit[1:] = 1 / weight + lever @ lever, (root * root).sum(axis=1)
    notes = []
    if undetermined.any():
        unit[1:][undetermined] = np.nan
        if statistic.mean[:width][undetermined].any():
            unit[0] = np.nan
        notes.append(_REDUNDANT)
    noise = solution.cost / freedom
    statistics = {"observations": count, "residual_degrees_of_freedom": freedom}
    if len(noise) == 1:
        total = (
            statistic.scatter[-1, -1]
            if isinstance(statistic, Moments)
            else statistic.triangle[:, -1] @ statistic.triangle[:, -1]
        ) + (not fit_intercept) * weight * statistic.mean[-1] ** 2
        statistics["residual_standard_deviation"] = math.sqrt(noise[0])
        statistics["r_squared"] = float(1 - solution.cost[0] / total)
    return Inference(np.sqrt(noise[:, None] * unit), freedom, statistics, notes)


def observations(rows: Rows) -> float:
    """Whole-number weights count as repeated rows; others say how precise each row is."""
    if not rows.has("weight"):
        return float(rows.n_rows)

    def summarise(batch: Batch) -> Sums:
        return Sums((batch.total_weight(), batch.total(batch.columns["weight"] % 1)))

    weight, fractions = rows.reduce(summarise)
    return float(rows.n_rows) if fractions else weight


def for_likelihood(cost: LinearCost, point: Array, value: float, *, errors: bool) -> Inference:
    """One more pass, at the optimum `point` of an unpenalised cost that has this `value`."""
    family, rows, weight = cost.family, cost.rows, cost.average.weight

    def summarise(batch: Batch) -> Sums:
        block, eta = cost.eta(batch, point)
        information, pearson = family.information(eta), 0.0
        if not family.has_fixed_dispersion:
            pearson = batch.total(family.loss_and_slope(batch.y, eta)[1] ** 2 / information)
        constants = family.log_constant(batch.y)
        constant = 0.0 if constants is None else batch.total(constants)
        return Sums((family.hessian(batch, block, information), pearson, constant))

    hessian, pearson, constant = rows.reduce(summarise, quadratic=True)
    factor = Factor(cost.complete_hessian(hessian))
    # Softmax has one output too many, and its classes are compared with the first
    outputs, free = family.outputs, max(family.outputs - 1, 1)
    terms = (
        factor.rank * free // outputs if errors else free * (rows.n_features + cost.fit_intercept)
    )
    count = observations(rows)
    statistics = {"observations": count, "deviance": 2 * weight * value}
    dispersion = 1.0
    if family.has_fixed_dispersion:
        statistics["log_likelihood"] = constant - weight * (value + cost.average.least_loss)
        gain = 2 * weight * (_null_cost(cost) - value)
        if cost.fit_intercept and terms > free and math.isfinite(gain):
            statistics["likelihood_ratio_p_value"] = float(chdtrc(terms - free, max(gain, 0.0)))
    elif count > terms:
        dispersion = statistics["dispersion"] = pearson / (count - terms)
    else:
        return Inference.withheld("there are no more rows than terms, so the noise is unknown")
    if not errors:
        return Inference(statistics=statistics)
    root = cost.parameters_of(factor.inverse_root().T).reshape(-1, outputs, rows.n_features + 1)
    root = root[:, 1:] - root[:, :1] if outputs > 1 else root
    standard_errors = np.sqrt((root**2).sum(axis=0) * dispersion / weight)
    open_ended = factor.undetermined.reshape(outputs, -1).sum(axis=0)[:-1] > 0
    if open_ended.any():
        standard_errors[:, 1:][:, open_ended] = np.nan
        if cost.moments.mean[open_ended].any():
            standard_errors[:, 0] = np.nan
    freedom = count - terms if isinstance(family, Gaussian) else None
    return Inference(standard_errors, freedom, statistics, [_REDUNDANT] * bool(open_ended.any()))


def _null_cost(cost: LinearCost) -> float:
    """The cost of the best model with an intercept alone, or NaN where it has no closed form."""
    family, average = cost.family, cost.average
    if cost.rows.has("offset"):
        exact = isinstance(family, Poisson)
        return cost.evaluate(cost.point_of(0.0, average.eta))[0] if exact else math.nan
    eta = np.atleast_1d(average.eta)
    mean = family.mean(eta)
    # The loss is linear in y, so its mean is the loss of the mean target
    loss = -mean @ np.log(mean) if family.outputs > 1 else family.loss_and_slope(mean, eta)[0][0]
    return float(loss) - average.least_loss
