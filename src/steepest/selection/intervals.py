"""90% prediction intervals, from the errors made on held-out rows."""

from dataclasses import dataclass

import numpy as np

from steepest.core.stored import Stored

_TAIL = 0.05


@dataclass(frozen=True)
class PredictionInterval(Stored):
    below: float
    above: float
    power: float  # Errors grow as the prediction to this power: 0, or 1/2 for counts
    whole: bool  # Whether the ends are rounded

    @classmethod
    def learn(
        cls, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None, *, count: bool
    ) -> "PredictionInterval":
        power = 0.5 if count else 0.0
        errors = (y - predicted) / _spread(predicted, power)
        level = min(1.0, (1 - _TAIL) * (1 + 1 / len(y)))  # The conformal rank, for a new row
        below, above = (
            max(0.0, float(np.quantile(side, level, weights=weights, method="inverted_cdf")))
            for side in (-errors, errors)
        )
        return cls(below, above, power, whole=count and bool((y == y.round()).all()))

    def around(self, predicted: np.ndarray, never_negative: bool) -> tuple[np.ndarray, np.ndarray]:
        spread = _spread(predicted, self.power)
        lower, upper = predicted - self.below * spread, predicted + self.above * spread
        if self.whole:
            lower = np.minimum(lower.round(), np.floor(predicted))
            upper = np.maximum(upper.round(), np.ceil(predicted))
        return (np.where(lower > 0, lower, 0.0) if never_negative else lower), upper


def _spread(predicted: np.ndarray, power: float) -> np.ndarray:
    return predicted.clip(1e-12) ** power
