"""An encoder and the estimator fitted on its output: features in, predictions out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.selection.problem import Problem, Task, take
from steepest.tables.encoding.encoder import Encoder, Matrix
from steepest.tables.encoding.features import Features

_BATCH_ROWS = 65_536
_HEADROOM = 5.0  # Times the highest rate in training


@dataclass(frozen=True, eq=False)
class Predictor(Stored):
    task: Task
    encoder: Encoder
    estimator: Stored | None  # None where there was nothing to learn: the average is predicted
    average: np.ndarray  # The training mean, rate, or share of each class
    never_negative: bool
    ceiling: float  # On a predicted rate, which would otherwise grow exponentially
    rows: int  # How many it learned from

    @classmethod
    def of_average(cls, problem: Problem, rows: np.ndarray) -> "Predictor":
        """Learn all but the estimator from these rows."""
        rates, encoder = problem.rates(rows), Encoder.learn(problem.features, rows)
        ceiling = _HEADROOM * float(rates.max()) if problem.task == "count" else math.inf
        never_negative = bool(rates.min() >= 0)
        average = problem.average(rows)
        return cls(problem.task, encoder, None, average, never_negative, ceiling, len(rows))

    def predict(
        self, features: Features, rows: np.ndarray, exposure: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a number for each of these rows, or a probability for each row and class."""
        batches = np.array_split(rows, 1 + len(rows) // _BATCH_ROWS)
        return np.concatenate(
            [
                self.predict_encoded(self.encoder.encode(features, batch), take(exposure, batch))
                for batch in batches
            ]
        )

    def predict_encoded(self, X: Matrix, exposure: np.ndarray | None = None) -> np.ndarray:
        estimator: Any = self.estimator
        if self.task == "classification":
            return self._probabilities(X)
        values = np.full(X.shape[0], self.average[0]) if estimator is None else estimator.predict(X)
        values = self.bounded(values)
        return values if exposure is None else values * exposure

    def bounded(self, values: np.ndarray) -> np.ndarray:
        return values.clip(0 if self.never_negative else None, self.ceiling)

    def _probabilities(self, X: Matrix) -> np.ndarray:
        estimator: Any = self.estimator
        seen = self.average > 0
        known = self.average[seen] if estimator is None else estimator.predict_proba(X)
        if estimator is not None and seen.all():
            return known
        # A class that these training rows lack is as likely as half a row, not impossible.
        probabilities = np.full((X.shape[0], len(seen)), 0.5 / self.rows)
        probabilities[:, seen] = known
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def _check_state(self) -> None:
        self._expect("average", (self.average.size if self.task == "classification" else 1,))
        width = getattr(self.estimator, "n_features_in_", None)
        if self.rows < 1 or (self.estimator is not None and width != self.encoder.width):
            raise InputError("the estimator does not fit the encoded columns")
