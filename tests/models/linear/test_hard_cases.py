"""Ordinary inputs on which default settings often go wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from steepest import GLM, LinearRegression, LogisticRegression, Ridge
from steepest.models.linear.separation import SeparationWarning


@pytest.fixture
def r():
    return np.random.default_rng(0)


def theta(model):
    return np.append(model.intercept_, model.coef_)


# Many copies of the rows have the same answer, and take the path for large inputs
copies = pytest.mark.parametrize("copies", [1, 2000])
layouts = pytest.mark.parametrize("layout", [np.array, np.asfortranarray, scipy.sparse.csr_array])


def repeated(X, y, copies, layout=np.array):
    return layout(np.tile(X, (copies, 1))), np.tile(y, copies)


@copies
@layouts
def test_small_column_beside_timestamps(r, copies, layout):
    X = np.c_[1.7e9 + r.uniform(0, 3e7, 100), r.integers(0, 2, 100)]
    y = 1e-7 * (X[:, 0] - 1.7e9) + 5 * X[:, 1] + r.normal(0, 0.1, 100)
    model = LinearRegression().fit(*repeated(X, y, copies, layout))
    assert_allclose(theta(model), [-170.447, 1.00258e-07, 4.98613], rtol=1e-5)


@copies
@layouts
def test_millisecond_timestamps(r, copies, layout):
    x = 1.7e12 + 6e4 * np.arange(60.0)
    y = 20 + 0.5 * np.arange(60.0) + r.normal(0, 0.1, 60)
    model = LinearRegression().fit(*repeated(x[:, None], y, copies, layout))
    assert_allclose(theta(model), [-1.41929e07, 8.34878e-06], rtol=1e-5)


@copies
@layouts
def test_full_one_hot_block_gives_the_shortest_answer(r, copies, layout):
    k = np.arange(90) % 3
    X = np.c_[np.eye(3)[k], r.normal(size=90)]
    model = LinearRegression().fit(*repeated(X, 2.0 * k + X[:, 3], copies, layout))
    assert_allclose(model.coef_, [-2, 0, 2, 1], atol=1e-10)


@copies
@layouts
def test_mostly_zero_columns_in_mixed_units(r, copies, layout):
    X = (r.random((200, 20)) < 0.3) * r.random((200, 20)) * np.logspace(0, 5, 20)
    w = 1 / np.logspace(0, 5, 20)
    assert_allclose(LinearRegression().fit(*repeated(X, X @ w, copies, layout)).coef_, w, rtol=1e-9)


@pytest.mark.parametrize("solver", ["gd", "sgd", "minibatch"])
def test_descent_on_raw_houses(r, solver):
    X = np.c_[r.uniform(800, 4000, 50), r.integers(1, 6, 50)]
    model = LinearRegression(solver=solver).fit(X, 9e4 + 140 * X[:, 0] + 8e3 * X[:, 1])
    assert_allclose(theta(model), [90000, 140, 8000], rtol=1e-4)
    assert model.converged_


@copies
@layouts
def test_logistic_on_unscaled_columns(r, copies, layout):
    Z = r.normal(size=(400, 5))
    X = Z * [12, 3e4, 0.1, 80, 1e5] + [45, 7e4, 0.3, 680, 3e5]
    y = (r.random(400) < 1 / (1 + np.exp(-Z @ [1, -1, 1, -1, 0.5]))) * 1
    model = LogisticRegression(C=1 / copies).fit(*repeated(X, y, copies, layout))
    expected = [3.7049, 0.067209, -2.5092e-05, 2.9498, -0.010715, 4.7433e-06]
    assert_allclose(theta(model), expected, rtol=5e-5)


@pytest.mark.parametrize("model", [LogisticRegression(C=np.inf), GLM("binomial")], ids=repr)
@copies
def test_complete_separation_is_named(model, copies):
    x = np.arange(10.0)[:, None]
    with pytest.warns(SeparationWarning, match=r"no finite maximum.*'x0' \(\+inf\)"):
        model.fit(*repeated(x, (x[:, 0] > 4) * 1, copies))
    assert_allclose(model.predict(x), x[:, 0] > 4, atol=1e-6)
    assert not model.converged_
    assert np.isnan(model.summary().p_values).all()
    assert "Separation" in str(model.summary())


def test_quasi_separation_names_the_column():
    X = pd.DataFrame({"treated": np.r_[np.zeros(40), np.ones(10)]})
    y = np.r_[np.arange(40) % 2, np.ones(10)]
    with pytest.warns(SeparationWarning, match=r"'treated' \(\+inf\)"):
        summary = GLM("binomial").fit(X, y).summary()
    assert_allclose(summary.statistics["likelihood_ratio_p_value"], 0.000577, rtol=1e-3)
    assert_allclose(GLM("binomial", firth=True).fit(X, y).coef_, np.log(21), rtol=1e-7)


@pytest.mark.parametrize("rows", [300, 300_000])
@pytest.mark.parametrize("kind", ["binary", "softmax", "poisson"])
def test_a_rare_column_that_separates_is_named_alone(r, rows, kind):
    X = np.c_[r.normal(size=(rows, 3)), np.arange(rows) < 4]
    y = r.integers(0, 2 if kind == "binary" else 3, rows) * (X[:, 3] == 0)
    model = GLM("poisson") if kind == "poisson" else LogisticRegression(C=np.inf)
    with pytest.warns(SeparationWarning, match=r"limit: 'x3'( \(-inf\))?\. "):
        model.fit(X, y)


@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e9])
def test_a_far_row_on_the_right_side_is_not_separation(r, outlier):
    x = r.normal(size=(300, 1))
    y = x[:, 0] + r.logistic(size=300) > 0
    with_it = LogisticRegression(C=np.inf).fit(np.r_[x, [[outlier]]], np.r_[y, True])
    assert_allclose(theta(with_it), theta(LogisticRegression(C=np.inf).fit(x, y)), rtol=1e-7)


def test_poisson_on_a_column_in_the_thousands(r):
    X = r.uniform(0, 5000, (100, 1))
    model = GLM("poisson", alpha=1).fit(X, r.poisson(np.exp(1 + 6e-4 * X[:, 0])))
    assert_allclose(theta(model), [1.04637, 0.000601721], rtol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"k": pd.Categorical(list("pqrs") * 4)}),
        pd.DataFrame({"k": list("pqrs") * 4}),
        pl.DataFrame({"k": list("pqrs") * 4}, schema={"k": pl.Categorical}),
        pl.DataFrame({"k": ["p", "q", "r", None] * 4}),
    ],
)
def test_one_categorical_column_gives_the_group_means(X, family):
    model = GLM(family).fit(X, np.arange(1.0, 17))
    assert_allclose(model.predict(X), [7, 8, 9, 10] * 4)
    assert model.summary().terms[:3] == ["intercept", "k=q", "k=r"]


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-9)], ids=repr)
def test_an_unseen_category_gets_the_average_effect(model):
    model.fit(pl.DataFrame({"k": list("pqrs") * 4}), np.arange(1.0, 17))
    assert_allclose(model.predict(pd.DataFrame({"k": ["new", "s"]})), [8.5, 10], rtol=1e-6)


def test_gamma_means_are_positive(r):
    x = r.normal(size=100)
    model = GLM("gamma").fit(x[:, None], r.gamma(2, np.exp(1 + x) / 2))
    assert_allclose(model.predict([[2.5]]), 30.74, atol=0.005)


def test_negative_binomial_on_year_and_income(r):
    X = np.c_[r.integers(2000, 2025, 200), r.uniform(2e4, 2e5, 200)]
    y = r.negative_binomial(2, 2 / (2 + np.exp(0.05 * (X[:, 0] - 2000) + 1e-5 * X[:, 1])))
    model = GLM("negative_binomial").fit(X, y)
    assert_allclose([*model.coef_, model.dispersion_], [0.05411, 1.105e-05, 0.5389], rtol=5e-4)
    assert_allclose(model.summary().statistics["log_likelihood"], -566.74, atol=0.005)


def test_negative_binomial_on_narrow_counts_is_poisson(r):
    X, y = r.normal(size=(200, 2)), r.binomial(4, 0.5, 200)
    model = GLM("negative_binomial").fit(X, y)
    assert model.dispersion_ == 0
    assert_allclose(theta(model), theta(GLM("poisson").fit(X, y)))


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_rarer_than_the_fold_count(r):
    y = np.repeat([0, 1, 2], [30, 30, 3])
    X = r.normal(size=(63, 2)) + 2 * y[:, None]
    losses = [
        log_loss(
            y[test],
            LogisticRegression().fit(X[fit], y[fit]).predict_proba(X[test]),
            labels=[0, 1, 2],
        )
        for fit, test in StratifiedKFold(5).split(X, y)
    ]
    assert_allclose(losses, [0.248, 0.243, 0.222, 0.498, 0.36], atol=6e-4)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma", "tweedie", "negative_binomial"])
@pytest.mark.parametrize("solver", ["auto", "newton", "gd"])
def test_a_constant_target(r, family, solver):
    X = r.normal(size=(30, 2))
    model = GLM(family, solver=solver).fit(X, np.full(30, 7.0))
    assert_allclose(model.predict(X), 7)


@copies
def test_float32_columns_that_add_up_are_redundant(r, copies):
    X = r.normal(size=(100, 2)).astype("f4")
    X = np.c_[X, X.sum(axis=1), np.full(100, 0.1, "f4")]
    y = X[:, 0] + r.normal(size=100)
    exact = X[:, :2].astype(float) @ [[1, 0, 1, 0], [0, 1, 1, 0]]
    shortest = np.linalg.lstsq(exact - exact.mean(axis=0), y - y.mean())[0]
    assert_allclose(LinearRegression().fit(*repeated(X, y, copies)).coef_, shortest, atol=1e-6)


def test_a_repeated_far_column_among_many_in_a_sparse_matrix(r):
    X = r.normal(size=(200, 130)) + 10.0 ** r.integers(0, 6, 130)
    X[:, 7] = X[:, 0] = 1e5 + r.normal(size=200)
    y = r.normal(size=200)
    shortest = np.linalg.lstsq(X - X.mean(axis=0), y)[0]
    assert_allclose(LinearRegression().fit(scipy.sparse.csr_array(X), y).coef_, shortest, atol=1e-6)
