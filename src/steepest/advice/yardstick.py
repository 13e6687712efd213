"""Any metric as a positive loss, and the paired comparison of two models in it.

Losses are compared as ratios. A wild model's loss is so skewed that a plain difference could not
tell it from a sound one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from steepest.errors import InputError
from steepest.selection.metrics import METRICS, Measured

_SHARED_TRAINING = 1.1  # Rows that trained the other folds make held-out errors correlated
_FEWEST_FREEDOMS = 4


class Gain(NamedTuple):
    """The logarithm of (loss before / loss after), its standard error, and a 95% half-width."""

    value: float
    error: float
    margin: float


@dataclass(frozen=True)
class Yardstick:
    measure: Callable[[np.ndarray, np.ndarray, np.ndarray], Measured]
    higher_is_better: bool
    power: int = 1  # 2 for errors in the target's units, whose squares are what add up
    floor: float = 1e-300  # Keeps a perfect score's loss above zero

    @classmethod
    def of(cls, metric: str, y: np.ndarray) -> "Yardstick":
        """`y` holds the answers that will be scored."""
        if metric == "brier":
            return cls(_brier, False, floor=0.1 / len(y))
        found = METRICS[metric]
        if metric in ("rmse", "mae"):
            return cls(found.measure, False, 2, 1e-16 * float(y.var()) + 1e-300)
        floor = {"share": 0.5 / len(y), "loss": 1e-3 / len(y), "up to one": 1e-15}[found.range]
        return cls(found.measure, found.range != "loss", floor=floor)

    def loss(self, value: float) -> float:
        return max(1 - value if self.higher_is_better else value, 0.0) ** self.power + self.floor

    def value(self, loss: float) -> float:
        plain = max(loss - self.floor, 0.0) ** (1 / self.power)
        return 1 - plain if self.higher_is_better else plain

    def improvement(self, before: float, after: float) -> float:
        """The change in the metric between two losses. Positive is better."""
        return before ** (1 / self.power) - after ** (1 / self.power)

    def in_metric(self, gain: Gain, before: float) -> dict[str, float]:
        """The gain and its interval, anchored on the smaller loss, which is the better known."""

        def at(log_ratio: float) -> float:
            ratio = math.exp(min(max(log_ratio, -200), 200))
            if gain.value <= 0:
                return self.improvement(before, before / ratio)
            after = before * math.exp(-gain.value)
            return self.improvement(after * ratio, after)

        value, margin = gain.value, gain.margin
        most = self.improvement(before, 0.0)
        return {"gain": at(value), "low": at(value - margin), "high": min(most, at(value + margin))}


@dataclass(frozen=True)
class HeldOut:
    """The answers on which models are compared."""

    y: np.ndarray
    share: np.ndarray  # The weights, scaled to add up to one
    part: np.ndarray  # Each row's fold
    cluster: np.ndarray | None = None  # Rows with one code err together

    def loss(self, stick: Yardstick, predicted: np.ndarray) -> float:
        return stick.loss(stick.measure(self.y, predicted, self.share)[0])

    def gain(self, stick: Yardstick, before: np.ndarray, after: np.ndarray) -> Gain:
        (first, first_errors), (second, second_errors) = (
            self._log_loss(stick, predicted) for predicted in (before, after)
        )
        return Gain(first - second, *self.spread(first_errors - second_errors))

    def level(self, stick: Yardstick, predicted: np.ndarray) -> Gain:
        """The logarithm of one model's loss."""
        value, errors = self._log_loss(stick, predicted)
        return Gain(value, *self.spread(errors))

    def spread(self, errors: np.ndarray) -> tuple[float, float]:
        """The standard error and 95% half-width of a sum of these errors, one a row."""
        by_fold = np.bincount(self.part, errors)
        if self.cluster is not None:
            errors = np.bincount(self.cluster, errors)
        largest = float(np.abs(errors).max())
        if not largest > 0:
            return 0.0, 0.0
        squares = (errors / largest) ** 2
        error = largest * math.sqrt(squares.sum())
        if (folds := len(by_fold)) > 1:
            # Only the spread between folds shows how much a fit depends on its training rows.
            between = math.sqrt((error**2 + folds * by_fold.var(ddof=1)) / 2)
            error = max(_SHARED_TRAINING * error, between)
        freedom = max(_FEWEST_FREEDOMS, 3 * squares.sum() ** 2 / (squares @ squares))
        return error, error * float(stdtrit(freedom, 0.975))

    def _log_loss(self, stick: Yardstick, predicted: np.ndarray) -> Measured:
        value, influence = stick.measure(self.y, predicted, self.share)
        loss = stick.loss(value)
        slope = 2 * value if stick.power == 2 else -1 if stick.higher_is_better else 1
        return math.log(loss), self.share * influence * (slope / loss)


def _brier(y: np.ndarray, predicted: np.ndarray, share: np.ndarray) -> Measured:
    errors = (1 + (predicted**2).sum(axis=1)) / 2 - predicted[np.arange(len(y)), y]
    mean = float(share @ errors)
    return mean, errors - mean


def check_level(level: Any, metric: str) -> None:
    if level is None:
        return
    ranges = {"loss": (0, math.inf), "share": (0, 1), "up to one": (-math.inf, 1)}
    low, high = ranges[METRICS[metric].range]
    if not (isinstance(level, Real) and math.isfinite(level) and low <= float(level) <= high):
        raise InputError(f"A good enough {metric} must be from {low} to {high}, and not {level!r}.")
