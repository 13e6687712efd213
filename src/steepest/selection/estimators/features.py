"""Choosing columns: forward and backward search, and ranking by mutual information."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import xlogy
from sklearn.base import is_classifier

from steepest.core import frames
from steepest.core.arrays import Array
from steepest.core.labels import encode_labels
from steepest.core.sources.opening import whole, without_named_columns
from steepest.errors import InputError, suggest
from steepest.selection.estimators.study import Study, Variant, take_columns

_METHODS = ("forward", "backward", "mutual_information")
_PATIENCE = 3  # Steps without a gain before forward search gives up
_MOST_FITS = 200_000


@dataclass(frozen=True, repr=False)
class FeatureSelection:
    """The result of `select_features`.

    `features_` are names for a frame and positions otherwise, in the order of X. `path_` has the
    mean held-out score for each number of columns tried. `estimator_` is fitted on those chosen.
    """

    features_: list[Any]
    support_: Array
    path_: dict[int, float]
    estimator_: Any

    def transform(self, X: Any) -> Any:
        frame = frames.as_frame(X)
        if frame is not None and isinstance(self.features_[0], str):
            return frames.in_order_of(frame, self.features_).to_native()
        return take_columns(X, np.flatnonzero(self.support_))

    def predict(self, X: Any) -> Array:
        return self.estimator_.predict(self.transform(X))

    def __repr__(self) -> str:
        return f"FeatureSelection({len(self.features_)} of {len(self.support_)}: {self.features_})"


def select_features(
    estimator: Any,
    X: Any,
    y: Any,
    method: str = "forward",
    n_features: int | None = None,
    *,
    cv: Any = None,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> FeatureSelection:
    """Choose the columns that give the best held-out score.

    "forward" adds the most helpful column at each step, and "backward" drops the least. Both pick
    on the folds that they report, so their scores flatter. "mutual_information" ranks the columns
    one by one, inside each fold. Without `n_features`, the fewest columns win that score within one
    standard error of the best. The other arguments are those of `tune`.
    """
    if method not in _METHODS:
        raise InputError(f"method must be one of {_METHODS}.{suggest(str(method), _METHODS)}")
    X, named = without_named_columns(X, {"y": y})
    X, y = whole(X), named["y"]  # Its columns are taken in many combinations
    study = Study(
        estimator,
        X,
        y,
        cv=cv,
        scoring=scoring,
        groups=groups,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    width = study.X.shape[1]
    if n_features is not None and not 1 <= n_features <= width:
        raise InputError(f"n_features must be from 1 to {width}, not {n_features}.")
    if method == "mutual_information":
        tried = _by_information(study, width, n_features)
    else:
        tried = _by_search(study, width, n_features, forward=method == "forward")
    chosen = sorted(tried[n_features or _fewest_that_tie(tried)][0])
    frame = frames.as_frame(X)
    names = None if frame is None else frames.column_names(frame)
    return FeatureSelection(
        [names[column] for column in chosen] if names else chosen,
        np.isin(np.arange(width), chosen),
        {count: float(tried[count][1].mean()) for count in sorted(tried)},
        study.fit_all_rows(Variant(columns=chosen)),
    )


# By number of columns: the columns, and their score on each fold
_Tried = dict[int, tuple[list[int], Array]]


def _by_search(study: Study, width: int, goal: int | None, forward: bool) -> _Tried:
    steps = (goal or min(width, 20)) if forward else width - (goal or 1)
    if steps * width * len(study.folds) > _MOST_FITS:
        raise InputError(
            f"Searching {width:,} columns would take over {_MOST_FITS:,} fits. "
            "Use method='mutual_information', or a Lasso."
        )
    tried: _Tried = {}
    options = [[column] for column in range(width)] if forward else [list(range(width))]
    while options and options[0]:
        scores = study.scores([Variant(columns=sorted(option)) for option in options])
        best = int(np.nanargmax(scores.mean(axis=1)))
        chosen = options[best]
        tried[len(chosen)] = (chosen, scores[best])
        stale = forward and not goal and len(chosen) >= _fewest_that_tie(tried) + _PATIENCE
        if len(chosen) == goal or stale:
            break
        if forward:
            options = [[*chosen, column] for column in range(width) if column not in chosen]
        else:
            options = [[kept for kept in chosen if kept != column] for column in chosen]
    return tried


def _by_information(study: Study, width: int, goal: int | None) -> _Tried:
    counts = [goal] if goal else np.unique(np.geomspace(1, width, 20).round().astype(int)).tolist()
    X: Any = study.X
    X = X.tocsc() if scipy.sparse.issparse(study.X) else study.X
    y = encode_labels(study.y)[1] if is_classifier(study.estimator) else study.y

    def ranking(rows: Array) -> list[int]:
        weight = None if study.weight is None else study.weight[rows]
        target = y[rows] if is_classifier(study.estimator) else _levels(y[rows])
        return np.argsort(-_information(X, rows, target, weight), kind="stable").tolist()

    by_fold = []
    for fold in study.folds:
        best = ranking(fold.train)
        variants = [Variant(columns=sorted(best[:count])) for count in counts]
        by_fold.append(study.score_fold(fold, variants)[0])
    best = ranking(np.arange(len(y)))
    return {
        count: (best[:count], row) for count, row in zip(counts, np.array(by_fold).T, strict=True)
    }


def _information(X: Any, rows: Array, target: Array, weight: Array | None) -> Array:
    """Each column's mutual information with the target. A sparse column is present or absent."""
    each = np.ones(len(rows)) if weight is None else weight
    classes = int(target.max()) + 1
    if scipy.sparse.issparse(X):
        by_class = scipy.sparse.csr_array((each, (target, rows)), shape=(classes, X.shape[0]))
        present = (by_class @ (X != 0)).toarray().T
        return _of_tables(
            np.stack((present, (by_class.sum(axis=1) - present).clip(0)), axis=1), len(rows)
        )
    information = []
    for column in range(X.shape[1]):
        levels = _levels(np.asarray(take_columns(X, [column]))[rows, 0])
        table = np.bincount(levels * classes + target, each, (levels.max() + 1) * classes)
        information.append(_of_tables(table.reshape(1, -1, classes), len(rows))[0])
    return np.array(information)


def _of_tables(tables: Array, count: int) -> Array:
    """From tables of level by class, less the information that chance alone would show."""
    joint = tables / tables.sum(axis=(1, 2), keepdims=True)
    levels, classes = joint.sum(axis=2), joint.sum(axis=1)
    plain = xlogy(joint, joint).sum(axis=(1, 2))
    plain -= xlogy(levels, levels).sum(axis=1) + xlogy(classes, classes).sum(axis=1)
    freedom = (np.count_nonzero(levels, axis=1) - 1) * (np.count_nonzero(classes, axis=1) - 1)
    return plain - freedom / (2 * count)


def _levels(values: Array) -> Array:
    """Codes for categories and few-valued numbers; other numbers go in bins of equal size."""
    if values.dtype.kind not in "biuf":
        return np.unique(values.astype(str), return_inverse=True)[1]
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    bins = max(2, min(round(len(values) ** (1 / 3)), 32))
    if len(distinct) <= bins:
        return codes
    return ((counts.cumsum() - counts / 2) * bins // len(values)).astype(np.intp)[codes]


def _fewest_that_tie(tried: _Tried) -> int:
    best = max((scores for _, scores in tried.values()), key=np.mean)

    def ties(scores: Array) -> bool:
        gaps = best - scores
        return bool(gaps.mean() <= (gaps.std(ddof=1) / len(gaps) ** 0.5 if len(gaps) > 1 else 0))

    return min(count for count, (_, scores) in tried.items() if ties(scores))
