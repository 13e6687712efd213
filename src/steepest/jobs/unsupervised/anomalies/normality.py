"""What a normal row of a table looks like, despite its gaps and the anomalies already in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtri

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.unsupervised.layout import Layout
from steepest.models.anomaly.gaussian import GaussianAnomalyDetector

_REACH = 6.0  # Median distances from the median: four deviations of a bell
_FAR = 0.001  # A row that a bell would give this seldom is pulled in before the next fit
_REFITS = 3
_SHARES = (0.001, 0.025, 0.975, 0.999)
_MOST_FITTED_ROWS = 100_000
_CELLS_AT_ONCE = 1 << 22


Place = Callable[[np.ndarray], Any]  # Hands the rows of a last fit to wherever it is to run


@dataclass(frozen=True)
class Cells:
    """Some rows: their numbers, with NaN for a gap, and each category's codes."""

    numbers: np.ndarray
    codes: dict[str, np.ndarray]

    @classmethod
    def of(cls, layout: Layout, frame: pl.DataFrame) -> "Cells":
        return cls(layout.standardised(frame), layout.codes(frame))

    def take(self, rows: np.ndarray) -> "Cells":
        return Cells(self.numbers[rows], {name: codes[rows] for name, codes in self.codes.items()})


def in_own_units(layout: Layout) -> Layout:
    """A mean and deviation that one wild cell has set would cost the other cells their digits."""
    numbers = {name: replace(s, mean=0.0, deviation=1.0) for name, s in layout.numbers.items()}
    return replace(layout, numbers=numbers)


@dataclass(frozen=True, eq=False)
class Normality(Stored):
    """A Gaussian for the numbers, and each category's frequencies.

    A row's score is the logarithm of how many times less likely it is than the likeliest row.
    """

    layout: Layout
    gaussian: GaussianAnomalyDetector | None
    quantiles: np.ndarray  # For each number, at `_SHARES`
    surprise: dict[str, np.ndarray]  # What each level of each category adds to a score

    @classmethod
    def learn(
        cls, layout: Layout, cells: Cells, form: str, place: Place = np.asarray
    ) -> "Normality":
        surprise = {
            name: surprise_of(np.bincount(codes, minlength=len(layout.shares[name])))
            for name, codes in cells.codes.items()
        }
        if not layout.numbers:
            return cls(layout, None, np.empty((0, len(_SHARES))), surprise)
        X = _fitted_rows(cells.numbers)
        quantiles = np.nanquantile(X, _SHARES, axis=0, method="nearest").T
        return cls(layout, _fit_robustly(X, form, place), quantiles, surprise)

    def scores(self, cells: Cells) -> np.ndarray:
        scores = np.zeros(len(cells.numbers))
        if self.gaussian is not None:
            scores += squared_distances(self.gaussian, fill_gaps(self.gaussian, cells.numbers)) / 2
        for name, codes in cells.codes.items():
            scores += self.surprise[name][codes]
        return scores

    def _check_state(self) -> None:
        widths = {name: shares.shape for name, shares in self.layout.shares.items()}
        n_numbers = 0 if self.gaussian is None else self.gaussian.n_features_in_
        self._expect("quantiles", (n_numbers, len(_SHARES)))
        if n_numbers != len(self.layout.numbers) or widths != {
            name: np.shape(values) for name, values in self.surprise.items()
        }:
            raise InputError("the model does not fit its columns")


def surprise_of(counts: np.ndarray) -> np.ndarray:
    return np.log((counts.max() + 0.5) / (counts + 0.5))


def squared_distances(gaussian: GaussianAnomalyDetector, X: np.ndarray) -> np.ndarray:
    peak = gaussian.score_samples(gaussian.mean_[None])[0]
    return (2 * (peak - gaussian.score_samples(X))).clip(0, 1e300)


def fill_gaps(gaussian: GaussianAnomalyDetector, X: np.ndarray) -> np.ndarray:
    """Give each gap its likeliest value. The row's distance is then that of its other cells."""
    gaps = np.isnan(X)
    if not gaps.any():
        return X
    filled = np.where(gaps, gaussian.mean_, X)
    if not hasattr(gaussian, "covariance_"):
        return filled
    precision, counts = gaussian.precision_, gaps.sum(axis=1)
    unit = precision.diagonal() ** -0.5
    precision *= unit * unit[:, None]
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // _CELLS_AT_ONCE):
            places = np.nonzero(gaps[rows])[1].reshape(-1, count)
            pull = np.take_along_axis((filled[rows] - gaussian.mean_) / unit @ precision, places, 1)
            block = precision[places[:, :, None], places[:, None, :]] + 1e-13 * np.eye(count)
            steps = np.linalg.solve(block, pull[..., None])[..., 0]
            filled[rows[:, None], places] -= steps * unit[places]
    return filled


def _fitted_rows(X: np.ndarray) -> np.ndarray:
    if len(X) > _MOST_FITTED_ROWS:
        X = X[np.random.default_rng(0).choice(len(X), _MOST_FITTED_ROWS, replace=False)]
    return np.asfortranarray(np.where(np.isnan(X).all(axis=0), 0, X))


def _fit_robustly(X: np.ndarray, form: str, place: Place) -> GaussianAnomalyDetector:
    gaussian, taming = GaussianAnomalyDetector(covariance_type=form), Taming(X)
    tamed = taming.clipped(X)
    for _ in range(_REFITS if form == "full" else 0):
        tamed = taming.apply(X, gaussian.fit(tamed))
    return gaussian.fit(place(tamed))


class Taming:
    """Far rows would widen the bell and so hide one another. They are pulled in for a fit."""

    def __init__(self, X: np.ndarray) -> None:
        X = _fitted_rows(X)
        self._values = [column[~np.isnan(column)] for column in X.T]
        self._low, self._high = np.array([_bounds(values) for values in self._values]).T
        clipped = self.clipped(X)
        # The few amounts of a mostly-zero column are all far: pulling would shrink it without end
        self._is_tied = (clipped == np.median(clipped, axis=0)).mean(axis=0) > 0.5

    def clipped(self, X: np.ndarray) -> np.ndarray:
        """A gap takes one of the column's values, so that gaps do not narrow it."""
        X = np.array(X, order="F")
        for column, values in zip(X.T, self._values, strict=True):
            if count := (gaps := np.isnan(column)).sum():
                column[gaps] = np.quantile(values, np.random.default_rng(0).random(count))
        return X.clip(self._low, self._high, out=X)

    def apply(self, X: np.ndarray, gaussian: GaussianAnomalyDetector) -> np.ndarray:
        """The rows for the fit after this `gaussian`."""
        if not hasattr(gaussian, "covariance_"):
            return self.clipped(X)
        filled, farthest = fill_gaps(gaussian, X), chdtri(X.shape[1], _FAR)
        kept = np.sqrt(farthest / np.maximum(squared_distances(gaussian, filled), farthest))
        pulled = gaussian.mean_ + (filled - gaussian.mean_) * kept[:, None]
        return np.where(self._is_tied, self.clipped(X), pulled) if self._is_tied.any() else pulled


def _bounds(values: np.ndarray) -> tuple[float, float]:
    median = np.median(values)
    # Measured off the median, so that a mostly-zero column keeps its amounts
    distances = np.abs(values[values != median] - median)
    reach = _REACH * np.median(distances) if len(distances) else 0.0
    return median - reach, median + reach
