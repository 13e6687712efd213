"""How the score depends on the number of training rows."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from steepest.core.arrays import Array
from steepest.core.labels import encode_labels
from steepest.errors import InputError
from steepest.selection.estimators.study import Study, Variant
from steepest.selection.folds import Fold


class LearningCurve(NamedTuple):
    """Scores have a row for each size and a column for each fold."""

    train_sizes: Array
    train_scores: Array
    test_scores: Array


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    train_sizes: Any = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    shuffle: bool = True,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> LearningCurve:
    """Score the estimator on its training rows and on held-out rows, as the former grow.

    `train_sizes` are shares of a training fold, or whole numbers of rows. Each subset holds the
    smaller ones. They are random, with classes in proportion; without `shuffle`, they are the
    first rows. The other arguments are those of `tune`.
    """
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
    most, given = min(len(fold.train) for fold in study.folds), np.asarray(train_sizes)
    sizes = (given * most).astype(int).clip(1) if given.dtype.kind == "f" else given
    if not given.size or given.min() <= 0 or sizes.max() > most:
        raise InputError(f"train_sizes must be shares up to 1.0, or from 1 to {most} rows.")
    if shuffle:
        order = _dealt(study.y, is_classifier(estimator) and study.y.ndim == 1, random_state)
        study.folds = [Fold(_in_order(fold.train, order), fold.test) for fold in study.folds]
    sizes = np.unique(sizes)
    test, train = study.scores([Variant(size=int(size)) for size in sizes], on_training=True)
    return LearningCurve(sizes, train, test)


def _dealt(y: Array, by_class: bool, seed: int) -> Array:
    """The rows in a random order, in which each class starts early and is spread evenly."""
    order = np.random.default_rng(seed).permutation(len(y))
    if not by_class:
        return order
    codes = encode_labels(y)[1][order]
    counts = np.bincount(codes)
    by_code = order[np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")]
    share = np.concatenate([np.arange(count) / count for count in counts])
    return by_code[np.argsort(share, kind="stable")]


def _in_order(rows: Array, order: Array) -> Array:
    return np.repeat(order, np.bincount(rows, minlength=len(order))[order])
