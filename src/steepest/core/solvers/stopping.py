"""When to stop a descent whose cost jitters from epoch to epoch."""

import math

import numpy as np

from steepest.core.arrays import Array
from steepest.errors import InputError


class Patience:
    """Counts the epochs in a row in which no figure fell `tol` below its best."""

    def __init__(self, tol: float) -> None:
        self.tol, self.waited = tol, 0
        self._best: tuple[float, ...] = (math.inf, math.inf)

    def record(self, *figures: float) -> None:
        pairs = list(zip(figures, self._best, strict=False))
        improved = any(figure < best - self.tol for figure, best in pairs)
        self.waited = 0 if improved else self.waited + 1
        self._best = tuple(map(min, pairs))


def hold_out(strata: Array, share: float, random: np.random.Generator) -> tuple[Array, Array]:
    """Rows to train on and rows to validate on, taken evenly from each stratum."""
    count = math.ceil(share * len(strata))
    if not 2 <= count < len(strata):
        raise InputError(
            f"The validation set is too small or too large: {count} of {len(strata)} rows. "
            "Change validation_fraction, or leave early_stopping off."
        )
    order = random.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    held = ((np.arange(count) + 0.5) * len(order) / count).astype(np.intp)
    return np.sort(np.delete(order, held)), np.sort(order[held])
