"""Scores with their 95% intervals.

A metric gives its value and each row's influence on it: the value's error is close to the sum of
`share * influence` over the rows, where the shares are the weights scaled to add up to one.
It reads the rows only through totals, so they may come in one part or in many.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import logit, stdtrit, xlogy

from steepest.errors import InputError, suggest
from steepest.selection.problem import Problem, Task, take


class Part(NamedTuple):
    y: np.ndarray
    predicted: np.ndarray
    share: np.ndarray  # Of the weight of all the parts
    clusters: np.ndarray | None = None  # Rows with one number may err together


@dataclass(frozen=True)
class Scored:
    """Answers and their predictions, which can be read many times."""

    parts: Callable[[], Iterable[Part]]
    n_clusters: int = 0
    whole: Part | None = None  # The only part, where there is but one

    @classmethod
    def of(cls, part: Part) -> "Scored":
        n_clusters = 0
        if part.clusters is not None:
            distinct, numbers = np.unique(part.clusters, return_inverse=True)
            part, n_clusters = part._replace(clusters=numbers), len(distinct)
        return cls(lambda: [part], n_clusters, part)

    def total(self, of: Callable[[Part], Any]) -> Any:
        return sum(map(of, self.parts()))


Measured = tuple[float, np.ndarray]
_Values = Callable[[Part], np.ndarray]
_Found = tuple[float, _Values]  # The value, and the influence of a part's rows

_TINY = 1e-15
_UNDEFINED: _Found = (math.nan, lambda part: np.zeros(1))
_AUC_BINS, _AUC_CELLS, _WIDEST_LOG_ODDS = 2**18, 2**20, 37.0


def row_losses(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The loss that models are fitted and chosen by: log loss, deviance, or squared error."""
    if task == "classification":
        return -np.log(predicted[np.arange(len(y)), y].clip(_TINY, 1))
    if task == "count":
        mean = predicted.clip(_TINY)
        return (2 * (xlogy(y, y / mean) - y + mean)).clip(0)
    return (y - predicted) ** 2


def _mean(rows: Scored, values: _Values) -> _Found:
    mean = float(rows.total(lambda part: part.share @ values(part)))
    return mean, lambda part: values(part) - mean


def _squares(part: Part) -> np.ndarray:
    return (part.y - part.predicted) ** 2


def _log_loss(rows: Scored) -> _Found:
    return _mean(rows, lambda part: row_losses("classification", part.y, part.predicted))


def _deviance(rows: Scored) -> _Found:
    return _mean(rows, lambda part: row_losses("count", part.y, part.predicted))


def _rmse(rows: Scored) -> _Found:
    square, influence = _mean(rows, _squares)
    return math.sqrt(square), lambda part: influence(part) / (2 * math.sqrt(square) or 1)


def _mae(rows: Scored) -> _Found:
    return _mean(rows, lambda part: np.abs(part.y - part.predicted))


def _r2(rows: Scored) -> _Found:
    found = np.array([(p.y.min(), p.y.max(), p.share @ p.y) for p in rows.parts()])
    mean = found[:, 2].sum()
    missed, spread = rows.total(lambda p: np.array([_squares(p), (p.y - mean) ** 2]) @ p.share)
    if found[:, 0].min() == found[:, 1].max() or spread == 0:
        return _UNDEFINED
    ratio = float(missed / spread)
    return 1 - ratio, lambda part: (ratio * (part.y - mean) ** 2 - _squares(part)) / spread


def _accuracy(rows: Scored) -> _Found:
    return _mean(rows, lambda part: part.predicted.argmax(axis=1) == part.y)


def _class_shares(part: Part) -> np.ndarray:
    """By class: the share of the rows that are in it, that are named it, and that are both."""
    chosen, count = part.predicted.argmax(axis=1), part.predicted.shape[1]
    pairs = (part.y, part.share), (chosen, part.share), (part.y, part.share * (chosen == part.y))
    return np.array([np.bincount(classes, share, count) for classes, share in pairs])


def _mean_over(counted: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One over each class's size, and the same divided among the classes that are `counted`."""
    inverse = np.divide(1, sizes, out=np.zeros(len(sizes)), where=counted)
    return inverse, inverse / counted.sum()


def _balanced_accuracy(rows: Scored) -> _Found:
    actual, _, right = rows.total(_class_shares)
    inverse, worth = _mean_over(actual > 0, actual)

    def influence(part: Part) -> np.ndarray:
        is_right = part.predicted.argmax(axis=1) == part.y
        return (is_right - (right * inverse)[part.y]) * worth[part.y]

    return float(right @ worth), influence


def _f1(rows: Scored) -> _Found:
    """Of the rarer class where there are two, and otherwise the mean over classes."""
    actual, named, right = rows.total(_class_shares)
    counted = actual + named > 0
    if len(actual) == 2:
        counted[int(actual[1] > 0.5)] = False
    if not counted.any():
        return _UNDEFINED
    inverse, worth = _mean_over(counted, actual + named)
    cost = 2 * right * inverse * worth

    def influence(part: Part) -> np.ndarray:
        chosen = part.predicted.argmax(axis=1)
        return 2 * (chosen == part.y) * worth[part.y] - cost[part.y] - cost[chosen]

    return float(2 * right @ worth), influence


def _auc(rows: Scored) -> _Found:
    """Each class against the rest, with DeLong's influence.

    Rows in many parts cannot be ranked together, so they are counted in fine bins of the log odds.
    """
    sizes = rows.total(lambda part: np.bincount(part.y, part.share, part.predicted.shape[1]))
    if np.count_nonzero(sizes) < 2:
        return _UNDEFINED
    classes = np.flatnonzero(sizes)[-1 if len(sizes) == 2 else 0 :]
    bins = min(_AUC_BINS, _AUC_CELLS // len(classes))

    def cells(part: Part, k: int) -> np.ndarray:
        """Twice each row's rank, and one more if it is in the class."""
        chances = part.predicted[:, k]
        if rows.whole:
            return 2 * np.unique(chances, return_inverse=True)[1] + (part.y == k)
        place = (logit(chances.clip(_TINY, 1 - _TINY)) / _WIDEST_LOG_ODDS + 1) * (bins / 2)
        return 2 * place.astype(np.intp) + (part.y == k)

    if whole := rows.whole:
        area, effects = 0.0, np.zeros(len(whole.y))
        for found in (cells(whole, k) for k in classes):
            own, placements = _area(np.bincount(found, whole.share, (found.max() | 1) + 1))
            area, effects = area + own, effects + placements[found]
        return area / len(classes), lambda part: effects / len(classes)
    shares = np.zeros((len(classes), 2 * bins))
    for part in rows.parts():
        for k, counts in zip(classes, shares, strict=True):
            np.add.at(counts, cells(part, k), part.share)
    areas, tables = zip(*map(_area, shares), strict=True)

    def influence(part: Part) -> Any:
        pairs = zip(classes, tables, strict=True)
        return sum(table[cells(part, k)] for k, table in pairs) / len(classes)

    return float(np.mean(areas)), influence


def _area(shares: np.ndarray) -> Measured:
    """From the share of the rows outside a class and in it, rank by rank; and their influence."""
    negative, positive = shares[::2], shares[1::2]
    beaten = (np.cumsum(negative) - negative / 2) / negative.sum()
    beaten_by = 1 - (np.cumsum(positive) - positive / 2) / positive.sum()
    area = float(positive @ beaten / positive.sum())
    placements = (beaten_by - area) / negative.sum(), (beaten - area) / positive.sum()
    return area, np.column_stack(placements).ravel()


@dataclass(frozen=True)
class Metric:
    of: Callable[[Scored], _Found]
    range: Literal["loss", "share", "up to one"]

    def measure(self, y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
        part = Part(y, predicted, share)
        value, influence = self.of(Scored.of(part))
        return value, influence(part)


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
    spelled = str(name).lower().replace("-", "_").replace(" ", "_")
    spelled = _OTHER_NAMES.get(spelled, spelled)
    if spelled not in known:
        raise InputError(
            f"{name!r} is not a metric for {task}.{suggest(spelled, known)} "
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
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    return score_parts(name, Scored.of(Part(y, predicted, share, clusters)), widen)


def score_rows(
    name: str,
    problem: Problem,
    rows: np.ndarray,
    predicted: np.ndarray,
    widen: float = 1.0,
    clusters: np.ndarray | None = None,
) -> dict[str, Any]:
    """As `score`, for what was predicted for these rows of a problem."""
    return score(name, problem.y[rows], predicted, take(problem.weights, rows), widen, clusters)


def score_parts(name: str, rows: Scored, widen: float = 1.0) -> dict[str, Any]:
    """As `score`, holding one part at a time."""
    metric = METRICS[name]
    value, influence = metric.of(rows)
    low = high = math.nan
    size, freedom, effective_rows = _errors(rows, influence)
    if math.isfinite(value) and effective_rows > 1.5:
        error = widen * size * math.sqrt(effective_rows / (effective_rows - 1))
        if metric.range == "share":
            value = min(1.0, max(0.0, value))
            low, high = _wilson(value, error, effective_rows)
        else:
            loss = value if metric.range == "loss" else 1 - value
            # Losses are skewed, and nearer to normal as logarithms.
            quantile = float(stdtrit(max(1, min(effective_rows - 1, freedom)), 0.975))
            spread = quantile * error / loss if loss > 0 else 0.0
            low, high = loss * math.exp(-spread), loss * math.exp(min(spread, 50))
            low, high = (low, high) if metric.range == "loss" else (1 - high, 1 - low)
    numbers = {"value": value, "low": min(low, value), "high": max(high, value)}
    return {"metric": name} | {k: v if math.isfinite(v) else None for k, v in numbers.items()}


def _errors(rows: Scored, influence: _Values) -> tuple[float, float, float]:
    """The norm of the witnesses' errors, its degrees of freedom, and how many witnesses count.

    There are fewer degrees of freedom where a few witnesses make up most of the variance.
    """

    def by_cluster(part: Part) -> np.ndarray:
        pair = part.share * influence(part), part.share
        return np.array([np.bincount(part.clusters, v, rows.n_clusters) for v in pair])  # type: ignore[arg-type]

    by_row = ((part.share * influence(part), part.share) for part in rows.parts())
    found = []
    for errors, share in [rows.total(by_cluster)] if rows.n_clusters else by_row:
        largest = np.abs(errors).max()  # Fourth powers overflow unless they are scaled
        squares = (errors / (largest or 1)) ** 2
        found.append((largest, squares.sum(), squares @ squares, share @ share))
    scales, seconds, fourths, shares = np.array(found).T
    relative = scales / (scales.max() or 1)
    second, fourth = seconds @ relative**2, fourths @ relative**4
    return float(scales.max() * second**0.5), 2 * second**2 / (fourth or 1), 1 / float(shares.sum())


def _wilson(value: float, error: float, effective_rows: float) -> tuple[float, float]:
    """Wilson's interval, for as many trials as would give this standard error."""
    if 1e-12 < value < 1 - 1e-12:
        if error < 1e-12:  # As when all rows get one answer: more rows would change nothing
            return value, value
        effective_rows = value * (1 - value) / error**2
    pull = 1.96**2 / effective_rows
    half = math.sqrt(pull * value * (1 - value) + pull**2 / 4)
    low, high = ((value + pull / 2 + side) / (1 + pull) for side in (-half, half))
    return max(0, low), min(1, high)
