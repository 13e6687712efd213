"""Fitted estimators with all that surrounds them: features in, predictions out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

import steepest.models.trees  # noqa: F401  A model file may hold its class
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.selection.problem import Problem, Task, take
from steepest.tables.encoding.encoder import Encoder, Matrix
from steepest.tables.encoding.features import Features
from steepest.tables.encoding.forms import EncodedRows, Form

_BATCH_ROWS, _BATCH_CELLS = 65_536, 4_000_000
_HEADROOM = 5.0  # Times the highest rate in training
_LEAST_RATE = 1e-3  # Times the average rate


@dataclass(frozen=True, eq=False)
class Scale(Stored):
    """From what an estimator predicts to the target: `centre + spread * x`, or its exponential."""

    centre: float = 0.0
    spread: float = 1.0
    is_log: bool = False
    low: float = -math.inf
    high: float = math.inf

    def apply(self, y: np.ndarray) -> np.ndarray:
        return ((np.log(y) if self.is_log else y) - self.centre) / self.spread

    def restore(self, values: np.ndarray) -> np.ndarray:
        values = (self.centre + self.spread * values).clip(self.low, self.high)
        return np.exp(values) if self.is_log else values


@dataclass(frozen=True, eq=False)
class Member(Stored):
    """One estimator, the matrix that it reads, and the meaning of what it gives."""

    encoder: Encoder
    form: Form
    estimator: Stored
    codes: np.ndarray  # The classes of its training rows; empty if it predicts numbers
    scale: Scale
    sharpness: float | None = None  # The power that calibrates its probabilities, if they need it

    @property
    def row_cells(self) -> int:
        return max(1, min(_BATCH_CELLS, self.form.row_cells(self.encoder) + len(self.codes)))

    def estimate(self, X: Matrix) -> np.ndarray:
        """What the estimator itself says."""
        estimator: Any = self.estimator
        if not len(self.codes):
            return estimator.predict(X)
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X)
        from steepest.models.svm.probability import coupled

        margins = estimator.decision_function(X).reshape(X.shape[0], -1)
        return coupled(2 * margins, len(self.codes))

    def _check_state(self) -> None:
        self._expect("codes", (self.codes.size,), kind="i")


@dataclass(frozen=True, eq=False)
class Predictor(Stored):
    task: Task
    encoder: Encoder  # Of all the rows that it learned from
    members: tuple[Member, ...]  # None where there was nothing to learn: the average is predicted
    shares: np.ndarray  # Of each member in the prediction
    average: np.ndarray  # The training mean, rate, or share of each class
    never_negative: bool
    ceiling: float  # On a predicted rate, which would otherwise grow exponentially
    rows: int  # How many it learned from

    @classmethod
    def of_average(
        cls, problem: Problem, rows: np.ndarray, encoder: Encoder | None = None
    ) -> "Predictor":
        """Learn all but the members from these rows."""
        rates, encoder = problem.rates(rows), encoder or Encoder.learn(problem.features, rows)
        limits = cls.limits(problem.task, float(rates.min()), float(rates.max()))
        average = problem.average(rows)
        return cls(problem.task, encoder, (), np.empty(0), average, *limits, len(rows))

    @staticmethod
    def limits(task: Task, least: float, most: float) -> tuple[bool, float]:
        """`never_negative` and `ceiling`, for training rates in this range."""
        return least >= 0, _HEADROOM * most if task == "count" else math.inf

    def blending(self, parts: Sequence[tuple[float, Member | None]]) -> "Predictor":
        """The same with these members, each in its share. Those that are None are left out."""
        kept = [(share, member) for share, member in parts if member is not None]
        shares = np.array([share for share, _ in kept], float)
        members = tuple(member for _, member in kept)
        return replace(self, members=members, shares=shares / (shares.sum() or 1))

    def predict(
        self, features: Features, rows: np.ndarray, exposure: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a number for each of these rows, or a probability for each row and class."""
        widest = max((member.row_cells for member in self.members), default=1)
        batches = np.array_split(rows, 1 + len(rows) // min(_BATCH_ROWS, _BATCH_CELLS // widest))
        predicted = np.concatenate([self._predict_batch(features, batch) for batch in batches])
        return predicted if exposure is None else predicted * take(exposure, rows)

    def guess(self, n_rows: int) -> np.ndarray:
        """The average, for each of so many rows."""
        if self.task != "classification":
            return np.full(n_rows, self.average[0])
        seen = np.flatnonzero(self.average)
        return self._over_all_classes(np.tile(self.average[seen], (n_rows, 1)), seen)

    def interpret(self, member: Member, estimate: np.ndarray) -> np.ndarray:
        """A member's estimate as values or rates within bounds, or as calibrated probabilities."""
        if self.task != "classification":
            floor = _LEAST_RATE * self.average[0] if self.task == "count" else 0.0
            return member.scale.restore(estimate).clip(
                floor if self.never_negative else None, self.ceiling
            )
        if member.sharpness is not None:
            # No model is surer than its rows allow
            estimate = (estimate / estimate.max(axis=1, keepdims=True)) ** member.sharpness
            estimate = estimate / estimate.sum(axis=1, keepdims=True)
            doubt = 0.5 / self.rows
            estimate = (1 - doubt) * estimate + doubt / estimate.shape[1]
        return self._over_all_classes(estimate, member.codes)

    def _predict_batch(self, features: Features, rows: np.ndarray) -> np.ndarray:
        if not self.members or not len(rows):
            return self.guess(len(rows))
        total: Any = 0.0
        # Members that share an encoder share its matrix
        for encoder in dict.fromkeys(member.encoder for member in self.members):
            plain = cache(partial(encoder.encode, features, rows))
            source = EncodedRows(encoder, features, rows, plain)
            for share, member in zip(self.shares, self.members, strict=True):
                if member.encoder is encoder:
                    estimate = member.estimate(member.form.matrix(source))
                    total = total + share * self.interpret(member, estimate)
        return total

    def _over_all_classes(self, known: np.ndarray, classes: np.ndarray) -> np.ndarray:
        if len(classes) == len(self.average):
            return known
        # A class that these training rows lack is as likely as half a row, not impossible.
        probabilities = np.full((len(known), len(self.average)), 0.5 / self.rows)
        probabilities[:, classes] = known
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def _check_state(self) -> None:
        self._expect("average", (self.average.size if self.task == "classification" else 1,))
        self._expect("shares", (len(self.members),))
        if self.rows < 1 or not (self.shares >= 0).all():
            raise InputError("the shares of the blend are invalid")


def named_classes(
    probabilities: np.ndarray, positive: int | None = None, threshold: float | None = None
) -> np.ndarray:
    """Each row's likeliest class; or, of two, `positive` wherever it reaches the `threshold`."""
    if positive is None or threshold is None:
        return probabilities.argmax(axis=1)
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)
