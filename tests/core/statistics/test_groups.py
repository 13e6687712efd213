"""Totals by group equal their definitions, on every kind of block and however rows are split."""

import functools

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.groups import GroupMoments

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, scipy.sparse.csr_array]


def sample(rows=700):
    r = np.random.default_rng(0)
    X = r.normal(size=(rows, 11)) * (r.random((rows, 11)) < 0.6)
    X[:, 0], X[:, 1] = 1e6 + r.normal(size=rows), 0.1
    return X, r.choice([0, 1, 3], rows), r.uniform(0.1, 3, rows)


def block_of(X, layout, start=0, stop=None):
    return MemoryRows(layout(X))._block(start, len(X) if stop is None else stop)


@pytest.mark.parametrize("form", ["diagonal", "pooled", "separate"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_merged_moments_equal_their_definition(layout, form):
    X, groups, weight = sample()
    parts = [
        GroupMoments.of(block_of(X, layout, a, b), groups[a:b], 4, weight[a:b], form)
        for a, b in [(300, 700), (0, 1), (4, 300), (1, 4)]
    ]
    total = functools.reduce(GroupMoments.merge, parts)
    scatter = np.zeros((4, 11, 11))
    for g in (0, 1, 3):
        own, shares = X[groups == g], weight[groups == g]
        assert_allclose(total.mean[g], np.average(own, 0, shares), rtol=1e-12)
        scatter[g] = np.cov(own.T, aweights=shares, bias=True) * shares.sum()
    assert_allclose(total.weight, np.bincount(groups, weight))
    assert_allclose(total.squares, scatter.diagonal(axis1=1, axis2=2), atol=1e-6)
    assert not total.squares[:, 1].any() and not total.mean[2].any()
    assert_allclose(
        total.overall().variance, np.cov(X.T, aweights=weight, bias=True).diagonal(), atol=1e-9
    )
    if form != "diagonal":
        assert_allclose(total.scatter, scatter.sum(0) if form == "pooled" else scatter, atol=1e-6)


def test_a_far_row_of_tiny_weight_costs_no_digits():
    X, weight = np.array([[0.0], [1.0], [1e7]]), np.array([1, 1, 1e-20])
    moments = GroupMoments.of(block_of(X, np.array), np.zeros(3, int), 1, weight)
    assert moments.squares[0, 0] == pytest.approx(0.500001, rel=1e-12)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_block_methods_equal_their_definitions(layout):
    X, groups, weight = sample()
    block, X, groups, weight = (
        block_of(X, layout, 10, 613),
        *(a[10:613] for a in (X, groups, weight)),
    )
    assert_allclose(block.group_sums(groups, 4, weight), (np.eye(4)[groups].T * weight) @ X)
    assert_array_equal(block.above(0.5).dense(), X > 0.5)
    assert_array_equal(block.rows_at(np.array([7, 0])), X[[7, 0]])
    assert block.least() == X.min()
    centres, scales = X[:3] + 0.5, np.random.default_rng(1).random((3, 11))
    expected = (((X - centres[:, None]) * scales[:, None]) ** 2).sum(axis=2)
    assert_allclose(block.distances(centres, scales), expected, rtol=1e-12)
