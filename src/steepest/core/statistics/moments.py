"""Weight, mean and centred scatter: the sufficient statistic of a Gaussian."""

from dataclasses import dataclass

import numpy as np

from steepest.core.arrays import Array, beside, namespace, to_host
from steepest.core.engine.block import Batch, Block, median_of_three
from steepest.core.engine.rows import Rows
from steepest.core.stored import Stored
from steepest.errors import InputError

# Squares summed about a point that leaves less than this share after centring have lost a digit
_LEAST_SHARE_KEPT = 0.1


@dataclass
class Moments(Stored):
    """`scatter` is the weighted sum of (x - mean)(x - mean)', or only its diagonal."""

    weight: float
    mean: Array
    scatter: Array

    @classmethod
    def empty(cls, size: int, *, diagonal: bool = False) -> "Moments":
        return cls(0.0, np.zeros(size), np.zeros(size if diagonal else (size, size)))

    @classmethod
    def of(cls, block: Block, weight: Array | None, extra: Array | None = None) -> "Moments":
        """The moments of the columns `[block, extra]`."""
        count, width = block.shape
        if count == 0:
            return cls.empty(width + (0 if extra is None else extra.shape[1]))
        shift = block.typical_row()
        if extra is not None:
            middle = median_of_three(extra[0, :], extra[count // 2, :], extra[-1, :])
            shift = np.concatenate((shift, to_host(middle)))
        for _ in range(2):
            shifted = None if extra is None else extra - beside(extra, shift[width:])
            gram = block.centred(shift[:width]).gram(weight, shifted)
            total, sums = float(gram[-1, -1]), gram[-1, :-1]
            if total == 0:
                return cls.empty(len(shift))
            drift = sums / total
            scatter = gram[:-1, :-1] - sums[:, None] * drift
            shift = shift + drift
            if not (scatter.diagonal() < _LEAST_SHARE_KEPT * gram.diagonal()[:-1]).any():
                break
        return cls(total, shift, scatter)

    @classmethod
    def of_columns(cls, block: Block, weight: Array | None) -> "Moments":
        """The moments of each column alone: `scatter` is a vector."""
        each = block.filled(1.0) if weight is None else weight
        total = float(namespace(each).sum(each))
        if total == 0:
            return cls.empty(block.shape[1], diagonal=True)
        mean = block.typical_row()
        for _ in range(2):
            centred = block.centred(mean)
            squares = centred.squares(each)
            drift = np.where(squares == 0, 0.0, centred.rmatvec(each) / total)
            scatter = squares - total * drift**2
            mean = mean + drift
            if not (scatter < _LEAST_SHARE_KEPT * squares).any():
                break
        return cls(total, mean, np.maximum(scatter, 0.0))

    def merge(self, other: "Moments") -> "Moments":
        """Chan's rule."""
        if other.weight == 0 or self.weight == 0:
            return self if other.weight == 0 else other
        weight = self.weight + other.weight
        gap, share = other.mean - self.mean, other.weight / weight
        scatter = (gap if self.scatter.ndim == 1 else gap[:, None]) * (gap * (self.weight * share))
        scatter += self.scatter
        scatter += other.scatter
        return Moments(weight, self.mean + share * gap, scatter)

    @property
    def variance(self) -> Array:
        return (self.scatter if self.scatter.ndim == 1 else self.scatter.diagonal()) / self.weight

    def require_finite(self, rows: Rows) -> "Moments":
        """Name the cause if the rows have spoiled these moments."""
        if not np.isfinite(self.variance).all():
            reject_overflow(rows)
        return self

    def _check_state(self) -> None:
        size = np.size(self.mean)
        self._expect("weight", ())
        self._expect("mean", (size,))
        self._expect("scatter", (size,), (size, size))


def reject_overflow(rows: Rows) -> None:
    """Raise the error for a total that is not finite."""
    rows.require_finite()
    raise InputError("The values are too large: their squares overflow. Use larger units.")


def column_moments(rows: Rows) -> Moments:
    """Each feature's mean and variance, in one pass."""

    def summarise(batch: Batch) -> Moments:
        return Moments.of_columns(batch.X, batch.weight)

    return rows.reduce(summarise).require_finite(rows)
