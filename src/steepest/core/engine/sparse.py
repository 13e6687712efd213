"""A block of a compressed sparse row matrix."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array, read_only
from steepest.core.engine import _group_kernels as group_kernels
from steepest.core.engine import _sparse_kernels as kernels
from steepest.core.engine.block import median_of_three
from steepest.core.engine.dense import NO_EXTRA, NO_WEIGHT, DenseBlock, as_codes

# A centre more scales than this from zero would lose six digits in a correction for the zeros
_FARTHEST_TO_CORRECT = 1e3


def parts_of(matrix: Any) -> tuple[Array, Array, Array]:
    """A CSR matrix's values, column numbers and row bounds, typed as the kernels take them."""
    indices, bounds = (
        read_only(part.view(f"u{part.itemsize}")) for part in (matrix.indices, matrix.indptr)
    )
    return read_only(matrix.data), indices, bounds


def without_repeated_cells(matrix: Any) -> Any:
    """SciPy lets a cell be stored twice. Looking is far cheaper than sorting every row."""
    _, indices, bounds = parts_of(matrix)
    if matrix.has_canonical_format or not kernels.has_repeated_cells(
        indices, bounds, matrix.shape[1]
    ):
        return matrix
    matrix = matrix.copy()
    matrix.sum_duplicates()
    return matrix


class SparseBlock:
    """Some rows of a CSR matrix. See `Block` for the methods.

    Centring would fill in the zeros, so the products are corrected for it afterwards.
    """

    __slots__ = ("_centre", "_parts", "shape")
    is_compiled = True

    def __init__(
        self, parts: tuple[Array, Array, Array], width: int, centre: Array | None = None
    ) -> None:
        self._parts, self._centre = parts, centre
        self.shape = (len(parts[2]) - 1, width)

    def centred(self, centre: Array) -> "SparseBlock":
        return SparseBlock(self._parts, self.shape[1], centre)

    def filled(self, value: float) -> Array:
        return np.full(self.shape[0], value)

    def matvec(self, coef: Array) -> Array:
        out = np.zeros((self.shape[0], *coef.shape[:-1]))
        product = kernels.matvec if coef.ndim == 1 else kernels.matmat
        parts, by_column = self._parts, coef.T
        if coef.ndim == 2 and 4 * int(parts[2][-1] - parts[2][0]) < self.shape[1]:
            data, indices, bounds = self._own_parts()  # Transpose only the columns that are used
            parts = data, read_only(np.arange(len(data), dtype=indices.dtype)), bounds
            by_column = by_column[indices]
        product(*parts, np.ascontiguousarray(by_column, np.float64), out)
        if self._centre is not None:
            out -= coef @ self._centre
        return np.ascontiguousarray(out.T)

    def rmatvec(self, values: Array) -> Array:
        out = np.zeros((self.shape[1], *values.shape[:-1]))
        product = kernels.rmatvec if values.ndim == 1 else kernels.rmatmat
        product(*self._parts, np.ascontiguousarray(values.T), out)
        if self._centre is not None:
            out -= np.multiply.outer(self._centre, values.sum(axis=-1))
        return out.T

    def gram(self, weight: Array | None, extra: Array | None = None) -> Array:
        count, width = self.shape
        centre = np.zeros(width) if self._centre is None else self._centre
        # Only a column with no zeros can lie far from zero, and it can be centred exactly
        shift = np.where(kernels.count_by_column(*self._parts[1:], width) == count, centre, 0.0)
        half = kernels.half_gram(
            *self._parts,
            shift,
            np.ones(count) if weight is None else weight,
            NO_EXTRA if extra is None else np.ascontiguousarray(extra),
        )
        sums = half[-1] + half[:, -1]
        rest = np.zeros(len(half))
        rest[:width] = centre - shift
        moved = np.flatnonzero(rest)
        half[moved] -= np.outer(rest[moved], sums - 0.5 * sums[-1] * rest)
        return half + half.T

    def squares(self, weight: Array | None) -> Array:
        centre = np.zeros(self.shape[1]) if self._centre is None else self._centre
        weight = np.ones(self.shape[0]) if weight is None else weight
        return kernels.squares(*self._parts, centre, weight)

    def typical_row(self) -> Array:
        count = self.shape[0]
        return median_of_three(*self.rows_at(np.array([0, count // 2, count - 1])))

    def dense(self) -> Array:
        out = np.zeros(self.shape)
        kernels.add_to_dense(*self._parts, out)
        if self._centre is not None:
            out -= self._centre
        return out

    def stored_rows(self) -> tuple[Array, Array, Array]:
        return self._parts

    def stored_matrix(self) -> tuple[Array, int]:
        return read_only(SparseBlock(self._parts, self.shape[1]).dense()), 0

    def rows_at(self, index: Array) -> Array:
        data, indices, bounds = self._parts
        rows = np.zeros((len(index), self.shape[1]))
        for row, i in zip(rows, index.tolist(), strict=True):
            row[indices[bounds[i] : bounds[i + 1]]] = data[bounds[i] : bounds[i + 1]]
        return rows

    def least(self) -> float:
        values = self._own_parts()[0]
        return float(values.min(initial=0.0 if len(values) < math.prod(self.shape) else np.inf))

    def above(self, threshold: float) -> "SparseBlock":
        data, indices, bounds = self._own_parts()
        out = np.empty(len(data))
        group_kernels.above(data, data.dtype.type(threshold), out)
        return SparseBlock((read_only(out), indices, bounds), self.shape[1])

    def group_sums(self, groups: Array, count: int, weight: Array | None) -> Array:
        out = np.zeros((count, self.shape[1]))
        weight = NO_WEIGHT if weight is None else weight
        group_kernels.sparse_sums(*self._parts, as_codes(groups), weight, out)
        return out

    def group_spread(
        self, groups: Array, centres: Array, weight: Array | None
    ) -> tuple[Array, Array]:
        weight = NO_WEIGHT if weight is None else weight
        return group_kernels.sparse_spread(*self._parts, as_codes(groups), centres, weight)

    def group_scatter(
        self, groups: Array, centres: Array, weight: Array | None, *, pooled: bool = False
    ) -> tuple[Array, Array, Array]:
        sums, squares = self.group_spread(groups, centres, weight)
        width, matrix = self.shape[1], self._as_scipy()
        out = np.zeros((1 if pooled else len(centres), width, width))
        for group in np.unique(groups):
            members = np.flatnonzero(groups == group)
            block = SparseBlock(parts_of(matrix[members]), width, centres[group])
            gram = block.gram(None if weight is None else weight[members])
            drift = sums[group] / (gram[-1, -1] or 1.0)
            out[0 if pooled else group] += gram[:-1, :-1] - np.outer(drift, sums[group])
        return sums, squares, out[0] if pooled else out

    def distances(self, centres: Array, scales: Array) -> Array:
        far = (np.abs(centres * scales) > _FARTHEST_TO_CORRECT).any(axis=0)
        near_scales = np.where(far, 0.0, scales)
        out = np.repeat(((centres * near_scales) ** 2).sum(axis=1)[:, None], self.shape[0], axis=1)
        group_kernels.add_sparse_distances(*self._parts, centres, near_scales, out)
        if far.any():
            columns = read_only(self._as_scipy()[:, far].toarray())
            out += DenseBlock(columns, 0, len(columns)).distances(
                centres.compress(far, axis=1), scales.compress(far, axis=1)
            )
        return out

    def _own_parts(self) -> tuple[Array, Array, Array]:
        """The parts without the cells of other blocks."""
        data, indices, bounds = self._parts
        own = slice(bounds[0], bounds[-1])
        return data[own], indices[own], read_only(bounds - bounds[0])

    def _as_scipy(self) -> Any:
        return scipy.sparse.csr_array(self._own_parts(), shape=self.shape)
