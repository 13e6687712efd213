"""Standard units for the columns, for models whose steps depend on them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steepest.core.arrays import Array, read_only
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.engine.sparse import parts_of
from steepest.core.statistics import _units_kernels as kernels
from steepest.core.statistics.moments import Moments, column_moments
from steepest.core.stored import Stored

# A column is mostly constant if under this share of its rows differ from its usual value
_RARE = 0.25
_NO_BOUNDS = np.empty(0, np.intp)


class Inputs(NamedTuple):
    """Rows in standard units: values and, if they are sparse, column numbers and row bounds."""

    values: Array
    columns: Array | None
    bounds: Array


@dataclass
class Ties(Stored):
    """Each column's `usual` value, and at least how much weight has exactly that value."""

    usual: Array
    weight: Array

    @classmethod
    def of(cls, batch: Batch) -> "Ties":
        count, width = batch.X.shape
        weight = np.ones(count) if batch.weight is None else batch.weight
        values, columns, bounds = batch.X.stored_rows()
        ties = cls(np.zeros(width), np.zeros(width))
        if columns is None:
            kernels.vote(values.reshape(count, width), weight, ties.usual, ties.weight)
            return ties
        kernels.weigh_stored(values, columns, bounds, weight, ties.weight)
        ties.weight = weight.sum() - ties.weight
        full = np.flatnonzero(ties.weight < weight.sum() / 2)
        if len(full):  # Only these can have a usual value other than zero
            place, written = np.full(width, -1), np.zeros((count, len(full)))
            place[full] = np.arange(len(full))
            kernels.write_columns(values, columns, bounds, place, written)
            usual, tied = np.zeros(len(full)), np.zeros(len(full))
            kernels.vote(read_only(written), weight, usual, tied)
            ties.usual[full], ties.weight[full] = usual, tied
        return ties

    def merge(self, other: "Ties") -> "Ties":
        agree, leads = self.usual == other.usual, self.weight >= other.weight
        weight = np.where(agree, self.weight + other.weight, np.maximum(self.weight, other.weight))
        return Ties(np.where(leads, self.usual, other.usual), weight)


@dataclass
class Columns(Stored):
    """What the rows so far say about each column."""

    moments: Moments
    ties: Ties

    @classmethod
    def of(cls, rows: Rows, earlier: "Columns | None" = None) -> "Columns":
        moments, ties = column_moments(rows), rows.reduce(Ties.of)
        if earlier is None:
            return cls(moments, ties)
        return cls(earlier.moments.merge(moments), earlier.ties.merge(ties))

    def require_width(self, width: int) -> None:
        self.moments._expect("scatter", (width,))
        self.ties._expect("usual", (width,))
        self.ties._expect("weight", (width,))


@dataclass
class Units(Stored):
    """Values in these units are `(values - centre) / scale`."""

    centre: Array
    scale: Array

    @classmethod
    def none(cls, width: int) -> "Units":
        return cls(np.zeros(width), np.ones(width))

    @classmethod
    def of(cls, centre: Array, variance: Array) -> "Units":
        return cls(centre, np.where(variance > 0, np.sqrt(variance), 1.0))

    @classmethod
    def standard(cls, columns: Columns) -> "Units":
        """Mean 0 and variance 1, except for columns that are mostly constant.

        That would blow a rare word or a border pixel up to dozens of standard deviations. Such a
        column keeps its usual value at 0, and its other values get a typical size of 2.
        """
        unusual = 1 - columns.ties.weight / columns.moments.weight
        is_rare = unusual < _RARE - 1e-9
        share = np.where(is_rare, np.maximum(unusual, 1e-12) / _RARE, 1.0)
        centre = np.where(is_rare, columns.ties.usual, columns.moments.mean)
        return cls.of(centre, columns.moments.variance / share)

    def tile(self, matrix: Any, start: int, stop: int, dtype: Any) -> tuple[Inputs, bool]:
        """Rows `start:stop` in standard units, and whether all their cells are finite."""
        if isinstance(matrix, np.ndarray):
            out = np.empty((stop - start, matrix.shape[1]), dtype)
            total = kernels.standardise_dense(matrix, start, self.centre, self.scale, out)
            return Inputs(out.ravel(), None, _NO_BOUNDS), math.isfinite(total)
        values, columns, bounds = parts_of(matrix)
        bounds, filled = bounds[start : stop + 1], np.flatnonzero(self.centre != 0)
        most = int(bounds[-1] - bounds[0]) + (stop - start) * len(filled)
        new = Inputs(
            np.empty(most, dtype), np.empty(most, np.int32), np.zeros(len(bounds), np.intp)
        )
        total = kernels.standardise_sparse(
            values, columns, bounds, self.centre, self.scale, filled, *new
        )
        return new, math.isfinite(total)

    def require_width(self, width: int) -> None:
        self._expect("centre", (width,))
        self._expect("scale", (width,))
