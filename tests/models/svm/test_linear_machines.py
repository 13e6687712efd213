"""Each solver of linear machines reaches the optimum, whatever the columns' units."""

import numpy as np
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from benchmarks.data import documents
from steepest import SVC, SVR, LinearSVC


def cost(model, X, y, power=1):
    hinge = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    return model.C * (hinge**power).sum() + (model.coef_**2).sum() / 2


def lower_bound(model, y):
    """By weak duality, no model costs less than this."""
    beta, vectors = model.dual_coef_[0], model.support_vectors_
    vectors = vectors.toarray() if scipy.sparse.issparse(vectors) else vectors
    assert np.abs(beta).max() <= model.C
    assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
    w, target = beta @ (vectors - vectors.mean(axis=0)), y[model.support_]
    return beta @ target - getattr(model, "epsilon", 0) * np.abs(beta).sum() - w @ w / 2


@pytest.mark.parametrize("model", [SVC(kernel="linear"), LinearSVC()])
def test_s2_unscaled_columns(model):
    r = np.random.default_rng(0)
    Z = r.normal(size=(100, 2))
    X, y = Z * [10, 3e4] + [40, 8e4], (Z.sum(1) + r.normal(size=100) > 0) * 1
    model.fit(X, y)
    assert cost(model, X, y) == pytest.approx(42.7239, abs=1e-4)
    np.testing.assert_allclose(model.coef_[0], [0.097397, 4.5209e-05], rtol=1e-4)


KINDS = {
    "plain": lambda Z: Z,
    "timestamps": lambda Z: Z * [1, 1e-3, 1e6, 1e4] + [0, 0, 1.7e9, 0],
    "tiny": lambda Z: Z * 1e-6,
    "ties": lambda Z: np.round(Z[:, :2]),
    "collinear": lambda Z: np.c_[Z, Z * 1e4, np.ones(len(Z))],
    "float32": lambda Z: np.asfortranarray(Z + 1e3, np.float32),
    "mostly zero": lambda Z: scipy.sparse.csr_array(Z * (Z > 1) * 1e3),
    "no signal": lambda Z: Z[::-1],
}


@pytest.mark.parametrize("rows", [100, 1500, 12_000])
@pytest.mark.parametrize("kind", KINDS)
def test_there_is_no_duality_gap(kind, rows):
    r = np.random.default_rng(0)
    Z = r.normal(size=(rows, 4))
    X, signal = KINDS[kind](Z), Z.sum(axis=1) + r.normal(size=rows)
    y = (signal > 1) * 1
    bound = lower_bound(SVC(kernel="linear").fit(X, y), 2 * y - 1)
    assert cost(LinearSVC().fit(X, y), X, y) == pytest.approx(bound, rel=1e-6)
    model = SVR(kernel="linear").fit(X, signal)
    loss = np.maximum(np.abs(signal - model.predict(X)) - 0.1, 0).sum()
    assert loss + (model.coef_**2).sum() / 2 == pytest.approx(lower_bound(model, signal), rel=1e-6)


@pytest.mark.parametrize("extra", [False, True])
def test_text_has_no_duality_gap_even_beside_raw_numbers(extra):
    X, y = documents(1200, 6000, words=30)
    if extra:
        numbers = np.random.default_rng(0).normal(size=(1200, 2)) + y[:, None]
        X = scipy.sparse.hstack([X, numbers * [100, 1] + [0, 1e6]], format="csr")
    bound = lower_bound(SVC(kernel="linear").fit(X, y), 2 * y - 1)
    assert cost(LinearSVC().fit(X, y), X, y) == pytest.approx(bound, rel=1e-4)


def test_wide_dense_rows_have_no_duality_gap():
    r = np.random.default_rng(0)
    X = r.normal(5, 0.05, size=(1100, 320))
    y = (X[:, 0] + r.normal(0, 0.05, 1100) > 5) * 1
    bound = lower_bound(SVC(kernel="linear").fit(X, y), 2 * y - 1)
    assert cost(LinearSVC().fit(X, y), X, y) == pytest.approx(bound, rel=1e-5)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("columns", [80, 5000])
def test_without_an_intercept_the_objective_is_liblinears(loss, columns):
    X, y = documents(600, columns, words=8)
    y, weight = y + (np.arange(600) % 5 == 0), np.arange(600) % 3
    settings = {"loss": loss, "fit_intercept": False, "C": 0.1}
    model = LinearSVC(tol=1e-10, **settings).fit(X, y, weight)
    peer = svm.LinearSVC(tol=1e-8, max_iter=10**6, random_state=0, **settings).fit(X, y, weight)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    assert not model.intercept_.any()


@pytest.mark.parametrize("columns", [80, 5000])
def test_the_squared_hinge_has_a_free_intercept(columns):
    X, y = documents(600, columns, words=8)
    y[:200] = 1
    model = LinearSVC(loss="squared_hinge", tol=1e-12).fit(X, y)
    sign = 2 * y - 1
    pull = 2 * sign * np.maximum(1 - sign * model.decision_function(X), 0)
    np.testing.assert_allclose(pull @ X, model.coef_[0], atol=1e-4)
    assert abs(pull.sum()) < 1e-4


@pytest.mark.parametrize("columns", [80, 5000])
def test_a_fit_that_is_cut_short_says_so(columns):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not LinearSVC(max_iter=2).fit(*documents(1200, columns, words=8)).converged_


@pytest.mark.parametrize("rows", [1500, 12_000])
def test_weights_that_span_eight_decades(rows):
    r = np.random.default_rng(0)
    X = np.c_[r.normal(size=(rows, 3)) * [1, 100, 1e4], np.eye(30)[r.geometric(0.3, rows) % 30]]
    y, weight = (X[:, 0] + X[:, 3] + r.normal(size=rows) > 1) * 1, 10 ** r.uniform(-4, 4, rows)
    model = SVC(kernel="linear").fit(X, y, weight)
    primal = weight @ np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    w = model.dual_coef_[0] @ model.support_vectors_
    dual = np.abs(model.dual_coef_).sum() - w @ w / 2
    assert (np.abs(model.dual_coef_[0]) <= weight[model.support_]).all()
    assert primal + (model.coef_**2).sum() / 2 == pytest.approx(dual, rel=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("rows", [200, 1500, 12_000])
@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_a_signal_in_the_small_difference_of_two_timestamps(form, rows, loss):
    r = np.random.default_rng(0)
    start, duration = 1.7e9 + r.uniform(0, 3e8, rows), r.uniform(0, 10, rows)
    X, y = np.c_[start, start + duration], (duration + r.normal(size=rows) > 5) * 1
    rotated = np.c_[(X[:, 1] - X[:, 0]), X.sum(axis=1) - 3.7e9] / np.sqrt(2)  # The same problem
    power = 1 + (loss == "squared_hinge")
    expected = cost(LinearSVC(loss=loss).fit(rotated, y), rotated, y, power)
    model = LinearSVC(loss=loss).fit(form(X), y)
    assert cost(model, X, y, power) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("rows", [30, 150, 300])
def test_the_squared_hinge_settles_on_a_few_very_wide_rows(rows):
    X = np.random.default_rng(0).normal(size=(rows, 4100))
    sign = np.where(X[:, 0] > 0.3, 1.0, -1.0)
    model = LinearSVC(loss="squared_hinge", tol=1e-12, max_iter=200).fit(X, sign)
    pull = 2 * sign * np.maximum(1 - sign * model.decision_function(X), 0)
    np.testing.assert_allclose(pull @ X, model.coef_[0], atol=1e-4)
    assert abs(pull.sum()) < 1e-4


def test_newton_finishes_a_slow_descent_on_indicator_columns():
    r = np.random.default_rng(0)
    levels = np.minimum(r.geometric(0.25, (9000, 10)) - 1, 9)
    X = scipy.sparse.csr_array(np.eye(10)[levels].reshape(9000, 100))
    signal = X @ r.normal(size=100) + r.normal(size=9000)
    y = (signal > np.median(signal)) * 1
    bound = lower_bound(SVC(kernel="linear").fit(X, y), 2 * y - 1)
    assert cost(LinearSVC().fit(X, y), X, y) == pytest.approx(bound, rel=1e-9)
