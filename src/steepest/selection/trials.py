"""Choosing among settings tried on the same folds, without flattering the winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from steepest.selection.folds import N_FOLDS, Fold
from steepest.selection.metrics import row_losses
from steepest.selection.predictor import Predictor
from steepest.selection.problem import Problem


@dataclass(frozen=True)
class Trial:
    """One model with one setting, and what it predicted for the rows held out from it."""

    model: str
    settings: dict[str, float]
    predicted: np.ndarray  # In the order of `held_out_rows`
    fit: Callable[[np.ndarray], Predictor]  # Fits the same again, on these rows


def held_out_rows(folds: Sequence[Fold]) -> np.ndarray:
    return np.concatenate([fold.test for fold in folds])


def weighted_losses(problem: Problem, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    losses = row_losses(problem.task, problem.y[rows], predicted)
    return losses if problem.weights is None else losses * problem.weights[rows]


def choose(
    problem: Problem, folds: Sequence[Fold], trials: Sequence[Trial]
) -> tuple[Trial, np.ndarray]:
    """Return the best trial, and held-out predictions by which to score that choice.

    The winner's own predictions would look too good, since it won on them. So each fold's rows are
    predicted by the trial that wins on the other folds. The earlier trial wins a tie.
    """
    rows = held_out_rows(folds)
    sizes = [len(fold.test) for fold in folds]
    part = np.repeat(np.arange(len(folds)), sizes) if len(folds) > 1 else rows % N_FOLDS
    losses = np.array(
        [np.bincount(part, weighted_losses(problem, rows, trial.predicted)) for trial in trials]
    )
    losses[np.isnan(losses)] = np.inf
    predicted = np.empty_like(trials[0].predicted)
    for index in range(losses.shape[1]):
        winner = trials[np.delete(losses, index, axis=1).sum(axis=1).argmin()]
        predicted[part == index] = winner.predicted[part == index]
    return trials[losses.sum(axis=1).argmin()], predicted
