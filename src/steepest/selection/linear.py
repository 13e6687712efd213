"""The linear candidate: ridge, Poisson or logistic regression, over a range of penalties."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steepest.models.linear.glm import GLM
from steepest.models.linear.least_squares import Ridge, ridge_path
from steepest.models.linear.logistic import LogisticRegression
from steepest.selection.folds import Fold
from steepest.selection.predictor import Predictor
from steepest.selection.problem import Problem, take
from steepest.selection.trials import Trial, held_out_rows, weighted_losses
from steepest.tables.encoding.encoder import Matrix

# On the sum of the rows' losses, as Ridge's alpha and logistic regression's 1/C. Strongest first.
PENALTIES = tuple(10 ** (half / 2) for half in range(12, -13, -1))
_START = PENALTIES.index(10.0)
_TOL_FOR_SCORING = 3e-3  # The last steps to the optimum do not show in a score
_WORTHWHILE = 2e-4  # A step that lowers the loss by less than this share ends the search


def try_linear(
    problem: Problem, folds: Sequence[Fold], progress: Callable[[str], None]
) -> list[Trial]:
    """Walk from a middling penalty in whichever direction the held-out loss falls."""
    rows = held_out_rows(folds)
    fits = []
    for number, fold in enumerate(folds, 1):
        progress(f"Encoding fold {number} of {len(folds)}")
        fits.append(_FoldFit(problem, fold))
    predicted: dict[int, np.ndarray] = {}

    def loss_at(index: int) -> float:
        progress(f"Trying the penalty {PENALTIES[index]:.3g}")
        predicted[index] = np.concatenate([fit.predict_held_out(index) for fit in fits])
        return float(weighted_losses(problem, rows, predicted[index]).sum())

    best = loss_at(_START)
    # Where classes separate, the loss falls for ever.
    negligible = 1e-5 * _total_weight(problem, rows) if problem.task == "classification" else 0.0
    for step in (1, -1):
        index = _START
        while 0 <= index + step < len(PENALTIES):
            loss = loss_at(index + step)
            if not best - loss > max(_WORTHWHILE * best, negligible):
                break
            best, index = loss, index + step
        if index != _START:
            break
    return [
        Trial(
            "linear", {"penalty": PENALTIES[i]}, predicted[i], partial(_fit, problem, PENALTIES[i])
        )
        for i in sorted(predicted)
    ]


def _total_weight(problem: Problem, rows: np.ndarray) -> float:
    return len(rows) if problem.weights is None else float(problem.weights[rows].sum())


def _fit(problem: Problem, penalty: float, rows: np.ndarray) -> Predictor:
    return _Fit(problem, rows).at(penalty)


def _path_is_cheaper(X: Matrix) -> bool:
    """Whether solving for every penalty costs less than reading the rows again for a few."""
    n_rows, width = X.shape
    return width <= 100 or (isinstance(X, np.ndarray) and n_rows >= 20 * width)


class _Fit:
    """Training rows, encoded once and fitted at any penalty, each fit starting from the last."""

    def __init__(self, problem: Problem, rows: np.ndarray, tol: float | None = None) -> None:
        self.average = Predictor.of_average(problem, rows)
        self.X, self.y = self.average.encoder.encode(problem.features, rows), problem.y[rows]
        weights = take(problem.weights, rows)
        self.weights = None if weights is None else weights / weights.mean()
        self.exposure = take(problem.exposure, rows)
        self.can_learn = self.X.shape[1] > 0 and np.ptp(problem.rates(rows)) > 0
        self.estimator: Any = {
            "regression": Ridge(),
            "count": GLM(family="poisson", warm_start=True, tol=tol),
            "classification": LogisticRegression(warm_start=True, tol=tol),
        }[problem.task]

    def at(self, penalty: float) -> Predictor:
        if not self.can_learn:
            return self.average
        extra = {}
        if self.average.task == "classification":
            self.estimator.C = 1 / penalty
        elif self.average.task == "count":
            # GLM averages its loss, whose curvature grows with the mean count.
            self.estimator.alpha = penalty * float(self.y.mean()) / len(self.y)
            extra = {"exposure": self.exposure}
        else:
            self.estimator.alpha = penalty
        self.estimator.fit(self.X, self.y, self.weights, **extra)
        return replace(self.average, estimator=self.estimator)


class _FoldFit:
    def __init__(self, problem: Problem, fold: Fold) -> None:
        self.fit = fit = _Fit(problem, fold.train, _TOL_FOR_SCORING)
        self.X_test = fit.average.encoder.encode(problem.features, fold.test)
        self.exposure = take(problem.exposure, fold.test)
        self.path = None
        if problem.task == "regression" and fit.can_learn and _path_is_cheaper(fit.X):
            self.path = ridge_path(fit.X, fit.y, np.array(PENALTIES), fit.weights)
            del fit.X

    def predict_held_out(self, index: int) -> np.ndarray:
        if self.path is None:
            return self.fit.at(PENALTIES[index]).predict_encoded(self.X_test, self.exposure)
        coefs, intercepts = self.path
        return self.fit.average.bounded(self.X_test @ coefs[index] + intercepts[index])
