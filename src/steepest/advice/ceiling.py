"""Ceiling analysis: how much a pipeline would gain if each stage in turn were perfect."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import _safe_indexing

from steepest.advice.breakdown import Breakdown, Step
from steepest.core.arguments import real_copy, require
from steepest.core.parameters import NONE, SEED, Rule, generator, instance_of, one_of
from steepest.errors import InputError, suggest

Metric = Callable[[Any, Any], float]

_RESAMPLES = 500
_MOST_RESAMPLED = 10_000


def _accuracy(y: Any, predicted: Any) -> float:
    if getattr(y, "ndim", 0) == getattr(predicted, "ndim", 0) == 1:
        return float(np.mean(y == predicted))
    return float(np.mean([np.array_equal(*pair) for pair in zip(y, predicted, strict=True)]))


# By name: the metric, and whether higher is better
_METRICS: dict[str, tuple[Metric, bool]] = {
    "accuracy": (_accuracy, True),
    "rmse": (lambda y, predicted: np.sqrt(np.mean((y - predicted) ** 2)), False),
    "mae": (lambda y, predicted: np.mean(np.abs(y - predicted)), False),
    "r2": (lambda y, predicted: 1 - np.mean((y - predicted) ** 2) / np.var(y), True),
}


def ceiling_analysis(
    stages: Any,
    X: Any,
    y: Any,
    truths: Mapping[str, Any],
    *,
    metric: str | Metric | None = None,
    higher_is_better: bool = True,
    random_state: int = 0,
) -> Breakdown:
    """Swap each stage's output for the truth, from the first stage on, and score what comes out.

    A stage is worth the rise in the score as it joins the perfect stages before it. Nothing is
    fitted, so X and y should be rows that the stages did not learn from.

    Parameters
    ----------
    stages : fitted Pipeline, dict or list of (name, stage)
        Each stage is a function of all the rows, or has `transform` or `predict`.
    truths : dict
        By stage, its right output for X. The last stage's is y unless given. A stage with none is
        counted with the next that has one.
    metric : str or callable, optional
        "accuracy", "rmse", "mae", "r2", or `metric(y, predicted)` with `higher_is_better`. By
        default, "rmse" for a regressor or fractional answers, and otherwise "accuracy".
    """
    named = _named(stages)
    names = [name for name, _ in named]
    require("truths", truths, instance_of(Mapping, "a dict from a stage to its right output"))
    require("metric", metric, NONE | one_of(*_METRICS) | Rule(callable, "a function"))
    require("random_state", random_state, SEED)
    count = _count(y, "y")
    for name, truth in truths.items():
        if name not in names:
            raise InputError(f"There is no stage {name!r}.{suggest(str(name), names)}")
        if (own := _count(truth, f"The truth for {name!r}")) != count:
            raise InputError(f"The truth for {name!r} has {own:,} rows, and y has {count:,}.")
    truths = {names[-1]: y, **truths}
    outputs, labels, waiting = [_run(named, X)], [], []
    for place, name in enumerate(names):
        waiting.append(name)
        if name in truths:
            outputs.append(_run(named[place + 1 :], truths[name]))
            labels.append(" + ".join(waiting))
            waiting = []
    if not count or any(_count(output, "The last stage's output") != count for output in outputs):
        raise InputError(f"The last stage must give one answer for each of y's {count:,} rows.")
    y, outputs = _rows(y), [_rows(output) for output in outputs]
    if metric is None:
        numbers = [each for each in (y, outputs[0]) if getattr(each, "dtype", None) == np.float64]
        fractional = any((each != each.round()).any() for each in numbers)
        is_model = hasattr(named[-1][1], "__sklearn_tags__")
        metric = "rmse" if fractional or (is_model and is_regressor(named[-1][1])) else "accuracy"
    if isinstance(metric, str):
        if metric != "accuracy":
            y, outputs = _as_numbers(y, outputs)
        title, (measure, higher_is_better) = metric, _METRICS[metric]
    else:
        title, measure = getattr(metric, "__name__", "score"), metric
    scores = [float(measure(y, output)) for output in outputs]
    sign = 1 if higher_is_better else -1
    margins = _margins(measure, y, outputs, random_state)
    steps = [
        Step(label, after, gain := sign * (after - before), gain - margin, gain + margin)
        for label, (before, after), margin in zip(labels, pairwise(scores), margins, strict=True)
    ]
    return Breakdown(title, scores[0], steps, "Perfect up to")


def _named(stages: Any) -> list[tuple[str, Any]]:
    pairs = stages.items() if isinstance(stages, Mapping) else getattr(stages, "steps", stages)
    if not isinstance(stages, Mapping) and not (
        isinstance(pairs, Sequence) and all(isinstance(p, tuple) and len(p) == 2 for p in pairs)
    ):
        raise InputError("stages must be a fitted Pipeline, a dict, or a list of (name, stage).")
    named = [(name, stage) for name, stage in pairs if not isinstance(stage, str | None)]
    if not named:
        raise InputError("There are no stages to analyse.")
    return named


def _run(stages: Sequence[tuple[str, Any]], values: Any) -> Any:
    for place, (name, stage) in enumerate(stages, 1):
        methods = ("predict", "transform") if place == len(stages) else ("transform", "predict")
        call = next((getattr(stage, m) for m in methods if hasattr(stage, m)), stage)
        if not callable(call):
            raise InputError(f"The stage {name!r} is no function, and has no transform or predict.")
        values = call(values)
    return values


def _count(values: Any, what: str) -> int:
    if getattr(values, "shape", ()):
        return values.shape[0]
    if hasattr(values, "shape") or not hasattr(values, "__len__"):
        raise InputError(f"{what} must have an entry for each row, but it is {values!r:.60}.")
    return len(values)


def _as_numbers(y: Any, outputs: list[Any]) -> tuple[np.ndarray, list[np.ndarray]]:
    y, outputs = real_copy(y, "y"), [real_copy(each, "The output") for each in outputs]
    for output in outputs:
        if output.shape != y.shape:
            raise InputError(f"The last stage gives the shape {output.shape}, and y has {y.shape}.")
    return y, outputs


def _rows(values: Any) -> Any:
    """An array, unless the answers are themselves collections, such as lists of words."""
    if not hasattr(values, "shape") and not all(map(np.isscalar, values)):
        return list(values)
    array = np.asarray(values)
    array = array.astype(np.float64) if array.dtype.kind in "iuf" else array
    return array[:, 0] if array.shape[1:] == (1,) else array


def _margins(measure: Metric, y: Any, outputs: list[Any], seed: int) -> list[float]:
    """Each step's 95% half-width, by a bootstrap that draws the same rows for every output."""
    random, size = generator(seed), min(len(y), _MOST_RESAMPLED)
    scores = []
    for _ in range(_RESAMPLES):
        rows = random.integers(len(y), size=size)
        drawn, *predicted = (_safe_indexing(each, rows) for each in (y, *outputs))
        with np.errstate(all="ignore"):
            scores.append([measure(drawn, each) for each in predicted])
    spread = np.ma.masked_invalid(np.diff(scores)).std(axis=0).filled(np.nan)
    return (1.96 * spread * np.sqrt(size / len(y))).tolist()
