"""The folds that a user's `cv` argument stands for."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection as sk
from sklearn.base import is_classifier

from steepest.errors import InputError
from steepest.selection.folds import N_FOLDS, Fold

_MOST_ROWS_TO_LEAVE_OUT = 10_000


def folds_for(cv: Any, estimator: Any, X: Any, y: Any, groups: Any, seed: Any) -> list[Fold]:
    """`cv` is None, a number of folds, a share to hold out, "loo", "time", a splitter, or folds."""
    splitter = _splitter(cv, is_classifier(estimator) and y.ndim == 1, groups is not None, seed)
    if isinstance(splitter, sk.LeaveOneOut) and len(y) > _MOST_ROWS_TO_LEAVE_OUT:
        raise InputError(
            f"Leaving out each of {len(y):,} rows in turn is refused: the limit is "
            f"{_MOST_ROWS_TO_LEAVE_OUT:,}. With so many rows, cv=10 gives all but the same answer."
        )
    folds = [Fold(*map(_positions, pair)) for pair in splitter.split(X, y, groups)]
    if not folds or not all(len(fold.train) and len(fold.test) for fold in folds):
        raise InputError("cv must give at least one fold, with rows to train on and to test on.")
    return folds


def _splitter(cv: Any, stratify: bool, grouped: bool, seed: Any) -> Any:
    if isinstance(cv, str):
        if cv not in ("loo", "time") or (cv == "time" and grouped):
            raise InputError(f"cv={cv!r} is not known: use 'loo', or 'time' without groups.")
        leave_out = sk.LeaveOneGroupOut() if grouped else sk.LeaveOneOut()
        return leave_out if cv == "loo" else sk.TimeSeriesSplit(N_FOLDS)
    if isinstance(cv, float):
        plain = sk.StratifiedShuffleSplit if stratify else sk.ShuffleSplit
        return (sk.GroupShuffleSplit if grouped else plain)(1, test_size=cv, random_state=seed)
    if cv is None or isinstance(cv, Integral):
        plain = sk.StratifiedKFold if stratify else sk.KFold
        kind = sk.GroupKFold if grouped else plain
        # A number means what it does in scikit-learn: consecutive rows
        return kind(N_FOLDS, shuffle=True, random_state=seed) if cv is None else kind(cv)
    return sk.check_cv(cv)


def _positions(rows: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows
