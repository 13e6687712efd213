"""The one problem that every support vector machine here solves, and its answer."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.threads import run_spans
from steepest.core.progress import OnStep
from steepest.core.solvers.result import Stop
from steepest.models.svm import _kernels

# An infinite C asks for a hard margin. This one gives it, and ends where there is none
_LARGEST_C = 1e12

# Called after each step. True means stop
Watch = Callable[[], bool]


class Dual(NamedTuple):
    """Minimise `beta @ K @ beta / 2 - target @ beta + epsilon * sum(abs(beta))`,
    with `low <= beta <= high` and `sum(beta) == 0`. The model is `K @ beta + intercept`.

    In the lecture's terms a classifier's `beta` is `y * alpha`, and its target is y, 1 or -1.
    """

    target: Array
    low: Array
    high: Array
    epsilon: float = 0.0

    @classmethod
    def classifying(cls, positive: Array, C: float, weight: Array | None) -> "Dual":
        bound = min(float(C), _LARGEST_C) * (1.0 if weight is None else weight)
        high = positive * bound
        return cls(2.0 * positive - 1, high - bound, high)

    @classmethod
    def regressing(cls, y: Array, C: float, weight: Array | None, epsilon: float) -> "Dual":
        bound = min(float(C), _LARGEST_C) * (np.ones(len(y)) if weight is None else weight)
        return cls(y, -bound, bound, float(epsilon))

    def take(self, index: Array) -> "Dual":
        return Dual(self.target[index], self.low[index], self.high[index], self.epsilon)

    def slopes(self, beta: Array, residual: Array) -> tuple[Array, Array]:
        """What raising each variable gains, and what lowering it costs; infinite at a bound.

        `residual` is `target - K @ beta`. The KKT conditions say that no gain exceeds any cost.
        """
        up, down = np.empty(len(beta)), np.empty(len(beta))
        _kernels.slopes(residual, beta, self.low, self.high, self.epsilon, up, down)
        return up, down

    def balanced(self, beta: Array) -> Array:
        """`beta` with what is left of its sum taken out, from the free variables if they can."""
        room = np.minimum(np.abs(beta), np.minimum(beta - self.low, self.high - beta))
        if not room.sum() > abs(beta.sum()) > 0:
            room = np.abs(beta) * (beta * beta.sum() > 0)
        significant = abs(beta.sum()) > 1e-14 * np.abs(beta).sum()
        return beta - room * (beta.sum() / room.sum()) if significant else beta

    def cost(self, beta: Array, residual: Array) -> float:
        return float(self.epsilon * np.abs(beta).sum() - beta @ (self.target + residual) / 2)

    def loss(self, errors: Array) -> float:
        """The primal's hinge or epsilon-insensitive term, given `target - prediction`."""
        above, below = np.maximum(errors - self.epsilon, 0), np.minimum(errors + self.epsilon, 0)
        return float(self.high @ above + self.low @ below)


@dataclass
class Solution:
    """`coef` holds the primal weights, where the kernel is linear."""

    beta: Array
    intercept: float
    steps: int
    stop: Stop
    coef: Array | None = None
    quadratic: float = 0.0  # beta @ K @ beta

    @property
    def squared_norm(self) -> float:
        return self.quadratic if self.coef is None else float(self.coef @ self.coef)


class Limits(NamedTuple):
    """When a solver is to stop, and the memory that it may use beyond a few numbers a row."""

    tol: float
    max_iter: int | None
    watch: Watch
    cache_bytes: float = 200e6
    shrinking: bool = True


def solve_each(
    solve: Callable[[int, Watch], Solution], count: int, on_step: OnStep, *, are_small: bool
) -> list[Solution]:
    """Solve independent problems. A callback, an error or Ctrl-C stops them all.

    Small ones are mostly Python, so they are one task.
    """
    lock, stopped = threading.Lock(), False
    solutions: dict[int, Solution] = {}

    def watch() -> bool:
        nonlocal stopped
        with lock:
            if not stopped and on_step(None):
                stopped = True
        return stopped

    def task(part: slice) -> None:
        nonlocal stopped
        try:
            for number in range(count)[part]:
                solutions[number] = solve(number, watch)
        except BaseException:
            stopped = True
            raise

    try:
        run_spans(task, count, 1 if are_small else count)
    finally:
        stopped = True
    return [solutions[number] for number in range(count)]


def worst_stop(solutions: list[Solution]) -> Stop:
    stops = {solution.stop for solution in solutions}
    return next(
        s for s in (Stop.MAX_ITER, Stop.STALLED, Stop.CALLBACK, Stop.CONVERGED) if s in stops
    )
