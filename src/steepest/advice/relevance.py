"""Which of a table's columns say most about the target, each taken by itself."""

import math

import numpy as np
from scipy.stats import rankdata

from steepest.selection.problem import Problem, thinned
from steepest.tables.encoding.features import Categories, Feature

_MOST_ROWS = 5000
_MOST_CLASSES = 10
_BINS = 4


def rank_columns(problem: Problem, rows: np.ndarray) -> list[str]:
    """The columns, the most telling first, as judged on these rows alone."""
    rows = thinned(rows, _MOST_ROWS)
    if problem.n_classes:
        common = np.argsort(-np.bincount(problem.y[rows]), kind="stable")[:_MOST_CLASSES]
        targets = np.array([problem.y[rows] == label for label in common], np.float64)
    else:
        targets = rankdata(problem.rates(rows))[None]
    targets = np.array([_standard(target) for target in targets])
    evidence: dict[str, float] = {}
    for (name, _), feature in problem.features.items():
        evidence[name] = max(evidence.get(name, -math.inf), _evidence(feature, rows, targets))
    return sorted(evidence, key=lambda name: -evidence[name])


def _evidence(feature: Feature, rows: np.ndarray, targets: np.ndarray) -> float:
    """As a normal deviate, so that columns with few levels and many can be compared."""
    if isinstance(feature, Categories):
        return _between_levels(feature.codes[rows], targets)
    if not isinstance(feature, np.ndarray):
        return math.inf  # Words are weak one by one
    ranks = rankdata(np.nan_to_num(feature[rows], nan=-np.inf))
    trend = float(np.mean((targets @ _standard(ranks)) ** 2)) / len(rows)
    bins = ((ranks - 1) * _BINS / len(rows)).astype(np.intp)
    return max(_deviate(trend, 1), _between_levels(bins, targets))


def _between_levels(codes: np.ndarray, targets: np.ndarray) -> float:
    counts = np.bincount(codes)
    totals = np.array([np.bincount(codes, target)[counts > 0] for target in targets])
    explained = float((totals**2 / counts[counts > 0]).sum(axis=1).mean())
    return _deviate(explained, max(1, totals.shape[1] - 1))


def _deviate(chi_square: float, freedom: int) -> float:
    """Fisher's approximation."""
    return math.sqrt(2 * chi_square) - math.sqrt(2 * freedom - 1)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
