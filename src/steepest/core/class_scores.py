"""From class scores to answers. Scores have a row for each class and a column for each row of X.

A single row holds the log-odds of the second class. Scores may be overwritten.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from steepest.core.arrays import Array, beside, namespace
from steepest.core.engine.compiled import kernel
from steepest.core.engine.exponential import power
from steepest.core.engine.intrinsics import written
from steepest.errors import InputError

_FEWEST_ROWS_TO_COMPILE_FOR = 4000
_LOWEST_EXPONENT = -708.0  # Its exponential is about the least normal number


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
    if isinstance(scores, np.ndarray) and scores.shape[1] >= _FEWEST_ROWS_TO_COMPILE_FOR:
        out = np.empty((scores.shape[1], max(len(scores), 2)))
        write = _write_sigmoids if len(scores) == 1 else _write_softmax
        if not write(np.ascontiguousarray(scores, np.float64), out):
            raise ScoreOverflowError
        return out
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


@intrinsic
def _exp(_: Any, x: Any) -> Any:
    """For x <= 0. NumPy's exponential uses vector registers only under AVX-512."""

    def write(code: Any, x: Any) -> Any:
        is_tiny = code.builder.fcmp_ordered("<", x, x.type(_LOWEST_EXPONENT))
        return code.builder.select(is_tiny, x.type(0), power(code, math.e, x, _LOWEST_EXPONENT, 0))

    return types.float64(types.float64), written(write)


@kernel
def _write_sigmoids(scores: Array, out: Array) -> bool:
    """Write a row of probabilities for each column, and say if all were clear."""
    spoilt, cells = 0, out.ravel()
    for i in range(len(out)):
        score = scores[0, i]
        odds = _exp(-abs(score))
        likelier = 1 / (1 + odds)
        cells[2 * i] = odds * likelier if score > 0 else likelier
        cells[2 * i + 1] = likelier if score > 0 else odds * likelier
        spoilt += not abs(score) < np.inf
    return spoilt == 0


@kernel
def _write_softmax(scores: Array, out: Array) -> bool:
    top, total, spoilt = np.empty(len(out)), np.empty(len(out)), 0
    for i in range(len(out)):
        top[i], total[i] = scores[0, i], 0.0
    for k in range(1, len(scores)):
        for i in range(len(out)):
            top[i] = max(top[i], scores[k, i])
    for k in range(len(scores)):
        for i in range(len(out)):
            scores[k, i] = odds = _exp(scores[k, i] - top[i])
            total[i] += odds
    for i in range(len(out)):
        spoilt += not total[i] >= 1  # NaN, from any score or from an infinite top
        share = 1 / total[i]
        for k in range(len(scores)):
            out[i, k] = scores[k, i] * share
    return spoilt == 0
