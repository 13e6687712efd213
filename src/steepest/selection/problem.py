"""What is to be learned, in the form that every candidate model takes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from steepest.tables.encoding.features import Features

Task = Literal["regression", "count", "classification"]

_BYTES_TO_TRY, _FEWEST_TO_TRY = 16_000, 2000


@dataclass(frozen=True)
class Whole:
    """The table that a problem's rows are a sample of."""

    rows: int
    least: float  # Of its targets
    width: int  # Of its encoder, which knows levels that the sample lacks


@dataclass(frozen=True)
class Problem:
    task: Task
    features: Features
    y: np.ndarray  # Numbers, or for classification each row's class, counted from 0
    n_classes: int = 0
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None
    room: float = math.inf  # Bytes for all the models that are being fitted at one time
    whole: Whole | None = None

    @property
    def least(self) -> float:
        return self.whole.least if self.whole else float(self.y.min())

    @property
    def rows_to_try(self) -> int:
        """On how many rows there is room to try several models at once, with added features."""
        needed = _BYTES_TO_TRY + 100 * (len(self.features) + self.n_classes)
        return max(_FEWEST_TO_TRY, int(min(self.room / needed, 1e12)))

    def without(self, column_names: Iterable[str]) -> "Problem":
        names = set(column_names)
        kept = {key: feature for key, feature in self.features.items() if key[0] not in names}
        return replace(self, features=kept)

    def rates(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return the target of these rows, per unit of exposure if there is one."""
        return self.y[rows] if self.exposure is None else self.y[rows] / self.exposure[rows]

    def fit_weights(self, rows: np.ndarray | slice) -> np.ndarray | None:
        """A count over an exposure says as much as its rate, weighted by that exposure."""
        weights = take(self.weights, rows)
        if self.exposure is None:
            return weights
        return self.exposure[rows] * (1 if weights is None else weights)

    def average(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return the mean of these rows, their rate per unit of exposure, or each class's share."""
        y, weights = self.y[rows], take(self.weights, rows)
        if self.task == "classification":
            totals = np.bincount(y, weights, self.n_classes)
            return totals / totals.sum()
        mean = np.average(y, weights=weights)
        if self.exposure is not None:
            mean /= np.average(self.exposure[rows], weights=weights)
        return np.array([mean])


def take(values: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if values is None else values[rows]


def shares_of(weights: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """The weights of these rows, scaled to add up to one."""
    chosen = np.ones(len(rows)) if weights is None else weights[rows]
    return chosen / (chosen.sum() or 1)


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced rows, at most so many."""
    return rows[:: 1 + len(rows) // most]
