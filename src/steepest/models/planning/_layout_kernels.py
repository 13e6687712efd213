"""Loops that lay out, check and prune the rows of an MDP."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import prefetch

_AHEAD = 8  # States


@kernel
def interleave(
    own_indptr: Array,
    own_indices: Array,
    own_data: Array,
    action: int,
    indptr: Array,
    indices: Array,
    data: Array,
    sums: Array,
    start: int,
    stop: int,
) -> None:
    """Copy one action's CSR rows to their places. A row with a bad entry sums to NaN."""
    n_states, n_actions = sums.shape
    # With many actions, one action's rows lie too far apart for the processor to foresee
    foreseen, all_sums = n_states - 2 * _AHEAD if n_actions > 8 else 0, sums.ravel()
    for state in range(start, stop):
        if state < foreseen:
            soon = (state + _AHEAD) * n_actions + action
            prefetch(indptr, soon + _AHEAD * n_actions)
            prefetch(all_sums, soon)
            prefetch(indices, indptr[soon + 1])
            prefetch(data, indptr[soon])
            prefetch(data, indptr[soon + 1])
        place, total = np.uint64(indptr[state * n_actions + action]), 0.0
        for entry in range(np.uint64(own_indptr[state]), np.uint64(own_indptr[state + 1])):
            column, chance = own_indices[entry], own_data[entry]
            valid = (chance >= 0) & (column >= 0) & (column < n_states)
            indices[place], data[place] = column if valid else 0, chance
            total += chance if valid else np.nan
            place += np.uint64(1)
        sums[state, action] = total


@kernel
def weigh_rows(
    sums: Array, rewards: Array, survival: Array, discount: float, slack: float, policy: Array
) -> int:
    """Turn each sum into the weight of its row, and find the policy that is best for one step.

    Returns the first row that is unfit, or -1. `survival` may be empty: nothing ends then.
    """
    n_states, n_actions = sums.shape
    for state in range(n_states):
        best, choice = -np.inf, 0
        for action in range(n_actions):
            reward, total = rewards[state, action], sums[state, action]
            alive = survival[state, action] if len(survival) else 1.0
            unused = reward == -np.inf or alive == 0
            if not (reward < np.inf and (unused or abs(total - 1) <= slack)):
                return state * n_actions + action
            sums[state, action] = 0.0 if unused else discount * alive / total
            choice = action if reward > best else choice
            best = max(best, reward)
        if best == -np.inf:
            return state * n_actions
        policy[state] = choice
    return -1


@kernel
def place_rows(indptr: Array, weights: Array, policy: Array, own_indptr: Array, held: Array) -> int:
    """Lay out the CSR rows that a policy picks. `held` becomes -1 for each row that has moved."""
    n_states, n_actions = weights.shape
    used, before, moved = np.int64(0), np.int64(0), False
    for state in range(n_states):
        if held[state] == policy[state]:
            length = np.int64(own_indptr[state + 1]) - before
        else:
            row = state * n_actions + policy[state]
            length = np.int64(indptr[row + 1] - indptr[row]) * (weights[state, policy[state]] != 0)
        used += length
        held[state] = -1 if moved or own_indptr[state + 1] != used else held[state]
        before = np.int64(own_indptr[state + 1])
        own_indptr[state + 1], moved = used, before != used
    return int(used)


@kernel
def copy_rows(
    indptr: Array,
    indices: Array,
    data: Array,
    weights: Array,
    policy: Array,
    own_indptr: Array,
    own_indices: Array,
    own_data: Array,
    held: Array,
    start: int,
    stop: int,
) -> None:
    """Fill in those rows, weighted, except where they already hold the policy's action."""
    for state in range(start, stop):
        if held[state] != policy[state]:
            held[state], weight = policy[state], weights[state, policy[state]]
            entry = np.uint64(indptr[state * weights.shape[1] + policy[state]])
            for place in range(own_indptr[state], own_indptr[state + 1]):
                own_indices[place], own_data[place] = indices[entry], weight * data[entry]
                entry += np.uint64(1)


@kernel
def addresses(first: int, by_action: int, by_state: int, n_actions: int, n_states: int) -> Array:
    """Where each row of a 3-D array with these strides starts."""
    places = np.empty(n_states * n_actions, np.int64)
    for state in range(n_states):
        for action in range(n_actions):
            places[state * n_actions + action] = first + state * by_state + action * by_action
    return places


@kernel
def interleaved_starts(starts: Array) -> Array:
    """One `indptr` for the rows of all actions, from the `indptr` of each."""
    n_actions, n_states = starts.shape[0], starts.shape[1] - 1
    indptr = np.empty(n_states * n_actions + 1, np.uint32)
    indptr[0] = used = 0
    for state in range(n_states):
        for action in range(n_actions):
            used += starts[action, state + 1] - starts[action, state]
            indptr[state * n_actions + action + 1] = used
    return indptr


@kernel
def drop_dead_ends(starts: Array, sources: Array, usable: Array) -> None:
    """Strike out each action that may lead to a state with none left. `sources` lists, for each
    state, the rows that lead to it."""
    n_states, n_actions = usable.shape
    left, dead, count = np.zeros(n_states, np.int64), np.empty(n_states, np.int64), 0
    for state in range(n_states):
        for action in range(n_actions):
            left[state] += usable[state, action]
        if left[state] == 0:
            dead[count] = state
            count += 1
    while count:
        count -= 1
        target = dead[count]
        for entry in range(starts[target], starts[target + 1]):
            state, action = divmod(sources[entry], n_actions)
            if usable[state, action]:
                usable[state, action] = False
                left[state] -= 1
                if left[state] == 0:
                    dead[count] = state
                    count += 1
