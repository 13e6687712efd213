"""Finding each column's usual value, and writing rows out in standard units."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel


@kernel
def vote(X: Array, weight: Array, usual: Array, ties: Array) -> None:
    """Each column's majority value if it has one (Boyer and Moore), and the weight that has it."""
    lead = np.zeros(len(usual))
    for i in range(len(X)):
        for j in range(len(usual)):
            value, leader = X[i, j], usual[j]
            margin = lead[j] + (weight[i] if value == leader else -weight[i])
            usual[j], lead[j] = value if margin < 0 else leader, abs(margin)
    for i in range(len(X)):
        for j in range(len(usual)):
            ties[j] += weight[i] * (X[i, j] == usual[j])


@kernel
def weigh_stored(values: Array, columns: Array, bounds: Array, weight: Array, out: Array) -> None:
    """The weight of the rows that are not zero in each column."""
    for i in range(len(weight)):
        for at in range(bounds[i], bounds[i + 1]):
            out[columns[at]] += weight[i] * (values[at] != 0)


@kernel
def write_columns(values: Array, columns: Array, bounds: Array, place: Array, out: Array) -> None:
    """Write out the columns whose `place` is not negative."""
    for i in range(len(out)):
        for at in range(bounds[i], bounds[i + 1]):
            if place[columns[at]] >= 0:
                out[i, place[columns[at]]] = values[at]


@kernel
def standardise_dense(X: Array, start: int, centre: Array, scale: Array, out: Array) -> float:
    """Write rows from `start` on. Returns a total that is finite only if every cell is."""
    factor, total = np.empty(len(scale)), 0.0
    for j in range(len(scale)):
        factor[j] = 1 / scale[j]
    for i in range(len(out)):
        row = np.uint64(start + i)
        for j in range(len(centre)):
            value = (X[row, j] - centre[j]) * factor[j]
            out[i, j] = value
            total += value
    return total


@kernel
def standardise_sparse(
    values: Array,
    columns: Array,
    bounds: Array,
    centre: Array,
    scale: Array,
    filled: Array,
    new_values: Array,
    new_columns: Array,
    new_bounds: Array,
) -> float:
    """As for dense rows. Each row begins with the `filled` columns, whose centre is not zero."""
    place = np.zeros(len(centre), np.int64)
    for slot in range(len(filled)):
        place[filled[slot]] = slot
    total, end = 0.0, 0
    for i in range(len(bounds) - 1):
        start = end
        for j in filled:
            new_values[end], new_columns[end] = -centre[j] / scale[j], j
            end += 1
        for at in range(bounds[i], bounds[i + 1]):
            j = np.int64(columns[at])
            value = (values[at] - centre[j]) / scale[j]
            total += value
            if centre[j]:
                new_values[start + place[j]] = value
            else:
                new_values[end], new_columns[end] = value, j
                end += 1
        new_bounds[i + 1] = end
    return total
