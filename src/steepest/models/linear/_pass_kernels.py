"""A linear model's whole pass, a few dozen rows at a time: eta, its slopes, and their products.

Each row is read from memory once. Tests hold the formulas to those of the families.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine._dense_kernels import matvec_by_columns, rmatvec_by_columns
from steepest.core.engine._strip_kernels import add_products
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, Code, aligned_zeros, prefetch, written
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

# Whole pairs of strips. A power of two would crowd the columns into a few sets of a small cache
_HEIGHT = 128 if LANES == 8 else 80
# For one output: the cells between two readings, and the most rows whose totals' product is finite
_RUN_CELLS, _LONGEST_RUN = 1 << 13, 512
# The lines of per-row values. A row's loss is its LOSS plus the log of its TOTAL
_Y, _WEIGHT, _LOSS, _TOTAL = range(4)


@kernel
def _is_class(y: Any, k: int) -> Any:
    return if_less((y - k) * (y - k), 0.25, 1.0, 0.0)


@kernel
def _to_slopes(step: int, count: int, is_weighted: bool, eta: Array, lines: Array) -> float:
    """Replace eta by the weighted slopes of `count` rows, and return their total loss."""
    for at in range(0, eta.shape[1], STRIP):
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
    if not is_weighted and product < np.inf:
        return result + np.log(product)
    for i in range(count if step != POISSON else 0):
        result += np.log(lines[_TOTAL, i]) * lines[_WEIGHT, i]
    return result


@kernel
def _to_changes(first: int, curvature: Array, eta: Array, lines: Array, bends: Array) -> None:
    """Replace a change of eta by the weighted change of slope."""
    for k in range(len(eta)):
        for i in range(min(eta.shape[1], len(curvature) - first)):
            bends[k, i] = curvature[np.uint64(first + i), k]
    for at in range(0, eta.shape[1], STRIP):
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
    y, codes, weight, offset, curvature = given
    for i in range(eta.shape[1]):
        lines[_WEIGHT, i] = i < count
    for i in range(count if len(weight) else 0):
        lines[_WEIGHT, i] = weight[np.uint64(first + i)]
    for k in range(len(eta)):  # The lanes past the last row weigh nothing, and must stay finite
        for i in range(count, eta.shape[1]):
            eta[k, i] = 0.0
    if step == CURVED:
        _to_changes(first, curvature, eta, lines, bends)
        return 0.0
    for i in range(count if len(y) else 0):
        lines[_Y, i] = y[np.uint64(first + i)]
    for i in range(count if len(codes) else 0):
        lines[_Y, i] = np.int32(codes[np.uint64(first + i)])  # AVX2 converts no wider integers
    for i in range(count if len(offset) else 0):
        eta[0, i] += offset[np.uint64(first + i)]
    return _to_slopes(step, count, len(weight) > 0, eta, lines)


@kernel
def _add_slopes(eta: Array, out: Array) -> None:
    for k in range(len(eta)):
        slopes = load(eta, k, 0)
        for at in range(STRIP, eta.shape[1], STRIP):
            slopes += load(eta, k, at)
        out[k] += total(slopes)


@kernel
def dense_pass(
    X: Array, start: int, size: int, centre: Array, step: int, given: Any,
    coef: Array, level: Array, coef_sums: Array, level_sums: Array,
) -> float:  # fmt: skip
    """Add the slopes' products with `size` centred rows, and the slopes. Returns the total loss.

    `given` is y as numbers and as codes, the weights, the offsets and the curvature, any of which
    may be empty.
    """
    (outputs, width), rows, loss = coef.shape, numbered(start, size), 0.0
    padded = -(-width // 4) * 4
    strip, sums = aligned_zeros(padded, _HEIGHT), aligned_zeros(padded, outputs + 1)
    eta, bends = aligned_zeros(outputs, _HEIGHT), aligned_zeros(outputs, _HEIGHT)
    lines = aligned_zeros(4, _HEIGHT)
    for first in range(0, size, _HEIGHT):
        pack(X, rows, first, size, centre, 1.0, strip)
        for at in range(0, _HEIGHT, 2 * STRIP):
            for k in range(0, outputs, 2):
                beside = min(k + 1, outputs - 1)
                a = b = full_like(load(eta, 0, 0), level[k])
                c = d = full_like(a, level[beside])
                for j in range(width):
                    x, z = load(strip, j, at), load(strip, j, at + STRIP)
                    a, b = a + x * coef[k, j], b + z * coef[k, j]
                    c, d = c + x * coef[beside, j], d + z * coef[beside, j]
                store(eta, k, at, a)
                store(eta, k, at + STRIP, b)
                store(eta, beside, at, c)
                store(eta, beside, at + STRIP, d)
        loss += _respond(step, first, min(_HEIGHT, size - first), given, eta, lines, bends)
        _add_slopes(eta, level_sums)
        add_products(strip, eta, _HEIGHT, sums)
    for k in range(outputs):
        for j in range(width):
            coef_sums[k, j] += sums[j, k]
    return loss


@kernel
def single_pass(
    X: Array, start: int, size: int, centre: Array, step: int, given: Any,
    coef: Array, level: Array, coef_sums: Array, level_sums: Array,
) -> float:  # fmt: skip
    """The same for one output, which does not repay transposing. Rows fill a register at least."""
    width, loss = len(centre), 0.0
    height = _LONGEST_RUN
    if X.flags.c_contiguous:
        height = min(_RUN_CELLS // width // STRIP * STRIP + STRIP, _HEIGHT)
    eta, bends, lines = aligned_zeros(1, height), aligned_zeros(1, height), aligned_zeros(4, height)
    # The centre, coef and the sums in whole registers. The last goes back to end with the row
    whole = width - width % LANES
    own = aligned_zeros(3, -(-width // LANES) * LANES)
    for at in range(own.shape[1]):
        j = at if at < whole else at + width - own.shape[1]
        own[0, at], own[1, at] = centre[j], coef[0, j] if at < whole or j >= whole else 0.0
    for first in range(0, size, height):
        count, top = min(height, size - first), start + first
        if X.flags.c_contiguous:
            _multiply_rows(X[top : top + count], own, level[0], eta)
        else:
            for i in range(count):
                eta[0, i] = level[0]
            matvec_by_columns(X, top, centre, coef[0], eta[0, :count])
        loss += _respond(step, first, count, given, eta, lines, bends)
        _add_slopes(eta, level_sums)
        if X.flags.c_contiguous:
            _add_rows(X[top : top + count], eta, own)
        else:
            rmatvec_by_columns(X, top, centre, eta[0, :count], own[2, :width])
            for j in range(width):
                coef_sums[0, j] += own[2, j]
    if X.flags.c_contiguous:
        for j in range(width):
            coef_sums[0, j] += own[2, j if j < whole else j + own.shape[1] - width]
    return loss


@intrinsic
def _gaps(_: Any, rows: Any, row: Any, column: Any, centre: Any) -> Any:
    """A register of `rows[row, column:] - centre`, in float64."""

    def write(code: Code, _: Any, row: Any, column: Any, centre: Any) -> Any:
        return code.subtract(code.load(0, row, column), centre)

    return centre(rows, types.intp, types.intp, centre), written(write)


@kernel
def _multiply_rows(rows: Array, own: Array, level: float, eta: Array) -> None:
    """Meanwhile this fetches half of the next rows, and `_add_rows` the other half."""
    last, width, cells = len(rows) - 1, rows.shape[1], rows.ravel()
    for i in range(0, last + 1, 4):
        second, third, fourth = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a = b = c = d = full_like(load_register(own, 0, 0), 0.0)
        for at in range(0, width, LANES):
            j = min(at, width - LANES)
            for line in range(0, 2 * LANES, 8):
                prefetch(cells, (last + 1 + i // 2) * width + 2 * at + line)
            centre, coef = load_register(own, 0, at), load_register(own, 1, at)
            a += _gaps(rows, i, j, centre) * coef
            b += _gaps(rows, second, j, centre) * coef
            c += _gaps(rows, third, j, centre) * coef
            d += _gaps(rows, fourth, j, centre) * coef
        eta[0, i], eta[0, i + 1] = total(a) + level, total(b) + level
        eta[0, i + 2], eta[0, i + 3] = total(c) + level, total(d) + level


@kernel
def _add_rows(rows: Array, slopes: Array, own: Array) -> None:
    last, width, cells = len(rows) - 1, rows.shape[1], rows.ravel()
    for i in range(0, last + 1, 4):
        second, third, fourth = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = slopes[0, i], slopes[0, i + 1], slopes[0, i + 2], slopes[0, i + 3]
        for at in range(0, width, LANES):
            j = min(at, width - LANES)
            for line in range(0, 2 * LANES, 8):
                prefetch(cells, (3 * last + 3 + i) // 2 * width + 2 * at + line)
            centre = load_register(own, 0, at)
            sums = _gaps(rows, i, j, centre) * a + _gaps(rows, second, j, centre) * b
            sums = sums + _gaps(rows, third, j, centre) * c + _gaps(rows, fourth, j, centre) * d
            store(own, 2, at, load_register(own, 2, at) + sums)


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
