"""From class scores to answers. Scores have a row for each class and a column for each row of X.

A single row holds the log-odds of the second class. Scores may be overwritten.
"""

import math

import numpy as np

from steepest.core.arrays import Array, beside, namespace
from steepest.core.engine.compiled import kernel
from steepest.errors import InputError


class ScoreOverflowError(InputError):
    """No class has a finite score for some row."""

    def __init__(self, message: str = "X is too large: its scores overflow. Use larger units."):
        super().__init__(message)


def by_row(scores: Array) -> Array:
    """The scores as users see them, with a row for each row of X."""
    _top(scores)
    return scores[0, :] if scores.shape[0] == 1 else scores.T


def _top(scores: Array) -> Array:
    xp = namespace(scores)
    top = xp.max(scores, axis=0)
    if not math.isfinite(xp.sum(top)):
        raise ScoreOverflowError
    return top


def best_classes(scores: Array) -> Array:
    if not isinstance(scores, np.ndarray):
        return namespace(scores).argmax(_below_top(scores), axis=0)
    best = np.empty(scores.shape[1], np.intp)
    if not _write_best(scores, best):
        raise ScoreOverflowError
    return best


def _below_top(scores: Array) -> Array:
    if scores.shape[0] == 1:
        scores = scores * beside(scores, np.array([[-0.5], [0.5]]))
    scores -= _top(scores)
    return scores


def probabilities(scores: Array) -> Array:
    xp = namespace(scores)
    odds = xp.exp(_below_top(scores))
    odds /= xp.sum(odds, axis=0)
    return odds.T


def log_probabilities(scores: Array) -> Array:
    xp, scores = namespace(scores), _below_top(scores)
    scores -= xp.log(xp.sum(xp.exp(scores), axis=0))
    return scores.T


@kernel
def _write_best(scores: Array, out: Array) -> bool:
    """Write each column's best class, and say if all were clear."""
    top, spoilt = scores[0], 0
    for i in range(len(out)):
        out[i] = len(scores) == 1 and top[i] > 0
    for k in range(1, len(scores)):
        row = scores[k]
        for i in range(len(out)):
            score, highest, best = row[i], top[i], out[i]  # No branch, which would be a coin toss
            out[i] = best + (k - best) * (score > highest)
            top[i] = score if (score > highest) | (score != score) else highest
    for i in range(len(out)):
        spoilt += not abs(top[i]) < np.inf
    return spoilt == 0
