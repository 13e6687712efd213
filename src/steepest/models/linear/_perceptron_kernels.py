"""The perceptron's passes over the rows, and the rule that ends them."""

from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import prefetch
from steepest.core.engine.shuffling import shuffle

# The columns of `tally`, which has a row for each output. The first two are of the present pass:
# its mistakes and the sum of their steps. JUDGED is a second figure to lower, or infinity.
MISTAKES, STEPS, JUDGED, BEST_STEPS, BEST_JUDGED, WAITED, FEWEST = range(7)

_ROWS_AHEAD = 6
_CELLS_IN_CACHE = 50_000


@kernel
def learn_passes(
    stored: Any,
    order: Array,
    outputs: Array,
    settings: Any,
    state: Any,
    tally: Array,
    stopping: Any,
    seed: int,
    counts: Array,
) -> tuple[int, int]:
    """Make a pass for each of `counts`, or until every output has stopped.

    Returns the number of passes and of outputs left. A negative seed keeps the order.
    """
    passes, left = 0, len(outputs)
    while left and passes < len(counts):
        if seed >= 0:
            shuffle(order, seed + passes)
        learn_rows(*stored, order, outputs[:left], *settings, *state, tally)
        counts[passes], left = review(tally, outputs[:left], *stopping)
        passes += 1
    return passes, left


@kernel
def review(
    tally: Array, outputs: Array, tol: float, wait: int, few: int, long_wait: int
) -> tuple[int, int]:
    """End a pass: return its mistakes, and how many outputs go on, which are now the first.

    An output waits longer for a gain of `tol` once it has made only a `few` mistakes: that may
    well mean a narrow margin, which takes many passes to find. With no `wait` none stops.
    """
    mistakes = left = 0
    for k in outputs:
        own = tally[k]
        gains = own[STEPS] < own[BEST_STEPS] - tol or own[JUDGED] < own[BEST_JUDGED] - tol
        own[WAITED] = 0 if gains else own[WAITED] + 1
        own[BEST_STEPS] = min(own[BEST_STEPS], own[STEPS])
        own[BEST_JUDGED] = min(own[BEST_JUDGED], own[JUDGED])
        own[FEWEST] = min(own[FEWEST], own[MISTAKES])
        is_patient = own[WAITED] < (long_wait if own[FEWEST] <= few else wait)
        if not wait or (own[MISTAKES] and is_patient):
            outputs[left] = k
            left += 1
        mistakes += int(own[MISTAKES])
        own[MISTAKES] = own[STEPS] = 0
    return mistakes, left


@kernel
def learn_rows(
    values: Array,
    columns: Array | None,
    bounds: Array,
    y: Array,
    step: Array,
    order: Array,
    outputs: Array,
    fit_intercept: bool,
    decay: float,
    shrink: float,
    theta: Array,
    lag: Array,
    shrunk: Array,
    visits: Array,
    tally: Array,
) -> None:
    """On each mistake, `theta[k] += step * sign * [x, 1]`, where the sign is + for class k's rows.

    `lag` sums each change times the visits before it, so the average of theta over all visits is
    `theta - lag / visits`. At each visit an L2 penalty multiplies the weights by `decay`, and an L1
    penalty owes each `shrink` more; `shrunk` is what each has paid (Tsuruoka et al., 2009).
    """
    width, first_class = theta.shape[1] - 1, np.int64(len(theta) == 1)
    scale = 1.0  # The weights are this times theta, so that decay costs nothing
    foreseen = len(order) - 2 * _ROWS_AHEAD if len(values) > _CELLS_IN_CACHE else 0
    for number in range(len(order)):
        if number < foreseen:  # Shuffled rows would each wait for memory
            prefetch(bounds, order[number + 2 * _ROWS_AHEAD])
            soon = order[number + _ROWS_AHEAD]
            prefetch(y, soon)
            ahead = np.int64(bounds[soon])
            for at in range(ahead, min(np.int64(bounds[soon + 1]), ahead + 256), 8):
                prefetch(values, at)
                if columns is not None:
                    prefetch(columns, at)
        i = np.uint64(order[number])
        start = np.uint64(bounds[i])
        count = np.uint64(bounds[i + np.uint64(1)]) - start
        for output in range(len(outputs)):
            k = np.uint64(outputs[output])
            score = 0.0
            for cell in range(count):
                j = cell if columns is None else np.uint64(columns[start + cell])
                score += theta[k, j] * values[start + cell]
            sign = 1.0 if y[i] == outputs[output] + first_class else -1.0
            if sign * (scale * score + theta[k, width]) <= 0:
                change, before = sign * (step[i] if len(step) > 1 else step[0]), visits[k] + number
                tally[k, MISTAKES] += 1
                tally[k, STEPS] += abs(change)
                factor = change if decay == 1 else change / (scale * decay)
                for cell in range(count):
                    j = cell if columns is None else np.uint64(columns[start + cell])
                    theta[k, j] += factor * values[start + cell]
                theta[k, width] += change * fit_intercept
                if len(lag):
                    for cell in range(count):
                        j = cell if columns is None else np.uint64(columns[start + cell])
                        lag[k, j] += before * change * values[start + cell]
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
