"""The clustering models behave as scikit-learn expects, whatever the threads, layout or order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import steepest
from steepest.errors import InputError
from steepest.models.cluster.kmeans import KMeans
from steepest.models.cluster.mixture import GaussianMixture

MODELS = [KMeans(3), GaussianMixture(3), GaussianMixture(3, covariance_type="spherical")]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)


@pytest.mark.filterwarnings("ignore:.*(distinct clusters|have collapsed|had not converged)")
@parametrize_with_checks([KMeans(), GaussianMixture(), GaussianMixture(covariance_type="diag")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def blobs(rows=200, columns=4):
    r = np.random.default_rng(0)
    return r.normal(size=(rows, columns)) + 2 * r.integers(0, 3, (rows, 1))


def answer(model, X):
    return model.transform(X) if isinstance(model, KMeans) else model.predict_proba(X)


@every_model
def test_threads_and_layout_do_not_matter(model):
    X = blobs(30_000, 9)
    with threadpool_limits(1):
        alone = answer(clone(model).fit(X), X)
    assert_array_equal(answer(clone(model).fit(X), X), alone)
    columns = np.asfortranarray(X)
    assert_allclose(answer(clone(model).fit(columns), columns), alone, atol=1e-6)


@every_model
def test_weights_equal_repeated_rows_in_any_order(model):
    X, r = blobs(), np.random.default_rng(1)
    weight = r.integers(0, 4, len(X))
    expected = answer(clone(model).fit(r.permutation(X.repeat(weight, axis=0))), X)
    assert_allclose(answer(clone(model).fit(X, sample_weight=weight), X), expected, atol=1e-6)


@every_model
def test_a_saved_model_answers_alike_and_a_damaged_one_is_refused(model, tmp_path):
    X = blobs()
    model = clone(model).fit(X)
    steepest.save(model, tmp_path / "model")
    assert_array_equal(answer(steepest.load(tmp_path / "model"), X), answer(model, X))
    model.n_features_in_ = 5
    steepest.save(model, tmp_path / "damaged")
    with pytest.raises(InputError):
        steepest.load(tmp_path / "damaged")


@every_model
@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize("cell", [np.nan, np.inf, -np.inf, 1e200])
def test_a_bad_cell_is_named_and_nothing_is_lost(model, rows, cell):
    X = blobs(rows)
    model = clone(model).fit(X[:200])
    before, bad = answer(model, X), X.copy()
    bad[7, 2] = cell
    for call in (model.fit, model.predict, model.score, lambda X: answer(model, X)):
        with pytest.raises(InputError, match="too large" if cell == 1e200 else "row 7, column 2"):
            call(bad)
    assert_array_equal(answer(model, X), before)
