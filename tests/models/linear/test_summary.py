"""Standard errors agree with statsmodels where they are valid, and are withheld elsewhere."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose

from steepest import GLM, LinearRegression, LogisticRegression, Ridge


@pytest.fixture(params=[300, 120_000], ids=["small", "tall"])
def data(request):
    r = np.random.default_rng(0)
    Z = r.normal(size=(request.param, 4))
    return Z * [1, 30, 0.01, 1] + [0, 100, 1, 0], Z @ [0.4, -0.3, 0.2, 0], r


def assert_agrees(summary, peer):
    errors = np.ravel(peer.bse.T)
    assert_allclose((summary.coefficients - np.ravel(peer.params.T)) / errors, 0, atol=1e-3)
    assert_allclose(summary.standard_errors, errors, rtol=1e-5)
    assert_allclose(summary.p_values, np.ravel(peer.pvalues.T), rtol=1e-2, atol=1e-12)
    bounds = peer.conf_int().reshape(-1, 2).T
    assert_allclose(([summary.lower, summary.upper] - bounds) / errors, 0, atol=1e-3)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("solver", ["auto", "newton"])
def test_least_squares(data, fit_intercept, solver):
    X, eta, r = data
    y, weight = eta + r.normal(size=len(X)), r.uniform(0.5, 2, len(X))
    design = sm.add_constant(X) if fit_intercept else X
    model = LinearRegression(fit_intercept=fit_intercept, solver=solver)
    assert_agrees(model.fit(X, y, weight).summary(), sm.WLS(y, design, weight).fit())
    summary, peer = model.fit(scipy.sparse.csr_array(X), y).summary(), sm.OLS(y, design).fit()
    assert_agrees(summary, peer)
    if solver == "auto":
        assert_allclose(summary.statistics["r_squared"], peer.rsquared)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "tweedie", "negative_binomial"])
def test_glm_with_an_offset_and_counted_rows(data, family):
    X, eta, r = data
    offset, counts = r.normal(0, 0.3, len(X)), r.integers(1, 4, len(X))
    mean, log = np.exp(eta + offset), sm.families.links.Log()
    y, peer_family = {
        "binomial": (r.random(len(X)) < mean / (1 + mean), sm.families.Binomial()),
        "poisson": (r.poisson(mean), sm.families.Poisson()),
        "gamma": (r.gamma(2, mean / 2), sm.families.Gamma(log)),
        "tweedie": (r.gamma(r.poisson(mean), 1), sm.families.Tweedie(log, 1.5)),
        "negative_binomial": (
            r.poisson(r.gamma(2, mean / 2)),
            sm.families.NegativeBinomial(alpha=0.5),
        ),
    }[family]
    summary = GLM(family, dispersion=0.5).fit(X, y, counts, offset=offset).summary()
    peer = sm.GLM(y * 1.0, sm.add_constant(X), peer_family, offset, freq_weights=counts).fit(
        tol=1e-7
    )
    assert_agrees(summary, peer)
    assert_allclose(summary.statistics["deviance"], peer.deviance, rtol=1e-8)
    if "log_likelihood" in summary.statistics:
        assert_allclose(summary.statistics["log_likelihood"], peer.llf, rtol=1e-8)


@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_and_softmax(data, classes):
    X, eta, r = data
    y = (eta[:, None] * np.arange(classes) + r.gumbel(size=(len(X), classes))).argmax(axis=1)
    summary = LogisticRegression(penalty=None).fit(X, y).summary()
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False)
    assert_agrees(summary, peer)
    assert_allclose(summary.statistics["likelihood_ratio_p_value"], peer.llr_pvalue, rtol=1e-4)


def test_exposure_is_a_log_offset():
    r = np.random.default_rng(0)
    X, years = r.normal(size=(200, 2)), r.uniform(0.1, 3, 200)
    y = r.poisson(years * np.exp(X[:, 0]))
    model = GLM("poisson").fit(X, y, exposure=years)
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), exposure=years).fit()
    assert_agrees(model.summary(), peer)
    assert_allclose(model.predict(X, exposure=years), peer.fittedvalues, rtol=1e-7)
    assert_allclose(
        model.score(X, y, exposure=years), 1 - peer.deviance / peer.family.deviance(y, y.mean())
    )


@pytest.mark.parametrize(
    "model", [LinearRegression(), GLM("poisson"), LogisticRegression(C=np.inf)], ids=repr
)
def test_only_redundant_columns_lose_their_errors(model):
    r = np.random.default_rng(0)
    X, y = pd.DataFrame(r.normal(5, 1, size=(200, 2)), columns=["a", "b"]), r.integers(0, 3, 200)
    clean = model.fit(X, y).summary()
    summary = model.fit(X.assign(twice_b=2 * X.b, one=1.0), y).summary()
    errors = dict(zip(summary.terms, summary.standard_errors, strict=True))
    for term, error in zip(clean.terms, clean.standard_errors, strict=True):
        assert_allclose(errors[term], error if term.endswith("a") else np.nan)
    assert "combination of others" in str(summary)


@pytest.mark.parametrize(
    "model, reason",
    [
        (Ridge(), "penalty"),
        (LogisticRegression(), "penalty"),
        (GLM("poisson", alpha=1), "penalty"),
        (LogisticRegression(C=np.inf, class_weight="balanced"), "class weights"),
        (LinearRegression(positive=True), "positive"),
        (LinearRegression(solver="sgd"), "descent"),
    ],
)
def test_the_reason_is_given_where_errors_are_not_valid(model, reason):
    r = np.random.default_rng(0)
    summary = model.fit(r.normal(size=(50, 2)), r.integers(0, 2, 50)).summary()
    assert np.isnan(summary.standard_errors).all()
    assert reason in str(summary)
    assert pd.DataFrame(summary.to_dict()).shape == (3, 7)


def test_errors_of_an_all_but_exact_fit(data):
    X, eta, r = data
    y = eta + r.normal(0, 1e-7, len(X))
    peer = sm.OLS(y, sm.add_constant(X)).fit(method="qr")
    assert_allclose(LinearRegression().fit(X, y).summary().standard_errors, peer.bse, rtol=1e-5)
