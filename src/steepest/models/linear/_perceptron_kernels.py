"""The perceptron's pass over the rows."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import prefetch

_ROWS_AHEAD = 6


@kernel
def learn_rows(
    values: Array,
    columns: Array | None,
    bounds: Array,
    order: Array,
    y: Array,
    step: Array,
    outputs: Array,
    fit_intercept: bool,
    decay: float,
    shrink: float,
    theta: Array,
    lag: Array,
    shrunk: Array,
    visits: Array,
    mistakes: Array,
) -> None:
    """On each mistake, `theta[k] += step * sign * [x, 1]`, where the sign is + for class k's rows.

    `mistakes[k]` counts them and sums their steps.

    `lag` sums each change times the visits before it, so the average of theta over all visits is
    `theta - lag / visits`. At each visit an L2 penalty multiplies the weights by `decay`, and an L1
    penalty owes each `shrink` more; `shrunk` is what each has paid (Tsuruoka et al., 2009).
    """
    width, first_class = theta.shape[1] - 1, np.int64(len(theta) == 1)
    scale = 1.0  # The weights are this times theta, so that decay costs nothing
    for number in range(len(order)):
        if number + 2 * _ROWS_AHEAD < len(order):  # Shuffled rows would each wait for memory
            prefetch(bounds, order[number + 2 * _ROWS_AHEAD])
            soon = order[number + _ROWS_AHEAD]
            prefetch(y, soon)
            ahead = np.int64(bounds[soon])
            for at in range(ahead, min(np.int64(bounds[soon + 1]), ahead + 256), 8):
                prefetch(values, at)
                if columns is not None:
                    prefetch(columns, at)
        i = order[number]
        start = np.uint64(bounds[i])
        count = np.uint64(bounds[i + 1]) - start
        for k in outputs:
            score = 0.0
            for cell in range(count):
                j = cell if columns is None else np.uint64(columns[start + cell])
                score += theta[k, j] * values[start + cell]
            sign = 1.0 if y[i] == k + first_class else -1.0
            if sign * (scale * score + theta[k, width]) <= 0:
                change, before = sign * step[i if len(step) > 1 else 0], visits[k] + number
                mistakes[k, 0] += 1
                mistakes[k, 1] += abs(change)
                for cell in range(count):
                    j = cell if columns is None else np.uint64(columns[start + cell])
                    theta[k, j] += change / (scale * decay) * values[start + cell]
                    if len(lag):
                        lag[k, j] += before * change * values[start + cell]
                theta[k, width] += change * fit_intercept
                if len(lag):
                    lag[k, width] += before * change * fit_intercept
            for cell in range(count if len(shrunk) else np.uint64(0)):
                j = cell if columns is None else np.uint64(columns[start + cell])
                old, owed = scale * decay * theta[k, j], shrink * (visits[k] + number + 1)
                if old != 0:
                    side = 1.0 if old > 0 else -1.0
                    new = side * max(0.0, abs(old) - owed - side * shrunk[k, j])
                    theta[k, j] = new / (scale * decay)
                    shrunk[k, j] += new - old
        scale *= decay
        if scale < 1e-9 or (number + 1 == len(order) and scale != 1):
            for k in outputs:
                for j in range(np.uint64(width)):
                    theta[k, j] *= scale
            scale = 1.0
    for k in outputs:
        visits[k] += len(order)
