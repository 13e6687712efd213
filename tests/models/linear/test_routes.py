"""The fast routes give what the plain ones do."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import steepest
from steepest.core.engine.memory import MemoryRows
from steepest.models.linear import passes
from steepest.models.linear.cost import Average, LinearCost
from steepest.models.linear.families import Bernoulli, Binomial, Poisson, Softmax

LAYOUTS = {
    "rows": np.asarray,
    "columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "sparse": lambda X: sparse.csr_array(X * (X > 0.5)),
}
TARGETS = {
    "bernoulli": (Bernoulli(), lambda r, n: r.integers(2, size=n)),
    "binomial": (Binomial(), lambda r, n: r.random(n)),
    "poisson": (Poisson(), lambda r, n: r.poisson(2, n).astype(float)),
    "softmax": (Softmax(11), lambda r, n: r.integers(11, size=n)),
}


def both_ways(monkeypatch, compute):
    results = []
    for fuses in (True, False):
        monkeypatch.setattr(passes, "_gains_by_fusing", lambda *_, fuses=fuses: fuses)
        results.append(compute())
    return results


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("width", "weighted", "size"), [(3, False, 30.0), (13, True, 1.0), (8, False, 1.0)]
)
def test_the_fused_pass_equals_the_families(monkeypatch, layout, target, width, weighted, size):
    r, (family, draw), count = np.random.default_rng(0), TARGETS[target], 333
    columns = {"y": draw(r, count)}
    if weighted:
        columns["weight"] = r.random(count)
        if family.outputs == 1:
            columns["offset"] = r.normal(size=count)
    rows = MemoryRows(LAYOUTS[layout](r.normal(size=(count, width))), columns)
    cost = LinearCost(rows, family, Average.of(rows, family), 0.0, r.normal(size=width), True)
    point, vector = size * r.normal(size=cost.size), r.normal(size=cost.size)

    def compute():
        return *cost.evaluate(point), cost.hessian_times(cost.curved_rows(point), vector)

    for fused, plain in zip(*both_ways(monkeypatch, compute), strict=True):
        np.testing.assert_allclose(fused, plain, rtol=1e-11, atol=1e-12 * np.abs(plain).max())


@pytest.mark.parametrize("size", [0.0, 1.0])
def test_the_softmax_hessian_is_the_change_of_gradient(size):
    r, family = np.random.default_rng(0), Softmax(4)
    rows = MemoryRows(r.normal(size=(90, 5)), {"y": r.integers(4, size=90), "weight": r.random(90)})
    cost = LinearCost(rows, family, Average.of(rows, family), 0.1, r.normal(size=5), True)
    point = cost.point_of(size * r.normal(size=(4, 5)), r.normal(size=4))
    step = r.normal(size=cost.shape)
    step = 1e-5 * (step - step.mean(axis=0)).ravel()
    change = (cost.evaluate(point + step)[1] - cost.evaluate(point - step)[1]) / 2
    np.testing.assert_allclose(cost.hessian(point) @ step, change, atol=1e-13)


@pytest.mark.parametrize("cell", [np.nan, np.inf])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_fused_pass_names_a_bad_cell(cell, classes):
    X = np.random.default_rng(0).normal(size=(4001, 50))
    X[4000, 9] = cell
    with pytest.raises(steepest.InputError, match="row 4000, column 9"):
        steepest.LogisticRegression().fit(X, np.arange(4001) % classes)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_wider_than_tall_reaches_the_optimum(classes, fit_intercept):
    r = np.random.default_rng(0)
    X, y, weight = r.normal(size=(60, 1000)), np.arange(60) % classes, r.random(60) + 0.1
    X[1], X[:, 5] = X[0], 0.0
    ours = steepest.LogisticRegression(fit_intercept=fit_intercept).fit(X, y, weight)
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12)
    peer.set_params(fit_intercept=fit_intercept).fit(X, y, weight)
    assert ours.converged_
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)


def test_a_wide_bayesian_fit_equals_the_closed_form():
    r = np.random.default_rng(0)
    X = r.normal(size=(50, 300))
    y = X[:, :30].sum(axis=1) + r.normal(size=50)
    model = steepest.BayesianRidge().fit(X, y)
    centred = X - X.mean(axis=0)
    kernel = centred @ centred.T + model.lambda_ / model.alpha_ * np.eye(50)
    expected = centred.T @ np.linalg.solve(kernel, y - y.mean())
    np.testing.assert_allclose(model.coef_, expected, atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_scores_of_many_rows_equal_the_product(layout):
    r = np.random.default_rng(0)
    X = LAYOUTS[layout](r.normal(size=(9001, 9)))
    model = steepest.LogisticRegression().fit(X[:50], np.arange(50) % 6)
    expected = X @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-12)
    assert (model.predict(X) == expected.argmax(axis=1)).all()


@pytest.mark.parametrize("has_a_total", [False, True])
def test_a_coarse_sample_still_leads_to_the_optimum(has_a_total):
    r = np.random.default_rng(0)
    X = r.normal(size=(12_000, 100))
    if has_a_total:  # Barely correlated with any one column, yet nearly redundant
        X[:, 0] = X[:, 1:].sum(axis=1) / 10 + 0.01 * X[:, 0]
    y = X[:, :9].sum(axis=1) / 3 + r.logistic(size=len(X)) > 0
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(steepest.LogisticRegression().fit(X, y).coef_, peer.coef_, atol=2e-5)
