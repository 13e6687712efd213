"""The solution of an MDP whose discount is 1, with a proof of its error.

Loops that pay nothing are first opened, so that a policy either ends or loses without limit.
Policy iteration then runs from a policy that ends.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.models.planning import _layout_kernels
from steepest.models.planning.bellman import Backups, Problem
from steepest.models.planning.discounted import Found
from steepest.models.planning.evaluation import Evaluator
from steepest.models.planning.moves import Moves

_SWEEPS = 8


class _EndlessError(Exception):
    """A policy that is no worse than the last one never ends from the state `args[0]`."""


def solve_undiscounted(
    problem: Problem,
    ends: Array,
    max_iter: int,
    name: Callable[[int], str],
) -> Found:
    """`ends` marks the actions that may end the episode."""
    rows, rewards = problem.moves.weighted_rows(problem.weights), problem.rewards
    loops = _FreeLoops(rows, (rewards == 0) & ~ends)
    rows, rewards, ends = loops.opened(rewards, ends)
    policy = _policy_towards(rows, rewards > -np.inf, ends)
    if (policy < 0).any():
        raise InputError(
            f"With a discount of 1 the total reward must come to an end, but from "
            f"{name(int(policy.argmin()))} there is no way to a terminal state. "
            "List the terminal states, lower the discount, or use finite_horizon."
        )
    opened = Problem(Moves.of_rows(rows), rewards, np.ones(rewards.shape), problem.discount, False)
    try:
        found = _solve_opened(opened, rows, ends, policy, max_iter)
    except _EndlessError as endless:
        raise InputError(
            f"With a discount of 1, {name(endless.args[0])} has no finite value: it lies on a "
            "loop that collects rewards for ever, and loses nothing on average. "
            "Lower the discount, or use finite_horizon."
        ) from None
    return found._replace(values=found.values[loops.head], policy=loops.policy(found.policy))


def _solve_opened(
    problem: Problem, rows: sparse.csr_array, ends: Array, policy: Array, most: int
) -> Found:
    backups = Backups(problem, policy)
    n_iter = _improve(backups, rows, ends, most, 0.0)
    values, slack = backups.values, backups.gap + backups.noise
    if n_iter >= most or slack == 0:
        return Found(values, policy, np.inf if slack else 0.0, n_iter, slack > 0)
    # Let every step pay 3, plus its advantage in units of the slack. If no backup of that problem
    # adds over 1 to `steps`, then values + slack * steps is above its own backup, and so above the
    # optimal values; and the greedy policy ends within `steps`, losing at most the slack in each.
    advantage = problem.rewards + (rows @ values).reshape(ends.shape) - values[:, None]
    with np.errstate(over="ignore"):
        steps = Backups(problem._replace(rewards=3 + advantage / slack), policy.copy())
    _improve(steps, rows, ends, most, 1.0)
    error_bound = slack * steps.size if steps.gap <= 1 else np.inf
    return Found(values, policy, error_bound, n_iter, error_bound == np.inf)


def _improve(backups: Backups, rows: sparse.csr_array, ends: Array, most: int, gap: float) -> int:
    """Policy iteration from a policy that ends, down to this gap or to rounding."""
    problem, policy = backups.problem, backups.policy
    evaluator, states = Evaluator(problem), np.arange(len(policy))
    for n_iter in range(1, most + 1):
        picked = states * ends.shape[1] + policy
        chain, rewards = rows[picked], problem.rewards.take(picked)
        stuck = np.isinf(_distances(chain, ends.take(picked)))
        if stuck.any():
            raise _EndlessError(_on_a_loop(chain, stuck))
        left = np.inf
        while True:  # Iterative refinement
            backups.residual[:] = rewards + chain @ backups.values - backups.values
            before, left = left, float(np.abs(backups.residual).max())
            if not 0 < left < before / 2:
                break
            backups.gap = left
            evaluator.evaluate(backups, 1e-9 * left)
        margin = 2 * left + 2 * backups.noise
        backups.back_up(margin)
        if backups.gap <= gap or not backups.changed:
            return n_iter
        backups.sweep(_SWEEPS)
        backups.back_up(margin + backups.noise)
    return most


def _distances(graph: sparse.csr_array, goals: Array) -> Array:
    """The fewest steps from each state to a goal."""
    if not goals.any():
        return np.full(len(goals), np.inf)
    return csgraph.dijkstra(graph.T, indices=np.flatnonzero(goals), unweighted=True, min_only=True)


def _on_a_loop(chain: sparse.csr_array, stuck: Array) -> int:
    _, group = csgraph.connected_components(chain, connection="strong")
    here, there = (group[side] for side in chain.nonzero())
    return int((stuck & ~np.isin(group, here[here != there])).argmax())


def _graph(rows: sparse.csr_array, usable: Array) -> sparse.csr_array:
    """The links from state to state that the usable actions make."""
    picked = np.flatnonzero(usable)
    owners = (np.ones(len(picked)), (picked // usable.shape[1], picked))
    return sparse.csr_array(owners, (len(usable), usable.size)) @ rows


def _policy_towards(rows: sparse.csr_array, usable: Array, ends: Array) -> Array:
    """Usable actions that surely lead to one of `ends`; -1 in states that have no way there."""
    ends = ends & usable
    distance = _distances(_graph(rows, usable), ends.max(axis=1))
    row, there = rows.nonzero()
    closer = np.bincount(row, distance[there] < distance[row // ends.shape[1]], ends.size) > 0
    expected = (rows @ np.minimum(distance + 1, len(ends) + 1)).reshape(ends.shape)
    policy = np.where(ends | (usable & closer.reshape(ends.shape)), expected, np.inf).argmin(axis=1)
    return np.where(np.isinf(distance), -1, policy)


class _FreeLoops:
    """The largest sets of states among which one can move for ever with no reward.

    The states of a set share one value: that of its best way out, or 0 for staying.
    """

    def __init__(self, rows: sparse.csr_array, free: Array) -> None:
        n_states, n_actions = free.shape
        row, there = rows.nonzero()
        while True:
            _, group = csgraph.connected_components(_graph(rows, free), connection="strong")
            leaving = row[free.take(row) & (group[row // n_actions] != group[there])]
            if not len(leaving):
                break
            free.put(leaving, False)
            _layout_kernels.drop_dead_ends(*_by_column(rows), free)
        members = np.flatnonzero(free.any(axis=1))
        self._rows, self._free, self._group = rows, free, group
        self._members = members = members[np.argsort(group[members], kind="stable")]
        self._links = free[members].argmax(axis=1)
        first = np.diff(group[members], prepend=-1) != 0
        self._last = np.roll(first, -1)
        self.head = np.arange(n_states)
        self.head[members] = members[first][first.cumsum() - 1]

    def opened(self, rewards: Array, ends: Array) -> tuple[sparse.csr_array, Array, Array]:
        """Each set as a queue: enter at its head, and take a way out or pass on; the last stops."""
        members, last = self._members, self._last
        if not len(members):
            return self._rows, rewards, ends
        links = members * ends.shape[1] + self._links
        rewards, ends = np.where(self._free, -np.inf, rewards), ends.copy()
        rewards.put(links, 0.0)
        ends.put(links[last], True)
        entries = self._rows.tocoo()
        kept = ~self._free.take(entries.row)
        row = np.r_[entries.row[kept], links[~last]]
        column = np.r_[self.head[entries.col[kept]], np.roll(members, -1)[~last]]
        chances = np.r_[entries.data[kept], np.ones((~last).sum())]
        return sparse.csr_array((chances, (row, column)), entries.shape), rewards, ends

    def policy(self, opened: Array) -> Array:
        """In each set, walk to the first way out that the queue takes."""
        leavers = self._members[opened[self._members] != self._links]
        if not len(leavers):
            return opened
        leavers = leavers[np.unique(self._group[leavers], return_index=True)[1]]
        exits = np.zeros(self._free.shape, bool)
        exits[leavers, opened[leavers]] = True
        usable = self._free.copy()
        usable[leavers] = exits[leavers]
        walk = _policy_towards(self._rows, usable, exits)
        return np.where(walk < 0, opened, walk)


def _by_column(rows: sparse.csr_array) -> tuple[Array, Array]:
    columns = rows.tocsc()
    return columns.indptr.astype(np.int64), columns.indices.astype(np.int64)
