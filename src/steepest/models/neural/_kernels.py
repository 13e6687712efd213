"""Forward and back propagation, a cache-sized chunk of rows at a time, in float32 or float64.

All matrices are row-major stretches of flat arrays; `network.Layout` says where they lie.
"""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.exponential import power
from steepest.core.engine.intrinsics import written
from steepest.models.neural._product import add_multiple, multiply

IDENTITY, RELU, LOGISTIC, TANH, SOFTMAX, EXP = range(6)
# The columns of a layout's table, which has a row for each layer
WIDTH, STRIDE, WEIGHTS, UNITS, ERRORS, TRANSPOSE = range(6)


@kernel
def propagate(
    values: Array,
    columns: Array | None,
    bounds: Array,
    index: Array,
    targets: Array,
    weight: Array,
    layers: Array,
    hidden: int,
    output: int,
    dropout: float,
    seed: int,
    weights: Array,
    work: Array,
    chunk: int,
    scores: Array,
    gradient: Array,
) -> float:
    """The total loss of the rows in `index`, its `gradient`, and the last layer's `scores`.

    An empty `targets`, `gradient` or `scores` skips that part. An empty `weight` is all ones.
    """
    last = len(layers) - 1
    total = 0.0
    for layer in range(2, last + 1 if len(gradient) else 0):
        here, below = layers[layer], layers[layer - 1]
        source, target = weights[here[WEIGHTS] :], work[here[TRANSPOSE] :]
        for first in range(0, below[WIDTH], 16):
            for j in range(here[WIDTH]):
                for i in range(first, min(first + 16, below[WIDTH])):
                    target[np.uint64(j * below[STRIDE] + i)] = source[
                        np.uint64(i * here[STRIDE] + j)
                    ]
    for first in range(0, len(index), chunk):
        rows = index[first : first + chunk]
        count, stream = len(rows), seed + first * len(layers)

        # Forward: a = g(a_below @ W), where a_below ends with a 1 for the bias
        _load(values, columns, bounds, rows, layers, weights, work)
        for layer in range(1, last + 1):
            here, below = layers[layer], layers[layer - 1]
            units = work[here[UNITS] : here[UNITS] + count * here[STRIDE]]
            if columns is None or layer > 1:
                left, right = work[below[UNITS] :], weights[here[WEIGHTS] :]
                shape = (count, below[WIDTH] + 1, here[WIDTH])
                multiply(left, right, units, (below[STRIDE], 1, here[STRIDE]), shape, 0)
            if layer < last:
                activate(hidden, units)
                if dropout:
                    _drop(units, dropout, stream + layer)
                for i in range(count):
                    units[i * here[STRIDE] + here[WIDTH]] = 1

        top = layers[last]
        for k in range(len(scores)):
            for i in range(count):
                scores[k, first + i] = work[top[UNITS] + i * top[STRIDE] + k]
        if len(targets):
            total += _output_errors(output, rows, targets, weight, top, work)

        # Back: gradient = a_below.T @ error, and error_below = (error @ W.T) * g'
        for layer in range(last if len(gradient) else 0, 0, -1):
            here, below = layers[layer], layers[layer - 1]
            errors, slopes = work[here[ERRORS] :], gradient[here[WEIGHTS] :]
            if columns is not None and layer == 1:
                _scatter(values, columns, bounds, rows, layers, errors, slopes, first)
                break
            units, shape = work[below[UNITS] :], (below[WIDTH] + 1, count, here[WIDTH])
            multiply(units, errors, slopes, (1, below[STRIDE], here[STRIDE]), shape, first)
            if layer > 1:
                lower = work[below[ERRORS] : below[ERRORS] + count * below[STRIDE]]
                right, shape = work[here[TRANSPOSE] :], (count, here[WIDTH], below[WIDTH])
                multiply(errors, right, lower, (here[STRIDE], 1, below[STRIDE]), shape, 0)
                _times_slope(hidden, units, 1 - dropout, lower)
                if dropout:
                    _drop(lower, dropout, stream + layer - 1)
    return total


@kernel
def _load(
    values: Array,
    columns: Array | None,
    bounds: Array,
    rows: Array,
    layers: Array,
    weights: Array,
    work: Array,
) -> None:
    """Copy dense rows to the input layer. Sparse ones go straight to the next layer's sums."""
    width, stride = layers[0, WIDTH], layers[1, STRIDE]
    for i in range(len(rows)):
        if columns is None:
            source, target = values[rows[i] * width :], work[i * layers[0, STRIDE] :]
            for j in range(width):
                target[j] = source[j]
            target[width] = 1
        else:
            source, target = weights[width * stride :], work[layers[1, UNITS] + i * stride :]
            for j in range(stride):
                target[j] = source[j]
            for at in range(bounds[rows[i]], bounds[rows[i] + 1]):
                add_multiple(values[at], weights, columns[at] * stride, target, 0, stride)


@kernel
def _scatter(
    values: Array,
    columns: Array,
    bounds: Array,
    rows: Array,
    layers: Array,
    errors: Array,
    slopes: Array,
    add: int,
) -> None:
    """The first layer's gradient, for sparse rows."""
    width, stride = layers[0, WIDTH], layers[1, STRIDE]
    for j in range(0 if add else (width + 1) * stride):
        slopes[j] = 0
    for i in range(len(rows)):
        add_multiple(1.0, errors, i * stride, slopes, width * stride, stride)
        for at in range(bounds[rows[i]], bounds[rows[i] + 1]):
            add_multiple(values[at], errors, i * stride, slopes, columns[at] * stride, stride)


@kernel
def activate(activation: int, units: Array) -> None:
    zero, one = units.dtype.type(0), units.dtype.type(1)
    if activation == RELU:
        for i in range(len(units)):
            units[i] = zero if units[i] < zero else units[i]
    elif activation != IDENTITY:
        gain = one + one if activation == TANH else one  # tanh(z) = 2 sigmoid(2z) - 1
        for i in range(len(units)):
            units[i] = gain / (one + _exp(-gain * units[i])) - (gain - one)


@kernel
def _times_slope(activation: int, units: Array, kept: float, errors: Array) -> None:
    """Multiply by g'(z), written in terms of a = g(z). Dropout has divided a by `kept`."""
    zero, one, undo = units.dtype.type(0), units.dtype.type(1), units.dtype.type(kept)
    if activation == RELU:
        for i in range(len(errors)):
            error = errors[i]
            errors[i] = error if units[i] > zero else zero
    elif activation != IDENTITY:
        low = -one if activation == TANH else zero
        for i in range(len(errors)):
            errors[i] *= (undo * units[i] - low) * (one - undo * units[i])


@kernel
def _drop(units: Array, share: float, stream: int) -> None:
    """Zero a share of the units. A hash picks them, so the way back can pick the same ones."""
    zero, gain = units.dtype.type(0), units.dtype.type(1 / (1 - share))
    key = np.uint32((np.uint64(stream) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))
    limit, half = np.uint32(share * 4294967295), np.uint32(16)
    for i in range(len(units)):
        bits = np.uint32(np.uint32(np.uint32(i) ^ key) * np.uint32(0x9E3779B1))
        bits = np.uint32(np.uint32(bits ^ (bits >> half)) * np.uint32(0x85EBCA6B))
        bits = np.uint32(np.uint32(bits ^ (bits >> half)) * np.uint32(0xC2B2AE35))
        units[i] *= zero if bits < limit else gain


@kernel
def _output_errors(
    output: int, rows: Array, targets: Array, weight: Array, top: Array, work: Array
) -> float:
    """Set error = weight * (prediction - target), which holds for all four losses.

    A single column of targets for several outputs is the number of the output that should be 1.
    """
    width, coded = top[WIDTH], targets.shape[1] < top[WIDTH]
    total = 0.0
    for i in range(len(rows)):  # A loop of its own, so that the cache misses overlap
        for k in range(width):
            target = targets[rows[i], 0 if coded else k]
            work[top[ERRORS] + i * top[STRIDE] + k] = 1.0 * (target == k) if coded else target
    for i in range(len(rows)):
        z, error = top[UNITS] + i * top[STRIDE], top[ERRORS] + i * top[STRIDE]
        share, loss, norm = weight[rows[i]] if len(weight) else 1.0, 0.0, 0.0
        if output == SOFTMAX:
            peak = work[z]
            for k in range(width):
                peak = work[z + k] if work[z + k] > peak else peak
            loss = peak - np.float64(work[z + np.int64(targets[rows[i], 0])])
            shares = work[z : z + top[STRIDE]]
            for k in range(len(shares)):
                shares[k] = _exp(shares[k] - peak)
            for k in range(width):
                norm += shares[k]
            loss += math.log(norm)
        for k in range(width):
            score: Any = np.float64(work[z + k])
            y: Any = np.float64(work[error + k])
            if output == SOFTMAX:
                mean = score * (1 / norm)
            elif output == LOGISTIC:
                odds = _exp(-abs(score))
                mean = (1.0 if score > 0 else odds) / (1 + odds)
                loss += math.log(1 + odds) + score * ((score > 0) - y)
            elif output == EXP:
                mean = math.exp(score)
                loss += mean - y + (y * (math.log(y) - score) if y > 0 else 0.0)
            else:
                mean = score
                loss += (score - y) ** 2 / 2
            work[error + k] = share * (mean - y)
        total += share * loss
    return total


@intrinsic
def _exp(_: Any, x: Any) -> Any:
    """Beyond 40 from zero a sigmoid is flat, and products would turn subnormal."""
    return x(x), written(lambda code, value: power(code, math.e, value, -40, 40))
