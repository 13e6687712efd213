"""What the adviser needs of a model. `train`'s recipes and users' estimators both supply it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steepest.selection.folds import Fold
from steepest.selection.problem import Problem

# Learns from the first rows alone, and gives numbers or class probabilities for the second
Fit = Callable[[np.ndarray, np.ndarray], np.ndarray]
# From answers, their probabilities and weights: something to `apply`, or None if nothing is needed
Calibrate = Callable[[np.ndarray, np.ndarray, np.ndarray | None], Any]


@dataclass(frozen=True, eq=False)
class Option:
    """One model that can be fitted, and how a user would get it."""

    fit: Fit
    change: str = ""  # In a few words, such as "alpha=10"
    apply: str | None = None  # A command, or code
    penalty: float | None = None  # Its place on the penalty curve
    handle: Any = None  # Given back with the advice, for whoever made the option
    predicted: np.ndarray | None = None  # For the held-out rows of every fold, if already known


@dataclass(frozen=True)
class Remedy:
    """One kind of change, in doses from the mildest. They are tried until the score worsens."""

    name: str
    options: Iterable[Option]
    gradual: bool = True  # Whether the first dose is a small step from the model itself
    fewest: int = 1  # Doses to try even if the score worsens, to draw a curve
    worded_as: str = ""  # Where the name would be too vague for this change


@dataclass(frozen=True)
class Subject:
    problem: Problem  # Only its answers are read: the options hold the columns
    folds: Sequence[Fold]  # Those most like the final fit come first
    metric: str
    model: Option
    score: dict[str, Any]
    remedies: Sequence[Remedy]
    most_rows: int  # That an experiment may train on
    most_folds: int
    penalty_name: str | None = None
    probabilities: bool = True  # False for a classifier that only names a class
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    blend: np.ndarray | None = None  # Held-out predictions of a blend that is used in its place
    calibrate: Calibrate | None = None  # What is done to a classifier before it is used
    grows: bool = False  # Whether it gains parameters with its rows, as trees and neighbours do
    rivals: int = 0  # How many models it was picked from, on these same folds
    side_by_side: bool = False  # Whether its fits may run on threads
    ruled_out: Sequence[str] = field(default_factory=tuple)  # Sentences: what needs no experiment
    # Where the problem is a sample, but the model's known predictions are of a fit on all the rows
    whole_rows: int | None = None

    @property
    def rows(self) -> int:
        """How many the model learns from."""
        return self.whole_rows or len(self.problem.y)
