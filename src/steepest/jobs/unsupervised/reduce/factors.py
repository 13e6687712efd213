"""How many hidden factors a table supports."""

import math
import warnings
from typing import Any

import numpy as np

from steepest.errors import InputError
from steepest.models.decomposition.factors import BoundaryWarning, FactorAnalysis
from steepest.models.decomposition.pca import PCA
from steepest.report.numbers import plural

MOST_TRIED = 30


def fit_factors(
    X: np.ndarray, every: Any, count: int | None, seed: int, name: str
) -> tuple[FactorAnalysis, list[dict[str, Any]]]:
    """The rotated model of `every` row and, without `count`, each number that was tried on `X`."""
    height, width = X.shape
    # With more factors than Ledermann's bound, many different models fit equally well
    most = min(int((2 * width + 1 - math.sqrt(8 * width + 1)) / 2), height - 2)
    if most < (count or 1):
        limit = f"at most {plural(most, 'factor')}" if most > 0 else "no factor (that takes 3 each)"
        raise InputError(
            f"{name} has {plural(width, 'usable column')} and {plural(height, 'row')}, which can "
            f"determine {limit}. --method pca has no such limit."
        )
    tried = [] if count else _try_counts(X, min(most, MOST_TRIED), seed)
    return _fit(every, count or best_count(tried[1:]), seed, "varimax"), tried


def best_count(tried: list[dict[str, Any]]) -> int:
    return min((e for e in tried if not e["set_aside"]), key=lambda e: e["bic"])["factors"]


def _fit(X: Any, count: int, seed: int, rotation: str | None = None) -> FactorAnalysis:
    with warnings.catch_warnings(action="ignore", category=BoundaryWarning):  # The report names it
        return FactorAnalysis(count, rotation=rotation, random_state=seed).fit(X)


def _try_counts(X: np.ndarray, most: int, seed: int) -> list[dict[str, Any]]:
    """BIC from no factor up, until two more bring no gain.

    On real tables BIC goes on adding factors that each copy one column. So a boundary solution is
    set aside if it has more factors than there are components above chance.
    """
    height, width = X.shape
    deviations = X.std(axis=0)
    variances = PCA(most).fit(X / deviations).explained_variance_
    clear = max(1, int((variances > (1 + math.sqrt(width / height)) ** 2).sum()))

    def entry(count: int, log_likelihood: float, set_aside: bool) -> dict[str, Any]:
        free = width * (count + 2) - count * (count - 1) / 2
        bic = float(free * math.log(height) - 2 * log_likelihood)
        return {"factors": count, "bic": bic, "set_aside": set_aside}

    tried = [entry(0, -height / 2 * (np.log(2 * np.pi * deviations**2) + 1).sum(), False)]
    for count in range(1, most + 1):
        model = _fit(X, count, seed)
        tried.append(
            entry(count, model.loglike_[-1], count > clear and bool(model.boundary_.any()))
        )
        if count >= best_count(tried[1:]) + 2:
            break
    return tried
