"""The course's solvers take the course's steps, and more rows can be added to a fit."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from steepest import GLM, InputError, LinearRegression, LogisticRegression, Ridge


@pytest.fixture
def data():
    r = np.random.default_rng(0)
    X = r.normal(size=(60, 3)) * (r.random((60, 3)) < 0.6)
    return X, X @ [1, -1, 0.5] + r.normal(size=60)


def test_plain_newton_steps(data):
    X, y = data[0], data[1] > 0
    design, theta = np.c_[np.ones(60), X], np.zeros(4)
    for step in LogisticRegression(C=np.inf, solver="newton").fit(X, y).history_.parameters:
        assert_allclose(step, theta, atol=1e-12)
        p = expit(design @ theta)
        theta = theta - np.linalg.solve(design.T * (p * (1 - p)) @ design, design.T @ (p - y))


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("size", [1, 8])
def test_the_lms_rule(data, layout, size):
    X, y = data
    design, theta = np.c_[np.ones(60), X], np.zeros(4)
    order = np.random.default_rng(5).permutation(60)
    for rows in np.split(order, range(size, 60, size)):
        gradient = design[rows].T @ (design[rows] @ theta - y[rows]) / size
        # One pass applies the penalty once in all
        theta -= 0.05 * (gradient + 3 / size / np.ceil(60 / size) * np.r_[0, theta[1:]])
    settings = {"learning_rate": 0.05, "batch_size": size, "max_iter": 1, "tol": 0}
    model = Ridge(3, solver="minibatch", random_state=5, **settings).fit(layout(X), y)
    assert_allclose(model.history_.parameters[1], theta)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        *(GLM(f, dispersion=0.7) for f in ["poisson", "gamma", "tweedie", "negative_binomial"]),
    ],
    ids=repr,
)
def test_compiled_slopes_equal_the_families_own(data, model):
    X, y = data[0], 1 + np.digitize(data[1], [-1, 1])
    model.set_params(learning_rate=0.05, max_iter=5, tol=0, batch_size=60)
    whole, batch = (clone(model).set_params(solver=s).fit(X, y) for s in ("minibatch", "gd"))
    assert_allclose(whole.history_.parameters, batch.history_.parameters, atol=1e-12)


@pytest.mark.parametrize("solver", ["gd", "sgd", "minibatch"])
@pytest.mark.parametrize(
    "model", [LinearRegression(), LogisticRegression(), GLM("poisson")], ids=repr
)
def test_a_rate_that_diverges_is_an_error(data, model, solver):
    model.set_params(solver=solver, learning_rate=0.1, max_iter=200)
    with pytest.raises(InputError, match=r"diverges with learning_rate=0\.1"):
        model.fit(1000 + 300 * data[0], data[1] > 0)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("solver", ["auto", "newton", "gd", "sgd"])
def test_stopping_early_is_said(data, solver):
    with pytest.warns(ConvergenceWarning, match="not converged after 1 steps"):
        model = LogisticRegression(solver=solver, max_iter=1).fit(data[0], data[1] > 0)
    assert not model.converged_


@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(5), Ridge(fit_intercept=False), GLM(alpha=0.1)], ids=repr
)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_least_squares_in_parts_equals_one_fit(model, start):
    r = np.random.default_rng(0)
    x = np.sort(r.uniform(-9, -3, 30_000))
    X, y, weight = (
        x[:, None] ** np.arange(1, 6),
        np.sin(x) + r.normal(size=30_000),
        r.random(30_000),
    )
    whole, parts = clone(model).fit(X, y, weight), clone(model)
    for rows in np.split(np.arange(30_000), [20_000, 20_001, 20_050]):
        getattr(parts, "partial_fit" if rows[0] else start)(X[rows], y[rows], weight[rows])
    assert_allclose(parts.coef_, whole.coef_, rtol=1e-7)
    assert_allclose(parts.summary().standard_errors, whole.summary().standard_errors, rtol=1e-7)


@pytest.mark.parametrize("size", [1, 50, 1000])
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(solver="sgd"),
        Ridge(solver="minibatch"),
        LogisticRegression(),
        GLM("poisson"),
    ],
    ids=repr,
)
def test_a_stream_of_raw_rows_approaches_the_optimum(model, size):
    r = np.random.default_rng(0)
    Z = r.normal(size=(3000, 3))
    X, y = Z * [1, 1000, 0.01] + [0, 5e4, 1], (Z @ [1, -1, 1] + r.logistic(size=3000) > 0) * 1
    model = clone(model)
    classes = {"classes": [0, 1]} if isinstance(model, LogisticRegression) else {}
    for start in range(0, 3000, size):
        model.partial_fit(X[start : start + size], y[start : start + size], **classes)
    best = clone(model).set_params(solver="auto").fit(X, y)
    assert model.score(X, y) > best.score(X, y) - 0.04
