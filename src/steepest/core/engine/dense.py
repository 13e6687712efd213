"""A block of a dense NumPy matrix."""

from typing import Any

import numpy as np

from steepest.core.arrays import SINGLE_EPSILON, Array, read_only
from steepest.core.engine import _dense_kernels as kernels
from steepest.core.engine import _group_kernels as group_kernels
from steepest.core.engine._product_kernels import product as centred_product
from steepest.core.engine.block import Block, median_of_three
from steepest.core.engine.plain import PlainBlock

NO_WEIGHT = np.empty(0)
NO_EXTRA = np.empty((0, 0))

# Wider than this, the packed rows outgrow the cache and BLAS's blocking wins
_WIDEST_FOR_OWN_GRAM = 2000
# A smaller block is not worth compiling for, and with more vectors BLAS catches up
_FEWEST_CELLS_FOR_OWN_PRODUCT = 1 << 17
_MOST_VECTORS_FOR_OWN_PRODUCT = 128


def as_codes(groups: Array) -> Array:
    """Group numbers as the one kind of array that kernels are compiled for."""
    return read_only(np.ascontiguousarray(groups, np.intp))


class DenseBlock:
    """Rows `start:stop` of a contiguous float32 or float64 matrix. See `Block` for the methods."""

    __slots__ = ("_centre", "_matrix", "_start", "_stop", "_written", "shape")
    is_compiled = True
    _like = np.empty(0)  # Has the type of the Gram matrix's products

    def __init__(self, matrix: Array, start: int, stop: int, centre: Array | None = None) -> None:
        self._matrix, self._start, self._stop = matrix, start, stop
        self._centre = np.zeros(matrix.shape[1]) if centre is None else centre
        self._written: Array | None = None
        if centre is None and matrix.itemsize == 8:
            self._written = matrix[start:stop]
        self.shape = (stop - start, matrix.shape[1])

    def centred(self, centre: Array) -> "DenseBlock":
        return type(self)(self._matrix, self._start, self._stop, centre)

    def filled(self, value: float) -> Array:
        return np.full(self.shape[0], value)

    def matvec(self, coef: Array) -> Array:
        if coef.ndim == 2 and len(coef) == 1:
            return self.matvec(coef[0])[None]
        if coef.ndim == 2:
            # The result is laid out as `coef` is, so that `matvec(B.T).T` is a row-major `X @ B`
            by_vector = not np.isfortran(coef)
            if self._multiplies_itself(coef):
                rows, order = self._matrix[self._start : self._stop], "F" if by_vector else "C"
                return centred_product(rows, self._centre, coef.T, order, by_row=False).T
            return coef @ self._write().T if by_vector else (self._write() @ coef.T).T
        by_rows = self._matrix.flags.c_contiguous
        product = kernels.matvec_by_rows if by_rows else kernels.matvec_by_columns
        out = np.zeros(self.shape[0])
        product(self._matrix, self._start, self._centre, np.ascontiguousarray(coef), out)
        return out

    def rmatvec(self, values: Array) -> Array:
        if values.ndim == 2:
            if self._multiplies_itself(values):
                columns = self._matrix[self._start : self._stop].T
                return centred_product(columns, self._centre, values.T, "F", by_row=True).T
            return values @ self._write()
        by_rows = self._matrix.flags.c_contiguous
        product = kernels.rmatvec_by_rows if by_rows else kernels.rmatvec_by_columns
        out = np.zeros(self.shape[1])
        product(self._matrix, self._start, self._centre, np.ascontiguousarray(values), out)
        return out

    def gram(self, weight: Array | None, extra: Array | None = None) -> Array:
        weight = NO_WEIGHT if weight is None else weight
        extra = NO_EXTRA if extra is None else np.ascontiguousarray(extra)
        count, width = self.shape
        if width <= _WIDEST_FOR_OWN_GRAM:
            rows = (self._matrix, self._start, self._stop)
            return kernels.gram(*rows, self._centre, weight, extra, self._like)
        packed = np.empty((count, width + extra.shape[1] + 1))
        kernels.pack(self._matrix, self._start, count, self._centre, weight, extra, packed)
        return packed.T @ packed

    def squares(self, weight: Array | None) -> Array:
        out = np.zeros(self.shape[1])
        weight = np.ones(self.shape[0]) if weight is None else weight
        kernels.squares(self._matrix, self._start, self._centre, weight, out)
        return out

    def typical_row(self) -> Array:
        rows = self._matrix[self._start : self._stop]
        return median_of_three(rows[0], rows[len(rows) // 2], rows[-1]).astype(np.float64)

    def dense(self) -> Array:
        return np.ascontiguousarray(self._write())

    def stored_rows(self) -> tuple[Array, None, Array]:
        count, width = self.shape
        return read_only(self.dense().ravel()), None, np.arange(count + 1) * width

    def stored_matrix(self) -> tuple[Array, int]:
        return self._matrix, self._start

    def rows_at(self, index: Array) -> Array:
        return np.ascontiguousarray(self._matrix[self._start + index], np.float64)

    def least(self) -> float:
        return float(self._matrix[self._start : self._stop].min())

    def above(self, threshold: float) -> "DenseBlock":
        rows = self._matrix[self._start : self._stop]
        order: Any = "C" if self._matrix.flags.c_contiguous else "F"
        out = np.empty(self.shape, order=order)
        group_kernels.above(
            read_only(rows.ravel(order)), rows.dtype.type(threshold), out.ravel(order)
        )
        return DenseBlock(read_only(out), 0, len(out))

    def group_sums(self, groups: Array, count: int, weight: Array | None) -> Array:
        sums = np.zeros((count, self.shape[1]))
        self._add_by_group(groups, NO_EXTRA, weight, sums, NO_EXTRA)
        return sums

    def group_spread(
        self, groups: Array, centres: Array, weight: Array | None
    ) -> tuple[Array, Array]:
        sums, squares = np.zeros(centres.shape), np.zeros(centres.shape)
        self._add_by_group(groups, centres, weight, sums, squares)
        return sums, squares

    def group_scatter(
        self, groups: Array, centres: Array, weight: Array | None, *, pooled: bool = False
    ) -> tuple[Array, Array, Array]:
        (count, width), weight = centres.shape, NO_WEIGHT if weight is None else weight
        totals, sums, squares = np.zeros(count), np.zeros(centres.shape), np.zeros(centres.shape)
        out = np.empty((1 if pooled else count, width, width))
        group_kernels.scatter(
            self._matrix, self._start, as_codes(groups), centres, weight, totals, sums, squares, out
        )
        return sums, squares, out[0] if pooled else out

    def distances(self, centres: Array, scales: Array) -> Array:
        by_rows = self._matrix.flags.c_contiguous
        measure = group_kernels.distances_by_rows if by_rows else group_kernels.distances_by_columns
        out = np.zeros((len(centres), self.shape[0]))
        measure(self._matrix, self._start, centres, scales, out)
        return out

    def _add_by_group(
        self, groups: Array, centres: Array, weight: Array | None, sums: Array, squares: Array
    ) -> None:
        by_rows = self._matrix.flags.c_contiguous
        add = group_kernels.spread_by_rows if by_rows else group_kernels.spread_by_columns
        weight = NO_WEIGHT if weight is None else weight
        add(self._matrix, self._start, as_codes(groups), centres, weight, sums, squares)

    def _multiplies_itself(self, vectors: Array) -> bool:
        is_large = self.shape[0] * self.shape[1] >= _FEWEST_CELLS_FOR_OWN_PRODUCT
        return is_large and 0 < len(vectors) <= _MOST_VECTORS_FOR_OWN_PRODUCT

    def _write(self) -> Array:
        """The centred rows in the matrix's own order, kept for the next product."""
        if self._written is None:
            self._written = self._matrix[self._start : self._stop] - self._centre
        return self._written


class _SingleBlock(DenseBlock):
    """A float32 block whose large matrix products are in float32 too, after exact centring."""

    __slots__ = ()
    _like = np.empty(0, np.float32)

    def matvec(self, coef: Array) -> Array:
        if (
            coef.size == self.shape[1]
            or self.shape[0] * self.shape[1] < _FEWEST_CELLS_FOR_OWN_PRODUCT
        ):
            return super().matvec(coef)
        rows, near = self._matrix[self._start : self._stop], self._centre.astype(np.float32)
        out = centred_product(rows, near, coef.T, "C", by_row=False, dtype=np.float32)
        # What rounding took from the centre matters only far from zero
        rest = coef @ (near - self._centre)
        if (np.abs(rest) > SINGLE_EPSILON * np.abs(out[:64]).mean(axis=0)).any():
            out += rest.astype(np.float32)
        return out.T


def in_own_precision(block: Block) -> Block:
    """The same rows. If they are float32, products may be so too, which is twice as fast.

    Those are as good as the rows' own digits, but overflow and underflow sooner.
    """
    if type(block) is DenseBlock and block._matrix.itemsize == 4:
        return _SingleBlock(block._matrix, block._start, block._stop, block._centre)
    return block


def block_of(matrix: Array) -> Block:
    """A block of a contiguous float matrix that was computed from another block."""
    if isinstance(matrix, np.ndarray):
        return DenseBlock(read_only(matrix), 0, len(matrix))
    return PlainBlock(matrix)
