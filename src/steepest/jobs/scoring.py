"""The scores that `train` and `evaluate` report."""

from typing import Any

import numpy as np

from steepest.jobs.target import Answers
from steepest.selection.metrics import METRICS_OF_TASK, score
from steepest.selection.predictor import Predictor
from steepest.selection.problem import take


def describe_scores(
    metric: str,
    predictor: Predictor,
    answers: Answers,
    rows: np.ndarray,
    predicted: np.ndarray,
    widen: float = 1.0,
    clusters: np.ndarray | None = None,
) -> dict[str, Any]:
    """Score the predictions for these rows of `answers`, and always guessing the average."""
    y, weights = answers.y[rows], take(answers.weights, rows)
    clusters = take(clusters, rows)
    guessed = np.broadcast_to(predictor.average, predicted.shape)
    if answers.exposure is not None:
        guessed = guessed * answers.exposure[rows]

    def both(name: str) -> dict[str, Any]:
        return {
            "score": score(name, y, predicted, weights, widen, clusters),
            "baseline": score(name, y, guessed, weights, 1.0, clusters),
        }

    others = [both(name) for name in METRICS_OF_TASK[predictor.task][:3] if name != metric]
    return both(metric) | {"other_scores": others}
