"""Try the candidate models on shared folds, and pick one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from steepest.selection.folds import Fold
from steepest.selection.linear import try_linear
from steepest.selection.problem import Problem
from steepest.selection.trials import Trial, choose, held_out_rows

Candidate = Callable[[Problem, Sequence[Fold], Callable[[str], None]], list[Trial]]

CANDIDATES: dict[str, Candidate] = {"linear": try_linear}  # The simplest first
MODELS = ("auto", *CANDIDATES)


@dataclass(frozen=True)
class Outcome:
    winner: Trial
    n_folds: int
    rows: np.ndarray  # The rows that were held out
    predicted: np.ndarray  # For those rows, by models that were neither fitted nor chosen on them

    @property
    def widen(self) -> float:
        """The factor on a score's standard error, for rows that also trained the other folds.

        Their errors are correlated. In simulations of 40 to
        1,000 rows, plain 95% intervals covered about 92%, and needed about this much more width.
        """
        return 1.2 if self.n_folds > 1 else 1.0


def race(
    problem: Problem, folds: Sequence[Fold], model: str, progress: Callable[[str], None]
) -> Outcome:
    folds = _enough_folds(problem, folds)
    names = CANDIDATES if model == "auto" else [model]
    trials = [trial for name in names for trial in CANDIDATES[name](problem, folds, progress)]
    winner, predicted = choose(problem, folds, trials)
    return Outcome(winner, len(folds), held_out_rows(folds), predicted)


def _enough_folds(problem: Problem, folds: Sequence[Fold]) -> Sequence[Fold]:
    """Once enough rows are held out, one more fold costs much and tells little."""
    enough = min(100_000, max(10_000, 10_000_000 // max(1, len(problem.features))))
    if problem.n_classes > 20:  # Each class costs as much as a model of its own
        enough = min(enough, max(1500, 200_000 // problem.n_classes))
    held_out = np.cumsum([len(fold.test) for fold in folds])
    return folds[: 1 + int(np.searchsorted(held_out, enough))]
