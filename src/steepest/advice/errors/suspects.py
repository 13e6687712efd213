"""The rows that the model gets most wrong, and those whose recorded answer is itself in doubt."""

import numpy as np
from scipy.special import expit, ndtri
from scipy.stats import rankdata

from steepest.advice.errors.held_out import HeldOut

_SLOPES = np.geomspace(0.3, 60, 40)
# Among many classes, a near tie is wrong more than half the time
_OFFSETS = np.array([0, 0.5, 1, 2])
_FLOORS = np.append(0, np.geomspace(1e-4, 0.25, 25))
_CLEAR = 5.4  # Twice the log-likelihood ratio that chance passes once in 100, for a rate of zero
_GOOD, _FAIR = 0.4, 0.8  # Mistakes, as a share of those from naming the commonest class
_HIGH_FLOOR, _HARD = 0.03, 0.15  # Shares of the rows
_FEWEST_ROWS = 30
_NORMAL_STEP = 1.53  # The 95th percentile of a normal error's size, over the 80th
_FAR = 4.0  # Times the 95th percentile: about 8 deviations
_TAIL_POWER = 5  # Heavier tails move that bound out quickly


def surprise(held: HeldOut) -> np.ndarray:
    """Return a number for each row that grows with how wrong the model is about it."""
    if held.task == "classification":
        return -np.log(held.probability_of(held.y))
    if held.task == "count":
        return held.errors / np.sqrt(1 + held.predicted.clip(0))
    return held.errors


def suspected(held: HeldOut) -> np.ndarray:
    """Mark the rows whose answer is probably recorded wrongly."""
    if len(held) < _FEWEST_ROWS:
        return np.zeros(len(held), bool)
    return _doubtful_classes(held) if held.task == "classification" else _doubtful_numbers(held)


def _doubtful_classes(held: HeldOut) -> np.ndarray:
    """Mark the mistakes that the classes' overlap does not explain.

    Where classes overlap, mistakes die away as the model grows surer. Wrong labels do not: they
    leave a floor under the rate of mistakes.
    """
    second, first = np.sort(held.predicted.clip(1e-9), axis=1)[:, -2:].T
    sureness, wrong = np.log(first / second), held.predicted.argmax(axis=1) != held.y
    sizes = np.bincount(held.y, held.weights, held.predicted.shape[1]) + 1
    mistakes = wrong.mean() / (1 - sizes.max() / sizes.sum())
    evidence, floor, chances = _fit_floor(sureness.round(1), wrong)
    # Where an outcome is hard to foresee, a high floor is more often luck than wrong labels.
    is_luck = floor > _HIGH_FLOOR and wrong.mean() > _HARD
    found = evidence > _CLEAR and mistakes < _FAIR and not is_luck
    if not found and mistakes < _GOOD:
        # A model that has learned the floor is never surer than that, but its order still shows
        # it. Ranks fit clean data less well, so more is asked of them.
        ranks = ndtri(0.5 + (rankdata(sureness) - 0.5) / (2 * len(held)))
        evidence, floor, chances = _fit_floor(ranks.round(1), wrong)
        found = evidence > max(30, len(held) / 20) and 0.005 < floor < 0.12
    # A rare class is unlikely in every row. What counts is whether the columns speak against it.
    lifts = held.predicted / sizes
    against = lifts[np.arange(len(held)), held.y] < lifts.max(axis=1) / 2
    return found & wrong & against & (floor > chances / 2)


def _fit_floor(sureness: np.ndarray, wrong: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Fit P(wrong) = floor + (1 - 2 floor) sigmoid(offset - slope * sureness), on a grid.

    Return twice the log-likelihood ratio over having no floor, the floor, and each row's P(wrong).
    """
    values, which, counts = np.unique(sureness, return_inverse=True, return_counts=True)
    overlap = expit(_OFFSETS[:, None] - _SLOPES[:, None, None] * values).reshape(-1, len(values))
    floors = _FLOORS[:, None, None]
    chances = (floors + (1 - 2 * floors) * overlap).clip(1e-300)
    mistakes = np.bincount(which, wrong)
    fits = np.log(chances) @ mistakes + np.log1p(-chances) @ (counts - mistakes)
    best = np.unravel_index(fits.argmax(), fits.shape)
    return 2 * float(fits.max() - fits[0].max()), float(_FLOORS[best[0]]), chances[best][which]


def _doubtful_numbers(held: HeldOut) -> np.ndarray:
    """Mark the misses that lie far beyond the tail of those at similar predictions."""
    misses = surprise(held).copy()
    order = np.argsort(held.predicted, kind="stable")
    least = 1e-6 * misses.max() or 1
    for part in np.array_split(order, min(5, 1 + len(held) // 400)):
        sizes = held.predicted[part]
        if held.task == "regression" and sizes[0] > 0:  # Misses may grow with the prediction
            misses[part] /= (sizes / np.quantile(sizes, 0.8)).clip(1)
        misses[part] /= max(least, np.quantile(misses[part], 0.8, method="lower"))
    step = max(_NORMAL_STEP, np.quantile(misses, 0.95, method="lower"))
    doubtful = misses > _FAR * step * (step / _NORMAL_STEP) ** _TAIL_POWER
    low, high = np.quantile(held.y, [0.05, 0.95])
    # A near-perfect model has tiny misses, and a rare count is not a wrong one.
    return doubtful & (held.errors > max((high - low) / 4, 10 * (held.task == "count")))
