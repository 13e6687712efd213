"""Every kind of block gives the products of plain NumPy."""

import array_api_strict as xp
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from steepest.core.arrays import to_host
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.plain import PlainBlock
from steepest.core.engine.sparse import SparseBlock, parts_of
from steepest.core.inputs import as_matrix


def with_repeated_cells(X):
    half = scipy.sparse.csr_array(X / 2)
    parts = np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr
    return scipy.sparse.csr_array(parts, shape=X.shape)


FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "float32": lambda X: X.astype("f4"),
    "csr": scipy.sparse.csr_array,
    "repeated cells": with_repeated_cells,
}


@pytest.mark.parametrize("form", FORMS)
@given(count=st.integers(1, 300), width=st.integers(1, 70), weighted=st.booleans())
def test_products(form, count, width, weighted):
    r = np.random.default_rng(count + width)
    X = r.integers(-3, 4, (count, width)) * (r.random((count, width)) < 0.5) * 1.0
    centre, extra = r.normal(size=width), r.normal(size=(count, 2))
    weight = r.random(count) if weighted else None
    each = weight if weighted else np.ones(count)
    block, centred = MemoryRows(as_matrix(FORMS[form](X))).gather().X.centred(centre), X - centre
    for shape in [(), (3,)]:
        coef, values = r.normal(size=(*shape, width)), r.normal(size=(*shape, count))
        assert_allclose(block.matvec(coef), coef @ centred.T, atol=1e-10)
        assert_allclose(block.rmatvec(values), values @ centred, atol=1e-10)
    whole = np.c_[centred, extra, np.ones(count)]
    assert_allclose(block.gram(weight, extra), whole.T * each @ whole, atol=1e-10)
    assert_allclose(block.squares(weight), each @ centred**2, atol=1e-10)
    assert_allclose(block.dense(), centred)


@pytest.mark.parametrize("form", FORMS)
@given(count=st.integers(1, 200), width=st.integers(1, 40), weighted=st.booleans())
def test_the_compiled_blocks_agree_with_the_plain_one(form, count, width, weighted):
    r = np.random.default_rng(count + width)
    X = r.integers(-3, 4, (count, width)) * (r.random((count, width)) < 0.5) * 1.0
    groups, centres = r.integers(0, 3, count), r.normal(size=(4, width))
    weight, values = r.random(count) if weighted else None, r.normal(size=(2, count))

    def answers(block, there):
        labels, each, centred = there(groups), there(weight), block.centred(centres[0])
        yield from (centred.matvec(centres), centred.rmatvec(there(values)), centred.squares(each))
        yield from (centred.gram(each, there(values.T)), block.distances(centres, centres**2))
        yield from (block.group_sums(labels, 4, each), *block.group_spread(labels, centres, each))
        yield from (block.above(1.0).dense(), block.rows_at(groups % count), block.least())
        if form in ("rows", "columns", "float32"):
            for pooled in (False, True):
                yield from block.group_scatter(labels, centres, each, pooled=pooled)

    def to_device(array):
        return array if array is None else xp.asarray(array, device=xp.Device("device1"))

    compiled = answers(MemoryRows(as_matrix(FORMS[form](X))).gather().X, lambda array: array)
    for found, plain in zip(compiled, answers(PlainBlock(to_device(X)), to_device), strict=True):
        assert_allclose(found, to_host(plain), atol=1e-9)


@pytest.mark.parametrize("form", ["rows", "columns"])
def test_a_gram_matrix_too_wide_for_the_cache(form):
    X = np.random.default_rng(0).normal(size=(9, 2100))
    gram = MemoryRows(FORMS[form](X)).gather().X.gram(None)
    assert_allclose(gram[:-1, :-1], X.T @ X, atol=1e-12)


@pytest.mark.parametrize("form", ["rows", "columns"])
def test_centring_comes_before_the_product(form):
    small = np.random.default_rng(0).integers(-9, 9, (101, 19)) * 1.0
    block = MemoryRows(FORMS[form](small + 1e15)).gather().X.centred(np.full(19, 1e15))
    assert_allclose(block.matvec(np.full(19, 0.1)), small.sum(axis=1) / 10, atol=1e-12)
    assert_allclose(block.rmatvec(np.full(101, 0.1)), small.sum(axis=0) / 10, atol=1e-12)


@pytest.mark.parametrize("form", ["rows", "columns", "csr"])
def test_subsets_and_samples_keep_rows_with_their_columns(form):
    X = np.arange(1.0, 400_001).reshape(-1, 4)
    rows = MemoryRows(FORMS[form](X), {"y": X[:, 0].copy()})
    fold = rows.take(np.arange(0, 100_000, 2)).take(np.arange(1, 50_000))
    assert_allclose(fold.map(lambda batch: batch.X.dense()), X[2::2])
    sample = fold.sample(100).gather()
    assert_allclose(sample.X.dense()[:, 0], sample.y)
    assert np.histogram(sample.y, 10, (0, 400_000))[0] == pytest.approx(10, abs=1)


def test_a_few_sparse_rows_multiply_by_only_their_columns():
    r = np.random.default_rng(0)
    X, coef, centre = r.random((9, 400)), r.normal(size=(5, 400)), r.normal(size=400)
    X[(X < 0.99) | (np.arange(9) == 4)[:, None]] = 0.0
    data, indices, bounds = parts_of(scipy.sparse.csr_array(X))
    for start, stop in [(0, 9), (2, 7), (4, 5)]:
        block = SparseBlock((data, indices, bounds[start : stop + 1]), 400).centred(centre)
        assert_allclose(block.matvec(coef), coef @ (X[start:stop] - centre).T)
