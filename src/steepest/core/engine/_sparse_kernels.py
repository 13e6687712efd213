"""Products with compressed sparse rows. Indices are unsigned, which spares a wrap-around test."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES
from steepest.core.engine.lanes import full_like, load_register, store


@kernel
def matvec(data: Array, indices: Array, bounds: Array, coef: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for k in range(bounds[i], bounds[i + 1]):
            total += data[k] * coef[indices[k]]
        out[i] = total


@kernel
def rmatvec(data: Array, indices: Array, bounds: Array, values: Array, out: Array) -> None:
    for i in range(len(values)):
        value = values[i]
        for k in range(bounds[i], bounds[i + 1]):
            out[indices[k]] += data[k] * value


@kernel
def matmat(data: Array, indices: Array, bounds: Array, coef: Array, out: Array) -> None:
    """A row's totals stay in registers. The last few may be computed twice, to fill those."""
    count = out.shape[1]
    for i in range(len(out)):
        for first in range(0, count if count >= LANES else 0, 2 * LANES):
            left, right = min(first, count - LANES), min(first + LANES, count - LANES)
            near = far = full_like(load_register(out, i, 0), 0)
            for k in range(bounds[i], bounds[i + 1]):
                near += load_register(coef, indices[k], left) * data[k]
                far += load_register(coef, indices[k], right) * data[k]
            store(out, i, left, near)
            store(out, i, right, far)
        for first in range(0, count if count < LANES else 0, 4):
            p, q = np.uint64(first), np.uint64(min(first + 1, count - 1))
            r, s = np.uint64(min(first + 2, count - 1)), np.uint64(min(first + 3, count - 1))
            a = b = c = d = 0.0
            for k in range(bounds[i], bounds[i + 1]):
                value, j = data[k], indices[k]
                a, b = a + value * coef[j, p], b + value * coef[j, q]
                c, d = c + value * coef[j, r], d + value * coef[j, s]
            out[i, p], out[i, q], out[i, r], out[i, s] = a, b, c, d


@kernel
def rmatmat(data: Array, indices: Array, bounds: Array, values: Array, out: Array) -> None:
    for i in range(len(values)):
        for k in range(bounds[i], bounds[i + 1]):
            value, j = data[k], indices[k]
            for vector in range(out.shape[1]):
                out[j, vector] += value * values[i, vector]


@kernel
def squares(data: Array, indices: Array, bounds: Array, centre: Array, weight: Array) -> Array:
    out, stored_weight, total = np.zeros(len(centre)), np.zeros(len(centre)), np.zeros(1)
    for i in range(len(weight)):
        total[0] += weight[i]  # In the order of stored_weight: equal where a column has no zeros
        for k in range(bounds[i], bounds[i + 1]):
            j = indices[k]
            out[j] += (data[k] - centre[j]) ** 2 * weight[i]
            stored_weight[j] += weight[i]
    for j in range(len(centre)):
        out[j] += centre[j] ** 2 * max(total[0] - stored_weight[j], 0.0)
    return out


@kernel
def half_gram(
    data: Array, indices: Array, bounds: Array, shift: Array, weight: Array, extra: Array
) -> Array:
    """H, where H + H.T is the Gram matrix of `[X, extra, 1]` with `shift` off the stored values."""
    width, appended = len(shift), extra.shape[1] + 1
    out = np.zeros((width + appended, width + appended))
    values, columns = np.empty(width + appended), np.empty(width + appended, np.uint64)
    for i in range(len(weight)):
        count = 0
        for k in range(bounds[i], bounds[i + 1]):
            values[count], columns[count] = data[k] - shift[indices[k]], indices[k]
            count += 1
        for j in range(appended):
            values[count] = extra[i, j] if j < appended - 1 else 1.0
            columns[count] = width + j
            count += 1
        for a in range(count):
            row, scaled = out[columns[a]], values[a] * weight[i]
            row[columns[a]] += 0.5 * scaled * values[a]
            for b in range(a):
                row[columns[b]] += scaled * values[b]
    return out


@kernel
def count_by_column(indices: Array, bounds: Array, width: int) -> Array:
    counts = np.zeros(width, np.int64)
    for k in range(bounds[0], bounds[-1]):
        counts[indices[k]] += 1
    return counts


@kernel
def has_repeated_cells(indices: Array, bounds: Array, width: int) -> bool:
    last_row = np.full(width, -1)
    for i in range(len(bounds) - 1):
        for k in range(bounds[i], bounds[i + 1]):
            if last_row[indices[k]] == i:
                return True
            last_row[indices[k]] = i
    return False


@kernel
def add_to_dense(data: Array, indices: Array, bounds: Array, out: Array) -> None:
    for i in range(len(out)):
        for k in range(bounds[i], bounds[i + 1]):
            out[i, indices[k]] += data[k]
