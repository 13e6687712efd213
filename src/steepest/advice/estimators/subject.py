"""A user's estimator as a subject for advice."""

import numpy as np

from steepest.advice.estimators.deep import DeepRemedies, few_folds, is_deep
from steepest.advice.estimators.examples import Examples
from steepest.advice.estimators.remedies import Remedies
from steepest.advice.subject import Fit, Option, Subject
from steepest.errors import InputError
from steepest.selection.folds import SHARED_TRAINING, Fold, folds_holding, held_out_rows
from steepest.selection.metrics import score_rows

_ENOUGH_TO_SCORE = 50_000  # Held-out rows
_ENOUGH_TO_COMPARE = 4_000


def cross_validate(examples: Examples, folds: list[Fold]) -> tuple[np.ndarray, Fit]:
    """The estimator's held-out predictions, and a way to fit it that remembers these fits.

    Its errors and warnings are the user's to see. This also settles the default metric.
    """
    estimator, problem = examples.estimator, examples.problem
    fitted = {fold.train.tobytes(): examples.fitted(estimator, fold.train) for fold in folds}

    def fit(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (fitted.get(train.tobytes()) or examples.fitted(estimator, train))(rows)

    predicted = np.concatenate([fit(*fold) for fold in folds])
    if not np.isfinite(predicted).all():
        raise InputError(f"{type(estimator).__name__} predicts NaN or infinity for held-out rows.")
    y = problem.y[held_out_rows(folds)]
    if not examples.is_metric_chosen and examples.reconsider_metric(y, predicted):
        predicted = np.concatenate([fit(*fold) for fold in folds])
    return predicted, fit


def subject_of(examples: Examples, folds: list[Fold], most_rows: int) -> Subject:
    in_time = len(folds) > 1 and all(fold.train.max() < fold.test.min() for fold in folds)
    folds = [Fold(np.sort(fold.train), fold.test) for fold in (folds[::-1] if in_time else folds)]
    folds = folds[: folds_holding(_ENOUGH_TO_SCORE, folds)]
    predicted, fit = cross_validate(examples, folds)
    problem, groups, deep = examples.problem, examples.groups, is_deep(examples.estimator)
    remedies = (DeepRemedies if deep else Remedies)(examples, folds[-1].train)
    rows = held_out_rows(folds)
    clusters = rows if groups is None else groups[rows]  # A splitter may test a row twice
    penalty = remedies.penalty
    return Subject(
        problem,
        folds,
        examples.metric,
        Option(
            fit, penalty=remedies.place(penalty.value) if penalty else None, predicted=predicted
        ),
        score_rows(examples.metric, problem, rows, predicted, SHARED_TRAINING, clusters),
        remedies.all(),
        most_rows,
        len(few_folds(folds)) if deep else folds_holding(_ENOUGH_TO_COMPARE, folds),
        penalty.name if penalty else None,
        examples.probabilities,
        groups,
        np.arange(len(problem.y)) if in_time else None,
        grows=remedies.grows,
        ruled_out=remedies.ruled_out(),
    )
