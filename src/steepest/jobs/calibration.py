"""Probabilities that mean what they say, by a correction learned from held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, softmax

from steepest.core.stored import Stored
from steepest.errors import InputError

_MOST_CELLS = 300_000
_TINY = 1e-15


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """Probabilities raised to a power and tilted by class: Platt's scaling, for many classes."""

    power: float
    tilts: np.ndarray

    @classmethod
    def learn(
        cls, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None
    ) -> "Calibration | None":
        """Return None unless these held-out rows show that the probabilities are off."""
        every = slice(None, None, 1 + predicted.size // _MOST_CELLS)
        y, logs = y[every], np.log(predicted[every].clip(_TINY))
        n, k = logs.shape
        share = np.full(n, 1 / n) if weights is None else weights[every] / weights[every].sum()
        rows = 1 / float(share @ share)

        def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
            slopes = softmax((1 + change[0]) * logs + change[1:], axis=1)
            value = -share @ np.log(slopes[np.arange(n), y].clip(1e-300))
            slopes[np.arange(n), y] -= 1
            gradient = np.append(share @ (slopes * logs).sum(axis=1), share @ slopes)
            # A weak prior, for classes that separate or that no row has
            return value + change @ change / rows, gradient + 2 * change / rows

        found = minimize(loss, np.zeros(k + 1), jac=True, method="L-BFGS-B")
        gain = rows * (loss(np.zeros(k + 1))[0] - found.fun)
        if not (chdtrc(k, 2 * gain) < 0.01 and found.x[0] > -1):
            return None
        return cls(1 + float(found.x[0]), found.x[1:])

    def apply(self, predicted: np.ndarray) -> np.ndarray:
        return softmax(self.power * np.log(predicted.clip(_TINY)) + self.tilts, axis=1)

    def _check_state(self) -> None:
        self._expect("tilts", (self.tilts.size,))
        if not (0 < self.power < 1e3 and np.isfinite(self.tilts).all()):
            raise InputError("the calibration is invalid")
