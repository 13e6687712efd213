"""Discriminant analysis agrees with scikit-learn where that works, and is right where it fails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import discriminant_analysis as peer
from sklearn.datasets import load_wine

from steepest import InputError
from steepest import LinearDiscriminantAnalysis as LDA
from steepest import QuadraticDiscriminantAnalysis as QDA

both = pytest.mark.parametrize("kind", [LDA, QDA])


def clouds(rows=300, columns=4, classes=3, gap=1.0):
    r = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return r.normal(size=(rows, columns)) + gap * r.normal(size=(classes, columns))[y], y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("priors", [False, True])
@pytest.mark.parametrize(
    "settings", [("svd", None), ("lsqr", None), ("lsqr", 0.3), ("lsqr", "auto"), ("eigen", "auto")]
)
def test_linear_agrees_with_the_peer(classes, priors, settings):
    X, y = load_wine(return_X_y=True)
    priors = np.full(classes, 1 / classes) if priors else None
    ours, theirs = (
        kind(*settings, priors, store_covariance=True).fit(X, y % classes)
        for kind in (LDA, peer.LinearDiscriminantAnalysis)
    )
    names = ["coef_", "intercept_", "means_", "priors_"]
    if priors is None or settings[0] != "svd":  # Otherwise the peer reports one that it did not use
        names.append("covariance_")
    for name in names:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), rtol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


def test_transform_agrees_with_the_peer_up_to_sign():
    X, y = load_wine(return_X_y=True)
    ours, theirs = LDA().fit(X, y), peer.LinearDiscriminantAnalysis().fit(X, y)
    signs = np.sign(ours.scalings_[0] * theirs.scalings_[0])
    assert_allclose(ours.transform(X) * signs, theirs.transform(X), atol=1e-9)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert_allclose(LDA(n_components=1).fit_transform(X, y), ours.transform(X)[:, :1], atol=1e-9)
    with pytest.raises(InputError, match="n_components"):
        LDA(n_components=3).fit(X, y)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"reg_param": 0.2, "priors": [0.1, 0.2, 0.7]},
        {"solver": "eigen", "shrinkage": 0.1},
        {"solver": "eigen", "shrinkage": "auto"},
    ],
)
def test_quadratic_agrees_with_the_peer(settings):
    X, y = load_wine(return_X_y=True)
    ours = QDA(**settings).fit(X, y)
    theirs = peer.QuadraticDiscriminantAnalysis(**settings, store_covariance=True).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), rtol=1e-7)
    assert_allclose(ours.covariance_, theirs.covariance_, rtol=1e-7, atol=1e-9)
    assert_allclose(ours.scalings_, theirs.scalings_, rtol=1e-6)


@both
@pytest.mark.parametrize("shrinkage", [None, "auto"])
def test_units_and_offsets_do_not_matter(kind, shrinkage):
    X, y = clouds()
    moved = X * [1e-9, 1, 1e9, 10] + [0, 1e8, 0, 1.7e9]
    plain, odd = (kind(shrinkage=shrinkage).fit(Z, y).predict_proba(Z) for Z in (X, moved))
    assert_allclose(odd, plain, atol=1e-6)


@both
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("copies", [1, 100])
def test_constant_and_collinear_columns_change_nothing(kind, dtype, copies):
    X, y = clouds()
    mixtures = X @ np.random.default_rng(1).normal(size=(4, 4 * copies))
    padded = np.c_[X, mixtures, np.full(len(X), 0.1)].astype(dtype)
    model = kind().fit(padded, y)
    padded[:, -1] = 1e4
    assert_allclose(model.predict_proba(padded), kind().fit(X, y).predict_proba(X), atol=1e-5)


@both
@pytest.mark.parametrize("mixed", [False, True])
def test_a_direction_that_separates_perfectly_is_used(kind, mixed):
    X, y = clouds(gap=0)
    X = np.c_[X, y + mixed * X[:, 0]]
    assert kind().fit(X, y).score(X, y) == 1


@both
@pytest.mark.parametrize("columns", [100, 20_000])
def test_more_columns_than_rows(kind, columns):
    X, y = clouds(120, columns, gap=1.6 / columns**0.25)
    X *= np.logspace(-3, 3, columns)
    assert kind().fit(X[:45], y[:45]).score(X[45:], y[45:]) > 0.9


@both
def test_a_class_with_one_row_claims_its_surroundings(kind):
    X, y = clouds(classes=2, gap=3)
    model = kind().fit(np.r_[X, [[20] * 4]], np.r_[y, 2])
    assert model.predict([[19.5, 20.5, 20, 20]]) == [2]
    assert model.score(X, y) > 0.99


@both
def test_rows_without_any_spread(kind):
    assert_allclose(
        kind().fit(np.ones((4, 2)), [0, 1, 1, 1]).predict_proba([[1, 5]]), [[0.25, 0.75]]
    )
    assert kind().fit([[0.0], [1.0]], ["a", "b"]).predict([[0.4], [0.6]]).tolist() == ["a", "b"]


def test_a_column_constant_in_one_class_counts_as_evidence():
    X, y = clouds(600, classes=2, gap=0)
    X[y == 0, 0] = 0
    assert QDA().fit(X, y).score(X, y) > 0.9


def test_covariances_too_large_for_memory_are_refused():
    with pytest.raises(InputError, match="GB"):
        LDA(shrinkage=0.5).fit(*clouds(6, 50_000))


def test_a_change_of_shrinkage_between_parts_is_refused():
    X, y = clouds()
    with pytest.raises(InputError, match="Call `fit` again"):
        LDA().fit(X, y).set_params(shrinkage="auto").partial_fit(X, y)
