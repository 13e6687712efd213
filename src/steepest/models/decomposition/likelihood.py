"""Maximum likelihood for factor analysis, on standardised columns with correlations R.

The model is R = L'L + diag(noise). For given noise variances, the best loadings L come from the
leading eigenvectors of M = R / sqrt(noise noise'). That leaves a smooth cost in the noise alone,
with the same minima that EM creeps towards. Newton's method takes a few steps to get there.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import EPSILON, Array
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.newton import apply_bfgs, remember
from steepest.core.solvers.result import Result, Stop
from steepest.models.decomposition.lanczos import Accuracy, Product, leading_eigen

# The share of a column's variance that stands for no noise at all
FLOOR = 1e-6
# Beyond this many columns, only the leading eigenvectors are worth finding
MOST_FOR_NEWTON = 120
# One step leaves a noise variance at least this share, so that no column hits the floor in haste
_LEAST_KEPT = 0.05
_MOST_GROWTH = 100.0
_NEAR = 0.05  # In each column's share of noise


class Point(NamedTuple):
    """`cost` is log det(model) + trace(R / model), and `slope` its gradient in log(noise)."""

    noise: Array
    cost: float
    slope: Array
    values: Array  # Eigenvalues of M, greatest first
    vectors: Array
    factors: int  # How many of them exceed 1, and so make a factor

    def loadings(self) -> Array:
        strength = np.sqrt(self.values[: self.factors] - 1)
        return strength[:, None] * self.vectors[: self.factors] * np.sqrt(self.noise)

    def unexplained(self) -> Array:
        """The diagonal of the projection off the factors. Its square is the Fisher information."""
        top = self.vectors[: self.factors]
        return np.maximum(1 - np.vecdot(top.T, top.T), 1e-12)

    def trial(self) -> Trial:
        return Trial(self.noise, self.cost, self.slope / self.noise)


class Likelihood:
    """`correlation` is R, or a function that multiplies rows by it."""

    def __init__(self, correlation: Array | Product, size: int, count: int) -> None:
        self._correlation, self.size, self.count = correlation, size, min(count, size)
        self.is_small = not callable(correlation) and (size <= MOST_FOR_NEWTON or size < 8 * count)
        # Each column's noise is at most what regression on all the others leaves of it
        self.ceiling, self.floor = np.full(size, 0.5), np.full(size, FLOOR)
        self.least_cost = -np.inf
        if not callable(correlation):
            root, failed = lapack.dpotrf(correlation)
            left = 1 / lapack.dpotri(root)[0].diagonal() if not failed else np.zeros(1)
            if left.min() > 1e-11:
                self.ceiling, self.floor = left, np.clip(1e-3 * left, 1e-11, FLOOR)
                self.least_cost = 2 * np.log(root.diagonal()).sum() + size

    def usual_start(self) -> Array:
        """Jöreskog's."""
        return (1 - 0.5 * self.count / self.size) * self.ceiling

    def other_starts(self, found: Point, random: np.random.Generator) -> Iterator[Array]:
        """Rival maxima arise where a factor could as well rest on other columns."""
        if not self.is_small or found.cost - self.least_cost < 1e-6 or found.factors < self.count:
            return
        last, beyond = np.append(found.values, 1.0)[[self.count - 1, self.count]]
        if last - 1 > 6 * (beyond - 1) and beyond < 2 and (found.noise > self.floor).all():
            return
        for _ in range(min(8, 200 // self.size)):
            yield self.ceiling * random.uniform(0.1, 1, self.size) ** 2

    def at(self, noise: Array, near: Point | None = None) -> Point:
        values, vectors = self._eigen(1 / np.sqrt(noise), near)
        factors = int((values[: self.count] > 1).sum())
        excess, inverse = values[:factors] - 1, 1 / noise
        cost = np.log(noise).sum() + np.log1p(excess).sum() + (inverse.sum() - excess.sum())
        slope = 1 - inverse + excess @ vectors[:factors] ** 2
        return Point(noise, float(cost), slope, values, vectors, factors)

    @cached_property
    def _start(self) -> Array:
        return np.random.default_rng(0).standard_normal(((self.count + 11) // 8 * 8, self.size))

    def _eigen(self, scale: Array, near: Point | None) -> tuple[Array, Array]:
        R = self._correlation
        if self.is_small:
            values, vectors = np.linalg.eigh(R * scale * scale[:, None])
            return values[::-1], np.ascontiguousarray(vectors.T[::-1])

        def product(block: Array) -> Array:
            return (R(block * scale) if callable(R) else block * scale @ R) * scale

        random, start = np.random.default_rng(1), self._start.copy()
        if near is not None:
            start[: len(near.vectors)] = near.vectors * np.sqrt(near.noise) * scale
        return leading_eigen(product, start, self.count, Accuracy(1e-8), random)[:2]


def maximise(
    likelihood: Likelihood,
    noise: Array,
    tol: float,
    max_iter: int,
    watch: Callable[[Point], bool],
    known: list[Point],
) -> tuple[Point, Result]:
    """Lower the cost, never raising it, until less than `tol` is left to gain.

    Give up on coming near one of the `known` minima, from above.
    """
    floor = likelihood.floor
    here = likelihood.at(np.maximum(noise, floor))
    result = Result(here.noise, [here.cost])
    pairs: deque[tuple[Array, Array]] = deque(maxlen=10)
    while result.steps < max_iter:
        # Steps are shares of each noise variance
        lowest = np.maximum(floor / here.noise, _LEAST_KEPT) - 1
        free = (here.noise > floor) | (here.slope < 0)
        if likelihood.is_small:
            step = _newton_step(here, free, lowest)
        else:
            step = _quasi_newton_step(here, free, lowest, pairs)
        if not here.slope @ step < 0:
            pairs.clear()
            step = _quasi_newton_step(here, free, lowest, pairs)
        # With factors to spare the steps say nothing, but the fit is perfect or the cost is flat
        gain = min(-(here.slope @ step) / 2, here.cost - likelihood.least_cost)
        slope, rounding = np.abs(here.slope * free).max(), 16 * EPSILON * (1 / here.noise).sum()
        is_last = gain <= max(tol, rounding) or slope <= rounding / 16
        there = _search(likelihood, here, step, 1 if is_last else 20)
        if there is None and not is_last:
            if pairs:
                pairs.clear()
                continue
            is_last = min(gain, slope) <= 1000 * rounding
            return here, result.stopped(Stop.CONVERGED if is_last else Stop.STALLED)
        if there is not None:
            if not likelihood.is_small:
                remember(pairs, here.trial(), there.trial())
            here = there
        result.costs.append(here.cost)
        if watch(here):
            return here, result.stopped(Stop.CALLBACK)
        if is_last:
            return here, result.stopped(Stop.CONVERGED)
        if any(here.cost > k.cost and np.abs(here.noise - k.noise).max() < _NEAR for k in known):
            break
    return here, result


def _search(likelihood: Likelihood, here: Point, step: Array, tries: int) -> Point | None:
    for _ in range(tries):
        noise = here.noise * (1 + step)
        noise = np.where(noise < likelihood.floor * (1 + 1e-9), likelihood.floor, noise)
        there = likelihood.at(noise, here)
        if there.cost < here.cost:
            return there
        step = 0.3 * step
    return None


def _quasi_newton_step(
    here: Point, free: Array, lowest: Array, pairs: deque[tuple[Array, Array]]
) -> Array:
    """With many columns the Fisher information is nearly diagonal, and BFGS learns the rest."""
    inverse = free * (here.noise / here.unexplained()) ** 2
    step = apply_bfgs(free * here.slope / here.noise, lambda slope: inverse * slope, pairs)
    return np.clip(-step * free / here.noise, lowest, np.minimum(1 / here.noise - 1, _MOST_GROWTH))


def _newton_step(here: Point, free: Array, lowest: Array) -> Array:
    """Fisher's scoring from afar; nearby, as much of the true curvature as is convex."""
    scale, top = here.unexplained(), here.vectors[: here.factors]
    slope, units = here.slope / scale, np.outer(scale, scale)
    size = np.abs(slope * free).max()
    fisher = (np.eye(len(scale)) - top.T @ top) ** 2 / units
    fisher.flat[:: len(scale) + 1] = 1 + 1e-9 + 0.01 * min(size, 1.0)
    gap = _hessian(here) / units - fisher if size < 0.2 else None
    for share in (0.0,) if gap is None else (1 - 0.1 * size - 1e-8, 0.9, 0.7, 0.4, 0.0):
        curvature = fisher if gap is None else fisher + share * gap
        step = _bounded_minimum(curvature, slope, free, lowest * scale)
        if step is not None:
            return np.minimum(step / scale, np.clip(1 / here.noise - 1, 1.0, _MOST_GROWTH))
    return np.zeros(len(scale))


def _hessian(here: Point) -> Array:
    """The cost's second derivatives in shares of the noise variances."""
    count = here.factors
    values, rest, top = here.values[count:], here.vectors[count:], here.vectors[:count]
    hessian = (rest.T * values @ rest) * (rest.T @ rest)
    for value, vector in zip(here.values[:count], top, strict=True):
        turning = (1 - values) * (value + values) / np.maximum(value - values, 1e-9)
        pairs = rest * vector
        hessian += pairs.T * turning @ pairs
    hessian.flat[:: len(hessian) + 1] -= here.slope
    return hessian


def _bounded_minimum(curvature: Array, slope: Array, free: Array, lowest: Array) -> Array | None:
    """Minimise a quadratic, holding each entry that meets its bound. None unless it is convex."""
    step, free = np.zeros(len(slope)), free.copy()
    while free.any():
        pull = (slope + curvature @ step)[free]
        _, move, failed = lapack.dposv(curvature[free][:, free], -pull)
        if failed:
            return None
        # Go as far as the first bound, so that the quadratic falls all the way
        room = np.where(move < 0, (lowest - step)[free] / np.minimum(move, -1e-300), np.inf)
        step[free] += min(room.min(), 1.0) * move
        if room.min() >= 1:
            break
        free[free] = room > room.min() * (1 + 1e-9)
    return step
