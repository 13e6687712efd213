"""A Markov decision process: its moves, its rewards and its discount, checked."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from steepest.core.arguments import as_real, require
from steepest.core.arrays import Array
from steepest.core.parameters import FRACTION
from steepest.errors import InputError
from steepest.models.planning import _layout_kernels
from steepest.models.planning.bellman import Problem
from steepest.models.planning.moves import Moves, read_moves, square_matrices

_ROW_SLACK = 2e-6  # Room for float32, and for thirds written to six places
_NOTHING_ENDS = np.empty((0, 0))


class MDP:
    """A finite Markov decision process.

    `transitions` holds one dense or sparse matrix for each action, whose entry `[s, t]` is the
    chance of moving from `s` to `t`. `rewards` has the shape `(states,)`, `(states, actions)` or
    `(actions, states, states)`; a reward of `-inf`, or False in `allowed`, forbids an action.
    A `terminal` state pays its reward once, and nothing follows. `states` and `actions` are labels.

    Large dense matrices are read in place, so do not change them while the MDP is in use.
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        discount: float = 0.99,
        *,
        terminal: Any = None,
        allowed: Any = None,
        states: Iterable[Any] | None = None,
        actions: Iterable[Any] | None = None,
    ) -> None:
        moves, sums = read_moves(transitions)
        self._label(moves, states, actions)
        survival, ended = _NOTHING_ENDS, None
        if terminal is not None:
            ended = self._marked(terminal)
            survival = np.repeat(1.0 - ended[:, None], self.n_actions, axis=1)
        rewards = _rewards_by_action(rewards, moves, sums, ended)
        if allowed is not None:
            allowed = np.asarray(allowed)
            if allowed.shape != moves.shape or not np.isin(allowed, (0, 1)).all():
                raise InputError(
                    f"allowed must be True or False for each state and action, {moves.shape}, "
                    f"but it has shape {allowed.shape} and type {allowed.dtype}."
                )
            rewards[allowed == 0] = -np.inf
            if ended is not None:  # Where all is over, no action need be allowed
                rewards[ended & ~allowed.any(axis=1)] = 0.0
        self._assemble(moves, sums, rewards, survival, discount)

    @property
    def discount(self) -> float:
        return self._problem.discount

    @property
    def rewards(self) -> Array:
        """The expected reward by state and action; -inf where the action is forbidden."""
        return self._problem.rewards.copy()

    @property
    def transitions(self) -> list[Any]:
        """A sparse matrix for each action. What a row lacks of 1 is the chance of ending."""
        rows = self._rows()
        return [rows[action :: self.n_actions] for action in range(self.n_actions)]

    @property
    def terminal(self) -> Array:
        """Whether each state ends the episode, whatever is done there."""
        return ((self._going_on() == 0) | (self._problem.rewards == -np.inf)).all(axis=1)

    def action_values(self, values: Any) -> Array:
        """Q(s, a): the reward of each action, plus the discounted `values` that it leads to."""
        future = self._rows() @ self._by_state(values, "values")
        return self._problem.rewards + self.discount * future.reshape(self._problem.moves.shape)

    def __repr__(self) -> str:
        return (
            f"MDP({self.n_states:,} states, {self.n_actions:,} actions, discount={self.discount})"
        )

    def _going_on(self) -> Array:
        return self._survival if len(self._survival) else np.ones(self._problem.moves.shape)

    def _rows(self) -> Any:
        moves, rewards, *_ = self._problem
        rows = moves.weighted_rows(self._going_on() * (rewards > -np.inf))
        scale = np.repeat(self._going_on().ravel(), np.diff(rows.indptr))
        rows.data *= scale / np.repeat(rows.sum(axis=1), np.diff(rows.indptr))
        return rows

    def _by_state(self, values: Any, name: str) -> Array:
        values = as_real(values, name)
        if values.shape != (self.n_states,):
            raise InputError(f"{name} must have shape ({self.n_states},), not {values.shape}.")
        if not (finite := np.isfinite(values)).all():
            raise InputError(f"{name} is not finite in {self._name(int(finite.argmin()))}.")
        return values

    def _name(self, state: int) -> str:
        return f"state {state if self.states is None else self.states[state]!r}"

    def _label(self, moves: Moves, states: Any, actions: Any) -> None:
        self.n_states, self.n_actions = moves.shape
        self.states = _labels(states, self.n_states, "states")
        self.actions = _labels(actions, self.n_actions, "actions")

    def _marked(self, terminal: Any) -> Array:
        if isinstance(terminal, str) or not isinstance(terminal, Iterable):
            terminal = [terminal]
        terminal = terminal.tolist() if isinstance(terminal, np.ndarray) else list(terminal)
        if len(terminal) and all(isinstance(flag, bool | np.bool_) for flag in terminal):
            return self._by_state(terminal, "A mask of terminal states") != 0
        marked = np.zeros(self.n_states, bool)
        marked[places_of(terminal, self.states, self.n_states, "state")] = True
        return marked

    def _assemble(
        self, moves: Moves, sums: Array, rewards: Array, survival: Array, discount: float
    ) -> None:
        require("discount", discount, FRACTION)
        self._survival, self._first_policy = survival, np.empty(self.n_states, np.int64)
        discount = float(discount)
        unfit = _layout_kernels.weigh_rows(
            sums, rewards, survival, discount, _ROW_SLACK, self._first_policy
        )
        if unfit >= 0:
            raise InputError(self._fault(unfit, sums, rewards))
        closed = not len(survival) or bool((survival[rewards > -np.inf] == 1).all())
        self._problem = Problem(moves, rewards, sums, discount, closed)

    def _fault(self, row_number: int, sums: Array, rewards: Array) -> str:
        state, action = divmod(row_number, self.n_actions)
        name, total = self._name(state), sums[state, action]
        where = f"{name} under action {action if self.actions is None else self.actions[action]!r}"
        if not rewards[state, action] < np.inf:
            return f"The reward of {where} is {rewards[state, action]}."
        if (rewards[state] == -np.inf).all():
            return f"Every action is forbidden in {name}. Allow one, or make the state terminal."
        row = f"Row {state} of transitions[{action}], for {where},"
        if np.isnan(total):
            return f"{row} holds a negative number or NaN, which is no probability."
        hint = " Make the state terminal, or forbid the action." if total == 0 else ""
        return f"{row} sums to {total:.9g}, not 1.{hint}"


def mdp_of_rows(
    rows: Any,
    rewards: Array,
    survival: Array,
    discount: float,
    states: Sequence[Any] | None,
    actions: Sequence[Any] | None,
) -> MDP:
    """From a CSR row for each state and action, in proportion to the chances if it goes on."""
    mdp, totals = MDP.__new__(MDP), rows.sum(axis=1)
    rows.data = rows.data / np.repeat(totals, np.diff(rows.indptr))
    moves = Moves.of_rows(rows)
    mdp._label(moves, states, actions)
    sums = rows.sum(axis=1).reshape(moves.shape)
    mdp._assemble(moves, sums, rewards, np.where(sums > 0, survival, 0.0), discount)
    return mdp


def places_of(given: Iterable[Any], labels: list[Any] | None, count: int, kind: str) -> list[int]:
    """The numbers of some states or actions, given by label if there are labels."""
    place_of = {label: place for place, label in enumerate(labels or range(count))}
    places = []
    for label in given:
        try:
            places.append(place_of[label])
        except (KeyError, TypeError):
            known = f"{kind}s are 0 to {count - 1}" if labels is None else f"first is {labels[0]!r}"
            raise InputError(f"There is no {kind} {label!r}; the {known}.") from None
    return places


def _labels(given: Any, count: int, name: str) -> list[Any] | None:
    if given is None:
        return None
    labels = given.tolist() if isinstance(given, np.ndarray) else list(given)
    labels = [tuple(label) if isinstance(label, list) else label for label in labels]
    if len(labels) != count or len(set(labels)) != count:
        raise InputError(
            f"{name} must hold {count} different labels, but it holds {len(labels)}, "
            f"of which {len(set(labels))} differ."
        )
    return labels


def _rewards_by_action(given: Any, moves: Moves, sums: Array, ended: Array | None) -> Array:
    n_states, n_actions = moves.shape
    if sparse.issparse(given) and given.ndim < 3:
        given = given.toarray()
    listed = isinstance(given, list | tuple) and len(given) and np.ndim(given[0]) == 2
    if not (listed or sparse.issparse(given)):
        given = as_real(given, "rewards")
        if given.shape == moves.shape:
            return np.array(given, order="C")
        if given.shape in ((n_states,), (n_states, 1)):
            return np.repeat(given.reshape(-1, 1), n_actions, axis=1)
        if given.shape != (n_actions, n_states, n_states):
            hint = " Pass rewards.T." if given.shape == (n_actions, n_states) else ""
            raise InputError(
                f"With {n_states} states and {n_actions} actions, rewards must have shape "
                f"({n_states},), {moves.shape} or {(n_actions, n_states, n_states)}, "
                f"not {given.shape}.{hint}"
            )
    matrices = square_matrices(given, "rewards")
    if (shape := (len(matrices), *matrices[0].shape)) != (n_actions, n_states, n_states):
        raise InputError(
            f"Rewards by transition must have shape {(n_actions, n_states, n_states)}, not {shape}."
        )
    # Nothing is paid for a move that cannot happen, or for one out of a terminal state
    used = (sums > 0) & (sums < np.inf) & (True if ended is None else ~ended[:, None])
    rows = moves.weighted_rows(np.divide(1, sums, out=np.zeros(moves.shape), where=used))
    rewards = np.zeros(moves.shape)
    for action, matrix in enumerate(matrices):
        if (chances := rows[action::n_actions].tocoo()).nnz:
            paid = (sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix)[chances.coords]
            rewards[:, action] = np.bincount(chances.row, chances.data * paid, n_states)
    return rewards
