"""The linear-quadratic regulator."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arguments import real_copy, require
from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.control import matrices, riccati


@dataclass(eq=False)
class LQRPolicy(Stored):
    """The best action, `u = feedforward - gain @ (x - target)`. Call it with a state.

    With a horizon, each array has a leading axis over the steps, and those that describe states
    have one more entry, for the end.

    Attributes
    ----------
    gain
        K, with a row for each action. Without a target or an offset, `u = -K @ x`.
    cost_matrix, cost_slope, cost_constant
        The cost to go is `e @ cost_matrix @ e + 2 * cost_slope @ e + cost_constant`, where
        `e = x - target`. `cost_matrix` is the Riccati equation's P.
    cost_per_step
        What noise or an unreachable target adds at every step, with no horizon and no discount.
    closed_loop
        `A - B @ gain`.
    """

    gain: Array
    feedforward: Array
    target: Array
    cost_matrix: Array
    cost_slope: Array
    cost_constant: Array
    cost_per_step: float
    closed_loop: Array

    def __call__(self, state: Any, step: int | None = None) -> Array:
        """The action for a state, or for each row of states. A horizon needs the `step`, from 0."""
        at = self._at(step, 0)
        return self.feedforward[at] - self._error(state, at) @ self.gain[at].T

    def cost_to_go(self, state: Any, step: int = 0) -> Any:
        """The expected cost from this state on, apart from any `cost_per_step`."""
        at = self._at(step, 1)
        error = self._error(state, at)
        pull = error @ self.cost_matrix[at] + 2 * self.cost_slope[at]
        return (pull * error).sum(axis=-1) + self.cost_constant[at]

    @property
    def horizon(self) -> int | None:
        return len(self.gain) if self.gain.ndim == 3 else None

    @property
    def poles(self) -> Array:
        """The eigenvalues of `closed_loop`."""
        return np.linalg.eigvals(self.closed_loop)

    def _at(self, step: Any, beyond: int) -> Any:
        if self.horizon is None:
            return ()
        return matrices.step_within(step, self.horizon + beyond)

    def _error(self, state: Any, at: Any) -> Array:
        size = self.gain.shape[-1]
        state = real_copy(state, "state")
        if state.shape[-1:] != (size,):
            state = matrices.vector(state, "state", size)
        return state - self.target[at]

    def _check_state(self) -> None:
        if self.gain.ndim not in (2, 3):
            raise InputError("LQRPolicy.gain has the wrong shape")
        *steps, actions, states = self.gain.shape
        ends = [count + 1 for count in steps]
        self._expect("feedforward", (*steps, actions))
        self._expect("closed_loop", (*steps, states, states))
        self._expect("cost_matrix", (*ends, states, states))
        self._expect("cost_slope", (*ends, states))
        self._expect("target", (*ends, states))
        self._expect("cost_constant", (*ends,))


class _Problem(NamedTuple):
    """Each part is for one step or for all."""

    A: Array
    B: Array
    state_cost: Array
    action_cost: Array
    cross_cost: Array
    noise: Array
    offset: Array
    target: Array
    action_target: Array | None

    def varying(self) -> dict[str, int]:
        """The number of steps of each part that changes with time."""
        return {
            name: len(part)
            for name, part, flat in zip(self._fields, self, (2,) * 6 + (1,) * 3, strict=True)
            if part is not None and part.ndim > flat
        }


def lqr(
    A: Any,
    B: Any,
    state_cost: Any,
    action_cost: Any,
    *,
    horizon: int | None = None,
    final_cost: Any = None,
    cross_cost: Any = None,
    noise: Any = None,
    discount: float = 1.0,
    offset: Any = None,
    target: Any = None,
    action_target: Any = None,
) -> LQRPolicy:
    """The policy `u = -gain @ x` that controls `x' = A x + B u + offset + noise` at least cost.

    Step t costs `discount**t * (x' state_cost x + u' action_cost u + 2 x' cross_cost u)`.
    A cost or noise may be a matrix, its diagonal, or one number for the whole diagonal. Anything
    that changes with time takes a leading axis over the steps, which sets the horizon.

    Parameters
    ----------
    horizon : int, optional
        The number of actions. By default there is no end.
    final_cost : optional
        The cost matrix of the state after the last action. By default, the last `state_cost`.
    noise : optional
        The covariance of the noise. It adds to the cost, and leaves the policy as it is.
    target, action_target : optional
        The costs are then charged on `x - target` and `u - action_target`. A `target` that changes
        has a row for each step and may have one more for the end. By default `action_target` is
        the action that best holds the state at the target, so that holding it there is free.
    """
    require("horizon", horizon, rule.NONE | rule.COUNT)
    require("discount", discount, rule.POSITIVE_FRACTION)
    A = matrices.square(A, "A")
    states = A.shape[-1]
    B = matrices.by_state(B, "B", states)
    actions = B.shape[-1]
    problem = _Problem(
        A,
        B,
        matrices.symmetric(state_cost, "state_cost", states, "state"),
        matrices.symmetric(action_cost, "action_cost", actions, "action", definite=True),
        np.zeros((states, actions))
        if cross_cost is None
        else matrices.by_state(cross_cost, "cross_cost", states),
        np.zeros((states, states))
        if noise is None
        else matrices.symmetric(noise, "noise", states, "state"),
        matrices.vectors(offset, "offset", states),
        matrices.vectors(target, "target", states),
        None
        if action_target is None
        else matrices.vectors(action_target, "action_target", actions),
    )
    horizon = _horizon(problem.varying(), horizon)
    if cross_cost is not None:
        _check_cross_cost(problem)
    if final_cost is not None:
        if horizon is None:
            raise InputError("final_cost needs a horizon: without one there is no final state.")
        final_cost = matrices.symmetric(final_cost, "final_cost", states, "state")
        if final_cost.ndim == 3:
            raise InputError(f"final_cost must be one matrix, but its shape is {final_cost.shape}.")
    with np.errstate(all="ignore"):
        if horizon is None:
            return _without_end(problem, discount)
        return _until(horizon, problem, final_cost, discount)


def _horizon(lengths: dict[str, int], horizon: int | None) -> int | None:
    source = "horizon"
    if horizon is None and lengths:
        if list(lengths) == ["target"]:
            raise InputError("A target that changes with time needs a horizon.")
        source = next(name for name in lengths if name != "target")
        horizon = lengths[source]
    for name, length in lengths.items():
        if length != horizon and not (name == "target" and length - 1 == horizon):
            raise InputError(f"{name} is given for {length} steps, but {source} has {horizon}.")
    return horizon


def _check_cross_cost(problem: _Problem) -> None:
    Q, R, N = problem[2:5]
    if N.shape[-1] != R.shape[-1]:
        raise InputError(
            f"cross_cost must have a column for each of B's {R.shape[-1]} actions, "
            f"but its shape is {N.shape}."
        )
    # The best action for this step alone must not earn more than the state costs
    left = Q * (1 + 1e-9) - N @ np.linalg.solve(R, N.mT)
    name = "state_cost - cross_cost @ inv(action_cost) @ cross_cost.T"
    matrices.require_positive((left + left.mT) / 2, name, "state")


def _without_end(problem: _Problem, discount: float) -> LQRPolicy:
    A, B, Q, R, N, noise, offset, target, action_target = problem
    shrink = math.sqrt(discount)
    P = riccati.steady_cost(
        shrink * A,
        shrink * B,
        Q,
        R,
        N,
        lambda mode: (
            f"The system cannot be stabilised: {mode.words(shrink)}, and no action in B moves it."
        ),
        lambda mode: (
            f"The system is not detectable: {mode.words(shrink)}, and state_cost does not charge "
            "for it. Give it a cost, or set a horizon."
        ),
    )
    K = riccati.best_gain(A, B, R, N, discount * P)
    closed = A - B @ K
    action, slope, added = np.zeros(len(R)), np.zeros(len(A)), discount * np.vdot(P, noise)
    if offset.any() or target.any() or action_target is not None:
        action, drift = _holding(problem, target, P)
        pull = discount * closed.T
        slope = np.linalg.solve(np.eye(len(A)) - pull, pull @ P @ drift)
        push, _, extra = _against(drift, B, R, closed, discount * P, discount * slope)
        action, added = action + push, added + extra
    constant, per_step = (0.0, added) if discount == 1 else (added / (1 - discount), 0.0)
    return LQRPolicy(K, action, target, P, slope, np.array(constant), float(per_step), closed)


def _until(horizon: int, problem: _Problem, final_cost: Array | None, discount: float) -> LQRPolicy:
    """Dynamic programming, back from the end."""
    states, actions = problem.B.shape[-2:]
    varying = problem.varying()
    stacks: list[Any] = [
        part if name in varying else [part] * horizon
        for name, part in zip(problem._fields, problem, strict=True)
    ]
    K, P = np.empty((horizon, actions, states)), np.empty((horizon + 1, states, states))
    P[-1] = stacks[2][-1] if final_cost is None else final_cost
    fixed = varying.keys().isdisjoint(problem._fields[:5])
    for t in reversed(range(horizon)):
        A, B, Q, R, N = [stack[t] for stack in stacks[:5]]
        K[t], P[t] = riccati.step_back(A, B, Q, R, N, discount * P[t + 1])
        if t % 16 == 0:
            if not np.isfinite(P[t]).all():
                raise InputError(_overflow(P, t))
            size = np.sqrt(abs(P[t].diagonal()))
            if fixed and (abs(P[t] - P[t + 1]) <= 2e-15 * size * size[:, None]).all():
                K[:t], P[:t] = K[t], P[t]
                break
    closed = problem.A - problem.B @ K
    target = np.array([*stacks[7], stacks[7][-1]][: horizon + 1])
    feedforward, slope = np.zeros((horizon, actions)), np.zeros((horizon + 1, states))
    added = discount * np.einsum("...ij,...ij->...", P[1:], problem.noise)
    if problem.offset.any() or target.any() or problem.action_target is not None:
        for t in reversed(range(horizon)):
            now = _Problem(*(stack[t] for stack in stacks))
            action, drift = _holding(now, target[t + 1], P[t + 1])
            later = discount * P[t + 1], discount * slope[t + 1]
            push, slope[t], extra = _against(drift, now.B, now.action_cost, closed[t], *later)
            feedforward[t], added[t] = action + push, added[t] + extra
    constant = np.zeros(horizon + 1)
    for t in reversed(range(horizon if added.any() else 0)):
        constant[t] = added[t] + discount * constant[t + 1]
    return LQRPolicy(K, feedforward, target, P, slope, constant, 0.0, closed)


def _overflow(P: Array, t: int) -> str:
    last_finite = t + np.isfinite(P[t:]).all(axis=(1, 2)).argmax()
    return (
        f"The cost of state {P[last_finite].diagonal().argmax()} overflows over this horizon: "
        "it grows, and the actions in B cannot stabilise it."
    )


def _holding(now: _Problem, next_target: Array, P: Array) -> tuple[Array, Array]:
    """The action that costs nothing, and how far from the next target it leaves the state."""
    slide = (now.A - np.eye(len(P))) @ now.target + now.offset
    action = now.action_target
    if action is None:  # Least squares as P weighs the states, and the cheapest of equals
        cheap = np.linalg.inv(np.linalg.cholesky(now.action_cost)).T
        weigh = matrices.root_of(P).T
        action = cheap @ np.linalg.lstsq(weigh @ now.B @ cheap, -weigh @ slide, 1e-12)[0]
    return action, slide + now.B @ action + (now.target - next_target)


def _against(
    drift: Array, B: Array, R: Array, closed: Array, P: Array, slope: Array
) -> tuple[Array, Array, float]:
    """The best answer to a drift, the cost's slope one step earlier, and the cost added."""
    pull = P @ drift + slope
    push = -np.linalg.solve(R + B.T @ P @ B, B.T @ pull)
    return push, closed.T @ pull, drift @ (pull + slope) + pull @ B @ push
