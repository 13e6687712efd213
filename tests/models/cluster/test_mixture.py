"""EM never lowers the likelihood, reaches its top, and is not fooled by units or by collapse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from steepest.errors import InputError
from steepest.models.cluster.mixture import GaussianMixture

every_form = pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
unfinished = pytest.mark.filterwarnings("ignore:.*(had not converged|did not converge)")
may_collapse = pytest.mark.filterwarnings("ignore:.*have collapsed")


def blobs(rows=600, columns=3, apart=2.0, count=3):
    r = np.random.default_rng(0)
    labels = r.integers(0, count, rows)
    return r.normal(size=(rows, columns)) + apart * labels[:, None], labels


@unfinished
@every_form
@pytest.mark.parametrize("columns, apart", [(1, 2), (6, 1), (45, 0.5), (45, 3)])
def test_from_the_same_start_the_steps_are_scikit_learns(form, columns, apart):
    X, labels = blobs(700, columns, apart)
    precisions = {
        "full": np.tile(np.eye(columns), (3, 1, 1)),
        "tied": np.eye(columns),
        "diag": np.ones((3, columns)),
        "spherical": np.ones(3),
    }
    settings = {"covariance_type": form, "max_iter": 5, "tol": 0, "reg_covar": 1e-3}
    settings |= {"weights_init": [0.2, 0.3, 0.5], "precisions_init": precisions[form]}
    settings |= {"means_init": X[[labels.tolist().index(g) for g in range(3)]]}
    ours, theirs = (
        kind(3, **settings).fit(X) for kind in (GaussianMixture, mixture.GaussianMixture)
    )
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    for method in ("predict", "predict_proba", "score_samples", "bic", "aic"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-7)


@unfinished
@may_collapse
@every_form
@pytest.mark.parametrize("tol", [0, 1e-9])
@pytest.mark.parametrize(
    "change", [np.asarray, np.round, lambda X: np.c_[X, X @ [1, 2, 3], np.ones(len(X))]]
)
def test_no_step_lowers_the_likelihood(form, tol, change):
    X = change(blobs(150)[0])
    settings = {"covariance_type": form, "tol": tol, "n_init": 1, "means_init": X[:5]}
    scores = [GaussianMixture(5, max_iter=n, **settings).fit(X).score(X) for n in range(26)]
    assert np.diff(scores).min() >= 0 and scores[-1] > scores[0]
    model = GaussianMixture(5, max_iter=25, **settings).fit(X)
    assert_allclose(model.lower_bounds_, scores[1 : model.n_iter_ + 1], atol=1e-9)


@pytest.mark.parametrize("seed", [None, *range(1, 8)])
def test_k4_reaches_the_top(seed):
    r = np.random.default_rng(0)
    X = np.r_[r.normal(0, 1, 1600), r.normal(2.5, 1, 400)][:, None]
    model = GaussianMixture(2, random_state=seed).fit(X)
    assert model.converged_
    assert model.score(X) * 2000 == pytest.approx(-3422.16, abs=0.005)
    assert model.weights_.max() == pytest.approx(0.830, abs=0.002)


@every_form
@pytest.mark.parametrize("scale", [1e-4, 1e-60, 1e60])
def test_k5_small_and_large_units(form, scale):
    k = (np.arange(300) < 60) * 1
    X = (np.random.default_rng(0).normal(size=(300, 2)) + 6 * k[:, None]) * scale
    assert adjusted_rand_score(GaussianMixture(2, covariance_type=form).fit_predict(X), k) == 1


@pytest.mark.parametrize("form", ["full", "tied", "diag"])
def test_each_columns_units_and_origin_change_nothing(form):
    X = np.round(blobs()[0] * 1024) / 1024
    moved = (X + np.array([1e8, 0, -1e5])) * [1, 1e-9, 1e7]
    plain, other = (GaussianMixture(3, covariance_type=form).fit(rows) for rows in (X, moved))
    assert_allclose(other.predict_proba(moved), plain.predict_proba(X), atol=2e-3)


@may_collapse
@pytest.mark.parametrize(
    "rows, columns, form", [(300, 1, "full"), (5000, 1, "tied"), (400, 2, "diag")]
)
def test_k7_collapse_earns_nothing(rows, columns, form):
    X = np.round(np.random.default_rng(0).normal(50, 2, (rows, columns)))
    models = [GaussianMixture(k, covariance_type=form).fit(X) for k in (1, 2, 3, 5, 8, 11, 14)]
    assert np.argmin([model.bic(X) for model in models]) == 0


@may_collapse
def test_bic_finds_real_clusters_beside_awkward_columns():
    X, labels = blobs(apart=5)
    X = np.c_[X, X[:, 0] - X[:, 1], np.full(len(X), 7.0), labels == 1]
    assert np.argmin([GaussianMixture(k).fit(X).bic(X) for k in range(1, 7)]) + 1 == 3


@every_form
def test_fewer_distinct_rows_than_components(form):
    X = np.repeat([[0.0, 1], [1, 0], [5, 5]], 6, 0)
    with pytest.warns(ConvergenceWarning, match="collapsed"):
        model = GaussianMixture(5, covariance_type=form).fit(X)
    assert adjusted_rand_score(model.predict(X), np.arange(18) // 6) == 1
    assert np.isfinite(model.bic(X)) and model.collapsed_.sum() >= 3


@pytest.mark.parametrize("form", ["full", "tied", "diag"])
def test_a_constant_column_has_no_say_even_if_it_changes(form):
    X, _ = blobs(apart=4)
    expected = GaussianMixture(3, covariance_type=form).fit(X).predict_proba(X)
    model = GaussianMixture(3, covariance_type=form).fit(np.c_[X, np.full(len(X), 0.1)])
    found = model.predict_proba(np.c_[X, np.full(len(X), 1e6)])
    assert_allclose(np.sort(found), np.sort(expected), atol=1e-4)


def test_collinear_columns_are_no_collapse():
    X, labels = blobs(apart=5)
    model = GaussianMixture(3).fit(X := np.c_[X, X @ [1e3, 1, -2], X[:, 0]])
    assert adjusted_rand_score(model.predict(X), labels) == 1
    assert model.converged_ and not model.collapsed_.any()


def test_the_floor_does_not_follow_the_distance_between_clusters():
    X, _ = blobs(2000, apart=1e7)
    assert_allclose(GaussianMixture(3).fit(X).covariances_, [np.eye(3)] * 3, atol=0.2)


@pytest.mark.parametrize("shape", ["parallel", "among noise", "nested"])
def test_clusters_that_plain_k_means_cuts_across(shape):
    r = np.random.default_rng(0)
    labels = np.arange(1800) % (6 if shape == "among noise" else 2)
    X = r.normal(size=(1800, 8 if shape == "among noise" else 2))
    if shape == "parallel":
        X = (X * [30, 1] + np.outer(labels, [0, 9])) @ [[1, 1], [-1, 1]]
    elif shape == "nested":
        X *= np.where(labels, 100, 1)[:, None]
    else:
        X[:, :2] += 12 * np.c_[labels % 3, labels // 3]
    assert adjusted_rand_score(GaussianMixture(labels.max() + 1).fit_predict(X), labels) > 0.98


def test_a_large_fit_starts_on_a_sample_and_ends_on_all_rows():
    X, labels = blobs(40_000, apart=10)
    model = GaussianMixture(3).fit(X)
    expected = [np.cov(X[labels == g].T, bias=True) for g in range(3)]
    assert_allclose(model.covariances_[model.means_[:, 0].argsort()], expected, atol=1e-10)


@every_form
def test_samples_follow_the_mixture(form):
    X = blobs(apart=4)[0] @ np.array([[1, 0.5, 0], [0, 2, 1], [0, 0, 1]])
    model = GaussianMixture(3, covariance_type=form).fit(X)
    drawn, _ = model.sample(30_000)
    again = GaussianMixture(3, covariance_type=form, means_init=model.means_).fit(drawn)
    assert_allclose(again.covariances_, model.covariances_, atol=0.25)


def test_factors_that_the_user_sets_may_be_lower_triangles():
    X, _ = blobs(columns=6)
    model = GaussianMixture().fit(X)
    model.precisions_cholesky_ = np.linalg.cholesky(model.precisions_)
    expected = multivariate_normal(X.mean(axis=0), np.cov(X.T, bias=True)).logpdf(X)
    assert_allclose(model.score_samples(X), expected)


@unfinished
def test_a_warm_start_goes_on():
    X, _ = blobs()
    settings = {"means_init": X[:3], "tol": 0}
    model = GaussianMixture(3, max_iter=2, warm_start=True, **settings).fit(X).fit(X)
    assert_array_equal(model.means_, GaussianMixture(3, max_iter=4, **settings).fit(X).means_)


@pytest.mark.parametrize("method", ["k-means++", "random", "random_from_data"])
def test_other_starts(method):
    X, labels = blobs(apart=8, count=2)
    assert adjusted_rand_score(GaussianMixture(2, init_params=method).fit_predict(X), labels) == 1


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"weights_init": [0.5, 0.6]}, "add up to 1"),
        ({"means_init": [[0.0], [1.0]]}, r"means_init must be \(2, 3\)"),
        ({"precisions_init": -np.ones((2, 3, 3))}, "positive definite"),
        ({"covariance_type": "round"}, "covariance_type must be"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        GaussianMixture(2, **settings).fit(blobs()[0])


def test_covariances_too_large_are_refused_at_once():
    with pytest.raises(InputError, match="covariance_type='diag'"):
        GaussianMixture(2).fit(np.zeros((4, 20_000)))
