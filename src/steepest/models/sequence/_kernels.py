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
        out[d, t], out[c, t], out[b, t], out[0, t] = p[3], p[2], p[1], p[0]  # The real ones last
        w, x = p[0] * evidence[0, t], p[1] * evidence[b, t]
        y, z = p[2] * evidence[c, t], p[3] * evidence[d, t]
        p = (
            w * from_a[0] + x * from_b[0] + y * from_c[0] + z * from_d[0],
            w * from_a[1] + x * from_b[1] + y * from_c[1] + z * from_d[1],
            w * from_a[2] + x * from_b[2] + y * from_c[2] + z * from_d[2],
            w * from_a[3] + x * from_b[3] + y * from_c[3] + z * from_d[3],
        )
        mass, factor, ends = w + x + y + z, 1.0, starts[t + np.uint64(1 - back)]
        if ends or mass < _RESCALE_BELOW:
            divided += np.log(mass)
            factor = 0.0 if ends else 1 / mass
            p = first if ends else (p[0] * factor, p[1] * factor, p[2] * factor, p[3] * factor)
        out[np.uint64(count), t] = factor
    for i in range(4):
        message[0, i], message[1, i] = p[i], (w, x, y, z)[i] * factor
    return divided


@kernel
def _four(matrix: Array, line: int) -> tuple[float, float, float, float]:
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
def estimate(counts: Array, old: Array, least: float, out: Array) -> None:
    """Scale each row of counts to 1. Zeros of `old` stay, and so do its rows without counts."""
    for i in range(len(old)):
        whole = 0.0
        for j in range(old.shape[1]):
            whole += max(counts[i, j], 0.0) if old[i, j] > 0 else 0.0
        for j in range(old.shape[1]):
            is_learned = whole > 0 and old[i, j] > 0
            out[i, j] = max(counts[i, j] / whole, least) if is_learned else old[i, j]


@kernel
def walk(cumulative: Array, state: int, draws: Array, path: Array) -> None:
    """A random path from `state`, given each row's running totals and a uniform draw a step."""
    for t in range(len(path)):
        path[t], following = state, 0
        for j in range(len(cumulative) - 1):
            following += cumulative[state, j] <= draws[t]
        state = following
