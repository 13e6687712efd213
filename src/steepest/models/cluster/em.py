"""Expectation-maximisation, with leaps that are kept only if they raise the likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.core.solvers.result import Stop
from steepest.core.statistics.moments import reject_overflow
from steepest.models.cluster import _mixture_kernels as kernels
from steepest.models.cluster.covariances import Constraint
from steepest.models.cluster.gaussians import Mixture

_PLAIN_STEPS_FIRST = 2
_LEAP_GROWTH = 4
# The step after a leap can gain little with much left to gain, so several are judged together
_STEPS_JUDGED = 4
_NEGLIGIBLE = 1e-4  # This share of `tol` ends the climb in one step


@dataclass
class Climb:
    """The last mixture, and the mean log-likelihood of each one from the start to it."""

    mixture: Mixture
    likelihoods: list[float] = field(default_factory=list)
    stop: Stop = Stop.MAX_ITER

    @property
    def steps(self) -> int:
        return len(self.likelihoods) - 1


def em_step(rows: Rows, mixture: Mixture, constraint: Constraint) -> tuple[float, Mixture]:
    """The mixture's mean log-likelihood, and the mixture after one step."""
    likelihood, totals, sums, scatter = rows.reduce(
        constraint.densities(mixture).expect, quadratic=not constraint.is_diagonal
    )
    if not math.isfinite(likelihood):
        reject_overflow(rows)
    means, covariances, whole = mixture.means.copy(), mixture.covariances.copy(), totals.sum()
    kernels.about_new_means(totals / whole, sums / whole, scatter / whole, means, covariances)
    return float(likelihood / whole), constraint.estimated(totals / whole, means, covariances)


def climb(
    rows: Rows,
    start: Mixture,
    constraint: Constraint,
    max_iter: int,
    tol: float,
    watch: Callable[[Mixture], bool] = lambda _: False,
) -> Climb:
    """Step until the mean log-likelihood gains less than `tol`. With 0, every step is plain EM."""
    likelihood, following = em_step(rows, start, constraint)
    result, before, longest = Climb(start, [likelihood]), None, float(_LEAP_GROWTH)
    history = result.likelihoods
    while result.steps < max_iter and result.stop is Stop.MAX_ITER:
        new = None
        if before is not None and tol and result.steps >= _PLAIN_STEPS_FIRST:
            new, length = _leap((before, result.mixture, following), constraint, longest)
            if new is not None:  # One step first undoes the overshoot in the fast directions
                new = em_step(rows, new, constraint)[1]
                likelihood, after = em_step(rows, new, constraint)
                new = new if likelihood > history[-1] else None
            if new is None:
                longest = max(length / 2, 2.0)
            elif length == longest:
                longest *= _LEAP_GROWTH
        before = None
        if new is None:
            before, new = result.mixture, following
            likelihood, after = em_step(rows, new, constraint)
            if likelihood <= history[-1] and not constraint.added:  # Only rounding is left
                result.stop = Stop.CONVERGED
                history.append(history[-1])
                break
        result.mixture, following = new, after
        history.append(likelihood)
        if watch(new):
            result.stop = Stop.CALLBACK
        elif _has_levelled(history, tol):
            result.stop = Stop.CONVERGED
    return result


def _has_levelled(history: list[float], tol: float) -> bool:
    if len(history) > _STEPS_JUDGED and abs(history[-1] - history[-1 - _STEPS_JUDGED]) < tol:
        return True
    return abs(history[-1] - history[-2]) < tol * _NEGLIGIBLE


def _leap(
    steps: tuple[Mixture, Mixture, Mixture], constraint: Constraint, longest: float
) -> tuple[Mixture | None, float]:
    """Where three successive mixtures are heading (Varadhan and Roland's SQUAREM), if anywhere."""
    start, spread = steps[0], steps[0].covariances
    deviation = np.sqrt(spread[:, 0] if constraint.is_diagonal else spread.diagonal(0, 1, 2))
    left = deviation if constraint.is_diagonal else deviation[:, :, None]
    squares = deviation[:, None] * (left[:, None] if constraint.is_diagonal else left)
    units = _flat(Mixture(np.ones(len(spread)), deviation, squares))
    first, second, third = map(_flat, steps)
    move = second - first
    bend = third - second - move
    length = min(float(np.linalg.norm(move / units) / np.linalg.norm(bend / units)), longest)
    if not length > 1:
        return None, 1.0
    point, count = first + 2 * length * move + length**2 * bend, len(spread)
    weights, means = point[:count], point[count : count + start.means.size].reshape(count, -1)
    covariances = point[-spread.size :].reshape(spread.shape)
    if weights.min() < 0 or not constraint.exceeds(covariances, constraint.floor / 2).all():
        return None, length
    return Mixture(weights / weights.sum(), means, constraint.floored(covariances)), length


def _flat(mixture: Mixture) -> Array:
    return np.concatenate([part.ravel() for part in mixture])
