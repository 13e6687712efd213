"""Training rows as distinct points, in coordinates where distance means something."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import EPSILON, Array
from steepest.core.stored import Stored
from steepest.errors import InputError

# A direction with less than this share of the widest spread is a combination of the others
_LEAST_SPREAD = 1e-6
_ROUNDING_OF_A_ROTATION = 1e-26


class DistinctRows(NamedTuple):
    """Rows in sorted order, equal ones joined. `starts` marks where X changes."""

    X: Array
    y: Array
    weight: Array
    starts: Array

    @classmethod
    def of(cls, X: Array, y: Array, weight: Array) -> "DistinctRows":
        order = np.argsort(X[:, 0])
        first = X[order, 0]
        if (first[1:] != first[:-1]).all():
            return cls(X[order], y[order], weight[order], np.arange(len(y)))
        order = np.lexsort((y, *X.T[::-1]))
        X, y = X[order], y[order]
        moves = np.concatenate(([True], (X[1:] != X[:-1]).any(axis=1)))
        new = np.flatnonzero(moves | (y != np.roll(y, 1)))
        return cls(X[new], y[new], np.add.reduceat(weight[order], new), np.flatnonzero(moves[new]))

    def by_point(self, values: Array) -> Array:
        return values if len(values) == len(self.starts) else np.add.reduceat(values, self.starts)


@dataclass
class Coordinates(Stored):
    """`(x - origin) * scales`, and then `basis` where some columns are combinations of others.

    Points have a spread of about 1. `unit` is the length in them of one tau, or of one standard
    deviation if no tau was given.
    """

    origin: Array
    scales: Array
    basis: Array | None
    unit: float

    @classmethod
    def of(cls, X: Array, weight: Array, tau: Array | None) -> "Coordinates":
        origin = np.partition(X, len(X) // 2, axis=0)[len(X) // 2].copy()
        gaps, shares = X - origin, weight / weight.sum()
        gaps -= shares @ gaps
        deviation = np.sqrt(shares @ gaps**2)
        if not np.isfinite(deviation).all():
            raise InputError("The values are too large: their squares overflow. Use larger units.")
        varies = deviation > 2 * EPSILON * np.abs(origin)
        standard = np.where(varies, 1 / deviation, 0.0)
        scales = standard if tau is None else varies / tau
        unit = 1 / ((scales * deviation).max() or 1.0)
        scales = scales * unit
        if np.count_nonzero(varies) < 2:
            return cls(origin, scales, None if X.shape[1] == 1 else varies[:, None] * 1.0, unit)
        gaps *= standard
        root = gaps if len(gaps) < 4 * X.shape[1] else np.linalg.qr(gaps, mode="r")
        _, spread, directions = np.linalg.svd(root, full_matrices=False)
        directions = directions[spread > _LEAST_SPREAD * spread[0]]
        if len(directions) == X.shape[1]:
            return cls(origin, scales, None, unit)
        if len(directions) == np.count_nonzero(varies):
            return cls(
                origin, scales, (np.arange(len(varies))[:, None] == varies.nonzero()) * 1.0, unit
            )
        return cls(origin, scales, np.linalg.qr((directions * scales * deviation).T)[0], unit)

    @property
    def noise(self) -> float:
        """The variance that rounding may give to a coordinate that should be constant."""
        return 0.0 if self.basis is None else _ROUNDING_OF_A_ROTATION

    def __call__(self, X: Array) -> Array:
        scaled = np.subtract(X, self.origin, order="C")
        scaled *= self.scales
        return scaled if self.basis is None else scaled @ self.basis

    def dimensions(self, width: int) -> int:
        """How many coordinates there are, having checked that they fit this many columns."""
        self._expect("origin", (width,))
        self._expect("scales", (width,))
        if self.basis is None:
            return width
        self._expect("basis", (width, max(self.basis.size // width, 1)))
        return self.basis.shape[1]
