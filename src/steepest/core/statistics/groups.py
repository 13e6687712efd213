"""`Moments` for each group of rows, such as a class or a cluster, held in one set of arrays."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from steepest.core.arrays import EPSILON, Array, namespace, to_host
from steepest.core.engine.block import Block
from steepest.core.engine.plain import membership
from steepest.core.engine.rows import Rows
from steepest.core.statistics.moments import Moments, reject_overflow
from steepest.core.stored import Stored

Form = Literal["diagonal", "pooled", "separate"]

# Squares summed about a row that leave less than this share after centring are summed again
_LEAST_SHARE_KEPT = 1e-3


@dataclass
class GroupMoments(Stored):
    """Each group's weight, mean and `squares` (the diagonal of its scatter), a row for each.

    `scatter` is None in the diagonal form, the total of the groups' scatter matrices in the pooled
    form, and a stack of them in the separate form. A group without rows is all zeros.
    """

    weight: Array
    mean: Array
    squares: Array
    scatter: Array | None

    @classmethod
    def of(
        cls, block: Block, groups: Array, count: int, weight: Array | None, form: Form = "diagonal"
    ) -> "GroupMoments":
        totals = weight_by_group(groups, count, weight)
        present = (totals > 0)[:, None]
        divisor = np.where(present, totals[:, None], 1.0)
        # Centring on one of the group's own rows is exact in a column that is constant there
        mean, scatter = block.rows_at(member_of_each(groups, count)), None
        for _ in range(2):
            if form == "diagonal":
                sums, about_row = block.group_spread(groups, mean, weight)
            else:
                pooled = form == "pooled"
                sums, about_row, scatter = block.group_scatter(groups, mean, weight, pooled=pooled)
            drift = sums / divisor
            squares = about_row - sums * drift
            mean += drift
            if not (squares < _LEAST_SHARE_KEPT * about_row).any():
                break
        return cls(totals, np.where(present, mean, 0.0), np.maximum(squares, 0.0), scatter)

    def merge(self, other: "GroupMoments") -> "GroupMoments":
        """Chan's rule, for all the groups at once."""
        weight = self.weight + other.weight
        share = (other.weight / np.where(weight > 0, weight, 1.0))[:, None]
        gaps = self.bridges(other)
        scatter = None
        if self.scatter is not None and other.scatter is not None:
            pooled = self.scatter.ndim == 2
            scatter = gaps.T @ gaps if pooled else np.einsum("gi,gj->gij", gaps, gaps)
            scatter += self.scatter
            scatter += other.scatter
        mean = self.mean + share * (other.mean - self.mean)
        return GroupMoments(weight, mean, self.squares + other.squares + gaps**2, scatter)

    def bridges(self, other: "GroupMoments") -> Array:
        """For each group, the vector whose outer product a merge adds to the two scatters."""
        weight = self.weight + other.weight
        product = self.weight * (other.weight / np.where(weight > 0, weight, 1.0))
        return np.sqrt(product)[:, None] * (other.mean - self.mean)

    @property
    def form(self) -> Form:
        if self.scatter is None:
            return "diagonal"
        return "pooled" if self.scatter.ndim == 2 else "separate"

    @property
    def variance(self) -> Array:
        return self.squares / np.where(self.weight > 0, self.weight, 1.0)[:, None]

    def overall(self) -> Moments:
        """The moments of each column over all the groups. Rounding noise counts as no spread."""
        total = float(self.weight.sum())
        origin = self.mean[self.weight.argmax()]
        mean = origin + (self.weight / (total or 1.0)) @ (self.mean - origin)
        between = np.sqrt(self.weight)[:, None] * (self.mean - mean)
        squares = (self.squares + between**2).sum(axis=0)
        squares[squares <= total * (2 * EPSILON * mean) ** 2] = 0.0
        return Moments(total, mean, squares)

    def require_finite(self, rows: Rows) -> "GroupMoments":
        """Name the cause if the rows have spoiled these moments."""
        if not np.isfinite(self.squares.sum() + np.square(self.mean).sum()):
            reject_overflow(rows)
        return self

    def _check_state(self) -> None:
        count, width = np.size(self.weight), np.size(self.mean) // max(np.size(self.weight), 1)
        self._expect("weight", (count,))
        self._expect("mean", (count, width))
        self._expect("squares", (count, width))
        if self.scatter is not None:
            self._expect("scatter", (width, width), (count, width, width))


def weight_by_group(groups: Array, count: int, weight: Array | None) -> Array:
    if isinstance(groups, np.ndarray):
        return np.bincount(groups, weight, count).astype(np.float64)
    return to_host(namespace(groups).sum(membership(groups, count, weight), axis=1))


def member_of_each(groups: Array, count: int) -> Array:
    """The position of one row of each group; 0 for a group that has none."""
    if not isinstance(groups, np.ndarray):
        return to_host(namespace(groups).argmax(membership(groups, count), axis=1))
    member = np.zeros(count, np.intp)
    member[groups] = np.arange(len(groups))
    return member


def group_moments(rows: Rows, count: int, form: Form = "diagonal") -> GroupMoments:
    """The moments of each class, in one pass over rows whose `y` is its number."""
    return rows.reduce(
        lambda batch: GroupMoments.of(batch.X, batch.y, count, batch.weight, form),
        quadratic=form != "diagonal",
    ).require_finite(rows)
