import math

import numpy as np
import pytest

from steepest import InputError, generalization_bound, sample_complexity


def test_hoeffding():
    assert generalization_bound(1000, hypotheses=100) == pytest.approx(0.064397, abs=1e-6)
    assert sample_complexity(0.01, hypotheses=1) == 18445
    assert sample_complexity(0.1, hypotheses=2**6400) == math.ceil(
        50 * (6401 * math.log(2) + math.log(20))
    )


def test_the_bound_holds_for_coins():
    errors = np.random.default_rng(0).binomial(200, 0.5, (2000, 50)) / 200
    exceeded = np.abs(errors - 0.5).max(axis=1) > generalization_bound(
        200, hypotheses=50, delta=0.1
    )
    assert 0 < exceeded.mean() < 0.1


@pytest.mark.parametrize("dimension", [1, 3, 1000])
def test_vc_complexity_inverts_the_bound(dimension):
    rows = sample_complexity(0.1, vc_dimension=dimension)
    bounds = [generalization_bound(count, vc_dimension=dimension) for count in (rows, rows - 1)]
    assert bounds[0] <= 0.1 < bounds[1]
    assert 8_000 < rows / dimension < 13_000


def test_the_class_needs_exactly_one_size():
    with pytest.raises(InputError, match="either"):
        generalization_bound(10)


@pytest.mark.parametrize("bad", ["many", 0, math.inf, math.nan])
def test_a_bad_size_is_named(bad):
    with pytest.raises(InputError, match="n_rows"):
        generalization_bound(bad, vc_dimension=3)
    for name in ("hypotheses", "vc_dimension"):
        with pytest.raises(InputError, match=name):
            sample_complexity(0.1, **{name: bad})
