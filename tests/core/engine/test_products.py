"""Products of a large dense block with several vectors, which take their own kernel."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from steepest.core.engine.dense import DenseBlock, in_own_precision
from steepest.core.engine.sparse import SparseBlock, parts_of


@pytest.mark.parametrize("dtype, offset", [("f8", 1e15), ("f4", 1e7)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(70_001, 2), (2503, 61), (259, 517), (3, 50_001)])
def test_products_are_exact_however_far_from_zero(shape, order, dtype, offset):
    r = np.random.default_rng(0)
    small = r.integers(-9, 10, (shape[0] + 5, shape[1])) * 1.0
    centre = offset + r.integers(0, 50, shape[1])
    matrix = np.array(small + centre, dtype, order=order)
    matrix[[1, -3]] = np.nan  # Just outside the block
    block, small = DenseBlock(matrix, 2, shape[0] + 2).centred(centre), small[2:-3]
    for count, layout in [(1, "C"), (7, "F"), (9, "C"), (24, "F"), (31, "C")]:
        coef, values = (
            np.array(r.integers(-9, 10, (count, size)) / 8, order=layout) for size in shape[::-1]
        )
        product = block.matvec(coef)
        assert_array_equal(product, coef @ small.T)
        assert product.flags[layout]
        assert_array_equal(block.rmatvec(values), values @ small)


def test_nan_spoils_only_its_own_row_and_column():
    matrix = np.ones((3001, 50))
    matrix[-1, 7] = np.nan
    block = DenseBlock(matrix, 0, 3001)
    assert np.flatnonzero(np.isnan(block.matvec(np.zeros((3, 50))))[2]).tolist() == [3000]
    assert np.flatnonzero(np.isnan(block.rmatvec(np.zeros((3, 3001))))[2]).tolist() == [7]


def test_vectors_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="cannot multiply"):
        DenseBlock(np.ones((3001, 50)), 0, 3001).matvec(np.ones((2, 49)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(70_001, 2), (2503, 61), (259, 517)])
def test_float32_products_centre_exactly_on_a_point_between_two_floats(shape, order):
    r = np.random.default_rng(0)
    small = r.integers(-9, 10, shape) - 0.25
    matrix = np.array(small + 1e7 + 0.25, "f4", order=order)
    block = in_own_precision(DenseBlock(matrix, 0, len(matrix)))
    centred = block.centred(np.full(shape[1], 1e7 + 0.25))
    for count in (1, 7, 16, 49, 130):
        coef = r.integers(-9, 10, (count, shape[1])) / 8
        assert_array_equal(centred.matvec(coef), coef @ small.T)
    whole = np.c_[small, np.ones(len(small))]
    assert_array_equal(centred.gram(None), whole.T @ whole)


@pytest.mark.parametrize("width", range(1, 7))
def test_one_vector_on_short_rows(width):
    X, coef = np.arange(35.0 * width).reshape(35, width), np.arange(1.0, width + 1)
    block = DenseBlock(X, 2, 33).centred(X[5])
    assert_array_equal(block.matvec(coef), (X[2:33] - X[5]) @ coef)


@pytest.mark.parametrize("count", [1, 3, 4, 5, 7, 8, 9, 16, 21])
def test_sparse_products_with_any_number_of_vectors(count):
    r = np.random.default_rng(count)
    X = r.integers(-9, 10, (40, 30)) * (r.random((40, 30)) < 0.1) * 1.0
    coef = r.integers(-9, 10, (count, 30)) / 8
    block = SparseBlock(parts_of(scipy.sparse.csr_array(X)), 30)
    assert_array_equal(block.matvec(coef), coef @ X.T)
