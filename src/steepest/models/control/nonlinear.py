"""A control problem given as the user's functions: running it, and its local model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.models.control import differences

Function = Callable[..., Any]


class Run(NamedTuple):
    states: Array
    actions: Array
    cost: float


class LocalModel(NamedTuple):
    """Derivatives along a run, with respect to the state and action side by side."""

    jacobians: Array
    slopes: Array
    curvatures: Array
    final_slope: Array
    final_curvature: Array


@dataclass
class Problem:
    """`functions` are by the names of `ilqr`'s parameters."""

    functions: dict[str, Function]
    start: Array
    limits: Array
    time_varying: bool

    def run(self, actions: Array, around: Run | None = None, gains: Any = None) -> Run:
        """Take the actions, with feedback on any distance from `around`. NaN ends the run."""
        size, (low, high) = len(self.start), self.limits
        states, actions = np.full((len(actions) + 1, size), np.nan), actions.copy()
        states[0] = self.start
        for t, action in enumerate(actions):
            if around is not None:
                action -= gains[t].dot(states[t] - around.states[t])
            action[:] = np.minimum(np.maximum(action, low), high)
            after = self._call("dynamics", np.concatenate((states[t], action)), t)
            states[t + 1] = _shaped([after], "dynamics", (size,))[0]
            if not np.isfinite(states[t + 1]).all():
                return Run(states, actions, np.nan)
        cost = self._each("cost", ())(np.hstack((states[:-1], actions)), np.arange(len(actions)))
        if "final_cost" in self.functions:
            cost = np.append(cost, self._each("final_cost", ())(states[-1:], np.zeros(1, int)))
        return Run(states, actions, float(cost.sum()))

    def local_model(self, run: Run) -> LocalModel:
        size, steps = len(self.start), np.arange(len(run.actions))
        points = np.hstack((run.states[:-1], run.actions))
        bounds = np.hstack((np.tile([[-np.inf], [np.inf]], size), self.limits))
        if "dynamics_derivatives" in self.functions:
            shapes = (size, size), (size, run.actions.shape[1])
            jacobians = np.concatenate(self._given("dynamics_derivatives", points, shapes), axis=2)
        else:
            jacobians = differences.jacobians(
                self._each("dynamics", (size,)), points, steps, bounds
            )
        slopes, curvatures = self._quadratic("cost", points, bounds)
        final = np.zeros((1, size)), np.zeros((1, size, size))
        if "final_cost" in self.functions:
            final = self._quadratic("final_cost", run.states[-1:], bounds[:, :size])
        named = {"dynamics": [jacobians], "cost": [slopes, curvatures], "final_cost": list(final)}
        for name, parts in named.items():
            for part in parts:
                if not np.isfinite(part).all():
                    step = np.argwhere(~np.isfinite(part))[0, 0]
                    where = "the last state" if name == "final_cost" else f"step {step}"
                    raise InputError(f"{name} has no finite derivative at {where}.")
        return LocalModel(jacobians, slopes, _convex(curvatures), final[0][0], _convex(final[1])[0])

    def _quadratic(self, name: str, points: Array, bounds: Array) -> tuple[Array, Array]:
        width = points.shape[1]
        if f"{name}_derivatives" in self.functions:
            slopes, bends = self._given(f"{name}_derivatives", points, ((width,), (width, width)))
            return slopes, bends
        steps = np.arange(len(points))
        return differences.slopes_and_curvatures(self._each(name, ()), points, steps, bounds)

    def _call(self, name: str, point: Array, step: int) -> Any:
        """`point` must be a copy, since the user's function may write to it."""
        if name.startswith("final"):
            return self.functions[name](point)
        size = len(self.start)
        return self.functions[name](point[:size], point[size:], *(step,) * self.time_varying)

    def _each(self, name: str, shape: tuple[int, ...]) -> differences.Batch:
        def values(points: Array, steps: Array) -> Array:
            pairs = zip(points.copy(), steps.tolist(), strict=True)
            # Each answer is copied, in case the function hands back one buffer every time
            answers = [np.array(self._call(name, point, step)) for point, step in pairs]
            return _shaped(answers, name, shape)

        return values

    def _given(self, name: str, points: Array, shapes: Any) -> list[Array]:
        pairs = [self._call(name, point, step) for step, point in enumerate(points.copy())]
        if not isinstance(pairs[0], tuple | list) or len(pairs[0]) != 2:
            raise InputError(f"{name} must return two arrays, of shapes {shapes[0]}, {shapes[1]}.")
        return [_shaped([pair[k] for pair in pairs], name, shapes[k]) for k in range(2)]


def _shaped(answers: list[Any], name: str, shape: tuple[int, ...]) -> Array:
    try:
        array = np.array(answers, float)
        if array.ndim > 2 and len(shape) == 2 and array.shape[1:] != shape:
            raise ValueError
        return array.reshape(len(answers), *shape)
    except (TypeError, ValueError):
        wanted = f"an array of shape {shape}" if shape else "one number"
        raise InputError(f"{name} must return {wanted}, but it returned {answers[0]!r}.") from None


def _convex(curvatures: Array) -> Array:
    """Without their negative curvature, so that the local problem has a minimum."""
    scale = np.sqrt(abs(curvatures.diagonal(0, 1, 2)).max(axis=0))
    scale[scale == 0] = 1
    units = np.outer(scale, scale)
    values, basis = np.linalg.eigh((curvatures + curvatures.mT) / (2 * units))
    return (basis * values.clip(0)[:, None]) @ basis.mT * units
