"""BiCGSTAB for `(I - chain) x = b`, preconditioned by an incomplete LU along the chain's flow."""

import numba
import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

_LONGEST_ROW_SEARCHED = 16


@kernel
def flow_order(indptr: Array, indices: Array, data: Array) -> Array:
    """Each state's rank, in an order where it comes after its likeliest successor."""
    n_states = len(indptr) - 1
    rank, path = np.empty(n_states, np.uint32), np.empty(n_states, np.int64)
    seen, placed = np.zeros(n_states, np.uint8), 0
    for origin in range(n_states):
        state, length = np.int64(origin), 0
        while not seen[state]:
            seen[state], path[length] = 1, state
            length += 1
            likeliest, chance = state, 0.0
            for entry in range(indptr[state], indptr[state + 1]):
                if data[entry] > chance and indices[entry] != state:
                    likeliest, chance = np.int64(indices[entry]), data[entry]
            state = likeliest
        for step in range(length):
            rank[path[length - 1 - step]] = placed + step
        placed += length
    return rank


@kernel
def factorise(
    indptr: Array, indices: Array, data: Array, rank: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The ranked rows, each as its lower then its upper part; the diagonal; 1 / the pivots."""
    n_states = len(rank)
    order = np.empty(n_states, np.uint32)
    for state in range(n_states):
        order[rank[state]] = state
    parts = np.empty(2 * n_states + 1, np.uint32)
    columns, chances = np.empty(len(data), np.uint32), np.empty(len(data))
    diagonal, inverse = np.empty(n_states), np.empty(n_states)
    parts[0] = used = 0
    for row in range(n_states):
        state, stay, returns = order[row], 0.0, 0.0
        for entry in range(indptr[state], indptr[state + 1]):
            column = rank[indices[entry]]
            if column == row:
                stay += data[entry]
            elif column < row:
                columns[used], chances[used] = column, data[entry]
                used += 1
                first, last = parts[2 * column + 1], parts[2 * column + 2]
                if last - first <= _LONGEST_ROW_SEARCHED:
                    for back in range(first, last):
                        if columns[back] == row:
                            returns += data[entry] * chances[back] * inverse[column]
        parts[2 * row + 1] = used
        for entry in range(indptr[state], indptr[state + 1]):
            if rank[indices[entry]] > row:
                columns[used], chances[used] = rank[indices[entry]], data[entry]
                used += 1
        parts[2 * row + 2] = used
        diagonal[row], inverse[row] = 1 - stay, 1 / (1 - stay - returns)
    return parts, columns, chances, diagonal, inverse


@numba.njit(nogil=True, fastmath={"contract"})  # Vector code only slows rows this short
def _precondition_and_multiply(
    parts: Array,
    columns: Array,
    chances: Array,
    diagonal: Array,
    inverse: Array,
    given: Array,
    solved: Array,
    product: Array,
) -> None:
    n_states = len(given)
    for row in range(n_states):
        total = given[row]
        for entry in range(parts[2 * row], parts[2 * row + 1]):
            total += chances[entry] * solved[columns[entry]]
        solved[row] = total * inverse[row]
    for step in range(n_states):
        late, total = np.uint32(n_states - 1 - step), 0.0
        for entry in range(parts[2 * late + 1], parts[2 * late + 2]):
            total += chances[entry] * solved[columns[entry]]
        solved[late] += total * inverse[late]
        product[late] = diagonal[late] * solved[late] - total
    for row in range(n_states):
        total = product[row]
        for entry in range(parts[2 * row], parts[2 * row + 1]):
            total -= chances[entry] * solved[columns[entry]]
        product[row] = total


@kernel
def bicgstab(
    parts: Array,
    columns: Array,
    chances: Array,
    diagonal: Array,
    inverse: Array,
    work: Array,
    target: float,
    max_iter: int,
) -> bool:
    """Add to the solution `work[0]` until no entry of the residual `work[1]` exceeds `target`."""
    solution, residual, shadow = work[0], work[1], work[2]
    direction, image, solved, product = work[3], work[4], work[5], work[6]
    n_states, agreement = len(solution), 0.0
    for row in range(n_states):
        direction[row] = residual[row]
        # A residual that lies in a few states would soon be orthogonal to its successors
        shadow[row] = residual[row] + 1e-3 * ((row * 40503) % 1021) / 1021
        agreement += shadow[row] * residual[row]
    for _ in range(max_iter):
        _precondition_and_multiply(
            parts, columns, chances, diagonal, inverse, direction, solved, image
        )
        overlap, over = 0.0, 0
        for row in range(n_states):
            overlap += shadow[row] * image[row]
        alpha = agreement / overlap
        for row in range(n_states):
            solution[row] += alpha * solved[row]
            residual[row] -= alpha * image[row]
            over += not abs(residual[row]) <= target
        if not over:
            return True
        _precondition_and_multiply(
            parts, columns, chances, diagonal, inverse, residual, solved, product
        )
        overlap, length, over, previous, agreement = 0.0, 0.0, 0, agreement, 0.0
        for row in range(n_states):
            overlap += product[row] * residual[row]
            length += product[row] * product[row]
        omega = overlap / length
        for row in range(n_states):
            solution[row] += omega * solved[row]
            residual[row] -= omega * product[row]
            agreement += shadow[row] * residual[row]
            over += not abs(residual[row]) <= target
        beta = agreement / previous * alpha / omega
        if not over or not abs(beta) < np.inf:
            return not over
        for row in range(n_states):
            direction[row] = residual[row] + beta * (direction[row] - omega * image[row])
    return False
