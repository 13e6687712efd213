"""Viterbi's recursion, in either direction. The arrays are laid out as in `_kernels`.

`links[t, j]` is the best state for step t, if the step that the recursion takes next is in j.
"""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES
from steepest.core.engine.lanes import full_like, if_less, load_register, store

Four = tuple[float, float, float, float]


@kernel
def best_links(
    logs: Array,
    starts: Array,
    back: int,
    initial: Array,
    matrix: Array,
    final: Array,
    message: Array,
    links: Array,
) -> float:
    """Returns the total score of the sequences that it ends, each with its state's `final`."""
    count, steps, found = len(logs), len(starts) - 1, 0.0
    nothing, sources = full_like(load_register(matrix, 0, 0), -np.inf), np.empty(message.shape)
    for step in range(steps):
        t = np.uint64(steps - 1 - step if back else step)
        top, source = nothing, full_like(nothing, 0)
        for i in range(count):
            message[1, i] = score = message[0, i] + logs[i, t]
            way = load_register(matrix, i, 0) + score
            top, source = if_less(top, way, way, top), if_less(top, way, i, source)
        store(message, 0, 0, top)
        store(sources, 0, 0, source)
        for j in range(LANES, count, LANES):
            top, source = nothing, full_like(nothing, 0)
            for i in range(count):
                way = load_register(matrix, i, j) + message[1, i]
                top, source = if_less(top, way, way, top), if_less(top, way, i, source)
            store(message, 0, j, top)
            store(sources, 0, j, source)
        if starts[t + np.uint64(1 - back)]:
            best = 0
            for i in range(count):
                best = i if message[1, i] + final[i] > message[1, best] + final[best] else best
            found += message[1, best] + final[best]
            for i in range(count):
                message[0, i], sources[0, i] = initial[i], best
        for i in range(count):
            links[t, i] = np.int32(sources[0, i])
    return found


@kernel
def best_links_four(
    logs: Array,
    starts: Array,
    back: int,
    initial: Array,
    matrix: Array,
    final: Array,
    message: Array,
    links: Array,
) -> float:
    """`best_links` for up to four states, which stay in registers."""
    count, steps, found = len(logs), len(starts) - 1, 0.0
    b, c, d = np.uint64(min(1, count - 1)), np.uint64(min(2, count - 1)), np.uint64(count - 1)
    into_a, into_b = _column(matrix, 0), _column(matrix, 1)
    into_c, into_d = _column(matrix, 2), _column(matrix, 3)
    p, q, r, s = message[0, 0], message[0, 1], message[0, 2], message[0, 3]
    scores = (p, q, r, s)
    for step in range(steps):
        t = np.uint64(steps - 1 - step if back else step)
        scores = (p + logs[0, t], q + logs[b, t], r + logs[c, t], s + logs[d, t])
        if starts[t + np.uint64(1 - back)]:
            top, best = _best(scores, (final[0], final[1], final[2], final[3]), count)
            found += top
            p, q, r, s = initial[0], initial[1], initial[2], initial[3]
            links[t, d] = links[t, c] = links[t, b] = links[t, 0] = best
        else:
            if count > 3:
                s, links[t, d] = _best(scores, into_d, count)
            if count > 2:
                r, links[t, c] = _best(scores, into_c, count)
            q, links[t, b] = _best(scores, into_b, count)
            p, links[t, 0] = _best(scores, into_a, count)
    for i in range(4):
        message[0, i], message[1, i] = (p, q, r, s)[i], scores[i]
    return found


@kernel
def _column(matrix: Array, j: int) -> Four:
    return matrix[0, j], matrix[1, j], matrix[2, j], matrix[3, j]


@kernel
def _best(scores: Four, moves: Four, count: int) -> tuple[float, int]:
    """The greatest sum, and its place. The place is reckoned, because a branch would be missed."""
    w, x = scores[0] + moves[0], scores[1] + moves[1]
    top, place = (w if w > x else x), np.int64(x > w)
    if count > 2:
        y, z = scores[2] + moves[2], scores[3] + moves[3]
        rival = y if y > z else z
        place += np.int64(rival > top) * (2 + np.int64(z > y) - place)
        top = top if top > rival else rival
    return top, int(place)


@kernel
def follow(links: Array, back: int, state: int, path: Array) -> None:
    """Write the path against the direction of the recursion, given the state beyond its end."""
    at = np.uint64(state)
    for step in range(len(path)):
        t = np.uint64(step if back else len(path) - 1 - step)
        path[t] = at = np.uint64(links[t, at])
