"""Bayesian ridge agrees with scikit-learn, and its uncertainty is honest in any units."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import linear_model

from steepest import BayesianRidge


def problem(rows, columns):
    r = np.random.default_rng(0)
    X = r.normal(1, 1, (rows, columns))
    return X, X @ r.normal(size=columns) + r.normal(0, 3, rows)


@pytest.mark.parametrize("shape", [(50, 4), (30_000, 6), (20, 30)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_agrees_with_scikit_learn(shape, fit_intercept):
    X, y = problem(*shape)
    settings = {"fit_intercept": fit_intercept, "compute_score": True, "max_iter": 10_000}
    ours = BayesianRidge(**settings).fit(X, y)
    peer = linear_model.BayesianRidge(tol=1e-12, **settings).fit(X, y)
    for name in ("coef_", "intercept_", "alpha_", "lambda_", "sigma_"):
        assert_allclose(getattr(ours, name), getattr(peer, name), rtol=1e-4, atol=1e-8)
    assert_allclose(ours.scores_[-1], peer.scores_[-1])
    new = 2 * X[:5] + 1
    expected = peer.predict(new, return_std=True)
    assert_allclose(ours.predict(scipy.sparse.csr_array(new), return_std=True), expected, rtol=1e-4)


@pytest.mark.parametrize("x_unit, y_unit", [(1, 1e-6), (1e8, 1), (1e-6, 1e6)])
def test_units_do_not_matter(x_unit, y_unit):
    X, y = problem(100, 4)
    plain = BayesianRidge().fit(X, y).predict(X, return_std=True)
    scaled = BayesianRidge().fit(X * x_unit, y * y_unit).predict(X * x_unit, return_std=True)
    assert_allclose(np.array(scaled) / y_unit, plain, atol=1e-4)


def test_a_large_column_does_not_silence_a_small_one():
    X, y = problem(2000, 3)
    X *= [1e5, 1, 1e-2]
    mean, spread = BayesianRidge().fit(X[:500], y[:500]).predict(X[500:], return_std=True)
    assert np.mean(np.abs(y[500:] - mean) < 1.645 * spread) == pytest.approx(0.9, abs=0.03)
    assert spread.mean() == pytest.approx(3, rel=0.1)


def test_added_rows_equal_one_fit():
    X, y = problem(100, 4)
    parts = BayesianRidge().fit(X[:2], y[:2]).partial_fit(X[2:], y[2:])
    assert_allclose(parts.sigma_, BayesianRidge().fit(X, y).sigma_, rtol=1e-6)


def test_constant_and_repeated_columns_change_little():
    X, y = problem(3000, 5)
    padded = np.c_[X[:, :2], np.ones(3000), X[:, 2:], X[:, 0]]
    assert_allclose(
        BayesianRidge().fit(padded, y).predict(padded),
        BayesianRidge().fit(X, y).predict(X),
        atol=0.02,
    )
