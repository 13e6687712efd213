"""The pass of ICA, a few strips of rows at a time, so that the sources never leave the cache."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine._strip_kernels import add_products
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import aligned_zeros
from steepest.core.engine.lanes import (
    STRIP,
    exp,
    full_like,
    if_less,
    load,
    store,
    total,
)
from steepest.core.engine.strips import numbered, pack

# Whole strips, and no power of two, which would put all the columns in the same cache sets
_ROWS = 224


@kernel
def contrasts(
    X: Array, start: int, height: int, mean: Array, unmixing: Array, totals: Array, across: Array
) -> None:
    """Add up, for each source y: log(2 cosh y), tanh(y) ** 2, and `across`, tanh(y) (x - mean)."""
    (count, width), rows = unmixing.shape, numbered(start, height)
    gaps, sources = aligned_zeros(width, _ROWS), aligned_zeros(count + 4, _ROWS)
    for first in range(0, height, _ROWS):
        pack(X, rows, first, height, mean, 1.0, gaps)
        filled = min(_ROWS, height - first)
        lanes = -(-filled // STRIP) * STRIP
        for j in range(width):
            for i in range(filled, lanes):
                gaps[j, i] = 0.0
        _unmix(gaps, lanes, unmixing, sources)
        for source in range(count):
            log_cosh, squares = _tanh_in_place(sources, source, lanes)
            totals[0, source] += log_cosh - (lanes - filled) * np.log(2.0)
            totals[1, source] += squares
        add_products(sources, gaps, lanes, across)


@kernel
def _unmix(gaps: Array, lanes: int, unmixing: Array, sources: Array) -> None:
    last = len(unmixing) - 1
    for lane in range(0, lanes, STRIP):
        for first in range(0, last + 1, 4):
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            a = b = c = d = full_like(load(gaps, 0, 0), 0)
            for j in range(len(gaps)):
                x = load(gaps, j, lane)
                a += x * unmixing[first, j]
                b += x * unmixing[second, j]
                c += x * unmixing[third, j]
                d += x * unmixing[fourth, j]
            store(sources, first, lane, a)
            store(sources, first + 1, lane, b)
            store(sources, first + 2, lane, c)
            store(sources, first + 3, lane, d)


@kernel
def _tanh_in_place(sources: Array, source: int, lanes: int) -> tuple[float, float]:
    """log(2 cosh y) is |y| + log(1 + e), with e = exp(-2 |y|), so one logarithm serves them all.

    The last line of `sources` is spare.
    """
    sizes = squares = zero = full_like(load(sources, 0, 0), 0)
    products = one = zero + 1
    for lane in range(0, lanes, STRIP):
        y = load(sources, source, lane)
        size = if_less(y, 0, zero - y, y)
        e = exp(size * -2)
        tanh = (one - e) / (one + e)
        store(sources, source, lane, if_less(y, 0, zero - tanh, tanh))
        sizes, products, squares = sizes + size, products * (one + e), squares + tanh * tanh
    spare, product = len(sources) - 1, 1.0
    store(sources, spare, 0, products)
    for lane in range(STRIP):
        product *= sources[spare, lane]
    return total(sizes) + np.log(product), total(squares)
