"""Tuning a penalty, alone and with a learning curve."""

from typing import Any

import numpy as np
from sklearn import linear_model, model_selection

import steepest
from benchmarks.data import table
from benchmarks.race import Race, row

STRENGTHS = np.logspace(-5, 3, 12)
SIZES = np.linspace(0.1, 1, 8)


def _data(rows: int, columns: int) -> tuple[Any, Any]:
    """Standardised but correlated columns."""
    X, signal = table(rows, columns)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, 2 * signal + np.random.default_rng(1).logistic(size=rows)


@row("tune-logistic", goal=6)
def tune_logistic(rows: int = 200_000, columns: int = 50) -> Race:
    X, y = _data(rows, columns)
    given = {"cv": 5, "scoring": "neg_log_loss"}

    def peer(solver: str) -> float:
        settings = {"solver": solver, "l1_ratios": (0,), "use_legacy_attributes": False}
        search = linear_model.LogisticRegressionCV(Cs=STRENGTHS, **settings, **given)
        return search.fit(X, y > 0).scores_.mean(axis=0).max()

    model, grid = steepest.LogisticRegression(), {"C": STRENGTHS}
    return Race(
        f"12 penalties x 5 folds, {rows:,} x {columns}",
        lambda: steepest.tune(model, X, y > 0, grid, **given).best_score_,
        {
            f"LogisticRegressionCV {name}": lambda name=name: peer(name)
            for name in ("lbfgs", "newton-cholesky")
        },
        lambda score: -score,
        tolerance=1e-4,
    )


def _with_curve(name: str, grid: dict[str, Any], X: Any, y: Any, scoring: str) -> Race:
    given = {"cv": 5, "scoring": scoring}

    def ours() -> float:
        best = steepest.tune(getattr(steepest, name)(), X, y, grid, **given).best_estimator_
        return steepest.learning_curve(best, X, y, train_sizes=SIZES, **given)[2][-1].mean()

    def peer() -> float:
        search = model_selection.GridSearchCV(getattr(linear_model, name)(), grid, **given)
        best = search.fit(X, y).best_estimator_
        return model_selection.learning_curve(best, X, y, train_sizes=SIZES, **given)[2][-1].mean()

    shape = f"12 penalties x 5 folds, then 8 sizes, {len(y):,} x {X.shape[1]}"
    return Race(shape, ours, {"GridSearchCV, learning_curve": peer}, lambda score: -score, 1e-4)


@row("curve-ridge", goal=30)
def curve_ridge(rows: int = 200_000, columns: int = 50) -> Race:
    return _with_curve("Ridge", {"alpha": 1 / STRENGTHS}, *_data(rows, columns), "r2")


@row("curve-logistic", goal=10)
def curve_logistic(rows: int = 200_000, columns: int = 50) -> Race:
    X, y = _data(rows, columns)
    return _with_curve("LogisticRegression", {"C": STRENGTHS}, X, y > 0, "neg_log_loss")
