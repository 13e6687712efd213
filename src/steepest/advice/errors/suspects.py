"""The rows that the model gets most wrong, and those whose recorded answer is itself in doubt."""

import math

import numpy as np
from scipy.special import bdtrc, pdtrc

from steepest.advice.errors.held_out import HeldOut

_FALSE_ALARMS = 0.01
_ODDS = (1 / 4, 1 / 9, 1 / 19, 1 / 99, 1 / 9999)  # Of the recorded class against the likeliest
_DOUBTFUL_ODDS = 1 / 6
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
    """Mark the confident mistakes, if there are more than overlapping classes would give."""
    likeliest = held.predicted.argmax(axis=1)
    top = held.probability_of(likeliest)
    odds = held.probability_of(held.y) / top
    # A rare class is unlikely in every row. What counts is whether the columns speak against it.
    sizes = np.bincount(held.y, held.weights, held.predicted.shape[1]) + 1
    lifts = held.predicted / sizes
    evidence = lifts[np.arange(len(held)), held.y] / lifts.max(axis=1)
    mistakes, level = int((evidence < 1).sum()), _FALSE_ALARMS / (2 * len(_ODDS))

    def too_many(limit: float) -> bool:
        # Among normal classes, however far apart, at most sqrt(limit) of mistakes are this sure.
        # That catches a model which has learned the rate of wrong labels; the second test, one
        # which has not.
        if bdtrc(int((evidence <= limit).sum()) - 1, mistakes, math.sqrt(limit)) < level:
            return True
        expected = held.predicted[held.predicted <= limit * top[:, None]].sum()
        count = int((odds <= limit).sum())
        return count > 0 and bool(pdtrc(count - 1, 1.5 * expected) < level)

    failed = [limit for limit in _ODDS if too_many(limit)]
    if not failed or not _beats_guessing(held, sizes / sizes.sum()):
        return np.zeros(len(held), bool)
    return (odds <= min(_DOUBTFUL_ODDS, 3 * max(failed))) & (evidence <= 1 / 2)


def _beats_guessing(held: HeldOut, shares: np.ndarray) -> bool:
    """Whether the recorded class gets more probability than a class drawn at random would."""
    gains = held.probability_of(held.y) - held.predicted @ shares
    gains -= held.predicted.mean(axis=0)[held.y] - held.predicted.mean(axis=0) @ shares
    return bool(gains.mean() > 4 * gains.std() / math.sqrt(len(held)))


def _doubtful_numbers(held: HeldOut) -> np.ndarray:
    """Mark the misses that lie far beyond the tail of those at similar predictions."""
    misses, doubtful = surprise(held), np.zeros(len(held), bool)
    order = np.argsort(held.predicted, kind="stable")
    for part in np.array_split(order, min(5, 1 + len(held) // 400)):
        inner, outer = np.quantile(misses[part], [0.8, 0.95], method="lower")
        heaviness = max(1, outer / inner / _NORMAL_STEP) if inner > 1e-6 * outer else 1e6
        doubtful[part] = misses[part] > _FAR * outer * heaviness**_TAIL_POWER
    low, high = np.quantile(held.y, [0.05, 0.95])
    # A near-perfect model has tiny misses, and a rare count is not a wrong one.
    return doubtful & (held.errors > max((high - low) / 4, 10 * (held.task == "count")))
