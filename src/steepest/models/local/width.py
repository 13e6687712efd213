"""The window's width, chosen by leave-one-out cross-validation."""

from collections.abc import Callable

import numpy as np

from steepest.core.arrays import Array
from steepest.models.local.neighbours import Neighbours, Window, require_time
from steepest.models.local.points import DistinctRows

_WIDEST = 8.0
_SECONDS_PER_WIDTH = 0.05
_FEWEST_TESTS, _MOST_TESTS = 400, 5000
_POINTS_PER_BUDGET = 100_000

# Widths are tried from the narrowest. Slow ones are skipped after this many clear rises in a row
_PATIENCE, _CLEAR_RISE = 3, 1.05


def choose_width(
    points: Neighbours, rows: DistinctRows, gaussian: bool, stop: Callable[[], bool]
) -> tuple[float, Array]:
    """The best width; and those tried, above their mean squared errors. Ties go to the widest."""
    removed = _weight_of_one_observation(rows)
    # The narrowest holds two observations for each parameter, or those tied at one point
    observations = (rows.weight / removed).sum()
    narrowest = min(max(2 * (points.dimensions + 1) / observations, 0.25 / points.count), 1.0)
    if gaussian:
        narrowest = 0.25 * narrowest ** (1 / points.dimensions)
    step = 0.75 if gaussian or points.dimensions == 1 else 0.65
    powers = np.arange(np.log(narrowest) // np.log(step), np.log(_WIDEST) / np.log(step), -1)
    widths = step ** powers[(powers >= -1) | (powers % 3 == 0)]

    typical = points.seconds_per_query(Window(gaussian, 0.2))
    # More points support a finer fit, and finer differences need more tests to be seen
    budget = max(1.0, points.count / _POINTS_PER_BUDGET)
    tests = int(np.clip(budget * _SECONDS_PER_WIDTH / typical, _FEWEST_TESTS, budget * _MOST_TESTS))
    chosen, shares = _spread_sample(rows.weight, tests)
    seconds = sum(points.seconds_per_query(Window(gaussian, width)) for width in widths)
    require_time(len(chosen) * seconds, "Choosing the width", points)
    queries, y = rows.X[chosen], rows.y[chosen]
    left_out = np.column_stack((removed[chosen], removed[chosen] * y))

    errors: list[float] = []
    rounding = 1e-20 * (shares @ y**2)
    for width in widths.tolist():
        window = Window(gaussian, width)
        errors.append(float(shares @ (points.predict(queries, window, left_out) - y) ** 2))
        slow = len(y) * points.seconds_per_query(window) > budget * _SECONDS_PER_WIDTH
        if stop() or (slow and _keeps_rising(errors, rounding)):
            break
    best = np.flatnonzero(np.array(errors) <= min(errors) * (1 + 1e-7) + rounding)[-1]
    return float(widths[best]), np.array([widths[: len(errors)], errors])


def _keeps_rising(errors: list[float], rounding: float) -> bool:
    last = np.array(errors[-_PATIENCE - 1 :])
    return len(last) > _PATIENCE and bool((last[1:] > _CLEAR_RISE * last[:-1] + rounding).all())


def _spread_sample(weight: Array, size: int) -> tuple[Array, Array]:
    """At most `size` of the sorted rows, and the share of all the weight that each stands for."""
    if len(weight) <= size:
        return np.arange(len(weight)), weight / weight.sum()
    marks = (np.arange(size) + np.random.default_rng(0).random(size)) / size
    before = weight.cumsum()
    chosen, counts = np.unique(np.searchsorted(before / before[-1], marks), return_counts=True)
    return chosen, counts / size


def _weight_of_one_observation(rows: DistinctRows) -> Array:
    """How much of each distinct row to leave out.

    Copies of a row would predict each other, so they go together. But where one x has several
    values of y, equal rows are separate observations of a y with few values, and go one by one.
    """
    if (rows.weight != np.rint(rows.weight)).any():
        return rows.weight
    sizes = np.diff(rows.starts, append=len(rows.y))
    return np.where(np.repeat(sizes, sizes) > 1, 1.0, rows.weight)
