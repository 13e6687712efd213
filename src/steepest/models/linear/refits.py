"""Estimates that alternate with an ordinary fit: a dispersion, and Firth's correction."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import digamma

from steepest.core.arrays import Array, beside, namespace
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.solvers.linear_systems import Factor
from steepest.core.solvers.result import Result, Stop
from steepest.core.statistics.sums import Sums
from steepest.models.linear.cost import Average, LinearCost
from steepest.models.linear.families import Binomial, Family, NegativeBinomial, Poisson, on_counts

# Fits these rows with this family, perhaps from these parameters
Fit = Callable[[Rows, Family, Array | None], tuple[LinearCost, Result]]

_MOST_ROUNDS = 500


def fit_negative_binomial(fit: Fit, rows: Rows, warm: Array | None) -> tuple[LinearCost, Result]:
    """Maximise the likelihood over the coefficients and the dispersion, in turn.

    The two are orthogonal, so a few rounds suffice. The family comes back as Poisson if the counts
    vary no more than Poisson's do.
    """
    cost, result = fit(rows, Poisson(), warm)
    dispersion = 0.0
    for _ in range(_MOST_ROUNDS):
        previous, dispersion = dispersion, _best_dispersion(cost, result.point, dispersion)
        if abs(dispersion - previous) <= 1e-8 * dispersion:
            return cost, result
        family = NegativeBinomial(dispersion) if dispersion else Poisson()
        cost, result = fit(rows, family, _parameters(cost, result))
    return cost, result.stopped(Stop.MAX_ITER)


def _best_dispersion(cost: LinearCost, point: Array, near: float) -> float:
    from scipy.optimize import brentq  # Slow to import, and seldom needed

    rows = cost.rows.with_column("mean", lambda batch: cost.family.mean(cost.eta(batch, point)[1]))

    def moments(batch: Batch) -> Sums:
        y, mean = batch.y, batch.columns["mean"]
        return Sums((batch.total((y - mean) ** 2 - y), batch.total(y**2), batch.total(y)))

    def slope(log_dispersion: float) -> float:
        size = math.exp(-log_dispersion)

        def summarise(batch: Batch) -> Sums:
            y, mean = batch.y, batch.columns["mean"]
            gammas = on_counts(lambda count: digamma(count + size) - digamma(size), y)
            logs = namespace(mean).log1p(mean / size)
            return Sums((batch.total(logs - gammas + (y - mean) / (size + mean)),))

        return rows.reduce(summarise)[0]

    excess, squares, total = rows.reduce(moments)
    negligible = math.log(1e-5 * total / squares)  # Adds this share to the variance
    if excess <= 0 and not near:
        return 0.0
    low = high = math.log(near or excess / squares)
    while slope(low) <= 0:
        low -= 0.5
        if low < negligible:
            return 0.0
    while slope(high) > 0:
        high += 0.5
    return math.exp(brentq(slope, low, high, xtol=1e-10))


def fit_firth(fit: Fit, rows: Rows, fit_intercept: bool) -> tuple[LinearCost, Result]:
    """Logistic regression under Jeffreys' prior, which is finite even with separation.

    It is an ordinary fit in which each row gains half a success and half a failure, times its
    leverage (Firth, 1993). Leverages depend on the fit, so the two take turns.
    """
    family, centre = Binomial(), rows.typical_row() * fit_intercept
    plain = LinearCost(rows, family, Average.of(rows, family), 0.0, centre, fit_intercept)
    point, warm = np.zeros(plain.size), None
    for _ in range(_MOST_ROUNDS):
        hessian = plain.hessian(point)
        cost, result = fit(_with_prior_rows(plain, point, hessian), family, warm)
        warm = _parameters(cost, result)
        previous, point = point, plain.point_from(warm)
        if (point - previous) @ hessian @ (point - previous) < 1e-18:
            break
    else:
        result.stop = Stop.MAX_ITER
    result.points = [plain.point_from(cost.parameters_of(each)) for each in result.points]
    result.point, result.costs[-1] = point, plain.evaluate(point)[0]
    return plain, result


def _with_prior_rows(cost: LinearCost, point: Array, hessian: Array) -> Rows:
    root = Factor(hessian * cost.average.weight).inverse_root().T

    def leverage(batch: Batch) -> Array:
        block, eta = cost.eta(batch, point)
        whitened = block.matvec(root[:, :-1]) + beside(eta, root[:, -1:])
        lengths = namespace(eta).sum(whitened**2, axis=0)
        return batch.weighted(cost.family.information(eta) * lengths)

    def trials(batch: Batch) -> Array:
        return batch.columns["leverage"] + (1.0 if batch.weight is None else batch.weight)

    def share(batch: Batch) -> Array:
        return (batch.weighted(batch.y) + batch.columns["leverage"] / 2) / trials(batch)

    rows = cost.rows.with_column("leverage", leverage)
    return rows.with_column("y", share).with_column("weight", trials)


def _parameters(cost: LinearCost, result: Result) -> Array:
    return cost.parameters_of(result.point)[None]
