"""Value iteration, policy iteration, policy evaluation and finite horizons."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from steepest.core.arguments import as_real, require
from steepest.core.arrays import Array
from steepest.core.parameters import COUNT, NONE, POSITIVE, instance_of
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.planning.bellman import Backups
from steepest.models.planning.discounted import refined, solve_discounted
from steepest.models.planning.mdp import MDP, mdp_of_rows, places_of
from steepest.models.planning.undiscounted import solve_undiscounted

_MDP = instance_of(MDP, "an MDP")
_TOL = NONE | POSITIVE
_MOST_PLANNED = 500_000_000
_NEARLY_ONE = 1 - 1e-5


@dataclass(eq=False)
class Plan(Stored):
    """The solution of an MDP. No entry of `values` is further than `error_bound` from the truth.

    `policy` holds the number of each state's action. With a finite horizon, both have a row for
    each time.
    """

    values: Array
    policy: Array
    error_bound: float
    n_iter: int
    converged: bool = True
    states: list | None = None
    actions: list | None = None
    terminal: Array | None = None  # Whether each state ends the episode; None if none does

    def act(self, state: Any, time: int = 0) -> Any:
        """The action for a state, by their labels if the MDP has labels."""
        action = int(self._at(self.policy, state, time))
        return action if self.actions is None else self.actions[action]

    def value(self, state: Any, time: int = 0) -> float:
        return float(self._at(self.values, state, time))

    def _at(self, table: Array, state: Any, time: int) -> Any:
        if table.ndim == 2 and time not in range(len(table)):
            raise InputError(f"time must be from 0 to {len(table) - 1}, not {time!r}.")
        try:
            place = self._places[state]
        except (KeyError, TypeError):
            (place,) = places_of([state], self.states, table.shape[-1], "state")
        return table[time, place] if table.ndim == 2 else table[place]

    @cached_property
    def _places(self) -> dict[Any, int]:
        labels = self.states or range(self.values.shape[-1])
        return {label: place for place, label in enumerate(labels)}

    def _check_state(self) -> None:
        self._expect("values", np.shape(self.values))
        *times, n_states = np.shape(self.values) or (0,)
        self._expect("policy", (times[0] - 1, n_states) if times else (n_states,), kind="i")
        if self.terminal is not None:
            self._expect("terminal", (n_states,), kind="b")
        n_actions = np.inf if self.actions is None else len(self.actions)
        if ((self.policy < 0) | (self.policy >= n_actions)).any() or (
            self.states is not None and len(self.states) != n_states
        ):
            raise InputError("Plan's labels do not match its policy")


def value_iteration(mdp: MDP, tol: float | None = None, *, max_iter: int = 10_000) -> Plan:
    """Repeat Bellman's backup until every value is provably within `tol` of the optimal one.

    Between backups the values move part of the way to those of the greedy policy, which is far
    cheaper than more backups. By default `tol` is 1e-6, and less for values below 1.
    """
    return _solve(mdp, tol, max_iter, reduction=0.1)


def policy_iteration(mdp: MDP, tol: float | None = None, *, max_iter: int = 10_000) -> Plan:
    """Evaluate a policy and make it greedy, until the values are within `tol` of the optimal ones.

    A policy that is about to change is evaluated only as closely as the next step needs.
    """
    return _solve(mdp, tol, max_iter, reduction=0.02)


def evaluate_policy(mdp: MDP, policy: Any, tol: float | None = None) -> Array:
    """The value of each state under a policy, within `tol`.

    The policy is a `Plan`, an action number for each state, a dict from state to action, or the
    chance of each action in each state.
    """
    require("mdp", mdp, _MDP)
    chances, rewards = _action_chances(mdp, policy), mdp.rewards
    if (forbidden := (chances > 0) & (rewards == -np.inf)).any():
        state, action = np.argwhere(forbidden)[0].tolist()
        raise InputError(f"The policy takes the forbidden action {action} in {mdp._name(state)}.")
    picked = np.flatnonzero(chances)
    mix = sparse.csr_array(
        (chances.take(picked), (picked // mdp.n_actions, picked)), (mdp.n_states, chances.size)
    )
    ending = mix @ (1 - mdp._going_on()).reshape(-1, 1)
    chain = mdp_of_rows(
        mix @ mdp._rows(), mix @ rewards.reshape(-1, 1), 1 - ending, mdp.discount, mdp.states, None
    )
    return _solve(chain, tol, 10_000, reduction=0.0).values


def finite_horizon(mdp: MDP, horizon: int, *, final_values: Any = None) -> Plan:
    """The best plan for `horizon` steps, after which each state is worth its `final_values`.

    `values[t]` and `policy[t]` are for the time when `t` steps have been taken.
    """
    require("mdp", mdp, _MDP)
    require("horizon", horizon, COUNT)
    if horizon * mdp.n_states > _MOST_PLANNED:
        raise InputError(
            f"A plan for {horizon:,} steps of {mdp.n_states:,} states has over {_MOST_PLANNED:,} "
            "entries. Use value_iteration for a horizon this long."
        )
    values = np.zeros((horizon + 1, mdp.n_states))
    policy = np.empty((horizon, mdp.n_states), np.int64)
    if final_values is not None:
        values[horizon] = mdp._by_state(final_values, "final_values")
    backups = Backups(mdp._problem._replace(closed=False), mdp._first_policy.copy())
    error_bound = 0.0
    for time in reversed(range(horizon)):
        backups.values[:] = values[time + 1]
        backups.back_up()
        values[time], policy[time] = backups.values + backups.residual, backups.policy
        error_bound += backups.noise
    return Plan(values, policy, error_bound, horizon, True, *_labels(mdp))


def _solve(mdp: MDP, tol: float | None, max_iter: int, reduction: float) -> Plan:
    require("mdp", mdp, _MDP)
    require("tol", tol, _TOL)
    require("max_iter", max_iter, COUNT)
    if mdp.discount == 1:
        found = solve_undiscounted(mdp._problem, mdp._going_on() < 1, max_iter, mdp._name)
    else:
        found = solve_discounted(mdp._problem, mdp._first_policy.copy(), tol, max_iter, reduction)
        if mdp.discount > _NEARLY_ONE and not found.exhausted:
            found = refined(mdp._problem, mdp._going_on(), found, tol, max_iter)
    converged = not found.exhausted and (tol is None or found.error_bound <= tol)
    if not converged:
        cause = "it reached max_iter" if found.n_iter >= max_iter else "float64 allows no less"
        warnings.warn(
            f"The error of the values is bounded only by {found.error_bound:.3g}: {cause}.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return Plan(*found[:4], converged, *_labels(mdp))


def _labels(mdp: MDP) -> tuple[Any, Any, Any]:
    return mdp.states, mdp.actions, None if mdp._problem.closed else mdp.terminal


def _action_chances(mdp: MDP, policy: Any) -> Array:
    shape = mdp.n_states, mdp.n_actions
    if isinstance(policy, Mapping):
        chosen = np.where(mdp.terminal, mdp._first_policy, -1)
        states = places_of(policy, mdp.states, mdp.n_states, "state")
        chosen[states] = places_of(policy.values(), mdp.actions, mdp.n_actions, "action")
        policy = chosen
    policy = as_real(getattr(policy, "policy", policy), "policy")
    if policy.shape == shape[:1]:
        policy = policy[:, None] == np.arange(mdp.n_actions)
    if policy.shape != shape:
        raise InputError(f"policy must have shape {shape[:1]} or {shape}, not {policy.shape}.")
    totals = policy.sum(axis=1, keepdims=True)
    if not (fit := (policy >= 0).all(axis=1) & (np.abs(totals[:, 0] - 1) < 1e-6)).all():
        raise InputError(
            f"In {mdp._name(int(fit.argmin()))} the policy needs an action from 0 to "
            f"{mdp.n_actions - 1}, or chances that sum to 1."
        )
    return policy / totals
