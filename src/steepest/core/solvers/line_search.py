"""Backtracking along a direction until the cost falls."""

import math
from typing import NamedTuple

from steepest.core.arrays import Array
from steepest.core.solvers.result import Evaluate

_SUFFICIENT_FALL = 1e-4
_COST_NOISE = 1e-9


class Trial(NamedTuple):
    point: Array
    cost: float
    gradient: Array


def backtrack(
    evaluate: Evaluate, here: Trial, step: Array, scale: float, tries: int = 60
) -> tuple[Trial, float] | None:
    """The first point along `step` that is low enough, and the share of the step taken.

    `scale` is the size of a typical cost. Gives None if all `tries` fail.
    """
    slope = float(here.gradient @ step)
    share = 1.0
    for _ in range(tries):
        point = here.point + share * step
        cost, gradient = evaluate(point)
        rise = cost - here.cost
        if not math.isfinite(rise):
            share *= 0.1
            continue
        # Near the minimum, rounding hides the fall in cost. The slope still shows it
        if rise <= _SUFFICIENT_FALL * share * slope or (
            rise <= _COST_NOISE * scale and abs(gradient @ step) <= -0.9 * slope
        ):
            return Trial(point, cost, gradient), share
        parabola_low = -slope * share / (2 * (rise - slope * share))
        share *= min(max(parabola_low, 0.1), 0.5)
    return None
