"""A square root of the scatter matrix, which keeps the digits that squaring loses."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import Array, beside, namespace, to_host
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.sums import Sums
from steepest.core.stored import Stored

# Directions with less than this share of the greatest variance are measured again from the rows
_WEAK = 1e-4


def triangle_of(matrix: Array) -> Array:
    """The R of a QR factorisation, with no more rows than columns."""
    width = matrix.shape[1]
    triangle = lapack.dgeqrf(matrix, lwork=32 * width)[0][:width]
    return triangle * (np.arange(len(triangle))[:, None] <= np.arange(width))


@dataclass
class Root(Stored):
    """Like `Moments`, but with an upper `triangle` R such that `R.T @ R` is the scatter."""

    weight: float
    mean: Array
    triangle: Array

    @classmethod
    def of(cls, matrix: Array, weight: Array | None) -> "Root":
        """By Householder's QR, which is exact but slow on many rows."""
        each = np.ones(len(matrix)) if weight is None else weight
        total = float(each.sum())
        if total == 0:
            return cls(0.0, np.zeros(matrix.shape[1]), np.zeros((1, matrix.shape[1])))
        centred = matrix - matrix[each.argmax()]  # Leaves a constant column exactly zero
        drift = each @ centred / total
        centred -= drift
        if weight is not None:
            centred *= np.sqrt(weight)[:, None]
        return cls(total, matrix[each.argmax()] + drift, triangle_of(centred))

    @classmethod
    def from_moments(
        cls,
        moments: Moments,
        rows: Rows | None = None,
        extra: Callable[[Batch], Array] | None = None,
    ) -> "Root":
        """Given the `rows` (and `extra` columns) of the moments, this is as accurate as QR.

        Rounding in a scatter matrix hides its weak directions. One more pass measures just those.
        """
        scale = np.sqrt(moments.scatter.diagonal().clip(0))
        varying = np.flatnonzero(scale)
        if not len(varying):
            return cls(moments.weight, moments.mean, np.zeros((1, len(scale))))
        correlation = moments.scatter[np.ix_(varying, varying)] / scale[varying]
        correlation /= scale[varying, None]
        if len(varying) == len(scale) and _is_strong(correlation):
            return cls(moments.weight, moments.mean, lapack.dpotrf(correlation)[0] * scale)
        values, basis = np.linalg.eigh(correlation)
        axes = np.zeros((len(values), len(scale)))
        axes[:, varying] = basis.T
        root = np.sqrt(values.clip(0))[:, None] * axes
        weak = int(np.searchsorted(values, _WEAK * values[-1]))
        if weak and rows is not None:
            directions = axes / np.where(scale > 0, scale, 1.0)
            across, within = _measure(rows, extra, moments.mean, directions[:weak])
            # A block Cholesky factor of the scatter in this basis, strong directions first
            coupling = directions[weak:] @ across.T / np.sqrt(values[weak:, None])
            root[weak:] += coupling @ axes[:weak]
            root[:weak] = _graded_root(within - coupling.T @ coupling) @ axes[:weak]
        return cls(moments.weight, moments.mean, triangle_of(root[::-1] * scale))

    def merge(self, other: "Root") -> "Root":
        if other.weight == 0 or self.weight == 0:
            return self if other.weight == 0 else other
        weight = self.weight + other.weight
        gap, share = other.mean - self.mean, other.weight / weight
        stacked = np.vstack((self.triangle, other.triangle, math.sqrt(self.weight * share) * gap))
        return Root(weight, self.mean + share * gap, triangle_of(stacked))

    def _check_state(self) -> None:
        size = np.size(self.mean)
        self._expect("weight", ())
        self._expect("mean", (size,))
        self._expect("triangle", *((height, size) for height in range(1, size + 1)))


def _is_strong(correlation: Array) -> bool:
    """True only if no direction is weak. The norm is at least the greatest eigenvalue."""
    lowered = correlation.copy()
    lowered.flat[:: len(lowered) + 1] -= _WEAK * np.linalg.norm(correlation)
    return not lapack.dpotrf(lowered.T, overwrite_a=1, clean=0)[1]


def _measure(
    rows: Rows, extra: Callable[[Batch], Array] | None, mean: Array, directions: Array
) -> tuple[Array, Array]:
    """The scatter of the rows' projections: against each column, and against each other."""
    width = rows.n_features
    # A single vector takes the products' faster path
    along = directions[0] if len(directions) == 1 else directions

    def summarise(batch: Batch) -> Sums:
        block = batch.X.centred(mean[:width])
        projected = block.matvec(along[..., :width])
        xp = namespace(projected)
        if extra is not None:
            others = extra(batch) - beside(projected, mean[width:])
            projected = projected + beside(projected, along[..., width:]) @ others.T
        weighted = batch.weighted(projected)
        across = block.rmatvec(weighted)
        if extra is not None:
            across = np.concatenate((across, to_host(weighted @ others)), axis=-1)
        within = weighted @ (projected if along.ndim == 1 else projected.T)
        sums = to_host(xp.sum(weighted, axis=-1))
        return Sums((across, to_host(within), sums, batch.total_weight()))

    across, within, sums, weight = rows.reduce(summarise, quadratic=len(directions) > 64)
    # The mean is rounded, so the projections are not quite centred
    return np.atleast_2d(across), within - np.outer(sums, sums) / weight


def _graded_root(scatter: Array) -> Array:
    """A root of a matrix whose rows differ vastly in size, accurate for the small ones too."""
    scale = np.sqrt(scatter.diagonal().clip(0))
    inverse = 1 / np.where(scale > 0, scale, np.inf)
    values, basis = np.linalg.eigh((scatter * inverse * inverse[:, None]).clip(-1, 1))
    return np.sqrt(values.clip(0))[:, None] * basis.T * scale
