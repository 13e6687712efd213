"""A number column on a scale free of units, on which a skewed amount looks like a bell."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from steepest.core.stored import Stored
from steepest.errors import InputError

# The shape is judged without the ends, so that a few far values are not taken for skew.
_SHARES = np.linspace(0.05, 0.95, 19)
_BELL = ndtri(_SHARES)
_KNEES = 2.0 ** np.arange(-16, 0.5, 0.5)  # In units of the column's spread
_LEAST_MISFIT = 0.04  # That of a log-normal amount whose top tenth is 3.3 times its bottom tenth
_LEAST_GAIN = 4.0  # Well-parted groups look skewed too, but no logarithm makes them a bell
_LEAST_ROWS = 20
_SAMPLE_ROWS = 100_000
_FARTHEST = 1e100  # So that squares stay finite


@dataclass(frozen=True)
class NumberScale(Stored):
    """`(bend(x - origin) - mean) / deviation`, where `bend(d)` is `asinh(d / knee)`, or `d`.

    That is a logarithm far from the origin and a line near it, so zeros and negatives are fine.
    """

    origin: float
    knee: float  # Zero for a column that is not bent
    mean: float
    deviation: float

    @classmethod
    def learn(cls, column: np.ndarray, *, unskew: bool = True) -> "NumberScale | None":
        """Return None if the values never vary. NaN is a gap."""
        values = column[~np.isnan(column)]
        if not len(values) or values.min() == values.max():
            return None
        origin, knee = _find_bend(values) if unskew else (float(values[0]), 0.0)
        scale = cls(origin, knee, 0.0, 1.0)
        bent = scale._bend(values)
        size = float(np.abs(bent).max())
        bent /= size
        return replace(scale, mean=float(bent.mean()) * size, deviation=float(bent.std()) * size)

    @property
    def is_bent(self) -> bool:
        return self.knee > 0

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """A gap stays NaN."""
        with np.errstate(over="ignore"):
            return ((self._bend(values) - self.mean) / self.deviation).clip(-_FARTHEST, _FARTHEST)

    def restore(self, standardised: np.ndarray) -> np.ndarray:
        """Undo `standardise`."""
        bent = np.asarray(standardised) * self.deviation + self.mean
        return self.origin + (self.knee * np.sinh(bent) if self.is_bent else bent)

    def _bend(self, values: np.ndarray) -> np.ndarray:
        distance = values - self.origin
        return np.arcsinh(distance / self.knee) if self.is_bent else distance

    def _check_state(self) -> None:
        if not all(map(math.isfinite, vars(self).values())) or self.deviation <= 0:
            raise InputError("the scale of a number column is invalid")


def _find_bend(values: np.ndarray) -> tuple[float, float]:
    """The origin and knee that bring the quantiles nearest to a bell's, if that is much nearer."""
    if len(values) > 2 * _SAMPLE_ROWS:
        values = np.random.default_rng(0).choice(values, _SAMPLE_ROWS)
    low, median, high = map(float, np.quantile(values, [0.01, 0.5, 0.99], method="nearest"))
    origin = low if high - median >= median - low else high
    # Without the rows at the origin, a mostly-zero column is judged by its amounts
    distances = values[values > low] - low if origin == low else high - values[values < high]
    if len(distances) >= _LEAST_ROWS:
        quantiles = np.quantile(distances, _SHARES)
        if quantiles[-1] > quantiles[0]:
            shape = quantiles / quantiles[-1]
            plain, bent = _misfit(shape), _misfit(np.arcsinh(shape / _KNEES[:, None]))
            if plain > max(_LEAST_MISFIT + 2 / len(distances), _LEAST_GAIN * bent.min()):
                # The mildest bend that does about as well as the best
                knee = _KNEES[bent <= 1.1 * bent.min() + 1e-3][-1]
                return origin, float(knee * quantiles[-1])
    return median, 0.0


def _misfit(quantiles: np.ndarray) -> np.ndarray:
    """One less the squared correlation with a bell's quantiles."""
    centred = quantiles - quantiles.mean(axis=-1, keepdims=True)
    return 1 - (centred @ _BELL) ** 2 / ((centred**2).sum(axis=-1) * (_BELL @ _BELL))
