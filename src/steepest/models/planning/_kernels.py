"""Loops over the rows of an MDP. Row `state * n_actions + action` says where that choice leads.

The rows are CSR arrays or, if `addresses` is not empty, dense runs of floats at those addresses.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel


@intrinsic
def _floats_at(context: Any, address: Any) -> Any:
    pointer = numba.types.CPointer(numba.float64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address), generate


@kernel
def _dense_dot(address: int, values: Array) -> float:
    row, total = _floats_at(address), 0.0
    for column in range(len(values)):
        total += row[column] * values[column]
    return total


# Without leave to reorder the sum, since vector code only slows rows this short
@numba.njit(nogil=True, fastmath={"contract"}, forceinline=True)
def _sparse_dot(indices: Array, data: Array, first: int, last: int, values: Array) -> float:
    total = 0.0
    for entry in range(first, last):
        total += data[entry] * values[indices[entry]]
    return total


@kernel
def dense_sums(addresses: Array, sums: Array, start: int, stop: int) -> None:
    """Each row's sum, or NaN if it holds a negative number."""
    n_states, n_actions = sums.shape
    for action in range(n_actions):
        for state in range(start, stop):
            row, total, size = _floats_at(addresses[state * n_actions + action]), 0.0, 0
            for column in range(n_states):
                total += row[column]
                size += row[column] < 0
            sums[state, action] = np.nan if size else total


@kernel
def density(addresses: Array, n_states: int) -> float:
    """The share of entries that are not zero, in a few rows from all over."""
    present = 0
    for number in range(1, 13):
        row = _floats_at(addresses[int(number * 0.618034 % 1 * len(addresses))])
        for column in range(n_states):
            present += row[column] != 0
    return present / (12 * n_states)


@kernel
def compress(addresses: Array, sums: Array) -> tuple[Array, Array, Array]:
    """Dense rows as CSR arrays. Their sums are as in `dense_sums`."""
    n_states, n_actions = sums.shape
    indptr = np.empty(len(addresses) + 1, np.uint32)
    indices, data = np.empty(4 * len(indptr), np.uint32), np.empty(4 * len(indptr))
    indptr[0] = used = 0
    for number in range(len(addresses)):
        if used + n_states > len(data):
            room = 2 * (used + n_states)
            more_indices, more_data = np.empty(room, np.uint32), np.empty(room)
            for entry in range(used):
                more_indices[entry], more_data[entry] = indices[entry], data[entry]
            indices, data = more_indices, more_data
        row, total = _floats_at(addresses[number]), 0.0
        for first in range(0, n_states, 32):
            width, present = min(32, n_states - first), 0
            for offset in range(width):
                present += row[first + offset] != 0
            for column in range(first, first + width if present else first):
                if row[column] != 0:
                    indices[used], data[used] = column, row[column]
                    total += row[column] if row[column] > 0 else np.nan
                    used += 1
        indptr[number + 1] = used
        sums[number // n_actions, number % n_actions] = total
    return indptr, indices[:used], data[:used]


@kernel
def recentre(values: Array, previous: Array, closed: bool) -> tuple[float, float, float]:
    """Move `closed` values as one until they touch zero, and copy them to `previous`.

    Returns that shift, the most that a value has risen, and the size of the largest.
    """
    low, high, rise = np.inf, -np.inf, -np.inf
    for state in range(len(values)):
        low, high = min(low, values[state]), max(high, values[state])
    shift = min(max(0.0, low), high) if closed else 0.0
    for state in range(len(values)):
        values[state] -= shift
        rise = max(rise, values[state] - previous[state])
        previous[state] = values[state]
    return shift, rise if closed else max(rise, 0.0), max(high - shift, shift - low)


@kernel
def back_up(
    indptr: Array,
    indices: Array,
    data: Array,
    addresses: Array,
    rewards: Array,
    weights: Array,
    ceilings: Array,
    values: Array,
    policy: Array,
    residual: Array,
    drift: float,
    gain: float,
    margin: float,
    all_zero: bool,
    start: int,
    stop: int,
) -> tuple[float, float, int]:
    """Bellman's backup less `gain` and the values: its least, its most, and the actions changed.

    `ceilings + drift` is at least what follows each action, so most rows need not be read.
    An action gives way only to one that is better by `margin`.
    """
    n_actions, dense = rewards.shape[1], len(addresses) > 0
    low, high, changed = np.inf, -np.inf, 0
    headroom = drift + 1e-14 * abs(drift) + margin
    for state in range(np.uint64(start), np.uint64(stop)):
        held = action = choice = policy[state]
        best = worth_held = -np.inf
        following = 0
        while action < n_actions:
            row = np.int64(state) * n_actions + action
            future = 0.0 if all_zero else weights[state, action]
            if future != 0 and dense:
                future *= _dense_dot(addresses[row], values)
            elif future != 0:
                future *= _sparse_dot(indices, data, indptr[row], indptr[row + 1], values)
            ceilings[state, action] = future - drift
            worth = rewards[state, action] + future
            worth_held = worth if action == held else worth_held
            choice = action if worth > best else choice
            best = max(best, worth)
            while following < n_actions and (
                following == held
                or rewards[state, following] + ceilings[state, following] < best - headroom
            ):
                following += 1
            action, following = following, following + 1
        if best > worth_held + margin:
            policy[state] = choice
            changed += 1
        residual[state] = change = best - gain - values[state]
        low, high = min(low, change), max(high, change)
    return low, high, changed


@kernel
def back_up_in_place(
    indptr: Array,
    indices: Array,
    data: Array,
    rewards: Array,
    weights: Array,
    values: Array,
    gain: float,
    backwards: bool,
) -> None:
    """A Gauss-Seidel backup: news of a reward crosses many states in one sweep."""
    n_states, n_actions = rewards.shape
    for step in range(n_states):
        state, best = np.uint64(n_states - 1 - step if backwards else step), -np.inf
        for action in range(n_actions):
            row, weight = np.uint64(np.int64(state) * n_actions + action), weights[state, action]
            future = _sparse_dot(indices, data, indptr[row], indptr[row + np.uint64(1)], values)
            best = max(best, rewards[state, action] + (weight * future if weight else 0.0))
        values[state] = best - gain


@kernel
def add_next_term(
    indptr: Array,
    indices: Array,
    data: Array,
    addresses: Array,
    term: Array,
    following: Array,
    total: Array,
    start: int,
    stop: int,
) -> tuple[float, float]:
    """`following = chain @ term`, added to `total`. Dense rows have their weights in `data`."""
    low, high, dense = np.inf, -np.inf, len(addresses) > 0
    for state in range(np.uint64(start), np.uint64(stop)):
        if dense:
            value = data[state] * _dense_dot(addresses[state], term) if data[state] else 0.0
        else:
            value = _sparse_dot(indices, data, indptr[state], indptr[state + np.uint64(1)], term)
        following[state] = value
        total[state] += value
        low, high = min(low, value), max(high, value)
    return low, high


@kernel
def eliminate(
    indptr: Array,
    indices: Array,
    data: Array,
    addresses: Array,
    weights: Array,
    policy: Array,
    right: Array,
    total: Array,
) -> None:
    """Add `(I - chain)^-1 right` to `total`. The diagonal dominates, so no row is swapped."""
    n_states, n_actions = weights.shape
    system = np.zeros((n_states, n_states + 1))
    for state in range(n_states):
        row, weight = state * n_actions + policy[state], weights[state, policy[state]]
        if weight != 0 and len(addresses):
            for column in range(n_states):
                system[state, column] = -weight * _floats_at(addresses[row])[column]
        elif weight != 0:
            for entry in range(indptr[row], indptr[row + 1]):
                system[state, indices[entry]] -= weight * data[entry]
        system[state, state] += 1
        system[state, n_states] = right[state]
    for pivot in range(n_states):
        above, inverse = system[pivot, pivot + 1 :], 1 / system[pivot, pivot]
        for state in range(pivot + 1, n_states):
            if system[state, pivot] != 0:
                below, factor = system[state, pivot + 1 :], system[state, pivot] * inverse
                for column in range(len(below)):
                    below[column] -= factor * above[column]
    for state in range(n_states - 1, -1, -1):
        rest = system[state, n_states]
        for column in range(state + 1, n_states):
            rest -= system[state, column] * right[column]
        right[state] = rest / system[state, state]
        total[state] += right[state]
