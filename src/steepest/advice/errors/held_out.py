"""Held-out rows with their answers and predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steepest.selection.predictor import named_classes
from steepest.selection.problem import Problem, Task

_TINY = 1e-15


@dataclass(frozen=True)
class HeldOut:
    task: Task
    rows: np.ndarray  # Positions among the problem's rows
    y: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray  # They average one
    positive: int | None = None  # The rarer of two classes
    threshold: float | None = None  # The probability above which it is named, if not one half

    @classmethod
    def of(
        cls, problem: Problem, rows: np.ndarray, predicted: np.ndarray, threshold: float | None
    ) -> "HeldOut":
        weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
        positive = None
        if problem.n_classes == 2:
            positive = int(np.average(problem.y, weights=problem.weights) <= 0.5)
        y, predicted = problem.y[rows], np.asarray(predicted, float)
        return cls(problem.task, rows, y, predicted, weights / weights.mean(), positive, threshold)

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, most: int, rng: np.random.Generator) -> "HeldOut":
        if len(self) <= most:
            return self
        kept = np.sort(rng.choice(len(self), most, replace=False))
        parts = (part[kept] for part in (self.rows, self.y, self.predicted, self.weights))
        rows, y, predicted, weights = parts
        return HeldOut(self.task, rows, y, predicted, weights, self.positive, self.threshold)

    @cached_property
    def chosen(self) -> np.ndarray:
        """The class that the model names for each row."""
        return named_classes(self.predicted, self.positive, self.threshold)

    @cached_property
    def errors(self) -> np.ndarray:
        """One for a wrong class, or the size of the miss."""
        if self.task == "classification":
            return (self.chosen != self.y).astype(float)
        return np.abs(self.y - self.predicted)

    def probability_of(self, classes: np.ndarray) -> np.ndarray:
        return self.predicted[np.arange(len(self)), classes].clip(_TINY, 1)

    def mean(self, values: np.ndarray, where: np.ndarray | slice = slice(None)) -> float:
        return float(np.average(values[where], weights=self.weights[where]))
