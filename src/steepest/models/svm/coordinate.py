"""Dual coordinate descent (Hsieh et al., 2008) for linear machines with many columns.

One variable cannot move alone under `sum(beta) == 0`, so that constraint has a multiplier, the
intercept, and a penalty. Columns far larger than the rest would make the descent crawl. They are
handled alike: shrunk within a sweep, and made up for after it, by the proximal point method.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array
from steepest.core.engine.sparse import parts_of
from steepest.core.solvers.result import Stop
from steepest.core.statistics.moments import Moments
from steepest.models.svm import _coordinate_kernels as kernels
from steepest.models.svm.dual import Dual, Limits, Solution

_MOST_SWEEPS = 20_000
_CELLS_BETWEEN_REPORTS = 1 << 24
_LARGEST_SHARE = 0.001  # Of the total variance, for one column
_STIFF = 0.01  # The intercept's step for each unit of sum(beta), as a share of the total variance
_DROP = 0.05  # How far the gap falls before rows that were set aside are seen again
# Over-relaxation saves a third of the sweeps on tall rows. Wide ones hardly bear on each other
_TALL_OVERSHOOT, _WIDE_OVERSHOOT = 1.5, 1.15


class Coordinates:
    """Rows made ready for the descent, once for any number of problems."""

    def __init__(self, X: Any, moments: Moments, fit_intercept: bool) -> None:
        if isinstance(X, np.ndarray) and 4 * np.count_nonzero(X) < X.size:
            X = scipy.sparse.csr_array(X)
        mean, size = moments.mean, moments.variance
        if not fit_intercept:
            mean, size = np.zeros_like(mean), size + mean**2
        self._centre = mean
        ceiling = _ceiling(size)
        self._heavy = np.flatnonzero(size > ceiling)
        self._scale = np.ones(len(size))
        self._scale[self._heavy] = np.sqrt(ceiling / size[self._heavy])
        if isinstance(X, np.ndarray):
            cells = np.subtract(X, mean, order="C")
            cells *= self._scale
            bounds = np.arange(len(X) + 1, dtype=np.uint64) * X.shape[1]
            self._rows: tuple[Any, ...] = (cells.ravel(), None, bounds)
            self._mean = np.zeros_like(mean)
        else:
            if (far := mean**2 > 100 * size).any():
                ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
                X, mean = X - ones @ scipy.sparse.csr_array([mean * far]), mean * ~far
            data, *places = parts_of(X)
            self._rows = (data * self._scale.take(X.indices), *places)
            self._mean = mean * self._scale
        variance = (np.minimum(size, ceiling).sum() or 1.0) * fit_intercept
        self._intercept_rate = variance * max(_STIFF, 1 / X.shape[0])
        # Centring takes this much from each product of two rows. Unless the penalty on sum(beta)
        # makes up for it, the intercept overshoots, and on a few hundred rows it never settles.
        self._stiffness = self._intercept_rate + variance / X.shape[0]
        self._table = np.zeros((X.shape[0], 8))
        kernels.describe_rows(*self._rows, self._mean, self._table)

    def solve(self, dual: Dual, limits: Limits, seed: int, *, squared: bool = False) -> Solution:
        """`tol` bounds the duality gap, relative to the cost. `squared` squares the hinge."""
        mean, table = self._mean, self._table_for(dual, squared)
        beta, count = table[:, kernels.BETA], len(table)
        coef, sums, heavy = np.zeros(len(mean)), np.zeros(3), np.zeros((4, len(self._heavy)))
        heavy[kernels.LOST], heavy[kernels.MEAN] = (
            1 - self._scale[self._heavy] ** 2,
            mean[self._heavy],
        )
        overshoot = _TALL_OVERSHOOT if count > len(mean) else _WIDE_OVERSHOOT
        constants = (dual.epsilon, mean @ mean, self._stiffness, overshoot)
        state = (coef, sums, self._heavy, heavy, constants, self._intercept_rate)
        order, patience, aim, visited = np.arange(count), math.inf, math.inf, 0
        most = count * (limits.max_iter or _MOST_SWEEPS)
        stretch = _CELLS_BETWEEN_REPORTS * count // (len(self._rows[0]) + 16 * count)
        stop = Stop.MAX_ITER if limits.max_iter else Stop.STALLED
        while visited < most:
            everyone = len(order) == count  # Only then is the gap that of the whole problem
            allowed = 0 if everyone else min(stretch, most - visited)
            kept, patience, gap, visits = kernels.descend(
                self._rows, table, order, *state, patience, aim, seed + visited, allowed
            )
            order, visited = order[:kept], visited + visits
            if limits.watch():
                stop = Stop.CALLBACK
                break
            if everyone:
                point = (coef - sums[0] * mean) * self._scale
                cost = dual.target @ beta - dual.epsilon * np.abs(beta).sum() - point @ point / 2
                cost -= table[:, kernels.SOFTNESS] @ beta**2 / 2
                goal = limits.tol * max(cost, 0)
                if gap <= goal and self._slack(heavy[kernels.PUSH], sums) <= goal:
                    stop = Stop.CONVERGED
                    break
                aim = max(_DROP * gap, goal / 2)
            elif not gap > aim:
                order = np.arange(count)
        point = (coef - sums[0] * mean) * self._scale
        intercept = float(sums[2] - self._centre @ point)
        beta = dual.balanced(beta) if self._stiffness and not squared else beta
        return Solution(beta.copy(), intercept, -(-visited // count), stop, point)

    def _slack(self, push: Array, sums: Array) -> float:
        """What the intercept and the heavy columns, which lag behind `beta`, add to the gap."""
        lag = push / self._scale[self._heavy]
        return abs(sums[0] * sums[2]) + lag @ lag / 2

    def _table_for(self, dual: Dual, squared: bool) -> Array:
        table = self._table.copy()
        low, high = dual.low, dual.high
        if squared:
            table[:, kernels.SOFTNESS] = 0.5 / (high - low)
            low, high = np.where(low, -np.inf, 0), np.where(high, np.inf, 0)
        table[:, kernels.TARGET] = dual.target
        table[:, kernels.LOW], table[:, kernels.HIGH] = low, high
        curvature = table[:, kernels.CURVATURE]
        curvature += self._mean @ self._mean + self._stiffness + table[:, kernels.SOFTNESS]
        np.maximum(curvature, 1e-300, out=curvature)
        return table


def _ceiling(size: Array) -> float:
    """The variance above which a column is heavy: a small share of the total, once all are cut."""
    ceiling, size = math.inf, size[size > 0]
    share = max(_LARGEST_SHARE, 4 / max(len(size), 1))
    while (lower := share * np.minimum(size, ceiling).sum()) < 0.9 * ceiling and lower > 0:
        ceiling = lower
    return ceiling
