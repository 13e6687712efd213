"""Newton's method, with quasi-Newton steps for as long as a cheaper Hessian serves."""

import math
from collections import deque
from collections.abc import Callable

from scipy.linalg.blas import daxpy, ddot

from steepest.core.arrays import Array
from steepest.core.solvers.line_search import Trial, backtrack
from steepest.core.solvers.result import Evaluate, Result, Stop, Watch

Inverse = Callable[[Array], Array]
# The Newton step from a point with this gradient, solved to about this relative accuracy; and the
# inverse Hessian, if that is worth using again
NewtonStep = Callable[[Array, Array, float], tuple[Array, Inverse | None]]

# A decrement that keeps more than this share from step to step is not converging quickly
_SLOW = 0.1
# Decrements relative to the cost: where a slow approach is given up, and where rounding begins
_ENDLESS = 1e-12
_ROUNDING = 1e-14


def newton(
    evaluate: Evaluate,
    newton_step: NewtonStep,
    start: Trial,
    *,
    tol: float,
    max_iter: int,
    floor: float,
    guess: Inverse | None = None,
    patience: float = 1.0,
    watch: Watch | None = None,
) -> Result:
    """Minimise a smooth convex cost.

    It stops when the Newton decrement, g' H^-1 g, is below `tol**2` times the cost (plus `floor`).
    The decrement is twice the fall that is still to come, in whatever units the parameters are.

    `guess` applies a rough inverse Hessian. BFGS improves on it, until progress is slow: until
    `patience` of its steps gain less than one exact step should.
    """
    result, here = Result.starting(start.point, start.cost), start
    pairs: deque[tuple[Array, Array]] = deque(maxlen=20)
    previous = math.inf
    while result.steps < max_iter:
        scale, exact = abs(here.cost) + floor, guess is None
        if guess is None:
            accuracy = min(max((previous / scale) ** 0.25, 0.03), 0.3)
            step, guess = newton_step(here.point, here.gradient, accuracy)
            pairs.clear()
        else:
            step = -apply_bfgs(here.gradient, guess, pairs)
        decrement = -float(here.gradient @ step)
        slow = not decrement <= previous * _SLOW ** (1.0 if exact else 1 / patience)
        if slow:
            guess = None
            if not exact:
                previous = math.inf
                continue
        # Quasi-Newton steps gain a steady factor, so what this one will leave can be foreseen
        left = decrement * (1.0 if exact or not pairs else max(decrement / previous, 0.01))
        if left <= tol**2 * scale and (not slow or decrement <= _ENDLESS * scale):
            # So near the minimum the cost is a parabola: the last step needs no check
            result.record(here.point + step, here.cost - decrement / 2)
            endless = slow and _ROUNDING**2 * scale < decrement < previous
            return result.stopped(Stop.NO_MINIMUM if endless else Stop.CONVERGED)
        found = backtrack(evaluate, here, step, scale, tries=60 if exact else 1)
        if found is None and not exact:
            guess, previous = None, math.inf
            continue
        rounding = decrement <= _ROUNDING * scale
        if found is None or (rounding and decrement >= previous):
            return result.stopped(Stop.CONVERGED if rounding else Stop.STALLED)
        if guess is not None:
            remember(pairs, here, found[0])
        here, previous = found[0], decrement
        result.record(here.point, here.cost)
        if watch is not None and watch(here.point):
            return result.stopped(Stop.CALLBACK)
    return result


def remember(pairs: deque[tuple[Array, Array]], before: Trial, after: Trial) -> None:
    """Keep a step and the change of gradient along it, if they show the cost curving up."""
    step, change = after.point - before.point, after.gradient - before.gradient
    if ddot(step, change) > 0:
        pairs.append((step, change))


def apply_bfgs(gradient: Array, inverse: Inverse, pairs: deque[tuple[Array, Array]]) -> Array:
    """`inverse`, corrected to agree with each pair, applied to the gradient (Nocedal, 1980)."""
    shares, gradient = [], gradient.copy()
    for step, change in reversed(pairs):  # BLAS works in place, and costs far less to call
        curvature = ddot(step, change)
        share = ddot(step, gradient) / curvature
        gradient = daxpy(change, gradient, a=-share)
        shares.append((share, curvature))
    direction = inverse(gradient)
    for (step, change), (share, curvature) in zip(pairs, reversed(shares), strict=True):
        direction = daxpy(step, direction, a=share - ddot(change, direction) / curvature)
    return direction
