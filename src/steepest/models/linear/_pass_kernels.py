"""A linear model's whole pass, a few dozen rows at a time: eta, its slopes, and their products.

Each row is read from memory once. Tests hold the formulas to those of the families.
"""

from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, aligned_zeros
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
from steepest.core.engine.strips import numbered, pack

# What becomes of eta: a family's slope, or the change of slope that a curvature gives it
LOGISTIC, POISSON, SOFTMAX, CURVED = range(4)

_HEIGHT = 128
# The lines of per-row values. A row's loss is its LOSS plus the log of its TOTAL
_Y, _WEIGHT, _LOSS, _TOTAL = range(4)


@kernel
def _is_class(y: Any, k: int) -> Any:
    return if_less((y - k) * (y - k), 0.25, 1.0, 0.0)


@kernel
def _to_slopes(
    step: int, first: int, y: Array, weight: Array, offset: Array, eta: Array, lines: Array
) -> float:
    """Replace eta by the weighted slopes of the rows from `first`, and return their total loss."""
    count = min(_HEIGHT, len(y) - first)
    for i in range(count):
        lines[_Y, i] = y[np.uint64(first + i)]
    for i in range(count if len(offset) else 0):
        eta[0, i] += offset[np.uint64(first + i)]
    for at in range(0, _HEIGHT, STRIP):
        truth, share, value = load(lines, _Y, at), load(lines, _WEIGHT, at), load(eta, 0, at)
        zero, one = full_like(value, 0.0), full_like(value, 1.0)
        if step == SOFTMAX:
            top, sums, loss = value, zero, zero
            for k in range(1, len(eta)):
                top = if_less(top, load(eta, k, at), load(eta, k, at), top)
            for k in range(len(eta)):
                value = load(eta, k, at) - top
                odds = exp(value)
                store(eta, k, at, odds)
                sums, loss = sums + odds, loss - value * _is_class(truth, k)
            scale = one / sums
            for k in range(len(eta)):
                store(eta, k, at, (load(eta, k, at) * scale - _is_class(truth, k)) * share)
        else:
            odds = exp(if_less(value, 0.0, value, zero - value))
            if step == LOGISTIC:
                miss, sums = if_less(value, 0.0, 0.0, 1.0) - truth, odds + 1.0
                loss, slope = miss * value, miss + if_less(value, 0.0, odds, zero - odds) / sums
            else:
                mean, sums = if_less(value, 0.0, odds, one / odds), one
                loss, slope = mean - truth * value, mean - truth
            store(eta, 0, at, slope * share)
        store(lines, _LOSS, at, loss)
        store(lines, _TOTAL, at, sums)
    result, product = 0.0, 1.0
    for i in range(count):
        result += lines[_LOSS, i] * lines[_WEIGHT, i]
        product *= lines[_TOTAL, i]
    if len(weight) == 0 and product < np.inf:
        return result + np.log(product)
    for i in range(count if step != POISSON else 0):
        result += np.log(lines[_TOTAL, i]) * lines[_WEIGHT, i]
    return result


@kernel
def _to_changes(first: int, curvature: Array, eta: Array, lines: Array, bends: Array) -> None:
    """Replace a change of eta by the weighted change of slope."""
    for k in range(len(eta)):
        for i in range(min(_HEIGHT, len(curvature) - first)):
            bends[k, i] = curvature[np.uint64(first + i), k]
    for at in range(0, _HEIGHT, STRIP):
        share = load(lines, _WEIGHT, at)
        mean = full_like(share, 0.0)
        for k in range(len(eta) if len(eta) > 1 else 0):
            mean += load(bends, k, at) * load(eta, k, at)
        for k in range(len(eta)):
            store(eta, k, at, (load(eta, k, at) - mean) * load(bends, k, at) * share)


@kernel
def _respond(
    step: int, first: int, count: int, given: Any, eta: Array, lines: Array, bends: Array
) -> float:
    y, weight, offset, curvature = given
    for i in range(_HEIGHT):
        lines[_WEIGHT, i] = i < count
    for i in range(count if len(weight) else 0):
        lines[_WEIGHT, i] = weight[np.uint64(first + i)]
    for k in range(len(eta)):  # The lanes past the last row weigh nothing, and must stay finite
        for i in range(count, _HEIGHT):
            eta[k, i] = 0.0
    if step != CURVED:
        return _to_slopes(step, first, y, weight, offset, eta, lines)
    _to_changes(first, curvature, eta, lines, bends)
    return 0.0


@kernel
def _add_slopes(eta: Array, out: Array) -> None:
    for k in range(len(eta)):
        for at in range(0, _HEIGHT, STRIP):
            out[k] += total(load(eta, k, at))


@kernel
def dense_pass(
    X: Array, start: int, size: int, centre: Array, step: int, given: Any,
    coef: Array, level: Array, coef_sums: Array, level_sums: Array,
) -> float:  # fmt: skip
    """Add the slopes' products with `size` centred rows, and the slopes. Returns the total loss.

    `given` is y, the weights, the offsets and the curvature, any of which may be empty.
    """
    (outputs, width), rows, loss = coef.shape, numbered(start, size), 0.0
    strip, lines = aligned_zeros(width, _HEIGHT), aligned_zeros(4, _HEIGHT)
    eta, bends = aligned_zeros(outputs, _HEIGHT), aligned_zeros(outputs, _HEIGHT)
    for first in range(0, size, _HEIGHT):
        pack(X, rows, first, size, centre, 1.0, strip)
        for k in range(outputs):
            for at in range(0, _HEIGHT, 2 * STRIP):
                a = b = full_like(load(eta, 0, 0), level[k])
                for j in range(width):
                    a += load(strip, j, at) * coef[k, j]
                    b += load(strip, j, at + STRIP) * coef[k, j]
                store(eta, k, at, a)
                store(eta, k, at + STRIP, b)
        loss += _respond(step, first, min(_HEIGHT, size - first), given, eta, lines, bends)
        _add_slopes(eta, level_sums)
        for k in range(outputs):
            for j in range(width):
                a = load(strip, j, 0) * load(eta, k, 0)
                for at in range(STRIP, _HEIGHT, STRIP):
                    a += load(strip, j, at) * load(eta, k, at)
                coef_sums[k, j] += total(a)
    return loss


@kernel
def sparse_pass(
    data: Array, indices: Array, bounds: Array, step: int, given: Any,
    coef: Array, level: Array, coef_sums: Array, level_sums: Array,
) -> float:  # fmt: skip
    """The same for rows that are not centred, and several outputs.

    `coef` and its sums have a row for each feature, padded to whole registers.
    """
    outputs, size, loss = len(level), len(bounds) - 1, 0.0
    lines, own = aligned_zeros(4, _HEIGHT), aligned_zeros(2, coef.shape[1])
    eta, bends = aligned_zeros(outputs, _HEIGHT), aligned_zeros(outputs, _HEIGHT)
    for first in range(0, size, _HEIGHT):
        count, edges = min(_HEIGHT, size - first), bounds[first:]
        for i in range(count):
            for k in range(0, outputs, LANES):
                products = full_like(load_register(own, 0, 0), 0.0)
                for cell in range(edges[i], edges[i + 1]):
                    products += load_register(coef, np.intp(indices[cell]), k) * data[cell]
                store(own, 0, k, products)
            for k in range(outputs):
                eta[k, i] = own[0, k] + level[k]
        loss += _respond(step, first, count, given, eta, lines, bends)
        _add_slopes(eta, level_sums)
        for i in range(count):
            for k in range(outputs):
                own[1, k] = eta[k, i]
            for k in range(0, outputs, LANES):
                slopes = load_register(own, 1, k)
                for cell in range(edges[i], edges[i + 1]):
                    j = np.intp(indices[cell])
                    store(coef_sums, j, k, load_register(coef_sums, j, k) + slopes * data[cell])
    return loss
