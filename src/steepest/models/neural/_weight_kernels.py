"""Passes over the weights: a step of Adam or momentum, a change of units, a few rows' sums."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel


@kernel
def update(
    spans: Array,
    weights: Array,
    gradients: Array,
    velocity: Array,
    squares: Array,
    share: float,
    alpha: float,
    rate: float,
    momentum: float,
    memory: float,
    epsilon: float,
    nesterov: bool,
) -> float:
    """Step along `g = share * (sum(gradients) + alpha * weights)`: Adam, if there are `squares`.

    Each span is a start, a stop, and whether it is penalised. Returns the sum of the penalised
    weights' squares before the step.
    """
    real = weights.dtype.type
    zero, step, scale, guard = real(0), real(rate), real(share), real(epsilon)
    keep, take, recall, learn = real(momentum), real(1 - momentum), real(memory), real(1 - memory)
    # A dead unit's numbers decay for ever, and subnormal ones are many times slower
    tiny, tinier = real(1e-15), real(1e-30)
    total = 0.0
    for span in range(len(spans)):
        start, stop, penalised = spans[span, 0], spans[span, 1], spans[span, 2]
        w, v, s = weights[start:stop], velocity[start:stop], squares[start:stop]
        g, pull, norm = gradients[0, start:stop], real(alpha * penalised), zero
        for piece in range(1, len(gradients)):
            more = gradients[piece, start:stop]
            for i in range(len(g)):
                g[i] += more[i]
        if len(squares):
            for i in range(len(w)):
                norm += w[i] * w[i]
                slope = scale * (g[i] + pull * w[i])
                mean = keep * v[i] + take * slope
                s[i] = square = recall * s[i] + learn * slope * slope + tinier
                moved = w[i] - step * mean / (np.sqrt(square) + guard)
                v[i] = zero if abs(mean) < tinier else mean
                w[i] = zero if abs(moved) < tiny else moved
        else:
            for i in range(len(w)):
                norm += w[i] * w[i]
                push = step * scale * (g[i] + pull * w[i])
                speed = keep * v[i] - push
                v[i] = zero if abs(speed) < tinier else speed
                w[i] += keep * speed - push if nesterov else speed
        total += norm * penalised
    return total


@kernel
def standardise_weights(
    coef: Array,
    bias: Array,
    centre: Array,
    scale: Array,
    out_centre: Array,
    out_scale: Array,
    layer: Array,
) -> None:
    """Write a layer's weights, and then its bias. Empty units are no change."""
    factor = np.empty(len(bias))
    for k in range(len(bias)):
        factor[k] = 1 / out_scale[k] if len(out_scale) else 1.0
        bias[k] -= out_centre[k] if len(out_centre) else 0.0
    for j in range(len(coef)):
        shift, stretch = (centre[j], scale[j]) if len(centre) else (0.0, 1.0)
        for k in range(len(bias)):
            layer[j, k] = coef[j, k] * stretch * factor[k]
            bias[k] += coef[j, k] * shift
    for k in range(len(bias)):
        layer[len(coef), k] = bias[k] * factor[k]


@kernel
def add_products(units: Array, coef: Array, sums: Array) -> None:
    """`sums += units @ coef`, without reading the weights of a unit that is zero in every row."""
    for j in range(len(coef)):
        for i in range(len(units)):
            value = units[i, j]
            if value != 0:
                for k in range(coef.shape[1]):
                    sums[i, k] += value * coef[j, k]
