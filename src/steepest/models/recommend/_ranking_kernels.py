"""Each user's best items, found as the scores are computed, so that none is written out."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.models.recommend._lanes import WIDTH, every, exceeds, load, store

PANEL = 2 * WIDTH  # Items


@kernel
def best_items(
    queries: Array, panels: Array, seen: tuple[Array, Array, Array], items: Array, scores: Array
) -> None:
    """Fill each row of `items` and `scores`, best first; where too few are left, with -1.

    `panels[p, f, j]` is entry f of item `p * PANEL + j`, and NaN past the last item. Query q skips
    the items `seen[2][seen[0][q] : seen[1][q]]`, which ascend. A tie goes to the earlier item.
    """
    count, depth, most = len(queries), panels.shape[1], scores.shape[1]
    unseen, tile = seen[0].copy(), np.empty(4 * PANEL, np.float32)
    for q in range(count):
        for place in range(most):
            items[q, place], scores[q, place] = -1, -np.inf
    for panel in range(len(panels)):
        for first in range(0, count, 4):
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
                    score, item = tile[half * WIDTH + lane], panel * PANEL + half % 2 * WIDTH + lane
                    if score > scores[q, 0]:
                        while unseen[q] < seen[1][q] and seen[2][unseen[q]] < item:
                            unseen[q] += 1
                        if unseen[q] == seen[1][q] or seen[2][unseen[q]] != item:
                            _replace_worst(items, scores, q, most, item, score)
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
