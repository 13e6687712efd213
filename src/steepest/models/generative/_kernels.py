"""Loops over scores, which have a row for each class and a column for each row of X."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel


@kernel
def best_classes(scores: Array, out: Array) -> bool:
    """Write each column's best class, and say if all were clear. `scores[0]` is overwritten.

    A single row of scores holds the log-odds of the second class.
    """
    top, spoilt = scores[0], 0
    for i in range(len(out)):
        out[i] = len(scores) == 1 and top[i] > 0
    for k in range(1, len(scores)):
        row = scores[k]
        for i in range(len(out)):
            out[i] = k if row[i] > top[i] else out[i]
            top[i] = row[i] if row[i] > top[i] or row[i] != row[i] else top[i]
    for i in range(len(out)):
        spoilt += not abs(top[i]) < np.inf
    return spoilt == 0


@kernel
def squared_lengths(vectors: Array, origin: Array, out: Array) -> None:
    """Add the squared distance from `origin` to each column of `vectors`."""
    for j in range(len(origin)):
        row, centre = vectors[j], origin[j]
        for i in range(len(out)):
            out[i] += (row[i] - centre) ** 2


@kernel
def add_log_densities(values: Array, mean: Array, deviation: Array, scores: Array) -> None:
    """Add each class's Gaussian log density at the values that are not gaps."""
    for k in range(len(scores)):
        row, centre, scale = scores[k], mean[k], 1 / deviation[k]
        peak = np.log(scale / np.sqrt(2 * np.pi))
        for i in range(len(values)):
            z = (values[i] - centre) * scale
            row[i] += peak - 0.5 * z * z if values[i] == values[i] else 0.0
