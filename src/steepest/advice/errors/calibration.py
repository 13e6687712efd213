"""Whether predictions can be taken at face value: what was said, against what happened."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

from steepest.advice.errors.held_out import HeldOut

_FEWEST_ROWS = 15  # In a bin
_EDGES = np.array([0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98])
_TOLERANCE = 0.03
_FALSE_ALARMS = 0.01
_POINTS = 400


def calibration(held: HeldOut) -> dict[str, Any]:
    """Of the rarer class's probability where there are two, and otherwise of the likeliest's."""
    classes = held.predicted.argmax(axis=1) if held.positive is None else held.positive
    said = held.probability_of(np.broadcast_to(classes, len(held)))
    happened = held.y == classes
    # Where all probabilities are small, as for a rare class, the bins shrink with them.
    reach = min(1.0, 2 * float(np.quantile(said, 0.99)))
    codes = _merged((reach * _EDGES).searchsorted(said))
    weight = np.bincount(codes, held.weights)
    mean, share = (np.bincount(codes, held.weights * part) / weight for part in (said, happened))
    trials = weight**2 / np.bincount(codes, held.weights**2)
    low, high = _share_interval(share, trials, 0.05)
    least, most = _share_interval(share, trials, _FALSE_ALARMS / len(share))
    return {
        "predicted": mean.tolist(),
        "observed": share.tolist(),
        "low": low.tolist(),
        "high": high.tolist(),
        "rows": np.bincount(codes).tolist(),
        "gap": float(np.average(np.abs(mean - share), weights=weight)),
        "sound": bool(((mean > least - _TOLERANCE) & (mean < most + _TOLERANCE)).all()),
    }


def agreement(held: HeldOut, rng: np.random.Generator) -> dict[str, Any]:
    """For numbers: how large the misses are, a sample of rows, and the means of ranked groups."""
    half, most = np.quantile(held.errors, [0.5, 0.9], weights=held.weights, method="inverted_cdf")
    order = np.argsort(held.predicted, kind="stable")
    groups = np.array_split(order, max(1, min(10, len(held) // _FEWEST_ROWS)))
    shown = held.sample(_POINTS, rng)
    return {
        "half_within": float(half),
        "nine_tenths_within": float(most),
        "mean": held.mean(held.y),
        "groups": {
            "predicted": [held.mean(held.predicted, group) for group in groups],
            "actual": [held.mean(held.y, group) for group in groups],
        },
        "sample": {"predicted": _short(shown.predicted), "actual": _short(shown.y)},
    }


def top_tenth(held: HeldOut) -> float | None:
    """The share of the rarer class, or of all counts, in the tenth of rows ranked highest."""
    if held.positive is None:
        ranking, amounts = held.predicted, held.y * held.weights
    else:
        ranking, amounts = (
            held.predicted[:, held.positive],
            (held.y == held.positive) * held.weights,
        )
    if not amounts.any():
        return None
    rank = np.unique(-ranking, return_inverse=True)[1]  # Tied rows share their amounts evenly
    rows, found = (
        np.append(0, np.bincount(rank, part).cumsum()) for part in (held.weights, amounts)
    )
    return float(np.interp(0.1 * rows[-1], rows, found) / found[-1])


def _merged(codes: np.ndarray) -> np.ndarray:
    """Join neighbouring bins until each has enough rows."""
    counts = np.bincount(codes)
    joined, number, filled, left = np.zeros(len(counts), int), 0, 0, len(codes)
    for code, count in enumerate(counts):
        if filled >= _FEWEST_ROWS and left >= _FEWEST_ROWS:
            number, filled = number + 1, 0
        joined[code], filled, left = number, filled + count, left - count
    return joined[codes]


def _share_interval(
    share: np.ndarray, trials: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Jeffreys' interval."""
    hits, misses = share * trials + 0.5, (1 - share) * trials + 0.5
    low, high = (betaincinv(hits, misses, tail) for tail in (level / 2, 1 - level / 2))
    return np.minimum(low, share), np.maximum(high, share)


def _short(values: np.ndarray) -> list[float]:
    """Round to what a picture can show."""
    spread = float(np.ptp(np.quantile(values, [0.05, 0.95]))) or float(np.abs(values).max()) or 1.0
    digits = 3 - int(np.floor(np.log10(spread)))
    return [round(value, digits) for value in values.astype(float).tolist()]
