"""The scale of each column of a series that may have gaps."""

from functools import partial

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.statistics.sums import Sums
from steepest.errors import InputError
from steepest.models.cluster.covariances import local_spread
from steepest.models.sequence.gaussians import without_gaps
from steepest.models.sequence.sequences import first_flagged

_SAMPLED, _FOR_CENTRE = 2000, 32


def column_scales(rows: Rows, names: list[str] | None) -> tuple[Array, Array, Array, Array]:
    """Each column's mean and variance, then what `local_spread` finds of it."""
    points, is_unsampled = rows.sample(_SAMPLED).gather().X.dense(), False
    if np.count_nonzero(absent := np.isnan(points)):
        points, is_unsampled = _filled_in(points, absent), bool(absent.all(axis=0).any())
    few = np.sort(points[:: 1 + len(points) // _FOR_CENTRE], axis=0)
    centre = few[len(few) // 2]
    for _ in range(1 + is_unsampled):
        counts, sums, squares = rows.reduce(partial(_totals, centre))
        drift = sums / np.maximum(counts, 1)
        centre = centre + drift
    if np.count_nonzero(counts) < len(counts):
        empty = _name(int(counts.argmin()), names)
        raise InputError(f"Column {empty} of X has no values: every cell is missing.")
    if np.count_nonzero(np.isfinite(squares)) < len(squares):
        require_no_infinity(rows, names)
        raise InputError("The values are too large: their squares overflow. Use larger units.")
    variance = np.maximum(squares / counts - drift**2, 0.0)
    return centre, variance, *local_spread(points, None, np.sqrt(variance))


def require_no_infinity(rows: Rows, names: list[str] | None) -> None:
    if found := first_flagged(rows, lambda batch: np.isinf(batch.X.dense()).sum(axis=1) > 0):
        column = _name(int(np.isinf(found[1]).argmax()), names)
        raise InputError(
            f"X contains infinity in row {found[0]}, column {column} (counting from 0). "
            "Make it NaN if the value is missing."
        )


def _filled_in(points: Array, absent: Array) -> Array:
    """Each column with gaps is spread between its known values, so that no ties are made up."""
    points = np.array(points)
    for column in np.flatnonzero(absent.any(axis=0) & ~absent.all(axis=0)):
        known = np.sort(points[~absent[:, column], column])
        tied = len(np.unique(known)) < len(known)
        places = np.linspace(0, len(known) - 1, len(points))
        points[:, column] = np.interp(places.round() if tied else places, range(len(known)), known)
    return without_gaps(points)


def _totals(centre: Array, batch: Batch) -> Sums:
    block, ones = batch.X.centred(centre), np.ones(batch.X.shape[0])
    sums = block.rmatvec(ones)
    if not np.count_nonzero(np.isnan(sums)):
        return Sums((np.full(len(sums), len(ones)), sums, block.squares(ones)))
    gaps = block.dense()
    known = ~np.isnan(batch.X.dense())
    gaps = np.where(known, gaps, 0.0)
    return Sums((ones @ known, ones @ gaps, ones @ gaps**2))


def _name(column: int, names: list[str] | None) -> object:
    return column if names is None else repr(names[column])
