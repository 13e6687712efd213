"""Choosing an estimator's parameters by cross-validation."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import ParameterGrid

from steepest.core.arrays import Array
from steepest.core.engine.cluster import connected
from steepest.errors import InputError, suggest
from steepest.selection.estimators.study import Study, Variant


@dataclass(frozen=True, repr=False)
class Tuning:
    """The result of `tune`. `cv_results_` has the columns of scikit-learn's, apart from times.

    `best_score_` won a contest on these folds, so it is a little too good as a forecast.
    """

    best_estimator_: Any
    best_params_: dict[str, Any]
    best_score_: float
    cv_results_: dict[str, Any]

    def predict(self, X: Any) -> Array:
        return self.best_estimator_.predict(X)

    def __repr__(self) -> str:
        tried = len(self.cv_results_["params"])
        return f"Tuning(best of {tried}: {self.best_params_}, score {self.best_score_:.6g})"


def tune(
    estimator: Any,
    X: Any,
    y: Any,
    grid: dict[str, Any] | list[dict[str, Any]],
    cv: Any = None,
    scoring: Any = None,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> Tuning:
    """Score every combination in `grid` on the same folds, and fit the best on all rows.

    Parameters
    ----------
    cv : optional
        By default, five shuffled folds, with classes spread evenly. Otherwise a number of folds of
        consecutive rows, a share to hold out such as 0.3, "loo" (leave one out), "time" (train on
        earlier rows, test on later ones), or any scikit-learn splitter.
    scoring : str or callable, optional
        As in scikit-learn. By default, the estimator's `score`.
    groups : array, optional
        Rows with the same value stay on the same side of every split.
    sample_weight : array, optional
        Weighs rows both in fitting and in scoring.
    n_jobs : int, optional
        Processes to spread the folds over. Steepest's own estimators already use every core.
    scheduler : str, optional
        The address of a Dask scheduler to spread the fits over, or "local". A Dask array or frame
        is worked on by its own cluster without this.
    """
    candidates, known = list(ParameterGrid(grid)), estimator.get_params()
    names = sorted({name for candidate in candidates for name in candidate})
    for name in names:
        if name not in known and "__" not in name:
            raise InputError(f"{type(estimator).__name__} has no {name!r}.{suggest(name, known)}")
    with connected(scheduler) if scheduler else nullcontext():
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
            spreads=bool(scheduler),
        )
        scores = study.scores([Variant(candidate) for candidate in candidates])
        means = scores.mean(axis=1)
        if np.isnan(means).all():
            raise InputError("No candidate has a score: the scoring is not defined on some fold.")
        best = int(np.nanargmax(means))
        model = study.fit_all_rows(Variant(candidates[best]))
    results = {
        "params": candidates,
        **{f"param_{name}": [candidate.get(name) for candidate in candidates] for name in names},
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(np.where(np.isnan(means), np.inf, -means), "min").astype(int),
    }
    return Tuning(model, candidates[best], float(means[best]), results)
