"""Scores with their 95% intervals.

A metric gives its value and each row's influence on it: the value's error is close to the sum of
`share * influence` over the rows, where the shares are the weights scaled to add up to one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit, xlogy

from steepest.errors import InputError, suggest
from steepest.selection.problem import Task

Measured = tuple[float, np.ndarray]
_TINY = 1e-15
_UNDEFINED: Measured = (math.nan, np.zeros(1))


def row_losses(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The loss that models are fitted and chosen by: log loss, deviance, or squared error."""
    if task == "classification":
        return -np.log(predicted[np.arange(len(y)), y].clip(_TINY, 1))
    if task == "count":
        mean = predicted.clip(_TINY)
        return (2 * (xlogy(y, y / mean) - y + mean)).clip(0)
    return (y - predicted) ** 2


def _mean(values: np.ndarray, share: np.ndarray) -> Measured:
    mean = float(share @ values)
    return mean, values - mean


def _ratio(top: np.ndarray, bottom: np.ndarray, share: np.ndarray) -> Measured:
    denominator = float(share @ bottom)
    if denominator == 0:
        return _UNDEFINED
    ratio = float(share @ top) / denominator
    return ratio, (top - ratio * bottom) / denominator


def _log_loss(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    return _mean(row_losses("classification", y, predicted), share)


def _deviance(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    return _mean(row_losses("count", y, predicted), share)


def _rmse(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    square, influence = _mean((y - predicted) ** 2, share)
    return math.sqrt(square), influence / (2 * math.sqrt(square) or 1)


def _mae(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    return _mean(np.abs(y - predicted), share)


def _r2(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    if y.min() == y.max():
        return _UNDEFINED
    unexplained, influence = _ratio((y - predicted) ** 2, (y - share @ y) ** 2, share)
    return 1 - unexplained, -influence


def _accuracy(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    return _mean(predicted.argmax(axis=1) == y, share)


def _over_classes(classes: np.ndarray, measure: Callable[[int], Measured]) -> Measured:
    total, influence = 0.0, np.zeros(1)
    for value, part in map(measure, classes):
        total, influence = total + value, influence + part
    return total / len(classes), influence / len(classes)


def _balanced_accuracy(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    right = predicted.argmax(axis=1) == y
    return _over_classes(np.unique(y), lambda k: _ratio(right & (y == k), y == k, share))


def _f1(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    """Of the rarer class where there are two, and otherwise the mean over classes."""
    chosen = predicted.argmax(axis=1)
    classes = (
        np.array([int(share @ y <= 0.5)]) if predicted.shape[1] == 2 else np.union1d(y, chosen)
    )
    return _over_classes(
        classes,
        lambda k: _ratio(2.0 * ((y == k) & (chosen == k)), 1.0 * (y == k) + (chosen == k), share),
    )


def _auc(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    """Each class against the rest, with DeLong's influence."""

    def one_class(k: int) -> Measured:
        inside = y == k
        rank = np.unique(predicted[:, k], return_inverse=True)[1]
        positive, negative = (np.bincount(rank, share * side) for side in (inside, ~inside))
        beaten = (np.cumsum(negative) - negative / 2) / negative.sum()
        beaten_by = 1 - (np.cumsum(positive) - positive / 2) / positive.sum()
        area = float(positive @ beaten / positive.sum())
        placements = (beaten - area) / positive.sum(), (beaten_by - area) / negative.sum()
        return area, np.where(inside, placements[0][rank], placements[1][rank])

    classes = np.unique(y)
    if len(classes) < 2:
        return _UNDEFINED
    return _over_classes(classes[-1:] if predicted.shape[1] == 2 else classes, one_class)


@dataclass(frozen=True)
class Metric:
    measure: Callable[[np.ndarray, np.ndarray, np.ndarray], Measured]
    range: Literal["loss", "share", "up to one"]


METRICS = {
    "rmse": Metric(_rmse, "loss"),
    "mae": Metric(_mae, "loss"),
    "r2": Metric(_r2, "up to one"),
    "poisson_deviance": Metric(_deviance, "loss"),
    "log_loss": Metric(_log_loss, "loss"),
    "accuracy": Metric(_accuracy, "share"),
    "auc": Metric(_auc, "share"),
    "balanced_accuracy": Metric(_balanced_accuracy, "share"),
    "f1": Metric(_f1, "share"),
}
# The first is the default, and the first three are always reported.
METRICS_OF_TASK: dict[str, tuple[str, ...]] = {
    "regression": ("rmse", "mae", "r2"),
    "count": ("poisson_deviance", "rmse", "mae", "r2"),
    "classification": ("log_loss", "accuracy", "auc", "balanced_accuracy", "f1"),
}
_OTHER_NAMES = {"logloss": "log_loss", "roc_auc": "auc", "deviance": "poisson_deviance"}


def find_metric(name: str | None, task: Task) -> str:
    known = METRICS_OF_TASK[task]
    if name is None:
        return known[0]
    spelled = name.lower().replace("-", "_").replace(" ", "_")
    spelled = _OTHER_NAMES.get(spelled, spelled)
    if spelled not in known:
        raise InputError(
            f"{name!r} is not a metric for {task}.{suggest(name, known)} "
            f"Choose from: {', '.join(known)}."
        )
    return spelled


def score(
    name: str,
    y: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray | None = None,
    widen: float = 1.0,
    clusters: np.ndarray | None = None,
) -> dict[str, Any]:
    """Return `metric`, `value`, `low` and `high`, with None for what these rows cannot tell.

    Rows with the same number in `clusters` may err together, and so count as one witness.
    """
    metric = METRICS[name]
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    value, influence = metric.measure(y, predicted, share)
    low = high = math.nan
    errors = share * influence
    if clusters is not None:
        cluster = np.unique(clusters, return_inverse=True)[1]
        errors, share = np.bincount(cluster, errors), np.bincount(cluster, share)
    effective_rows = 1 / float(share @ share)
    if math.isfinite(value) and effective_rows > 1.5:
        error = widen * math.sqrt(errors @ errors * effective_rows / (effective_rows - 1))
        if metric.range == "share":
            value = min(1.0, max(0.0, value))
            low, high = _wilson(value, error, effective_rows)
        else:
            loss = value if metric.range == "loss" else 1 - value
            # Losses are skewed, and nearer to normal as logarithms.
            spread = _quantile(errors, effective_rows) * error / loss if loss > 0 else 0.0
            low, high = loss * math.exp(-spread), loss * math.exp(min(spread, 50))
            low, high = (low, high) if metric.range == "loss" else (1 - high, 1 - low)
    numbers = {"value": value, "low": min(low, value), "high": max(high, value)}
    return {"metric": name} | {k: v if math.isfinite(v) else None for k, v in numbers.items()}


def _quantile(errors: np.ndarray, effective_rows: float) -> float:
    """Student's t, with fewer degrees of freedom where a few rows make up most of the variance."""
    squares = (errors / (np.abs(errors).max() or 1)) ** 2
    freedom = 2 * squares.sum() ** 2 / (squares @ squares or 1)
    return float(stdtrit(max(1, min(effective_rows - 1, freedom)), 0.975))


def _wilson(value: float, error: float, effective_rows: float) -> tuple[float, float]:
    """Wilson's interval, for as many trials as would give this standard error."""
    if 1e-12 < value < 1 - 1e-12:
        if error < 1e-12:  # As when all rows get one answer: more rows would change nothing
            return value, value
        effective_rows = value * (1 - value) / error**2
    pull = 1.96**2 / effective_rows
    half = math.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return max(0, (value + pull / 2 - half) / (1 + pull)), min(
        1, (value + pull / 2 + half) / (1 + pull)
    )
