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
from steepest.tables.encoding.encoder import Encoder

# On the sum of the rows' losses, as Ridge's alpha and logistic regression's 1/C. Strongest first.
PENALTIES = tuple(10 ** (half / 2) for half in range(12, -13, -1))
_START = PENALTIES.index(10.0)
_WORTHWHILE = 2e-4  # A step that lowers the loss by less than this share ends the search
_WIDEST_PATH = 1000  # Features up to which all of ridge's penalties cost as little as one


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
    negligible = 0.0
    if problem.task == "classification":  # Where classes separate, the loss falls for ever
        negligible = 1e-5 * len(rows)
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


def _fit(problem: Problem, penalty: float, rows: np.ndarray) -> Predictor:
    return _Fit(problem, rows).at(penalty)


class _Fit:
    """Training rows, encoded once and fitted at any penalty, each fit starting from the last."""

    def __init__(self, problem: Problem, rows: np.ndarray) -> None:
        encoder = Encoder.learn(problem.features, rows)
        self.X, self.y = encoder.encode(problem.features, rows), problem.y[rows]
        weights = take(problem.weights, rows)
        self.weights = None if weights is None else weights / weights.mean()
        self.exposure = take(problem.exposure, rows)
        never_negative = bool(self.y.min() >= 0)
        self.average = Predictor(
            problem.task, encoder, None, problem.average(rows), never_negative, len(rows)
        )
        rates = self.y if self.exposure is None else self.y / self.exposure
        self.can_learn = encoder.width > 0 and rates.min() < rates.max()
        self.estimator: Any = {
            "regression": Ridge(),
            "count": GLM(family="poisson", warm_start=True),
            "classification": LogisticRegression(warm_start=True),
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
        self.fit = fit = _Fit(problem, fold.train)
        self.X_test = fit.average.encoder.encode(problem.features, fold.test)
        self.exposure = take(problem.exposure, fold.test)
        self.path = None
        if problem.task == "regression" and fit.can_learn and fit.X.shape[1] <= _WIDEST_PATH:
            self.path = ridge_path(fit.X, fit.y, np.array(PENALTIES), fit.weights)
            del fit.X

    def predict_held_out(self, index: int) -> np.ndarray:
        if self.path is None:
            return self.fit.at(PENALTIES[index]).predict_encoded(self.X_test, self.exposure)
        coefs, intercepts = self.path
        values = self.X_test @ coefs[index] + intercepts[index]
        return values.clip(0) if self.fit.average.never_negative else values
