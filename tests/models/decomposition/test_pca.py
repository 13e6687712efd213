"""PCA against the SVD of the centred rows, published values and scikit-learn."""

import mpmath
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import decomposition

from steepest.errors import InputError
from steepest.models.decomposition.pca import PCA


def low_rank(rows, columns, rank=6, noise=0.1):
    r = np.random.default_rng(0)
    signal = r.normal(size=(rows, rank)) * np.linspace(3, 1, rank) @ r.normal(size=(rank, columns))
    return signal + noise * r.normal(size=(rows, columns)) + r.normal(size=columns)


def variances(X):
    X = np.asarray(X, float)
    return np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2 / (len(X) - 1)


def test_the_course_exercise(shared):
    X = scipy.io.loadmat(shared("course/ex7data1.mat"))["X"]
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    model = PCA(1).fit(X)
    assert_allclose(-model.components_, [[-0.707107, -0.707107]], atol=1e-6)
    assert_allclose(-model.transform(X)[0], 1.481274, atol=1e-6)
    assert_allclose(model.inverse_transform(model.transform(X))[0], -1.047419, atol=1e-6)
    assert_allclose(PCA().fit(X).explained_variance_ * 49 / 50, [1.700820, 0.259180], atol=1e-6)


@pytest.mark.parametrize("shape", [(300, 12), (20, 50), (60, 1200), (700, 600), (600, 900)])
@pytest.mark.parametrize("count, whiten", [(4, False), (4, True), (0.9, False)])
def test_every_route_agrees_with_scikit_learn(shape, count, whiten):
    X = low_rank(*shape)
    ours = PCA(count, whiten=whiten).fit(X)
    peer = decomposition.PCA(count, whiten=whiten, svd_solver="full").fit(X)
    for name in vars(peer):
        if name.endswith("_"):
            assert_allclose(getattr(ours, name), getattr(peer, name), 1e-7, 1e-7, err_msg=name)
    scores = ours.transform(X)
    assert_allclose(scores, peer.transform(X), atol=1e-5)
    assert_allclose(ours.inverse_transform(scores), peer.inverse_transform(scores), atol=1e-5)
    if not whiten and shape[1] < 100:
        assert_allclose(ours.score_samples(X), peer.score_samples(X))
        assert_allclose(ours.get_covariance(), peer.get_covariance(), atol=1e-9)
        assert_allclose(ours.get_precision(), peer.get_precision(), atol=1e-9)


@pytest.mark.parametrize("rank, noise", [(2, 0.1), (5, 1.0), (7, 4.0), (3, 1e-5)])
def test_minkas_choice(rank, noise):
    X = low_rank(150, 12, rank, noise)
    assert PCA("mle").fit(X).n_components_ == decomposition.PCA("mle").fit(X).n_components_


@pytest.mark.parametrize("shape", [(400, 30), (300, 1500), (1300, 1100)])
@pytest.mark.parametrize("count", [25, 0.2])
def test_sparse_rows_give_the_dense_answer(shape, count):
    X = scipy.sparse.random_array(shape, density=0.02, rng=0, format="csr")
    sparse, dense = PCA(count).fit(X), PCA(count, svd_solver="full").fit(X.toarray())
    assert_allclose(sparse.explained_variance_ratio_, dense.explained_variance_ratio_, 1e-9)
    assert_allclose(sparse.transform(X), dense.transform(X.toarray()), atol=1e-4)
    assert_allclose(sparse.score_samples(X), dense.score_samples(X.toarray()), 1e-4, 1e-2)


def test_more_tied_variances_than_a_block_holds():
    levels = np.repeat(np.arange(1100), np.where(np.arange(1100) < 41, 6, 2))
    X = scipy.sparse.eye_array(1100, format="csr")[levels]
    assert_allclose(PCA(45).fit(X).explained_variance_, variances(X.toarray())[:45])


def test_float32_far_from_zero():
    r = np.random.default_rng(0)
    X = (r.normal(size=(500, 2)) * [0.02, 0.01] + [47.6, -122.3]).astype("f4")
    model = PCA().fit(X)
    assert_allclose(model.explained_variance_, [0.000388374, 9.37769e-05], rtol=1e-5)
    assert_allclose(model.transform(X).var(axis=0, ddof=1), model.explained_variance_, rtol=1e-5)


@pytest.mark.parametrize("shape", [(5000, 8), (30, 1000), (600, 520), (520, 600)])
@pytest.mark.parametrize("offset, unit", [(1e9, 1), (0, 1e-100), (0, 1e100)])
def test_offsets_and_units(shape, offset, unit):
    X = np.round(low_rank(*shape) * 1024) / 1024
    plain, moved = PCA(3).fit(X), PCA(3).fit(X * unit + offset)
    assert_allclose(moved.explained_variance_ / unit**2, plain.explained_variance_, rtol=1e-8)
    assert_allclose(moved.transform(X * unit + offset) / unit, plain.transform(X), atol=1e-4)


def test_small_variances_beside_vast_ones():
    X = low_rank(60, 5, 3, 1.0) * [1e-7, 1e9, 1, 1e4, 1e-3]
    with mpmath.workdps(80):
        exact = mpmath.matrix(X)
        exact -= mpmath.ones(60, 60) * exact / 60
        truth = sorted((float(v / 59) for v in mpmath.eigsy(exact.T * exact)[0]), reverse=True)
    assert_allclose(PCA().fit(X).explained_variance_, truth, rtol=1e-9)
    assert_allclose(np.cov(PCA(whiten=True).fit_transform(X).T), np.eye(5), atol=1e-7)


@pytest.mark.parametrize("shape", [(600, 520), (520, 600), (40, 900)])
def test_one_vast_column_among_many(shape):
    X = low_rank(*shape)
    X[:, 7] *= 1e8
    model = PCA(4).fit(X)
    assert_allclose(model.explained_variance_, variances(X)[:4], rtol=1e-6)
    assert_allclose(model.components_ @ model.components_.T, np.eye(4), atol=1e-9)


@pytest.mark.parametrize("shape", [(200, 8), (9, 30), (600, 520), (520, 600)])
def test_components_past_the_rank_score_nothing(shape):
    X = low_rank(*shape, rank=3, noise=0)
    X[:, 1] = 0.1
    model = PCA(6, whiten=True).fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(6), atol=1e-9)
    assert_allclose(model.transform(X).var(axis=0, ddof=1), [1, 1, 1, 0, 0, 0], atol=1e-9)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-6)


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (600, 520), (30, 1000)])
@pytest.mark.parametrize("count", [2, 0.9])
def test_constant_rows(shape, count):
    model = PCA(count, whiten=True).fit(np.full(shape, 0.1))
    assert not model.explained_variance_ratio_.any()
    assert not model.transform(np.ones(shape)).any()


@pytest.mark.parametrize("shape", [(200, 8), (60, 900), (900, 520), (800, 900)])
def test_weights_are_repeated_rows(shape):
    X = low_rank(*shape)
    weight = np.random.default_rng(1).integers(0, 4, len(X))
    weighted, repeated = PCA(3).fit(X, sample_weight=weight), PCA(3).fit(X.repeat(weight, axis=0))
    assert_allclose(weighted.explained_variance_, repeated.explained_variance_)
    assert_allclose(weighted.components_, repeated.components_, atol=1e-7)


def test_refusals():
    X = low_rank(10, 4)
    with pytest.raises(InputError, match="at most min"):
        PCA(5).fit(X)
    with pytest.raises(InputError, match="3 columns, but this PCA has 2"):
        PCA(2).fit(X).inverse_transform(X[:, :3])
    with pytest.raises(InputError, match="n_components=100"):
        PCA().fit(scipy.sparse.eye_array(100_000))
    with pytest.raises(InputError, match="from the first batch on"):
        PCA(2).fit(low_rank(30, 1100)).partial_fit(low_rank(30, 1100))


@pytest.mark.parametrize("offset, unit", [(0, 1), (1e4, 1), (0, 1e25), (0, 1e-25)])
@pytest.mark.parametrize("noise, count", [(1.0, 4), (1.0, 30), (1e-3, 10)])
def test_many_float32_columns_keep_their_digits(noise, count, offset, unit):
    X = ((low_rank(3000, 120, noise=noise) + offset) * unit).astype("f4")
    model, truth = PCA(count).fit(X), variances(X)
    assert_allclose(model.explained_variance_, truth[:count], rtol=1e-6)
    assert_allclose(model.noise_variance_, truth[count:].mean(), rtol=1e-6)
    scores = (X - model.mean_) @ model.components_.T
    assert_allclose(model.transform(X), scores, atol=3e-6 * np.abs(scores).max(), rtol=0)


@pytest.mark.parametrize("decades", [3, 5])
def test_all_components_of_columns_in_mixed_units(decades):
    X = low_rank(500, 60, noise=1.0) * np.random.default_rng(1).permutation(
        np.logspace(0, decades, 60)
    )
    model = PCA(whiten=True).fit(X)
    assert_allclose(model.explained_variance_, variances(X), rtol=1e-8)
    assert_allclose(np.cov(model.transform(X).T), np.eye(60), atol=1e-8)
