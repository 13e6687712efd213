"""Scores of a fitted estimator on some rows. Higher is better, as in scikit-learn."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.pipeline import Pipeline

from steepest.core.arrays import EPSILON, Array
from steepest.core.labels import encode_labels
from steepest.errors import InputError, suggest

Scorer = Callable[[Any, Any, Array, Array | None], float]

# The scores that follow from the mean squared error and y's variance
FROM_SQUARES: dict[str, Callable[[Any, Any], Any]] = {
    "r2": lambda error, variance: 1 - error / variance,
    "neg_mean_squared_error": lambda error, _: -error,
    "neg_root_mean_squared_error": lambda error, _: -np.sqrt(error),
}


def resolve_scoring(scoring: Any, estimator: Any, smallest_test: int) -> Any:
    """The name that None stands for, where the estimator's own `score` has one."""
    if isinstance(scoring, str) and scoring not in get_scorer_names():
        raise InputError(f"There is no scoring {scoring!r}.{suggest(scoring, get_scorer_names())}")
    if scoring is not None:
        return scoring
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    own = inspect.unwrap(getattr(type(last), "score", len))
    if own is ClassifierMixin.score:
        return "accuracy"
    if smallest_test < 2 and isinstance(estimator, RegressorMixin | Pipeline):
        return "neg_mean_squared_error"  # One row has no variance to explain
    return "r2" if own is RegressorMixin.score else None


def scorer_for(scoring: Any, estimator: Any, y: Array) -> Scorer:
    """scikit-learn's scorers spend longer checking the labels than one of our fits takes."""
    if y.ndim == 1 and scoring in ("accuracy", "neg_log_loss"):
        return _accuracy if scoring == "accuracy" else _log_likelihood
    scorer = check_scoring(estimator, scoring)

    def score(model: Any, X: Any, y: Array, weight: Array | None) -> float:
        return float(scorer(model, X, y, **({} if weight is None else {"sample_weight": weight})))

    return score


def _accuracy(model: Any, X: Any, y: Array, weight: Array | None) -> float:
    return float(np.average(model.predict(X) == y, weights=weight))


def _log_likelihood(model: Any, X: Any, y: Array, weight: Array | None) -> float:
    """Right also where the test rows, or the training rows, lack a class."""
    seen, codes = encode_labels(y)
    column_of = {label: column for column, label in enumerate(model.classes_.tolist())}
    columns = np.array([column_of.get(label, -1) for label in seen.tolist()])[codes]
    chances = np.where(columns < 0, 0.0, model.predict_proba(X)[np.arange(len(y)), columns])
    return float(np.average(np.log(chances.clip(EPSILON)), weights=weight))
