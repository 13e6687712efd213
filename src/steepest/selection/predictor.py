"""An encoder and the estimator fitted on its output: features in, predictions out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.selection.problem import Task, take
from steepest.tables.encoding.encoder import Encoder, Matrix
from steepest.tables.encoding.features import Features

_BATCH_ROWS = 65_536


@dataclass(frozen=True, eq=False)
class Predictor(Stored):
    task: Task
    encoder: Encoder
    estimator: Stored | None  # None where there was nothing to learn: the average is predicted
    average: np.ndarray  # The training mean, rate, or share of each class
    never_negative: bool
    rows: int  # How many it learned from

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
        if exposure is not None:
            values = values * exposure
        return values.clip(0) if self.never_negative else values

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
