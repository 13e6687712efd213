"""Each user's best items, found as the scores are computed, so that none is written out."""

import math

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.models.recommend._flat_lanes import WIDTH, every, exceeds, load, store

PANEL = 2 * WIDTH  # Items


@kernel
def best_items(
    queries: Array,
    catalogue: tuple[Array, Array, Array],
    seen: tuple[Array, Array, Array],
    items: Array,
    scores: Array,
) -> None:
    """Fill each row of `items` and `scores`, best first; where too few are left, with -1.

    `panels[p, f, j]` is entry f of item `order[p * PANEL + j]`, and NaN past the last item. No item
    from panel p on is longer than `reach[p]`, so a search can end early (Cauchy and Schwarz).
    Query q skips the items `seen[2][seen[0][q] : seen[1][q]]`, which ascend.
    """
    panels, order, reach = catalogue
    count, depth, most = len(queries), panels.shape[1], scores.shape[1]
    lengths, tile = np.zeros(count), np.empty(4 * PANEL, np.float32)
    for q in range(count):
        for f in range(depth):
            lengths[q] += np.float64(queries[q, f]) * queries[q, f]
        lengths[q] = math.sqrt(lengths[q])
        for place in range(most):
            items[q, place], scores[q, place] = -1, -np.inf
    for panel in range(len(panels)):
        searching = False
        for first in range(0, count, 4):
            could_gain = False
            for q in range(first, min(first + 4, count)):
                could_gain |= lengths[q] * reach[panel] > scores[q, 0]
            if not could_gain:
                continue
            searching = True
            a, b = np.uint64(first), np.uint64(min(first + 1, count - 1))
            c, d = np.uint64(min(first + 2, count - 1)), np.uint64(min(first + 3, count - 1))
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = every(0)
            for f in range(depth):
                at, entry = (panel * depth + f) * PANEL, np.uint64(f)
                low, high = load(panels, at), load(panels, at + WIDTH)
                a0, a1 = a0 + every(queries[a, entry]) * low, a1 + every(queries[a, entry]) * high
                b0, b1 = b0 + every(queries[b, entry]) * low, b1 + every(queries[b, entry]) * high
                c0, c1 = c0 + every(queries[c, entry]) * low, c1 + every(queries[c, entry]) * high
                d0, d1 = d0 + every(queries[d, entry]) * low, d1 + every(queries[d, entry]) * high
            for place, sums in enumerate((a0, a1, b0, b1, c0, c1, d0, d1)):
                store(tile, place * WIDTH, sums)
            for half in range(2 * min(4, count - first)):
                q = first + half // 2
                if not exceeds(load(tile, half * WIDTH), every(scores[q, 0])):
                    continue
                for lane in range(WIDTH):
                    score = tile[half * WIDTH + lane]
                    if score > scores[q, 0]:
                        item = order[panel * PANEL + half % 2 * WIDTH + lane]
                        if not _holds(seen[2], seen[0][q], seen[1][q], item):
                            _replace_worst(items, scores, q, most, item, score)
        if not searching:
            break
    for q in range(count):
        for size in range(most - 1, 0, -1):
            item, score = np.int64(items[q, size]), scores[q, size]
            items[q, size], scores[q, size] = items[q, 0], scores[q, 0]
            _replace_worst(items, scores, q, size, item, score)


@kernel
def _replace_worst(items: Array, scores: Array, q: int, size: int, item: int, score: float) -> None:
    """The first `size` entries of row q are a heap, with the worst at the top."""
    place = np.int64(0)
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and (
            scores[q, child + 1] < scores[q, child]
            or (scores[q, child + 1] == scores[q, child] and items[q, child + 1] > items[q, child])
        ):
            child += 1
        if score < scores[q, child] or (score == scores[q, child] and item > items[q, child]):
            break
        items[q, place], scores[q, place] = items[q, child], scores[q, child]
        place = child
    items[q, place], scores[q, place] = item, score


@kernel
def _holds(ascending: Array, start: int, stop: int, value: int) -> bool:
    size = stop - start
    while size > 1:
        half = size // 2
        start += half * (ascending[np.uint64(start + half)] <= value)
        size -= half
    return size == 1 and ascending[start] == value
