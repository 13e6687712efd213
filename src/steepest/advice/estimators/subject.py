"""A user's estimator as a subject for advice."""


import numpy as np

from steepest.advice.estimators.examples import Examples
from steepest.advice.estimators.remedies import Remedies
from steepest.advice.subject import Option, Subject, folds_holding
from steepest.selection.folds import Fold
from steepest.selection.metrics import score
from steepest.selection.problem import take

_ENOUGH_TO_SCORE = 50_000  # Held-out rows
_ENOUGH_TO_COMPARE = 4_000
_SHARED_TRAINING = 1.2  # On the score's standard error: held-out rows trained the other folds


def subject_of(
    examples: Examples,
    folds: list[Fold],
    *,
    groups: np.ndarray | None,
    chosen_metric: bool,
    most_rows: int,
) -> Subject:
    """Cross-validate the estimator itself. Its errors and warnings are the user's to see."""
    problem, estimator = examples.problem, examples.estimator
    in_time = len(folds) > 1 and all(fold.train.max() < fold.test.min() for fold in folds)
    folds = [Fold(np.sort(fold.train), fold.test) for fold in (folds[::-1] if in_time else folds)]
    folds = folds[: folds_holding(_ENOUGH_TO_SCORE, folds)]
    fitted = {fold.train.tobytes(): examples.fitted(estimator, fold.train) for fold in folds}
    remedies = Remedies(examples, folds[-1].train)

    def fit_once(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (fitted.get(train.tobytes()) or examples.fitted(estimator, train))(rows)

    def predict() -> np.ndarray:
        return np.concatenate([fit_once(*fold) for fold in folds])

    rows, predicted = np.concatenate([fold.test for fold in folds]), predict()
    y, weights = problem.y[rows], take(problem.weights, rows)
    clusters = rows if groups is None else groups[rows]  # A splitter may test a row twice
    # Trees and neighbours call some answers impossible, and their log loss is then infinite.
    if problem.n_classes and not chosen_metric and not predicted[np.arange(len(y)), y].all():
        examples.metric = "accuracy"
        predicted = predict()
    penalty = remedies.penalty
    place = None if penalty is None else remedies.place(penalty.value)
    return Subject(
        problem,
        folds,
        examples.metric,
        Option(fit_once, penalty=place, predicted=predicted),
        score(examples.metric, y, predicted, weights, _SHARED_TRAINING, clusters),
        remedies.all(),
        most_rows,
        folds_holding(_ENOUGH_TO_COMPARE, folds),
        None if penalty is None else penalty.name,
        examples.probabilities,
        groups,
        np.arange(len(problem.y)) if in_time else None,
        ruled_out=remedies.ruled_out(),
    )
