"""A user's X and y, and any estimator fitted on some of their rows."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable

from steepest.advice.splits.copies import number_originals
from steepest.advice.subject import Fit
from steepest.core import frames
from steepest.core.arguments import as_whole
from steepest.core.inputs import as_finite, as_target, as_weights
from steepest.core.labels import codes_among, encode_labels
from steepest.core.sources.opening import whole, whole_column, without_named_columns
from steepest.errors import InputError
from steepest.selection.estimators.splits import folds_for
from steepest.selection.folds import N_FOLDS, Fold, random_folds
from steepest.selection.metrics import METRICS_OF_TASK, find_metric
from steepest.selection.problem import Problem, Task, take

_WIDEST_FOR_COPIES = 1000
_BY_NAMED_CLASS = ("accuracy", "balanced_accuracy", "f1")
_SCIKIT_LEARN_NAMES = {
    "neg_log_loss": "log_loss",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_mean_poisson_deviance": "poisson_deviance",
}


def steps_of(estimator: Any) -> list[Any]:
    """A pipeline's working steps, however they are nested; any other estimator is one step."""
    if type(estimator) is not Pipeline:
        return [] if estimator is None or isinstance(estimator, str) else [estimator]
    return [step for _, part in estimator.steps for step in steps_of(part)]


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy, whose variants differ by their settings and not by luck."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(f"Give a scikit-learn estimator, such as Ridge(), and not {estimator!r}.")
    seed = as_whole(seed, "random_state", 0)
    copy = clone(estimator)
    unseeded = (k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None)
    return copy.set_params(**dict.fromkeys(unseeded, seed))


class Examples:
    """The steps before `estimator`'s last are fitted once a training set, and then shared."""

    def __init__(
        self, estimator: Any, X: Any, y: Any, weight: Any, metric: str | None, groups: Any = None
    ) -> None:
        self.estimator, self.is_metric_chosen = estimator, metric is not None
        X, given = without_named_columns(X, {"y": y, "weight": weight, "groups": groups})
        answers, weight, groups = map(whole_column, given.values())
        self.target = str((y if isinstance(y, str) else getattr(answers, "name", None)) or "y")
        self._read(whole(X), answers, weight, metric)
        self.groups = _group_codes(groups, len(self.y))
        self.is_kernel = get_tags(estimator).input_tags.pairwise
        self._head = steps_of(estimator)[:-1]
        self._prepared: dict[bytes, tuple[list[Any], Any, dict[bytes, Any]]] = {}
        self.last_fitted: Any = None

    @property
    def task(self) -> str:
        """In the report's words."""
        return self.problem.task

    def _read(self, X: Any, y: Any, weight: Any, metric: str | None) -> None:
        estimator, name = self.estimator, type(self.estimator).__name__
        if not (is_classifier(estimator) or is_regressor(estimator)):
            raise InputError(f"{name} is neither a classifier nor a regressor.")
        if not (hasattr(X, "shape") or hasattr(X, "__len__")) or isinstance(X, str):
            raise InputError(f"X must hold rows, but it is {X!r:.60}.")
        nested = isinstance(X, list) and bool(X) and isinstance(X[0], list | tuple | np.ndarray)
        self.X = _stacked(X) if nested else indexable(X)[0]
        count = self.X.shape[0] if hasattr(self.X, "shape") else len(self.X)
        y = as_target(y, count, several=True)
        if y.ndim > 1 and y.shape[1] > 1:
            raise InputError(f"y has {y.shape[1]} columns. Give one target at a time.")
        require_enough_rows(count)
        self.y = y.ravel()
        task: Task = "classification" if is_classifier(estimator) else "regression"
        if task == "classification":
            self.classes, answers = encode_labels(self.y)
        else:
            self.classes, answers = np.empty(0), as_finite(self.y, "y")
        if answers.min() == answers.max():
            raise InputError("y is the same in every row: there is nothing to learn.")
        self.probabilities = hasattr(estimator, "predict_proba")
        task, self.metric = self._task_and_metric(task, metric, answers)
        self.problem = Problem(task, {}, answers, len(self.classes), as_weights(weight, count))

    def reconsider_metric(self, y: np.ndarray, predicted: np.ndarray) -> bool:
        """Change the default metric if it cannot judge these predictions, and say if it did."""
        # Trees and neighbours call some answers impossible, and their log loss is then infinite.
        if self.metric != "log_loss" or predicted[np.arange(len(y)), y].all():
            return False
        self.metric = "accuracy"
        return True

    def folds(self, cv: Any, seed: int) -> list[Fold]:
        problem = self.problem
        if cv is not None:
            return folds_for(cv, self.estimator, self.X, self.y, self.groups, seed)
        if self.groups is None and not self.is_kernel:
            self.groups = _originals(self.X, problem.y)
        classes = problem.y if problem.n_classes else None
        return random_folds(len(self.y), seed, classes, self.groups)

    def fit_of(self, estimator: Any) -> Fit:
        return lambda train, rows: self.fitted(estimator, train)(rows)

    def fitted(self, estimator: Any, train: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Fit on these rows, and return what predicts for others."""
        steps, size = steps_of(estimator), len(self._head)
        shares_head = len(steps) > size and list(map(id, steps[:size])) == list(map(id, self._head))
        y, weight = self.y[train], take(self.problem.weights, train)
        start = self.prepared if shares_head else self._raw
        fitted, X = _fit_steps(steps[size if shares_head else 0 : -1], start(train), y)
        model = self.last_fitted = clone(steps[-1])
        model.fit(X, y, **({} if weight is None else {"sample_weight": weight}))
        return lambda rows: self._predict(model, _through(fitted, start(train, rows)), train, rows)

    def prepared(self, train: np.ndarray, rows: np.ndarray | None = None) -> Any:
        """What the last step is given for the training rows or, having learned on them, `rows`."""
        if not self._head:
            return self._raw(train, rows)
        if (key := _key(train)) not in self._prepared:
            self._prepared[key] = (*_fit_steps(self._head, self._raw(train), self.y[train]), {})
        fitted, X, others = self._prepared[key]
        if rows is not None:
            if (key := _key(rows)) not in others:
                others[key] = _through(fitted, self._raw(train, rows))
            X = others[key]
        return X.copy() if hasattr(X, "copy") else X  # A later step may work in place

    def _raw(self, train: np.ndarray, rows: np.ndarray | None = None) -> Any:
        X = _safe_indexing(self.X, train if rows is None else rows)
        return _safe_indexing(X, train, axis=1) if self.is_kernel else X

    def _predict(self, model: Any, X: Any, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if self.problem.task != "classification":
            return np.asarray(model.predict(X), np.float64).ravel()
        if (self.probabilities or self.metric == "auc") and hasattr(model, "predict_proba"):
            known = model.predict_proba(X)
        elif self.metric == "auc":
            scores = model.decision_function(X)
            scores = np.arcsinh(scores)  # Keeps their order, and large ones apart
            known = softmax(np.c_[-scores, scores] if scores.ndim == 1 else scores, axis=1)
        else:
            return np.eye(len(self.classes))[codes_among(np.ravel(model.predict(X)), self.classes)]
        # A class that the training rows lack is as likely as half a row, not impossible.
        chances = np.full((len(known), len(self.classes)), 0.5 / len(train))
        chances[:, codes_among(np.asarray(model.classes_), self.classes)] = known
        chances /= chances.sum(axis=1, keepdims=True)
        if self.metric in _BY_NAMED_CLASS:
            _put_first(chances, codes_among(np.ravel(model.predict(X)), self.classes))
        return chances

    def _task_and_metric(self, task: Task, metric: str | None, y: np.ndarray) -> tuple[Task, str]:
        if not (metric is None or isinstance(metric, str)):
            known = ", ".join(METRICS_OF_TASK[task])
            raise InputError(f"metric must be a name, and not {metric!r}. Choose from: {known}.")
        metric = metric and _SCIKIT_LEARN_NAMES.get(metric, metric)
        if task == "regression" and metric and "deviance" in metric and y.min() >= 0:
            task = "count"
        if task != "classification" or self.probabilities:
            return task, find_metric(metric, task)
        metric = find_metric(metric or "accuracy", task)
        ranks = hasattr(self.estimator, "decision_function")
        if metric == "log_loss" or (metric == "auc" and not ranks):
            raise InputError(f"{metric} needs predict_proba, which this estimator does not have.")
        return task, metric


def _stacked(rows: list[Any]) -> np.ndarray:
    try:
        return np.asarray(rows)
    except ValueError:
        raise InputError("The rows of X must all have one shape.") from None


def require_enough_rows(count: int) -> None:
    if count < N_FOLDS:
        raise InputError(f"X has {count} rows. Training and testing takes at least {N_FOLDS}.")


def _group_codes(groups: Any, count: int) -> np.ndarray | None:
    if groups is None:
        return None
    if np.shape(groups) != (count,):
        raise InputError(f"groups must have one value for each of {count:,} rows.")
    codes = np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]
    if not codes.any():
        raise InputError("groups is the same in every row, so none can be held out.")
    return codes


def _originals(X: Any, y: np.ndarray) -> np.ndarray | None:
    """A model that meets a copy of a test row in training looks better than it is."""
    if isinstance(X, np.ndarray) and X.ndim > 2:  # Images
        X = [hashlib.blake2b(image.tobytes(), digest_size=16).hexdigest() for image in X]
    elif isinstance(X, list) and isinstance(X[0], list):  # Token lists
        X = list(map(repr, X))
    texts = len(getattr(X, "shape", (0,))) == 1 and all(isinstance(each, str) for each in X)
    if (frame := frames.as_frame(X)) is not None:
        columns = [frame[:, place].to_numpy() for place in range(frame.shape[1])]
    elif texts or (isinstance(X, np.ndarray) and X.ndim == 2):
        columns = [np.array(X, object)] if texts else list(X.T)
    else:
        return None
    if len(columns) > _WIDEST_FOR_COPIES:
        return None
    cells = {
        str(place): column if column.dtype.kind in "biuf" else list(map(str, column))
        for place, column in enumerate([*columns, y])
    }
    return number_originals(pl.DataFrame(cells), {"0"} if texts else set())


def _put_first(chances: np.ndarray, named: np.ndarray) -> None:
    """Make the class that `predict` names the likeliest, as with a tuned threshold it is not."""
    rows = np.flatnonzero(chances.argmax(axis=1) != named)
    chances[rows, named[rows]] = np.nextafter(chances[rows].max(axis=1), 2)


def _fit_steps(steps: Sequence[Any], X: Any, y: np.ndarray) -> tuple[list[Any], Any]:
    fitted = [clone(step) for step in steps]
    for step in fitted:
        X = (
            step.fit_transform(X, y)
            if hasattr(step, "fit_transform")
            else step.fit(X, y).transform(X)
        )
    return fitted, X


def _through(fitted: Sequence[Any], X: Any) -> Any:
    for step in fitted:
        X = step.transform(X)
    return X


def _key(rows: np.ndarray) -> bytes:
    return hashlib.blake2b(rows.astype(np.int64).tobytes()).digest()
