"""Products of a large dense block with several vectors, which take their own kernel."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from steepest.core.engine.dense import DenseBlock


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
