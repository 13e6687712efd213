"""Coordinate descent on a quadratic plus an L1 penalty."""

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel


@kernel
def _shrink(value: float, slope: float, curvature: float, lasso: float, positive: bool) -> float:
    """The best value of one coordinate: a Newton step, moved toward zero by the penalty."""
    if not curvature > 0:
        return 0.0
    pull = curvature * value - slope
    if pull > lasso:
        return (pull - lasso) / curvature
    return (pull + lasso) / curvature if pull < -lasso and not positive else 0.0


@kernel
def sweep_matrix(
    matrix: Array, lasso: Array, positive: bool, least: float, sweeps: int, slope: Array, x: Array
) -> bool:
    """Update `x` and the `slope` there. True once a sweep gains less than `least`."""
    for _ in range(sweeps):
        gain = 0.0
        for j in range(len(x)):
            change = _shrink(x[j], slope[j], matrix[j, j], lasso[j], positive) - x[j]
            if change != 0:
                x[j] += change
                gain += matrix[j, j] * change * change
                for k in range(len(x)):
                    slope[k] += matrix[j, k] * change
        if gain <= least:
            return True
    return False


@kernel
def sweep_columns(
    values: Array,
    rows: Array,
    bounds: Array,
    weight: Array,
    mean: Array,
    diagonal: Array,
    ridge: float,
    lasso: float,
    positive: bool,
    everything: bool,
    slope_at_zero: Array,
    x: Array,
    fitted: Array,
) -> float:
    """One sweep for `C' diag(weight) C + ridge I`, where C is sparse columns - `mean`.

    Updates `x` and `fitted`, which is `weight * (columns @ x)`, and returns the gain. Entries that
    are zero are visited only with `everything`.
    """
    gain = total = 0.0
    for value in fitted:
        total += value
    for j in range(len(x)):
        if x[j] == 0 and not everything:
            continue
        slope = slope_at_zero[j] + ridge * x[j] - mean[j] * total
        for k in range(bounds[j], bounds[j + 1]):
            slope += values[k] * fitted[rows[k]]
        change = _shrink(x[j], slope, diagonal[j], lasso, positive) - x[j]
        if change != 0:
            x[j] += change
            gain += diagonal[j] * change * change
            for k in range(bounds[j], bounds[j + 1]):
                step = weight[rows[k]] * values[k] * change
                fitted[rows[k]] += step
                total += step
    return gain
