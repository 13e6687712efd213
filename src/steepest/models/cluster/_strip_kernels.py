"""Distances from strips of rows to centres."""

from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import aligned_zeros
from steepest.core.engine.lanes import STRIP, full_like, if_less, load, sqrt, store
from steepest.core.engine.strips import numbered, pack

# The lines that `two_nearest` writes
BEST, SECOND, LABEL = range(3)


@kernel
def four_distances(strips: Array, line: int, centres: Array, g: int) -> tuple[Any, Any, Any, Any]:
    """Squared distances of the strip at `line` to centres g to g + 3, or to the last one."""
    last = len(centres) - 1
    second, third, fourth = min(g + 1, last), min(g + 2, last), min(g + 3, last)
    a = b = c = d = full_like(load(strips, line, 0), 0)
    for j in range(centres.shape[1]):
        x = load(strips, line + j, 0)
        gap = x - centres[g, j]  # Unlike |x|^2 - 2 x.c + |c|^2, differences cannot cancel
        a += gap * gap
        gap = x - centres[second, j]
        b += gap * gap
        gap = x - centres[third, j]
        c += gap * gap
        gap = x - centres[fourth, j]
        d += gap * gap
    return a, b, c, d


@kernel
def two_nearest(strips: Array, line: int, centres: Array, most: float, found: Array) -> None:
    """Each row's two least squared distances, up to `most`, and its first nearest centre."""
    best = second = full_like(load(strips, line, 0), most)
    label = full_like(best, 0)
    for g in range(0, len(centres), 4):
        a, b, c, d = four_distances(strips, line, centres, g)
        store(found, 0, 0, a)
        store(found, 1, 0, b)
        store(found, 2, 0, c)
        store(found, 3, 0, d)
        for place in range(min(4, len(centres) - g)):
            distance = load(found, place, 0)
            loser = if_less(distance, best, best, distance)
            second = if_less(loser, second, loser, second)
            label = if_less(distance, best, g + place, label)
            best = if_less(distance, best, distance, best)
    store(found, BEST, 0, best)
    store(found, SECOND, 0, second)
    store(found, LABEL, 0, label)


@kernel
def distances(X: Array, start: int, centres: Array, out: Array) -> None:
    """The distance from each row to each centre."""
    width, rows = X.shape[1], numbered(start, len(out))
    strip, found = aligned_zeros(width, STRIP), aligned_zeros(len(centres) + 3, STRIP)
    origin = np.zeros(width)
    for first in range(0, len(out), STRIP):
        pack(X, rows, first, len(out), origin, 1.0, strip)
        for g in range(0, len(centres), 4):
            a, b, c, d = four_distances(strip, 0, centres, g)
            store(found, g, 0, sqrt(a))
            store(found, g + 1, 0, sqrt(b))
            store(found, g + 2, 0, sqrt(c))
            store(found, g + 3, 0, sqrt(d))
        for i in range(min(STRIP, len(out) - first)):
            row = np.uint64(first + i)
            for g in range(len(centres)):
                out[row, g] = found[g, i]
