"""The inner loop of stochastic and mini-batch descent."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

GAUSSIAN, BINOMIAL, POWER, NEGATIVE_BINOMIAL, SOFTMAX = range(5)


@kernel
def _to_slope(family: int, parameter: float, y: float, eta: Array) -> None:
    """Replace one row's eta by its slope. Tests hold this to the families' own slopes."""
    if family == GAUSSIAN:
        eta[0] -= y
    elif family == BINOMIAL:
        eta[0] = 1 / (1 + np.exp(-eta[0])) - y
    elif family == POWER:
        eta[0] = np.exp((1 - parameter) * eta[0]) * (np.exp(eta[0]) - y)
    elif family == NEGATIVE_BINOMIAL:
        eta[0] = (np.exp(eta[0]) - y) / (1 + parameter * np.exp(eta[0]))
    else:
        top, total = eta[0], 0.0
        for k in range(len(eta)):
            top = max(top, eta[k])
        for k in range(len(eta)):
            eta[k] = np.exp(eta[k] - top)
            total += eta[k]
        for k in range(len(eta)):
            eta[k] = eta[k] / total - (k == y)


@kernel
def descend_rows(
    values: Array,
    columns: Array | None,
    bounds: Array,
    y: Array,
    weight: Array,
    offset: Array,
    family: int,
    parameter: float,
    batch_size: int,
    rates: Array,
    decay: Array,
    theta: Array,
) -> None:
    """For each batch of rows: `theta = decay * theta - rates * mean(weight * slope * [x, 1])`.

    A coefficient catches up with its decay only when a row uses it, so sparse rows stay cheap.
    """
    outputs, width = theta.shape[0], theta.shape[1] - 1
    slopes = np.empty((min(batch_size, len(y)), outputs))
    decayed_to = np.zeros(width, np.int64)
    step = 0
    for first in range(0, len(y), batch_size):
        count = min(batch_size, len(y) - first)
        for i in range(first, first + count):
            eta = slopes[i - first]
            for k in range(outputs):
                eta[k] = theta[k, width] + offset[i]
            for cell in range(np.int64(bounds[i + 1] - bounds[i])):
                at = np.int64(bounds[i]) + cell
                j = cell if columns is None else np.int64(columns[at])
                if decayed_to[j] < step:
                    _decay(theta, j, decay[j], step, decayed_to)
                for k in range(outputs):
                    eta[k] += theta[k, j] * values[at]
            _to_slope(family, parameter, y[i], eta)
        step += 1
        for i in range(first, first + count):
            share = weight[i] / batch_size  # In a short last batch too: all rows count alike
            for cell in range(np.int64(bounds[i + 1] - bounds[i])):
                at = np.int64(bounds[i]) + cell
                j = cell if columns is None else np.int64(columns[at])
                if decayed_to[j] < step:
                    _decay(theta, j, decay[j], step, decayed_to)
                for k in range(outputs):
                    theta[k, j] -= rates[j] * share * slopes[i - first, k] * values[at]
            for k in range(outputs):
                theta[k, width] -= rates[width] * share * slopes[i - first, k]
    for j in range(width):
        _decay(theta, j, decay[j], step, decayed_to)


@kernel
def _decay(theta: Array, j: int, decay: float, step: int, decayed_to: Array) -> None:
    factor = decay if step == decayed_to[j] + 1 else decay ** (step - decayed_to[j])
    for k in range(len(theta)):
        theta[k, j] *= factor
    decayed_to[j] = step
