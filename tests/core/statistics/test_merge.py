"""Merged over uneven, empty and shuffled blocks, a statistic equals that of all rows at once."""

import functools

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.root import Root


def block(X):
    return MemoryRows(X).gather().X


STATISTICS = {
    "dense": (lambda X, w: Moments.of(block(X), w), lambda s: s.scatter),
    "extra": (lambda X, w: Moments.of(block(X[:, :2].copy()), w, X[:, 2:]), lambda s: s.scatter),
    "sparse": (lambda X, w: Moments.of(block(scipy.sparse.csr_array(X)), w), lambda s: s.scatter),
    "columns": (lambda X, w: Moments.of_columns(block(X), w), lambda s: s.scatter),
    "root": (Root.of, lambda s: s.triangle.T @ s.triangle),
}


@pytest.mark.parametrize("name", STATISTICS)
@given(cuts=st.lists(st.integers(0, 200), max_size=8), seed=st.integers(0, 99))
def test_merge(name, cuts, seed):
    summarise, scatter_of = STATISTICS[name]
    r = np.random.default_rng(seed)
    near_zero = np.round(r.normal(size=(200, 4)) * 1024) / 1024 * [1, 1, 0, 1]
    near_zero[:, 1] *= r.random(200) < 0.2
    offset, weight = np.array([1e8, 0, 0.1, -1e6]), r.lognormal(0, 2, 200) * (r.random(200) < 0.9)
    parts = np.split(np.arange(200), sorted(cuts))
    r.shuffle(parts)
    merged = functools.reduce(
        lambda total, part: total.merge(part),
        (summarise(near_zero[part] + offset, weight[part]) for part in parts),
    )
    scatter = np.cov(near_zero.T, aweights=weight, bias=True) * weight.sum()
    found = scatter_of(merged)
    assert_allclose(merged.weight, weight.sum())
    assert_allclose(merged.mean - offset, np.average(near_zero, 0, weight), atol=1e-6)
    assert_allclose(
        found, scatter if found.ndim == 2 else scatter.diagonal(), atol=1e-6 * weight.sum()
    )
    assert not found[2].any()  # A constant column is exactly constant


def test_one_more_pass_finds_directions_that_squaring_hides():
    r = np.random.default_rng(0)
    strengths = 10.0 ** np.array([0, -1, -4, -7, -9, -12])
    left = np.linalg.qr(np.c_[np.ones(5000), r.normal(size=(5000, 6))])[0][:, 1:]
    rows = MemoryRows(left * strengths @ np.linalg.qr(r.normal(size=(6, 6)))[0])
    root = Root.from_moments(Moments.of(rows.gather().X, None), rows)
    assert_allclose(np.linalg.svdvals(root.triangle), strengths, rtol=1e-3)
