"""Every route, whatever the shape and storage, reaches the optimum that a peer finds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import linear_model

from steepest import GLM, LinearRegression, LogisticRegression, Ridge
from steepest.models.linear.least_squares import ridge_path

EXACT = {"solver": "newton-cholesky", "tol": 1e-12, "max_iter": 200}
FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32": lambda X: X.astype("f4"),
    "csr": scipy.sparse.csr_array,
    "csc float32": lambda X: scipy.sparse.csc_matrix(X.astype("f4")),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
}


def problem(rows, columns, density=0.6):
    r = np.random.default_rng(rows + columns)
    X = (r.normal(1, 1, (rows, columns)) * (r.random((rows, columns)) < density)).astype("f4")
    signal = X @ r.normal(size=(columns, 3))
    signal = (signal - signal.mean(axis=0)) / signal.std(axis=0)
    return X.astype("f8"), signal, r.uniform(0.2, 3, rows), r


def pairs(signal, r, **shared):
    """Our model, the peer's, and a target for them."""
    noisy, mean = signal + r.gumbel(size=signal.shape), np.exp(signal[:, 0] / 2)
    logistic = (
        LogisticRegression(C=0.5, **shared),
        linear_model.LogisticRegression(C=0.5, **EXACT, **shared),
    )
    yield Ridge(2, **shared), linear_model.Ridge(2, solver="svd", **shared), noisy[:, 0]
    yield *logistic, noisy[:, 0] > noisy[:, 1]
    yield *logistic, noisy.argmax(axis=1)
    amounts = r.gamma(3, mean / 3)
    for power, y in [(1, r.poisson(mean)), (1.5, r.poisson(mean) * amounts), (2, amounts)]:
        peer = linear_model.TweedieRegressor(power=power, alpha=0.01, **EXACT, **shared)
        yield GLM("tweedie", power=power, alpha=0.01, **shared), peer, y


def assert_same_fit(ours, peer, atol=2e-6):
    assert_allclose(ours.coef_, peer.coef_, atol=atol)
    assert_allclose(ours.intercept_, peer.intercept_, atol=10 * atol)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(150, 5), (45_000, 11)])
def test_forms_of_input(form, shape):
    X, signal, weight, r = problem(*shape)
    given = FORMS[form](X)
    for ours, peer, y in pairs(signal, r):
        assert_same_fit(ours.fit(given, y, weight), peer.fit(X, y, weight))
        method = "predict_proba" if hasattr(peer, "predict_proba") else "predict"
        assert_allclose(getattr(ours, method)(given), getattr(peer, method)(X), atol=1e-4)


@pytest.mark.parametrize("form", ["rows", "csr"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(80, 3), (60, 300), (900, 320)])
def test_shapes(form, fit_intercept, shape):
    X, signal, _, r = problem(*shape, density=0.6 if shape[1] < 10 else 0.05)
    for ours, peer, y in pairs(signal, r, fit_intercept=fit_intercept):
        assert_same_fit(ours.fit(FORMS[form](X), y), peer.fit(X, y), atol=1e-5)


@pytest.mark.parametrize(
    "solver, atol", [("newton", 1e-8), ("gd", 1e-5), ("sgd", 1e-2), ("minibatch", 1e-2)]
)
@pytest.mark.parametrize("form", ["rows", "csr"])
def test_the_courses_solvers(solver, atol, form):
    X, signal, weight, r = problem(400, 4)
    for ours, peer, y in pairs(signal, r):
        ours.set_params(solver=solver).fit(FORMS[form](X), y, weight)
        assert_same_fit(ours, peer.fit(X, y, weight), atol)
        assert (np.diff(ours.history_.cost) < 1e-12).all()
        assert_allclose(ours.history_.parameters[-1][..., 1:].ravel(), ours.coef_.ravel())


def test_too_wide_to_factorise():
    X = scipy.sparse.random_array((1500, 8000), density=0.003, rng=0, format="csr")
    r = np.random.default_rng(0)
    y = X @ r.normal(size=8000) + r.normal(size=1500)
    peer = linear_model.Ridge(solver="sparse_cg", tol=1e-12)
    assert_same_fit(Ridge().fit(X, y), peer.fit(X, y))
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12)
    for labels in (y > 0, np.digitize(y, [-1, 1])):
        assert_same_fit(LogisticRegression().fit(X, labels), peer.fit(X, labels), atol=2e-5)


@pytest.mark.parametrize("shape", [(8, 20), (30, 200), (3000, 40)])
def test_the_shortest_of_many_exact_answers(shape):
    X, signal, weight, _ = problem(*shape)
    X[:, 0], X[:, 1], X[-1] = 3 * X[:, 2] - X[:, 3], 5.0, X[0]
    X[-1, :2] = X[0, :2]
    peer = linear_model.LinearRegression().fit(X, signal, weight)
    assert_same_fit(LinearRegression().fit(X, signal, weight), peer, atol=1e-9)


def test_positive_coefficients_and_an_alpha_for_each_target():
    X, signal, weight, _ = problem(100, 6)
    for name, settings in [
        ("LinearRegression", {"positive": True}),
        ("Ridge", {"alpha": np.array([0, 5, 50.0])}),
    ]:
        ours = {"LinearRegression": LinearRegression, "Ridge": Ridge}[name](**settings)
        peer = getattr(linear_model, name)(**settings)
        assert_same_fit(ours.fit(X, signal, weight), peer.fit(X, signal, weight))


@pytest.mark.parametrize("shape", [(3000, 20), (40, 150)])
def test_ridge_path(shape):
    X, signal, weight, _ = problem(*shape)
    alphas = [1, 100, 0.01]
    for alpha, coef, intercept in zip(
        alphas, *ridge_path(X, signal[:, 0], alphas, weight), strict=True
    ):
        peer = linear_model.Ridge(alpha).fit(X, signal[:, 0], weight)
        assert_allclose(
            np.append(coef, intercept), np.append(peer.coef_, peer.intercept_), atol=1e-8
        )


@pytest.mark.parametrize(
    "trap", ["rare column", "rare class", "sorted", "heavy tails", "heavy weights"]
)
def test_a_misleading_sample_does_not_change_the_answer(trap):
    r = np.random.default_rng(0)
    X, weight = r.normal(size=(120_000, 6)), None
    if trap == "rare column":
        X[:, :2] = r.random((120_000, 2)) < [1e-4, 1e-3]
    elif trap == "heavy tails":
        X[:, 0] = r.standard_cauchy(120_000) ** 2
    elif trap == "heavy weights":
        weight = r.lognormal(0, 3, 120_000)
    y = r.random(120_000) < expit(X[:, 1:].sum(axis=1) - 11 * (trap == "rare class"))
    if trap == "sorted":
        X, y = X[np.argsort(y)], np.sort(y)
    peer = linear_model.LogisticRegression(**EXACT).fit(X, y, weight)
    assert_same_fit(LogisticRegression().fit(X, y, weight), peer, atol=2e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0, 2: 0.5}])
def test_class_weights(class_weight):
    X, signal, weight, _ = problem(200, 4)
    y = np.digitize(signal[:, 0], [-1, 0])
    peer = linear_model.LogisticRegression(class_weight=class_weight, **EXACT).fit(X, y, weight)
    assert_same_fit(LogisticRegression(class_weight=class_weight).fit(X, y, weight), peer)


def test_a_warm_start_reaches_the_same_optimum_sooner():
    X, signal, _, _ = problem(300, 5)
    y = signal.argmax(axis=1)
    warm = LogisticRegression(warm_start=True).fit(X, y).set_params(C=1.2).fit(X, y)
    cold = LogisticRegression(C=1.2).fit(X, y)
    assert_same_fit(warm, cold)
    assert warm.n_iter_ < cold.n_iter_
