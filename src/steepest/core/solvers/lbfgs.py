"""Limited-memory BFGS, for a cost that need not be convex."""

import functools
import math
from collections import deque

import numpy as np

from steepest.core.arrays import Array
from steepest.core.solvers.line_search import Trial, backtrack
from steepest.core.solvers.newton import apply_bfgs, remember
from steepest.core.solvers.result import Evaluate, Result, Stop, Watch

_MEMORY = 10
# A step after which the cost still falls at this share of its first slope was too short
_STILL_STEEP = 0.9


def lbfgs(
    evaluate: Evaluate, start: Trial, *, tol: float, max_iter: int, watch: Watch | None = None
) -> Result:
    """Minimise a cost of size about 1 in parameters of size about 1.

    It has converged when no entry of the gradient exceeds `tol`. At a kink the gradient never
    shrinks, so it has also converged when ten steps have gained less than `tol**2` each.
    """
    result, here = Result.starting(start.point, start.cost), start
    pairs: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)
    while np.abs(here.gradient).max() > tol and not _has_settled(result.costs, tol):
        if result.steps == max_iter:
            return result
        if pairs:
            moved, change = pairs[-1]
            rate = float(moved @ change) / float(change @ change)
        else:
            rate = 1 / math.sqrt(here.gradient @ here.gradient)
        step = apply_bfgs(here.gradient, functools.partial(np.multiply, rate), pairs)
        there = _search(evaluate, here, -step)
        if there is None:
            if not pairs:
                return result.stopped(Stop.STALLED)
            pairs.clear()
            continue
        remember(pairs, here, there)
        here = there
        result.record(here.point, here.cost)
        if watch is not None and watch(here.point):
            return result.stopped(Stop.CALLBACK)
    return result.stopped(Stop.CONVERGED)


def _has_settled(costs: list[float], tol: float) -> bool:
    if len(costs) <= _MEMORY:
        return False
    return costs[-1 - _MEMORY] - costs[-1] < _MEMORY * tol**2 * max(abs(costs[-1]), 1.0)


def _search(evaluate: Evaluate, here: Trial, step: Array) -> Trial | None:
    """Backtrack; or go further while the cost curves down, where BFGS could learn nothing."""
    found = backtrack(evaluate, here, step, abs(here.cost), tries=25)
    if found is None:
        return None
    there, share = found
    while share >= 1 and there.gradient @ step < _STILL_STEEP * (here.gradient @ step):
        share *= 3
        point = here.point + share * step
        further = Trial(point, *evaluate(point))
        if not further.cost < there.cost:
            break
        there = further
    return there
