"""What every solver returns."""

import enum
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

from sklearn.exceptions import ConvergenceWarning

from steepest.core.arrays import Array

# The cost and its gradient at a point
Evaluate = Callable[[Array], tuple[float, Array]]
# Told of each new point. True asks the solver to stop
Watch = Callable[[Array], bool]

# A longer point would make the history far larger than the model
LONGEST_POINT_KEPT = 5000


class Stop(enum.Enum):
    """Why a solver stopped."""

    CONVERGED = "it converged"
    NO_MINIMUM = "the cost keeps falling as the parameters grow without limit"
    MAX_ITER = "it reached max_iter"
    STALLED = "no step lowers the cost"
    CALLBACK = "a callback asked it to"


@dataclass
class Result:
    """The last point, the way there from the start, and why the solver stopped."""

    point: Array
    costs: list[float] = field(default_factory=list)
    points: list[Array] = field(default_factory=list)
    stop: Stop = Stop.MAX_ITER

    @classmethod
    def starting(cls, point: Array, cost: float) -> "Result":
        result = cls(point)
        result.record(point, cost)
        return result

    def record(self, point: Array, cost: float) -> None:
        self.point = point
        self.costs.append(cost)
        if point.size <= LONGEST_POINT_KEPT:
            self.points.append(point)

    def stopped(self, stop: Stop) -> "Result":
        self.stop = stop
        return self

    @property
    def steps(self) -> int:
        return len(self.costs) - 1


def warn_unless_converged(stop: Stop, steps: int, model: object) -> None:
    if stop not in (Stop.CONVERGED, Stop.CALLBACK):
        remedy = " Raise max_iter."
        if hasattr(model, "solver"):
            remedy = " Raise max_iter, or leave the solver and its rate to their defaults."
        warnings.warn(
            f"{type(model).__name__} had not converged after {steps} steps: {stop.value}."
            + (remedy if stop is Stop.MAX_ITER else ""),
            ConvergenceWarning,
            stacklevel=4,
        )
