"""Batch gradient descent, and the driver of stochastic and mini-batch descent."""

from collections.abc import Callable

from steepest.core.arrays import Array
from steepest.core.solvers.line_search import Trial, backtrack
from steepest.core.solvers.result import Evaluate, Result, Stop, Watch
from steepest.errors import InputError

# The gradient's squared length as it would be if every feature were standardised, in units of cost
Steepness = Callable[[Array], float]
# The point after one pass over the rows at this learning rate
Epoch = Callable[[Array, float], Array]

_RUNAWAY = 1e6


class DivergenceError(InputError):
    """The learning rate that the user gave makes the cost grow."""

    def __init__(self, rate: float, result: Result, cost: float) -> None:
        super().__init__(
            f"Gradient descent diverges with learning_rate={rate:g}: the cost went from "
            f"{min(result.costs):.6g} to {cost:.6g} by step {result.steps + 1}. Lower the rate, or "
            "leave learning_rate unset and one that converges is picked."
        )

    def __reduce__(self) -> tuple[type[InputError], tuple[object, ...]]:
        return InputError, self.args  # It must cross from joblib's workers


def descend(
    evaluate: Evaluate,
    steepness: Steepness,
    start: Trial,
    *,
    rate: float | None,
    units: Array | float = 1.0,
    epoch: Epoch | None = None,
    tol: float,
    max_iter: int,
    floor: float,
    watch: Watch | None = None,
) -> Result:
    """Repeat `point -= rate * gradient`, or `epoch`, until the gradient has shrunk to `tol`.

    A given `rate` is used as it is. Otherwise one is picked at each step, with each parameter's
    rate multiplied by its entry of `units`; `epoch` must then be safe at rate 1.
    """
    result, here = Result.starting(start.point, start.cost), start
    floor += tol**2 * abs(start.cost)  # Lets an exact fit stop too
    picked = 1.0
    while result.steps < max_iter and result.stop is Stop.MAX_ITER:
        scale = abs(here.cost) + floor
        if rate is not None:
            point = epoch(here.point, rate) if epoch else here.point - rate * here.gradient
            here = Trial(point, *evaluate(point))
            if not here.cost <= _RUNAWAY * (abs(start.cost) + floor):
                raise DivergenceError(rate, result, here.cost)
        elif epoch:
            here, picked = _bold_epoch(evaluate, epoch, here, picked)
        elif stepped := _spectral_step(evaluate, here, picked, units, scale):
            here, picked = stepped
        else:
            result.stop = Stop.STALLED
        result.record(here.point, here.cost)
        if steepness(here.gradient) <= tol**2 * scale:
            result.stop = Stop.CONVERGED
        elif watch is not None and watch(here.point):
            result.stop = Stop.CALLBACK
    if rate is not None and result.stop is Stop.MAX_ITER:
        # At a rate that works, batch descent never climbs and stochastic descent only jitters
        highest_sound = 2 * start.cost if epoch else min(result.costs) + 1e-6 * abs(start.cost)
        if here.cost > highest_sound:
            result.costs.pop()
            raise DivergenceError(rate, result, here.cost)
    return result


def _spectral_step(
    evaluate: Evaluate, here: Trial, rate: float, units: Array | float, scale: float
) -> tuple[Trial, float] | None:
    """One step, and a next rate that suits the curvature met (Barzilai and Borwein, 1988)."""
    step = -rate * units * here.gradient
    found = backtrack(evaluate, here, step, scale)
    if found is None:
        return None
    there, share = found
    change = there.gradient - here.gradient
    curvature = share * float(step @ change)
    return there, curvature / float(change @ (units * change)) if curvature > 0 else 2 * rate


def _bold_epoch(evaluate: Evaluate, epoch: Epoch, here: Trial, rate: float) -> tuple[Trial, float]:
    """One epoch. If the cost rose it is undone and the rate halves; if not, the rate grows."""
    point = epoch(here.point, rate)
    there = Trial(point, *evaluate(point))
    return (there, rate * 1.1) if there.cost <= here.cost else (here, rate / 2)
