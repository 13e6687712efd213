"""90% prediction intervals, from the errors made on held-out rows."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import chdtrc

from steepest.core.stored import Stored
from steepest.tables.encoding.features import Categories, Features, Key, positions

_MISSED = 0.1
_MOST_ROWS = 50_000
_ROWS_A_BAND, _MOST_BANDS = 50, 10
_MOST_CURVES, _MOST_TRIED = 3, 100
_TINY = 1e-15


@dataclass(frozen=True, eq=False)
class Spread(Stored):
    """How the size of the errors varies with one feature, or with the prediction (no key)."""

    key: tuple[str, ...]
    knots: np.ndarray  # Numbers in order, or a category's levels
    logs: np.ndarray  # The logarithm of the factor at each knot

    def at(self, predicted: np.ndarray, features: Features, rows: np.ndarray) -> np.ndarray:
        feature = features[self.key] if self.key else None  # type: ignore[index]
        if isinstance(feature, Categories):
            known = pl.Series(self.knots.tolist())
            return np.append(self.logs, 0.0)[positions(feature.levels, known)][feature.codes[rows]]
        values = feature[rows] if isinstance(feature, np.ndarray) else predicted
        return np.nan_to_num(np.interp(values, self.knots, self.logs))

    def _check_state(self) -> None:
        self._expect("logs", (max(1, self.knots.size),))
        self._expect("knots", self.logs.shape, kind="fO")


@dataclass(frozen=True, eq=False)
class PredictionInterval(Stored):
    """A conformal interval, on errors that are measured against their usual size for such a row."""

    below: float
    above: float
    power: float  # Errors grow as the prediction to this power: 0, or 1/2 for counts
    whole: bool  # Whether the target is whole numbers
    spreads: tuple[Spread, ...] = ()

    @classmethod
    def learn(
        cls,
        y: np.ndarray,
        predicted: np.ndarray,
        weights: np.ndarray | None,
        features: Features,
        rows: np.ndarray,
        *,
        count: bool,
        clusters: np.ndarray | None = None,
    ) -> "PredictionInterval":
        """Learn from what was predicted for these held-out rows of `features`."""
        weights = np.ones(len(y)) if weights is None else weights
        every = slice(None, None, 1 + len(y) // _MOST_ROWS)
        y, predicted, weights, rows = y[every], predicted[every], weights[every], rows[every]
        plain = cls(0.0, 0.0, 0.5 * count, count and bool((y == y.round()).all()))
        sizes = np.abs(y - predicted) / plain._spread(predicted, features, rows)
        units = None if clusters is None else clusters[rows]
        shaped = replace(plain, spreads=_learn_spreads(sizes, predicted, features, rows, units))
        spread = shaped._spread(predicted, features, rows)
        errors = (y - predicted) / spread
        order = np.argsort(errors)
        cumulative = np.cumsum(weights[order]) / weights.sum()

        def with_tails(tail: float) -> "PredictionInterval":
            ends = np.searchsorted(cumulative, [tail, 1 - tail]).clip(max=len(y) - 1)
            low, high = errors[order[ends]].tolist()
            return replace(shaped, below=max(0.0, -low), above=max(0.0, high))

        # Rounded ends, and ends at the prediction, cover more than their tails say. So find the
        # widest tails that still cover the conformal share, which allows for one new row.
        needed = min(1.0, (1 - _MISSED) * (1 + 1 / len(y))) * weights.sum() * (1 - 1e-12)
        enough, too_much = 0.0, 0.5
        for _ in range(16):
            tail = (enough + too_much) / 2
            lower, upper = with_tails(tail)._ends(predicted, spread)
            if weights @ ((lower <= y) & (y <= upper)) >= needed:
                enough = tail
            else:
                too_much = tail
        return with_tails(enough)

    def around(
        self, predicted: np.ndarray, features: Features, never_negative: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        spread = self._spread(predicted, features, np.arange(len(predicted)))
        lower, upper = self._ends(predicted, spread)
        return (np.where(lower > 0, lower, 0.0) if never_negative else lower), upper

    def _ends(self, predicted: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spread = spread * (1 + 1e-9)  # So that rounding keeps the row that set an end inside it
        lower, upper = predicted - self.below * spread, predicted + self.above * spread
        if self.whole:
            lower = np.minimum(np.ceil(lower), np.floor(predicted))
            upper = np.maximum(np.floor(upper), predicted)
        return lower, upper

    def _spread(self, predicted: np.ndarray, features: Features, rows: np.ndarray) -> np.ndarray:
        logs = sum(spread.at(predicted, features, rows) for spread in self.spreads)
        return predicted.clip(1e-12) ** self.power * np.exp(np.clip(logs, -50, 50))


def _learn_spreads(
    sizes: np.ndarray,
    predicted: np.ndarray,
    features: Features,
    rows: np.ndarray,
    units: np.ndarray | None,
) -> tuple[Spread, ...]:
    """Explain the errors' sizes by one feature after another, while chance could not do as well."""
    n_bands = min(_MOST_BANDS, len(sizes) // _ROWS_A_BAND)
    if n_bands < 2 or not sizes.any():
        return ()
    options: dict[Key | tuple[()], tuple[np.ndarray, np.ndarray]] = {}
    options[()] = _bands(predicted, n_bands)
    for key, feature in list(features.items())[:_MOST_TRIED]:
        if isinstance(feature, np.ndarray):
            options[key] = _bands(feature[rows], n_bands)
        elif isinstance(feature, Categories):
            options[key] = _common_levels(feature, rows)
    # A floor keeps the intervals from closing where the held-out rows happened to be exact.
    # Square roots keep one huge error from widening its whole band.
    sizes = np.sqrt(sizes.clip(sizes.mean() / 100))
    spreads: list[Spread] = []
    while options and len(spreads) < _MOST_CURVES:
        sizes = sizes / sizes.mean()
        noise = _noise(sizes, units)
        chances = {key: _chance(sizes, band, noise) for key, (band, _) in options.items()}
        best = min(chances, key=chances.__getitem__)
        if chances[best][0] > 0.01 / len(options):
            break
        band, knots = options.pop(best)
        totals, counts = (np.bincount(band, w, len(knots) + 1)[:-1] for w in (sizes, None))
        spreads.append(Spread(best, knots, 2 * np.log((totals + 5) / (counts + 5))))
        sizes = sizes / np.exp(spreads[-1].at(predicted, features, rows) / 2)
    return tuple(spreads)


def _bands(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's band and each band's middle value. Gaps go in one more band."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return np.zeros(len(values), int), ordered
    edges = np.arange(count) / count
    if len(ordered) >= 4 * count * _ROWS_A_BAND:  # Narrower at the ends, where errors change most
        edges = np.sin(np.pi / 2 * edges) ** 2
    starts = np.unique(np.searchsorted(ordered, ordered[(edges * len(ordered)).astype(int)]))
    ends = np.append(starts[1:], len(ordered))
    band = np.searchsorted(ordered[starts], values, "right") - 1
    return np.where(np.isfinite(values), band, len(starts)), ordered[(starts + ends) // 2]


def _common_levels(feature: Categories, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(feature.codes[rows], minlength=len(feature.levels))
    common = np.flatnonzero(counts >= max(_ROWS_A_BAND, len(rows) / 100))
    band = np.full(len(counts), len(common))
    band[common] = np.arange(len(common))
    return band[feature.codes[rows]], feature.levels.gather(common).to_numpy()


def _noise(sizes: np.ndarray, units: np.ndarray | None) -> float:
    """The variance that a row adds to a total: more, if the rows of one unit err together."""
    totals = sizes - 1 if units is None else np.bincount(units, sizes - 1)
    return max(float(totals @ totals) / len(sizes), float(sizes.var()), _TINY)


def _chance(sizes: np.ndarray, band: np.ndarray, noise: float) -> tuple[float, float]:
    """How likely chance is to part the bands this far, and a tie-break for when it cannot."""
    counts = np.bincount(band)
    between = float((np.bincount(band, sizes - 1) ** 2 / counts.clip(1)).sum())
    freedom = np.count_nonzero(counts) - 1
    return float(chdtrc(freedom, between / noise)) if freedom else 1.0, -between
