"""Class probabilities from the decision values of one-against-one machines."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from steepest.core.arrays import Array
from steepest.models.svm.expansion import pairs_of

_CELLS_AT_ONCE = 1 << 20
_NUDGE = 1e-9


def platt_slope(values: Array, positive: Array, weight: Array) -> float:
    """The `a` for which `sigmoid(a * value)` is likeliest, with Platt's softened labels.

    The sigmoid has no offset, so that it crosses one half where the machine changes its answer.
    """
    ones, zeros = weight @ positive / weight.mean(), weight @ ~positive / weight.mean()
    labels = np.where(positive, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    scale = np.abs(values).max() or 1.0
    values = values / scale

    def slope(a: float) -> float:
        return float((expit(a * values) - labels) @ (weight * values))

    least, most = 1e-6, 1e9
    if slope(least) >= 0 or slope(most) <= 0:
        return (least if slope(least) >= 0 else most) / scale
    return float(np.exp(brentq(lambda log: slope(np.exp(log)), *np.log([least, most])))) / scale


def coupled(log_odds: Array, classes: int) -> Array:
    """Probabilities that best fit those of each pair (Wu, Lin and Weng, 2004, second method)."""
    if classes == 2:
        return expit(np.hstack((-log_odds, log_odds)))
    first, second = pairs_of(classes)
    out, height = np.empty((len(log_odds), classes)), max(1, _CELLS_AT_ONCE // classes**2)
    for start in range(0, len(out), height):
        wins = expit(log_odds[start : start + height]).clip(1e-7, 1 - 1e-7)
        beats = np.zeros((len(wins), classes, classes))
        beats[:, first, second], beats[:, second, first] = wins, 1 - wins
        # Adding 1 throughout leaves the minimum on the simplex where it is, and the matrix regular
        matrix = 1 - beats * beats.mT
        matrix[:, range(classes), range(classes)] += (beats**2).sum(axis=1)
        out[start : start + height] = np.linalg.solve(matrix, np.ones(classes)).clip(1e-300)
    return out / out.sum(axis=1, keepdims=True)


def led_by(probabilities: Array, winners: Array) -> Array:
    """The nearest probabilities in which each row's winner is the likeliest class."""
    rows = np.flatnonzero(probabilities.argmax(axis=1) != winners)
    wrong, place = probabilities[rows], (np.arange(len(rows)), winners[rows])
    own, wrong[place] = wrong[place], 0
    # The winner and the classes above it are levelled to their mean
    totals = own[:, None] + np.sort(wrong)[:, ::-1].cumsum(axis=1)
    level = np.maximum(own, (totals / np.arange(2, wrong.shape[1] + 2)).max(axis=1))
    wrong = np.minimum(wrong, level[:, None])
    wrong[place] = level + _NUDGE
    probabilities[rows] = wrong / wrong.sum(axis=1, keepdims=True)
    return probabilities
