"""The recursions over time. Arrays have a line for each state and a column for each step.

Only the first `len(starts) - 1` columns count. `starts` marks the first step of each sequence,
and has one more entry, for the step after. A `message` carries a recursion from one stretch of
steps to the next: line 0 is what it expects of the next step, and line 1 what it made of the last.
"""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES
from steepest.core.engine.lanes import (
    STRIP,
    exp,
    full_like,
    if_less,
    load,
    load_register,
    store,
    total,
)

Four = tuple[float, float, float, float]

_RESCALE_BELOW = 1e-20
_NEGLIGIBLE_LOG = -45.0
_LEAST_SHARE = 1e-60


@kernel
def relative_to_best(logs: Array, steps: int, exponentiate: bool) -> float:
    """Take each step's greatest from its log densities, and return the sum of those."""
    for i in range(len(logs)):
        for t in range(steps, logs.shape[1]):
            logs[i, t] = 0.0
    tops = full_like(load(logs, 0, 0), 0)
    for t in range(0, steps, STRIP):
        top = load(logs, 0, t)
        for i in range(1, len(logs)):
            top = if_less(top, load(logs, i, t), load(logs, i, t), top)
        tops += top
        for i in range(len(logs)):
            gap = load(logs, i, t) - top
            store(logs, i, t, exp(gap) if exponentiate else gap)
    return total(tops)


@kernel
def sweep(
    evidence: Array,
    starts: Array,
    back: int,
    initial: Array,
    matrix: Array,
    message: Array,
    out: Array,
) -> float:
    """The forward recursion or, with `back` 1 and the matrix transposed, the backward one.

    `out` gets each step's prediction, and in its last line the factor by which the next was
    rescaled, or 0 at the end of a sequence. Returns the logarithm of all that was divided out.
    """
    count, steps, divided = len(evidence), len(starts) - 1, 0.0
    zero = full_like(load_register(matrix, 0, 0), 0)
    in_strips = LANES + (len(matrix) - LANES) // STRIP * STRIP
    for step in range(steps):
        t = np.uint64(steps - 1 - step if back else step)
        first, mass = zero, 0.0
        for i in range(count):
            out[i, t] = message[0, i]
            message[1, i] = joint = message[0, i] * evidence[i, t]
            mass += joint
            first += load_register(matrix, i, 0) * joint
        store(message, 0, 0, first)
        for j in range(LANES, in_strips, STRIP):  # Several registers hide each other's latency
            strip = full_like(load(matrix, 0, j), 0)
            for i in range(count):
                strip += load(matrix, i, j) * message[1, i]
            store(message, 0, j, strip)
        for j in range(in_strips, count, LANES):
            further = zero
            for i in range(count):
                further += load_register(matrix, i, j) * message[1, i]
            store(message, 0, j, further)
        factor, ends = 1.0, starts[t + np.uint64(1 - back)]
        if ends or mass < _RESCALE_BELOW:  # Seldom, so that no division holds up the next step
            divided += np.log(mass)
            factor = 0.0 if ends else 1 / mass
            for i in range(count):
                message[0, i] = initial[i] if ends else message[0, i] * factor
                message[1, i] *= factor
        out[count, t] = factor
    return divided


@kernel
def sweep_four(
    evidence: Array,
    starts: Array,
    back: int,
    initial: Array,
    matrix: Array,
    message: Array,
    out: Array,
) -> float:
    """`sweep` for up to four states, which stay in registers. States that are absent weigh 0."""
    count, steps, divided = len(evidence), len(starts) - 1, 0.0
    b, c, d = np.uint64(min(1, count - 1)), np.uint64(min(2, count - 1)), np.uint64(count - 1)
    from_a, from_b, from_c, from_d = (
        _four(matrix, 0),
        _four(matrix, 1),
        _four(matrix, 2),
        _four(matrix, 3),
    )
    first, p = (initial[0], initial[1], initial[2], initial[3]), _four(message, 0)
    w = x = y = z = factor = 0.0
    for step in range(steps):
        t = np.uint64(steps - 1 - step if back else step)
        was, w, x = p, p[0] * evidence[0, t], p[1] * evidence[b, t]
        p, mass = _mixed(w, from_a, x, from_b), w + x
        if count > 2:  # Each step waits for the last, so two states gain by leaving this out
            out[d, t], out[c, t] = was[3], was[2]
            y, z = was[2] * evidence[c, t], was[3] * evidence[d, t]
            q, mass = _mixed(y, from_c, z, from_d), mass + y + z
            p = (p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3])
        out[b, t], out[0, t] = was[1], was[0]  # The real ones last
        factor, ends = 1.0, starts[t + np.uint64(1 - back)]
        if ends or mass < _RESCALE_BELOW:
            divided += np.log(mass)
            factor = 0.0 if ends else 1 / mass
            p = first if ends else (p[0] * factor, p[1] * factor, p[2] * factor, p[3] * factor)
        out[np.uint64(count), t] = factor
    for i in range(4):
        message[0, i], message[1, i] = p[i], (w, x, y, z)[i] * factor
    return divided


@kernel
def _mixed(x: float, a: Four, y: float, b: Four) -> Four:
    return x * a[0] + y * b[0], x * a[1] + y * b[1], x * a[2] + y * b[2], x * a[3] + y * b[3]


@kernel
def _four(matrix: Array, line: int) -> Four:
    return matrix[line, 0], matrix[line, 1], matrix[line, 2], matrix[line, 3]


@kernel
def combine(evidence: Array, steps: int, earlier: Array, ahead: Array, behind: Array) -> None:
    """From the two sweeps, put the posteriors in `ahead`, and prepare the transitions' counts.

    Those are the matrix times `earlier @ behind.T`. The first column of `earlier` is given.
    """
    count = len(evidence)
    factor, scale = ahead[count], behind[count]
    for t in range(steps):
        scale[t] = 0.0
    for i in range(count):
        seen, before, after, joint = evidence[i], ahead[i], behind[i], earlier[i, 1:]
        for t in range(steps):
            joint[t] = before[t] * seen[t] * factor[t]
        for t in range(steps):
            after[t] *= seen[t]
            scale[t] += before[t] * after[t]
    for t in range(steps):
        scale[t] = 1 / scale[t]
    for i in range(count):
        before, after = ahead[i], behind[i]
        for t in range(steps):
            after[t] *= scale[t]
            share = before[t] * after[t]
            before[t] = 0.0 if share < _LEAST_SHARE else share


@kernel
def count_moves(steps: int, earlier: Array, behind: Array, matrix: Array, moves: Array) -> None:
    """The product that `combine` prepares, for so few states that BLAS is slow at it."""
    for i in range(len(moves)):
        for j in range(len(moves)):
            before, after, whole = earlier[i], behind[j], 0.0
            for t in range(steps):
                whole += before[t] * after[t]
            moves[i, j] = whole * matrix[i, j]


@kernel
def count_firsts(shares: Array, steps: int, heads: Array, first: Array) -> None:
    """Add up the posteriors of the steps that start a sequence, and clear the padding."""
    for i in range(len(shares)):
        whole = 0.0
        for t in heads:
            whole += shares[i, t]
        first[i] = whole
        for t in range(steps, shares.shape[1]):
            shares[i, t] = 0.0


@kernel
def _log_total(values: Array) -> float:
    top, rest = -np.inf, 0.0
    for value in values:
        top = max(top, value)
    for value in values:
        if value - top > _NEGLIGIBLE_LOG:
            rest += np.exp(value - top) if value < top else 1.0
    return top if rest == 1 else top + np.log(rest)


@kernel
def sweep_logs(
    evidence: Array,
    starts: Array,
    back: int,
    initial: Array,
    matrix: Array,
    message: Array,
    out: Array,
) -> float:
    """`sweep` with every number a logarithm: slower, but nothing can underflow."""
    count, steps, divided = len(evidence), len(starts) - 1, 0.0
    ways = np.empty(count)
    for step in range(steps):
        t = steps - 1 - step if back else step
        ends, top = starts[t + 1 - back], -np.inf
        for i in range(count):
            out[i, t] = message[0, i]
            ways[i] = message[0, i] + evidence[i, t]
            top = max(top, ways[i])
        top = _log_total(ways) if ends else top
        divided += top
        out[count, t] = -np.inf if ends else -top
        for i in range(count):
            message[1, i] = ways[i] + out[count, t]
        for j in range(count):
            for i in range(count):
                ways[i] = message[1, i] + matrix[i, j]
            message[0, j] = initial[j] if ends else _log_total(ways)
    return divided


@kernel
def combine_logs(
    evidence: Array, steps: int, earlier: Array, ahead: Array, behind: Array, matrix: Array
) -> Array:
    """`combine` for `sweep_logs`. It returns the transitions' counts."""
    count = len(evidence)
    moves, ways = np.zeros((count, count)), np.empty(count)
    for t in range(steps):
        for j in range(count):
            earlier[j, t + 1] = ahead[j, t] + evidence[j, t] + ahead[count, t]
            ways[j] = ahead[j, t] + evidence[j, t] + behind[j, t]
        whole = _log_total(ways)
        for j in range(count):
            share = np.exp(ways[j] - whole)
            for i in range(0 if share < _LEAST_SHARE else count):
                if matrix[i, j] > -np.inf:
                    moves[i, j] += share * np.exp(earlier[i, t] + matrix[i, j] - ahead[j, t])
            ahead[j, t] = 0.0 if share < _LEAST_SHARE else share
    return moves


@kernel
def lay_out(start: Array, transitions: Array, least: float, in_logs: bool, out: Array) -> bool:
    """For each direction, the matrix and then a line for the first step; padded with "never".

    Unless they are `in_logs`, chances are raised to `least`. Returns whether none was below it.
    """
    count, size, is_safe = len(start), out.shape[2], True
    for i in range(size + 1):
        for j in range(size):
            is_real, chance = j < count and (i < count or i == size), 0.0
            if is_real:
                chance = start[j] if i == size else transitions[i, j]
                is_safe &= chance >= least
                chance = least if chance < least and not in_logs else chance
            out[0, i, j] = np.log(chance) if in_logs else chance
            if i < size:
                out[1, j, i] = out[0, i, j]
            else:
                out[1, i, j] = np.log(1.0 * is_real) if in_logs else 1.0 * is_real
    return is_safe


@kernel
def estimate(counts: Array, old: Array, width: int, least: float, out: Array) -> None:
    """Scale each run of `width` counts to 1. Zeros of `old` stay, as do its runs without counts."""
    for first in range(0, len(old), width):
        found, was, new, whole = counts[first:], old[first:], out[first:], 0.0
        for j in range(width):
            whole += max(found[j], 0.0) if was[j] > 0 else 0.0
        for j in range(width):
            new[j] = max(found[j] / whole, least) if whole > 0 and was[j] > 0 else was[j]


@kernel
def worst_row(table: Array, width: int) -> tuple[int, float]:
    """The run of `width` cells whose sum is furthest from 1, and that sum: -1 if any is below 0."""
    worst, its_sum = 0, 1.0
    for row in range(len(table) // width):
        cells, whole, negatives = table[row * width :], 0.0, 0
        for j in range(width):
            whole += cells[j]
            negatives += cells[j] < 0
        if negatives:
            return row, -1.0
        if abs(whole - 1) > abs(its_sum - 1):
            worst, its_sum = row, whole
    return worst, its_sum


@kernel
def walk(cumulative: Array, state: int, draws: Array, path: Array) -> None:
    """A random path from `state`, given each row's running totals and a uniform draw a step."""
    for t in range(len(path)):
        path[t], following = state, 0
        for j in range(len(cumulative) - 1):
            following += cumulative[state, j] <= draws[t]
        state = following
