"""The Kalman recursions, on a covariance kept as U D U' with U unit triangular and D diagonal.

So the state is `mean + U @ z`, where the parts of z are independent with variances D. Updates
(Bierman 1977, Thornton 1976) only add and rescale variances, and none can turn negative.

`factor[j]` is column j of U. For smoothing it is twice as long, and its second half says how the
step before's z depends on this step's. Going back through z inverts no covariance, and cannot
amplify rounding as the textbook smoother does where noise is zero.
"""

import math

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

_CANCELLED = 4e-15  # A difference this much smaller than its terms is zero
_SETTLED = 1e-13
_LEAST_VARIANCE = 1e-290
_LEAST_SIZE_FOR_BLAS = 7
_LOG_TWO_PI = math.log(2 * math.pi)


@kernel
def factorise(matrix: Array, used: Array, factor: Array, variances: Array) -> None:
    """U and D for the `used` rows and columns of a positive semidefinite matrix."""
    size = len(matrix)
    for j in range(size):
        for i in range(size):
            factor[j, i] = matrix[j, i] if i <= j and used[i] and used[j] else 0.0
    for j in range(size - 1, -1, -1):
        pivot = factor[j, j] if factor[j, j] > _CANCELLED * matrix[j, j] else 0.0
        variances[j], factor[j, j] = pivot, 1.0
        for i in range(j - 1, -1, -1):
            share = factor[j, i] / pivot if pivot > 0 else 0.0
            if share != 0:
                for k in range(i + 1):
                    factor[i, k] -= share * factor[j, k]
            factor[j, i] = share


@kernel
def _less(value: float, taken: float) -> float:
    left = value - taken
    return 0.0 if abs(left) < _CANCELLED * abs(value) else left


@kernel
def _cross(left: Array, right: Array, out: Array) -> None:
    """`out = left.T @ right`."""
    size = len(out)
    if size >= _LEAST_SIZE_FOR_BLAS:
        np.dot(left.T, right, out)
        return
    for i in range(size):
        for k in range(size):
            value = 0.0
            for j in range(len(left)):
                value += left[j, i] * right[j, k]
            out[i, k] = value


@kernel
def forward(
    A: Array,
    Q: Array,
    C: Array,
    R: Array,
    drive: Array,
    observations: Array,
    lag: int,
    mean: Array,
    factor: Array,
    D: Array,
    ceilings: Array,
    vague: int,
    start: int,
    stop: int,
    means: Array,
    index: Array,
    table: Array,
    count: int,
    room: int,
) -> tuple[int, int, int, float]:
    """Filter from row `start` until `stop`, or until `room` covariances have been worked out.

    Row t follows transition `t - lag`. `mean`, `factor` and `D` move on in place. `index[t]` is
    the row's entry in `table`: the covariance or, if smoothing, `factor` beside the covariance
    that is left in the step before's z. Once the covariance has settled, rows share an entry.
    The first `vague` readings with a variance above their ceiling stay out of the likelihood.
    Returns the next row, the entries made, what is left of `vague`, and the log-likelihood.
    """
    n, width, p = len(D), len(mean), observations.shape[1]
    fixed = max(len(A), len(Q), len(C), len(R)) == 1
    spare = 15 if n > 6 else 0  # Zeros pad the rows to whole vectors
    padded = (2 * n + spare) & ~spare
    rows, weights = np.zeros((width, padded)), np.zeros(padded)
    pivot, weighted = np.zeros(padded), np.zeros(padded)
    noise_factor, noise_D, every = np.zeros((n, n)), np.zeros(n), np.ones(n, np.bool_)
    old_factor, old_D, moved = np.zeros((n, n)), np.zeros(n), np.zeros(n)
    mixing, sensor_D, sensors = np.zeros((p, p)), np.zeros(p), np.zeros((p, n))
    gains, spreads, logs = np.zeros((p, width)), np.zeros(p), np.zeros(p)
    left, right, whole = np.zeros((width, n)), np.zeros((width, n)), np.zeros((n, n))
    present, reading = np.zeros(p, np.bool_), np.zeros(p)
    settled, noise_known, total = False, False, 0.0
    mixed = len(R) > 1
    for i in range(p):
        for j in range(i):
            mixed |= R[0, i, j] != 0

    for t in range(start, stop):
        changed = t == start or not fixed
        for i in range(p):
            reading[i] = observations[t, i]
            seen = not math.isnan(reading[i])
            changed |= seen != present[i]
            present[i] = seen
        settled &= not changed
        if not settled and count == room:
            return t, count, vague, total
        a, advance = min(t - lag, len(A) - 1), t >= lag

        if advance:
            d = min(t - lag, len(drive) - 1)
            for i in range(n):
                value = drive[d, i]
                for k in range(n):
                    value += A[a, i, k] * mean[k]
                moved[i] = value
            for i in range(width):
                mean[i] = moved[i] if i < n else 0.0

        if advance and not settled:
            if len(Q) > 1 or not noise_known:
                factorise(Q[min(t - lag, len(Q) - 1)], every, noise_factor, noise_D)
                noise_known = True
            # The new state in terms of the old z and the noise, whose columns go last to first
            for j in range(n):
                weights[j], weights[2 * n - 1 - j], old_D[j] = D[j], noise_D[j], D[j]
                for i in range(n):
                    value = 0.0
                    for k in range(j + 1):
                        value += A[a, i, k] * factor[j, k]
                    rows[i, j], rows[i, 2 * n - 1 - j] = value, noise_factor[j, i]
                    old_factor[j, i] = factor[j, i]
                for i in range(n, width):
                    rows[i, j], rows[i, n + j] = i - n == j, 0.0
            # Gram-Schmidt makes the rows independent again
            for j in range(n - 1, -1, -1):
                length, variance = (2 * n - j + spare) & ~spare, 0.0
                for k in range(length):
                    pivot[k] = rows[j, k]
                    weighted[k] = weights[k] * rows[j, k]
                    variance += weighted[k] * rows[j, k]
                D[j] = 0.0 if variance < _LEAST_VARIANCE else variance
                inverse = 0.0 if variance < _LEAST_VARIANCE else 1 / variance
                for i in range(width):
                    if j <= i < n:
                        factor[j, i] = i == j
                        continue
                    share = 0.0
                    for k in range(length):
                        share += weighted[k] * rows[i, k]
                    share *= inverse
                    factor[j, i] = share
                    if share != 0:
                        for k in range(length):
                            rows[i, k] = _less(rows[i, k], share * pivot[k])

        if changed:  # Turn the sensors that are present into independent ones
            c = min(t, len(C) - 1)
            for j in range(p):
                sensor_D[j] = R[0, j, j]
                for k in range(n):
                    sensors[j, k] = C[c, j, k]
            if mixed:
                factorise(R[min(t, len(R) - 1)], present, mixing, sensor_D)
                for j in range(p - 1, 0, -1):
                    for i in range(j):
                        for k in range(n):
                            sensors[i, k] = _less(sensors[i, k], mixing[j, i] * sensors[j, k])
        if mixed:
            for j in range(p - 1, 0, -1):
                if present[j]:
                    for i in range(j):
                        reading[i] = _less(reading[i], mixing[j, i] * reading[j])

        for s in range(p):
            if not present[s]:
                continue
            if not settled:
                spread = sensor_D[s]
                for i in range(width):
                    gains[s, i] = 0.0
                for j in range(n):
                    seen_part, size = 0.0, 0.0
                    for k in range(j + 1):
                        term = factor[j, k] * sensors[s, k]
                        seen_part += term
                        size += abs(term)
                    if abs(seen_part) <= _CANCELLED * size:
                        continue
                    pull, before = D[j] * seen_part, spread
                    spread += pull * seen_part
                    if spread > 0:
                        D[j] *= before / spread
                    back = seen_part / before if before > 0 else 0.0
                    for i in range(width):
                        column = factor[j, i]
                        factor[j, i] = _less(column, back * gains[s, i])
                        gains[s, i] += pull * column
                spreads[s] = spread
                if spread > 0:
                    logs[s], inverse = _LOG_TWO_PI + math.log(spread), 1 / spread
                    for i in range(width):
                        gains[s, i] *= inverse
            expected = 0.0
            for k in range(n):
                expected += sensors[s, k] * mean[k]
            surprise = reading[s] - expected
            if spreads[s] == 0:  # The model knew this reading for certain
                size = abs(observations[t, s])
                for k in range(n):
                    size += abs(sensors[s, k] * mean[k])
                if abs(surprise) > 1e-7 * size:
                    total = -math.inf
                continue
            for i in range(width):
                mean[i] += gains[s, i] * surprise
            if vague > 0 and spreads[s] > ceilings[s]:
                vague -= 1
            else:
                total -= 0.5 * (logs[s] + surprise * surprise / spreads[s])

        if not settled:
            if len(table):
                smoothing = width > n
                for j in range(width):
                    weight = weights[j] if smoothing else D[j]
                    for i in range(n):
                        right[j, i] = rows[n + i, j] if smoothing else factor[j, i]
                        left[j, i] = weight * right[j, i]
                _cross(left, right, whole)
                skip = width * smoothing
                for i in range(n):
                    for k in range(skip):
                        table[count, i, k] = factor[i, k]
                    for k in range(i + 1):
                        table[count, i, skip + k] = table[count, k, skip + i] = whole[i, k]
            count += 1
            settled = fixed and advance
            for j in range(n):
                settled = settled and abs(D[j] - old_D[j]) <= _SETTLED * D[j]
            if settled:
                for i in range(n):
                    variance, change = 0.0, 0.0
                    for j in range(i, n):
                        variance += D[j] * factor[j, i] ** 2
                        change += D[j] * (factor[j, i] - old_factor[j, i]) ** 2
                    settled = settled and change <= _SETTLED**2 * variance
        if len(means):
            index[t] = count - 1
            for i in range(width):
                means[t, i] = mean[i]
    return stop, count, vague, total


@kernel
def backward(
    filtered: Array,
    steps: Array,
    z: Array,
    spread: Array,
    start: int,
    stop: int,
    means: Array,
    index: Array,
    table: Array,
    count: int,
    room: int,
) -> tuple[int, int]:
    """Smooth from row `start` down to `stop`, exclusive, given `forward`'s means and table.

    `z` and `spread` are the mean and covariance of z given every row, and move back in place.
    `index` turns from entries of `steps` into entries of `table`.
    """
    n = len(z)
    half, whole, earlier = np.zeros((n, n)), np.zeros((n, n)), np.zeros(2 * n)
    block, settled, last = np.zeros((n, n)), False, -1
    for t in range(start, stop, -1):
        entry = index[t]
        if not (settled and entry == last):
            if count == room:
                return t, count
            # First U spread U', and then the same for the step before's z
            for side in range(2):
                for j in range(n):
                    columns = steps[entry, j, side * n :]
                    for i in range(n):
                        block[j, i] = columns[i]
                _cross(spread, block, half)
                _cross(block, half, whole)
                for i in range(n):
                    whole[i, i] = max(whole[i, i], 0.0)
                    if side == 0:
                        for k in range(i + 1):
                            table[count, i, k] = table[count, k, i] = whole[i, k]
            settled = True
            for i in range(n):
                for k in range(i, -1, -1):
                    value = whole[i, k] + steps[entry, i, 2 * n + k]
                    change = (value - spread[i, k]) ** 2
                    settled = settled and change <= _SETTLED**2 * spread[i, i] * spread[k, k]
                    spread[i, k] = spread[k, i] = value
            count += 1
        last, index[t] = entry, count - 1
        for i in range(2 * n):
            earlier[i] = filtered[t, i]
        for j in range(n):
            value = z[j]
            for i in range(2 * n):
                earlier[i] += value * steps[entry, j, i]
        for i in range(n):
            means[t, i], z[i] = earlier[i], earlier[n + i]
    return stop, count
