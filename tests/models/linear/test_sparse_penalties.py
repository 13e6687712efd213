"""L1 penalties meet the conditions of an optimum, and agree with scikit-learn."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.base import clone

from steepest import GLM, ElasticNet, Lasso, LogisticRegression, enet_path, lasso_path

SHAPES = [(200, 8), (2000, 150), (60, 700), (700, 3000)]
forms = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])


def problem(rows, columns):
    r = np.random.default_rng(rows)
    X = r.normal(1, 1, (rows, columns)) * (
        r.random((rows, columns)) < (0.7 if columns < 1000 else 0.02)
    )
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    signal = X @ (r.normal(size=(columns, 3)) * (r.random((columns, 1)) < 0.6))
    return X, (signal - signal.mean(axis=0)) / signal.std(axis=0), r.uniform(0.5, 2, rows), r


def assert_optimal(X, residual, coef, lasso, ridge, intercept=True, positive=False):
    """The KKT conditions. `residual` is the weighted mean loss's slope in each row's eta."""
    slope = residual.T @ X + ridge * coef
    used = coef != 0
    assert used.any()
    assert_allclose(slope[used], -lasso * np.sign(coef[used]), atol=1e-3 * lasso)
    assert ((-slope if positive else np.abs(slope))[~used] <= 1.001 * lasso).all()
    if intercept:
        assert_allclose(residual.sum(axis=0), 0, atol=1e-3 * lasso)


@forms
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "settings",
    [{"l1_ratio": 1}, {"fit_intercept": False}, {"l1_ratio": 0.9, "positive": True}],
    ids=str,
)
def test_least_squares(form, shape, settings):
    X, signal, weight, r = problem(*shape)
    y = 3 + signal[:, 0] + r.normal(size=len(X))
    model = ElasticNet(0.003, **settings).fit(form(X), y, weight)
    residual = (model.predict(X) - y) * weight / weight.sum()
    lasso = 0.003 * model.l1_ratio
    assert_optimal(
        X, residual, model.coef_, lasso, 0.003 - lasso, model.fit_intercept, model.positive
    )
    assert model.dual_gap_ < 1e-4
    assert (model.coef_ >= 0).all() == model.positive


@forms
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes, l1_ratio", [(2, 1), (2, 0.3), (3, 1), (3, 0.1)])
def test_logistic_and_softmax(form, shape, classes, l1_ratio):
    X, signal, weight, r = problem(*shape)
    y = (signal + r.gumbel(size=signal.shape))[:, :classes].argmax(axis=1)
    model = LogisticRegression(l1_ratio=l1_ratio).fit(form(X), y, weight)
    residual = (model.predict_proba(X) - np.eye(classes)[y]) * weight[:, None]
    assert_optimal(X, residual[:, -len(model.coef_) :], model.coef_, l1_ratio, 1 - l1_ratio)


@pytest.mark.parametrize("shape", SHAPES[:3])
@pytest.mark.parametrize("family, power", [("gaussian", 1), ("poisson", 1), ("gamma", 2)])
def test_glm(shape, family, power):
    X, signal, _, r = problem(*shape)
    y = r.gamma(2, np.exp(signal[:, 0] / 2))
    model = GLM(family, alpha=0.02, l1_ratio=0.8).fit(X, y)
    mean = model.predict(X)
    assert_optimal(X, (mean - y) * mean ** (1 - power) / len(y), model.coef_, 0.016, 0.004)


@pytest.mark.parametrize("shape", [(200, 8), (60, 700)])
@pytest.mark.parametrize("ours", [lasso_path, enet_path])
def test_paths_agree_with_scikit_learn(shape, ours):
    X, signal, _, _ = problem(*shape)
    X = X[:, 1:]
    alphas, coefs, _ = ours(X, signal[:, 0], alphas=12, eps=0.03)
    peer = getattr(linear_model, ours.__name__)(
        X, signal[:, 0], alphas=12, eps=0.03, tol=1e-12, max_iter=10**5
    )
    assert_allclose(alphas, peer[0])
    assert_allclose(coefs, peer[1], atol=1e-6)


def test_raw_columns_that_are_nearly_copies():
    r = np.random.default_rng(0)
    x = r.uniform(1990, 2020, 300)
    X = np.c_[x, x**2, x**2, 1.7e12 + r.normal(0, 1e6, 300), np.ones(300), r.normal(0, 1e-3, 300)]
    y = (x - 2005) ** 2 + 1e4 * X[:, -1] + r.normal(size=300)
    model = Lasso(1e-4).fit(X, y)
    assert_allclose(model.coef_[[0, 5]], [-4010, 1e4], rtol=0.03)
    assert model.score(X, y) > 0.999


def test_several_targets_and_added_rows():
    X, signal, weight, _ = problem(300, 6)
    whole, parts = Lasso(0.05).fit(X, signal, weight), Lasso(0.05)
    for rows in np.split(np.arange(300), [1, 120]):
        parts.partial_fit(X[rows], signal[rows], weight[rows])
    assert_allclose(parts.coef_, whole.coef_, atol=1e-6)
    assert_allclose(clone(whole).fit(X, signal[:, 2], weight).coef_, whole.coef_[2], atol=1e-6)


@pytest.mark.parametrize("shape", [(8, 40), (200, 40), (3000, 130)])
@pytest.mark.parametrize("seed", range(4))
def test_correlated_columns_in_wildly_mixed_units(shape, seed):
    r = np.random.default_rng(seed)
    Z = r.normal(size=shape) / 200 + r.normal(size=(shape[0], 1))
    X, y = Z * 10.0 ** r.integers(-6, 7, shape[1]), Z[:, 0] + r.normal(size=shape[0])
    model = Lasso(0.01).fit(X, y)
    slope = (model.predict(X) - y) @ (X - X.mean(axis=0)) / len(y)
    excess = np.where(model.coef_, slope + 0.01 * np.sign(model.coef_), (abs(slope) - 0.01).clip(0))
    assert_allclose(excess / X.std(axis=0), 0, atol=1e-6)
