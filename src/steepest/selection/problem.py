"""What is to be learned, in the form that every candidate model takes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from steepest.tables.encoding.features import Features

Task = Literal["regression", "count", "classification"]


@dataclass(frozen=True)
class Problem:
    task: Task
    features: Features
    y: np.ndarray  # Numbers, or for classification each row's class, counted from 0
    n_classes: int = 0
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None

    def without(self, column_names: Iterable[str]) -> "Problem":
        names = set(column_names)
        kept = {key: feature for key, feature in self.features.items() if key[0] not in names}
        return replace(self, features=kept)

    def rates(self, rows: np.ndarray) -> np.ndarray:
        """Return the target of these rows, per unit of exposure if there is one."""
        return self.y[rows] if self.exposure is None else self.y[rows] / self.exposure[rows]

    def average(self, rows: np.ndarray) -> np.ndarray:
        """Return the mean of these rows, their rate per unit of exposure, or each class's share."""
        y, weights = self.y[rows], take(self.weights, rows)
        if self.task == "classification":
            totals = np.bincount(y, weights, self.n_classes)
            return totals / totals.sum()
        mean = np.average(y, weights=weights)
        if self.exposure is not None:
            mean /= np.average(self.exposure[rows], weights=weights)
        return np.array([mean])


def take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
