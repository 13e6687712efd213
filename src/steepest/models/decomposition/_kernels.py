"""The one elementwise loop of ICA."""

import math

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

# A product of this many numbers up to 2 cannot overflow
_RUN = 1000


@kernel
def tanh_in_place(values: Array, totals: Array) -> None:
    """Replace each row by its tanh. Its `totals` gain the sums of log(2 cosh) and of tanh**2.

    log(2 cosh y) is |y| + log(1 + e), with e = exp(-2 |y|), so one logarithm serves a whole run.
    """
    for source in range(len(values)):
        for first in range(0, values.shape[1], _RUN):
            run = values[source, first : first + _RUN]
            sizes, product, squares = 0.0, 1.0, 0.0
            for i in range(len(run)):
                size = abs(run[i])
                # A short series and seven squarings: unlike a call to exp, this is vectorised
                x = (size if size < 18.0 else 18.0) * (-1 / 64)
                e = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
                e = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * e)))
                for _ in range(7):
                    e *= e
                tanh = (1 - e) / (1 + e)
                run[i] = math.copysign(tanh, run[i])
                sizes, product, squares = sizes + size, product * (1 + e), squares + tanh * tanh
            totals[0, source] += sizes + np.log(product)
            totals[1, source] += squares
