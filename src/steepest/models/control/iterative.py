"""Iterative LQR: solve the LQR problem around a trajectory, move to its answer, and repeat."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from steepest.core import parameters as rule
from steepest.core.arguments import real_copy, require
from steepest.core.arrays import EPSILON, Array
from steepest.core.solvers.result import Stop
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.control import matrices, riccati
from steepest.models.control.nonlinear import Function, LocalModel, Problem, Run

_LEAST_DAMPING, _SOME_DAMPING, _MOST_DAMPING = 1e-11, 1e-2, 1e12
_STEP_LENGTHS = 0.5 ** np.arange(10)


@dataclass(eq=False)
class ILQRPlan(Stored):
    """A trajectory, and the feedback that follows it. Call it with a state and the step.

    The action is `actions[t] - gain[t] @ (x - states[t])`, within `action_limits`. `states` has
    one row more than `actions`. `costs` has the total cost at the start and after each iteration.
    """

    states: Array
    actions: Array
    gain: Array
    action_limits: Array
    costs: Array
    converged: bool

    def __call__(self, state: Any, step: int) -> Array:
        t = matrices.step_within(step, len(self.actions))
        error = matrices.vector(state, "state", self.states.shape[1]) - self.states[t]
        return (self.actions[t] - self.gain[t] @ error).clip(*self.action_limits)

    @property
    def cost(self) -> float:
        return float(self.costs[-1])

    @property
    def n_iter(self) -> int:
        return len(self.costs) - 1

    def _check_state(self) -> None:
        steps, actions, states = self.gain.shape if self.gain.ndim == 3 else (-1, -1, -1)
        self._expect("states", (steps + 1, states))
        self._expect("actions", (steps, actions))
        self._expect("action_limits", (2, actions))
        self._expect("costs", (max(1, self.costs.size),))


class _Proposal(NamedTuple):
    """A step of length s along `change` should add `s * slope + s**2 * bend / 2` to the cost."""

    change: Array
    gain: Array
    slope: float
    bend: float
    stiffness: Array  # The curvature of the cost in each action

    def saving(self, length: float) -> float:
        return -length * (self.slope + length * self.bend / 2)


def ilqr(
    dynamics: Function,
    cost: Function,
    initial_state: Any,
    horizon: int | None = None,
    *,
    final_cost: Function | None = None,
    n_actions: int | None = None,
    initial_actions: Any = None,
    action_limits: Any = None,
    time_varying: bool = False,
    dynamics_derivatives: Function | None = None,
    cost_derivatives: Function | None = None,
    final_cost_derivatives: Function | None = None,
    tol: float = 1e-8,
    max_iter: int = 500,
) -> ILQRPlan:
    """Actions that locally minimise the sum of `cost(x, u)`, plus `final_cost(x)` at the end.

    `dynamics(x, u)` returns the next state. Both x and u are flat arrays.

    Parameters
    ----------
    horizon, n_actions : int, optional
        The number of steps, and the length of u. By default they are read off `initial_actions`
        and `action_limits`; failing that, u has one entry.
    initial_actions : optional
        A first guess, with a row for each step. By default, zero.
    action_limits : optional
        (low, high), or one number for both signs. The functions are never called outside them.
    time_varying : bool
        Pass the step as a third argument to the dynamics, the cost and their derivatives.
    dynamics_derivatives, cost_derivatives, final_cost_derivatives : optional
        By default, differences are used. The first returns the Jacobians (A, B); the others return
        (gradient, Hessian), with respect to x and then u.
    tol : float
        Stop once a step promises less than this share of the cost.
    """
    for name, count in (("horizon", horizon), ("n_actions", n_actions)):
        require(name, count, rule.NONE | rule.COUNT)
    require("tol", tol, rule.NOT_NEGATIVE)
    require("max_iter", max_iter, rule.COUNT)
    optional = {
        "final_cost": final_cost,
        "dynamics_derivatives": dynamics_derivatives,
        "cost_derivatives": cost_derivatives,
        "final_cost_derivatives": final_cost_derivatives,
    }
    functions = {"dynamics": dynamics, "cost": cost}
    functions |= {name: given for name, given in optional.items() if given is not None}
    for name, function in functions.items():
        require(name, function, rule.Rule(callable, "a function"))
    start = real_copy(initial_state, "initial_state")
    start = matrices.vector(start, "initial_state", max(start.shape, default=1) or 1)
    actions, limits = _first_guess(initial_actions, horizon, n_actions, action_limits)
    problem = Problem(functions, start, limits, bool(time_varying))
    with np.errstate(all="ignore"):
        run, gain, costs, stop = _descend(problem, _first_run(problem, actions), tol, max_iter)
    if stop is not Stop.CONVERGED:
        remedy = "Raise max_iter." if stop is Stop.MAX_ITER else "Are the functions smooth?"
        warnings.warn(
            f"ilqr had not converged after {len(costs) - 1} iterations: {stop.value}. {remedy}",
            ConvergenceWarning,
            stacklevel=2,
        )
    return ILQRPlan(run.states, run.actions, gain, limits, np.array(costs), stop is Stop.CONVERGED)


def _first_guess(
    given: Any, horizon: int | None, size: int | None, action_limits: Any
) -> tuple[Array, Array]:
    if given is None:
        if horizon is None:
            raise InputError("ilqr needs a horizon, or initial_actions with a row for each step.")
        limits = matrices.limits(action_limits, size)
        return np.zeros((horizon, limits.shape[1])), limits
    actions = matrices.series(given, "initial_actions", size)
    if horizon not in (None, len(actions)) or not actions.size:
        raise InputError(
            f"initial_actions must have a row for each of {horizon or 'the'} steps, "
            f"but its shape is {actions.shape}."
        )
    return actions, matrices.limits(action_limits, actions.shape[1])


def _first_run(problem: Problem, actions: Array) -> Run:
    run = problem.run(actions)
    if not np.isfinite(run.states).all():
        step, state = np.argwhere(~np.isfinite(run.states))[0]
        raise InputError(
            f"dynamics made state {state} {run.states[step, state]} at step {step - 1}. Give "
            "initial_actions that keep it finite, or a shorter horizon."
        )
    if not np.isfinite(run.cost):
        raise InputError(f"The cost of the first guess is {run.cost}. Give other initial_actions.")
    return run


def _descend(
    problem: Problem, run: Run, tol: float, max_iter: int
) -> tuple[Run, Array, list[float], Stop]:
    costs, damping, promised = [run.cost], _LEAST_DAMPING, 0.0
    first: tuple[Run, Array] | None = None
    while True:
        model = problem.local_model(run)
        room = problem.limits[:, None] - run.actions
        plain = _propose(model, room, _LEAST_DAMPING)
        before, promised = promised, plain.saving(1)
        # A constant in the cost must not loosen the test, so the saving so far is a scale too
        size = abs(run.cost)
        enough = tol * min(size, max(costs[0] - run.cost, 1e-4 * size)) + 1e-24 * abs(costs[0])
        negligible = promised <= max(enough, max(tol, 1e-12) * size)
        if negligible and len(costs) == 1 and first is None:
            # The start may balance on a peak, as a hanging pendulum's cost does. Tip it over
            first, nudged = (run, plain.gain), _nudged(problem, run, plain)
            if np.isfinite(nudged.cost):
                run = nudged
                continue
        stop, better = Stop.CONVERGED, None
        # Promises that grow are those of a run that is sliding off a peak
        if promised > enough or promised > before:
            stop = Stop.MAX_ITER
            if len(costs) <= max_iter:
                better, damping = _improve(problem, run, model, room, plain, damping)
                stop = Stop.CONVERGED if negligible else Stop.STALLED
        if better is None:
            if first is not None and first[0].cost <= run.cost:
                return *first, costs[:1], Stop.CONVERGED
            return run, plain.gain, costs, stop
        run = better
        costs.append(run.cost)


def _nudged(problem: Problem, run: Run, proposal: _Proposal) -> Run:
    size = np.sqrt(1e-2 * abs(run.cost) / run.actions.size / proposal.stiffness)
    noise = np.random.default_rng(0).standard_normal(run.actions.shape)
    return problem.run(run.actions + size * noise, run, proposal.gain)


def _improve(
    problem: Problem, run: Run, model: LocalModel, room: Array, plain: _Proposal, damping: float
) -> tuple[Run | None, float]:
    """A cheaper run, by shorter and then more damped steps, and the damping to try next."""
    while damping <= _MOST_DAMPING:
        proposal = plain if damping == _LEAST_DAMPING else _propose(model, room, damping)
        for length in _STEP_LENGTHS:
            try:
                tried = problem.run(run.actions + length * proposal.change, run, proposal.gain)
            except InputError:
                raise
            except (ArithmeticError, ValueError):  # The math module's way to return inf or NaN
                continue
            if np.inf > run.cost - tried.cost > max(0, 0.05 * proposal.saving(length)):
                if length < 0.1:
                    return tried, max(4 * damping, _SOME_DAMPING)
                if length < 0.5:
                    return tried, damping
                return tried, damping / 8 if damping > _SOME_DAMPING else _LEAST_DAMPING
        if proposal.saving(1) <= 4 * EPSILON * abs(run.cost):
            break
        damping = max(10 * damping, _SOME_DAMPING)
    return None, damping


def _propose(model: LocalModel, room: Array, damping: float) -> _Proposal:
    """LQR's backward pass on the local model, with each change of action kept within `room`."""
    steps, size, width = model.jacobians.shape
    change, stiffness = np.empty((steps, width - size)), np.empty((steps, width - size))
    gain, follow = np.empty((steps, width - size, size)), np.eye(width, size)
    p, P, slope, bend = model.final_slope, model.final_curvature, 0.0, 0.0
    identity = np.eye(width - size)
    for t in reversed(range(steps)):
        F = model.jacobians[t]
        g, H = model.slopes[t] + p.dot(F), model.curvatures[t] + F.T.dot(P).dot(F)
        own = H[size:, size:]
        stiffness[t] = np.where(own.diagonal() > 0, own.diagonal(), 1.0)
        damped = own + identity * (damping * stiffness[t])
        k, gain[t] = _within(damped, g[size:], H[size:, :size], room[0, t], room[1, t])
        change[t], follow[size:] = k, -gain[t]
        slope, bend = slope + k.dot(g[size:]), bend + k.dot(own).dot(k)
        p, P = (g + H[:, size:].dot(k)).dot(follow), follow.T.dot(H).dot(follow)
        P = (P + P.T) * 0.5
    return _Proposal(change, gain, slope, bend, stiffness)


def _within(H: Array, g: Array, coupling: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The k in [low, high] that minimises `g @ k + k @ H @ k / 2`, and the free actions' gain."""
    if len(g) == 1:
        best = -g / H[0]
        if low[0] <= best[0] <= high[0]:
            return best, coupling / H
        return best.clip(low, high), 0 * coupling
    both = riccati.solve(H, np.column_stack((-g, coupling)))
    if not ((both[:, 0] < low) | (both[:, 0] > high)).any():
        return both[:, 0], both[:, 1:]
    from scipy.optimize import lsq_linear  # Slow to import, and only limits need it

    scale = np.sqrt(H.diagonal())
    root = matrices.root_of(H / scale / scale[:, None] + _LEAST_DAMPING * np.eye(len(g))).T
    aim = root @ (both[:, 0] * scale)
    scale, aim = scale / (np.linalg.norm(aim) or 1), aim / (np.linalg.norm(aim) or 1)
    fit = lsq_linear(root, aim, (low * scale, high * scale), "bvls", tol=1e-14)
    free, gain = fit.active_mask == 0, np.zeros(coupling.shape)
    if free.any():
        gain[free] = riccati.solve(H[free][:, free], coupling[free])
    return fit.x / scale, gain
