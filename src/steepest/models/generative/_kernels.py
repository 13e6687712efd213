"""Loops over scores, which have a row for each class and a column for each row of X."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES, Code, written

STRIP = 3 * LANES


@kernel
def whitened_distances(
    X: Array, centre: Array, panels: Array, lengths: Array, means: Array, out: Array
) -> None:
    """Add `|axes @ (x - centre) - mean| ** 2` for each class to `out`, STRIP rows at a time.

    A class's axes come LANES at a time in `panels`, whose columns past `lengths` are zero. Most
    are triangular, so this is half the work of a matrix product, and it writes nothing out.
    """
    strip, totals = np.zeros((len(centre), STRIP)), np.empty(STRIP)
    for first in range(0, len(X), STRIP):
        rows = X[first : first + STRIP]
        for i in range(len(rows)):
            for j in range(len(centre)):
                strip[j, i] = rows[i, j] - centre[j]
        for k in range(len(panels)):
            for i in range(STRIP):
                totals[i] = 0.0
            for p in range(panels.shape[1]):
                _add_squared_products(panels[k, p], strip, lengths[k, p], means[k, p], totals)
            for i in range(len(rows)):
                out[k, first + i] += totals[i]


@intrinsic
def _add_squared_products(
    _: Any, panel: Any, strip: Any, length: Any, mean: Any, totals: Any
) -> Any:
    """`totals += ((panel[:length].T @ strip[:length] - mean[:, None]) ** 2).sum(axis=0)`."""

    def write(code: Code, _: Any, __: Any, length: Any, *___: Any) -> None:
        products = code.outer_products(
            length,
            lambda j, axis: code.repeated(code.item(0, j, axis)),
            lambda j, part: code.load(1, j, part * LANES),
            LANES,
            STRIP // LANES,
        )
        for part in range(STRIP // LANES):
            total = code.load(4, part * LANES)
            for axis in range(LANES):
                gap = code.subtract(products[axis][part], code.repeated(code.item(3, axis)))
                total = code.add_product(total, gap, gap)
            code.store(total, 4, part * LANES)

    return types.void(panel, strip, types.intp, mean, totals), written(write)


@kernel
def add_log_densities(values: Array, mean: Array, deviation: Array, scores: Array) -> None:
    """Add each class's Gaussian log density at the values that are not gaps."""
    for k in range(len(scores)):
        row, centre, scale = scores[k], mean[k], 1 / deviation[k]
        peak = np.log(scale / np.sqrt(2 * np.pi))
        for i in range(len(values)):
            z = (values[i] - centre) * scale
            row[i] += peak - 0.5 * z * z if values[i] == values[i] else 0.0
