"""Uncorrelated coordinates of variance 1, as many as the rows truly have."""

from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.root import Root
from steepest.models.decomposition.axes import Axes, axes_of_moments, axes_of_root
from steepest.models.decomposition.base import inverse, signs_of
from steepest.models.decomposition.scatter import moments_of, root_of

# Only a direction with less than this share of a column's variance is taken for rounding
_WEAK = 1e-3
_ROWS_INSPECTED = 4096
_USUAL_STEPS = np.array([2.0**-31, 2.0**-23, 2.0**-15, *10.0 ** np.arange(-9, 1)])


class Whitening(NamedTuple):
    """White coordinates are `(x - mean) @ encoder.T`, and x is about `white @ decoder + mean`."""

    mean: Array
    deviation: Array
    encoder: Array
    decoder: Array


def whitening_of(rows: Rows, count: int | None) -> Whitening:
    """If `count` leaves out real directions, those kept are the principal ones."""
    if rows.n_rows > rows.n_features:
        moments = moments_of(rows)
        size = np.sqrt(moments.scatter.diagonal().clip(0))
        statistic: Moments | Root = moments
    else:
        statistic = root = root_of(rows)
        size = np.linalg.norm(root.triangle, axis=0)
    deviation = size / np.sqrt(statistic.weight)
    unit = inverse(deviation)
    axes = _all_axes(statistic, unit, rows)
    variances, vectors = axes.scatter / statistic.weight, axes.vectors
    if variances.min(initial=1.0) < _WEAK:
        # Rounding to a step adds a twelfth of its square, or a quarter with dither
        rounding = vectors**2 @ (_steps(rows) * unit) ** 2 / 3
        real = variances > np.minimum(rounding, _WEAK)
        variances, vectors = variances[real], vectors[real]
    if len(vectors):
        vectors = vectors * signs_of(vectors)
    lengths = np.sqrt(variances)[:, None]
    encoder, decoder = vectors * unit / lengths, vectors * deviation * lengths
    if count is not None and count < len(decoder):
        turn, lengths, principal = np.linalg.svd(decoder, full_matrices=False)
        signs = signs_of(principal[:count])
        encoder = signs * principal[:count] / lengths[:count, None]
        decoder = signs * turn.T[:count] @ decoder
    return Whitening(statistic.mean, deviation, encoder, decoder)


def _all_axes(statistic: Moments | Root, unit: Array, rows: Rows) -> Axes:
    """The principal axes of the standardised columns."""
    weight, mean = statistic.weight, statistic.mean * unit
    if isinstance(statistic, Moments):
        standard = Moments(weight, mean, statistic.scatter * unit * unit[:, None])
        axes = axes_of_moments(standard, len(unit), len)
        rounding = weight * rows.precision**2 * (1 + (mean**2).max())
        if axes is not None and axes.scatter[-1] > rounding:
            return axes
        statistic = Root.from_moments(statistic, rows)
    return axes_of_root(Root(weight, mean, statistic.triangle * unit), rows.precision)


def _steps(rows: Rows) -> Array:
    """The step that each column was rounded to, as in a WAV or a text file; 0 if there is none."""
    values = np.sort(rows.sample(_ROWS_INSPECTED).gather().X.dense(), axis=0)
    gaps = np.diff(values, axis=0)
    least = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    was_single = (values == values.astype(np.float32)).all(axis=0)
    steps = was_single * 2 * np.finfo(np.float32).eps * np.sqrt((values**2).mean(axis=0))
    tried = np.empty((len(_USUAL_STEPS) + 1, 1, len(least)))
    tried[:-1], tried[-1] = _USUAL_STEPS[:, None, None], least
    # A few gaps rule out nearly every step
    for step in tried[(_are_multiples(gaps[:8], tried) & (least > tried[:, 0] / 2)).any(axis=1), 0]:
        fits = _are_multiples(gaps, step) & (least > step / 2)
        steps = np.where(fits, np.maximum(steps, step), steps)
    # A column of few values is a discrete signal, not a rounded one
    return np.where((gaps > 0).sum(axis=0) >= 32, steps, 0.0)


def _are_multiples(gaps: Array, step: Array) -> Array:
    multiples = gaps / step
    return np.asarray((np.abs(multiples - multiples.round()) < 1e-2).all(axis=-2))
