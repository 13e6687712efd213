"""The generative classifiers behave as scikit-learn expects, and learn in parts as at once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import steepest
from steepest import BernoulliNB, GaussianNB, InputError, MultinomialNB, NaiveBayes
from steepest import LinearDiscriminantAnalysis as LDA
from steepest import QuadraticDiscriminantAnalysis as QDA

DEFAULTS = [LDA(), QDA(), GaussianNB(), BernoulliNB(), MultinomialNB(), NaiveBayes()]
VARIANTS = [
    LDA(shrinkage="auto"),
    LDA("lsqr", 0.2, priors=[0.2, 0.3, 0.5]),
    QDA(shrinkage="auto"),
    QDA(reg_param=0.1),
]
every_model = pytest.mark.parametrize("model", DEFAULTS + VARIANTS, ids=repr)


@parametrize_with_checks(DEFAULTS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def counts(rows=150, columns=5):
    r = np.random.default_rng(0)
    y = np.sort(r.integers(0, 3, rows))
    return r.poisson(r.uniform(0.7, 1.5, (3, columns))[y]).astype(float), y, r.uniform(0, 2, rows)


@every_model
@pytest.mark.parametrize("shape", [(150, 5), (40, 140), (200, 140)])
def test_partial_fit_equals_one_fit(model, shape):
    X, y, weight = counts(*shape)
    whole, parts = clone(model).fit(X, y, weight), clone(model)
    for part in np.split(np.arange(len(y)), [1, 5, 30]):  # The first parts hold only class 0
        parts.partial_fit(X[part], y[part], [0, 1, 2], weight[part])
        if part[-1] < 5:
            assert_allclose(parts.predict_proba(X[:3]), [[1, 0, 0]] * 3, atol=1e-12)
    assert_allclose(parts.predict_log_proba(X), whole.predict_log_proba(X), rtol=1e-6, atol=1e-7)


@every_model
def test_a_saved_model_predicts_and_goes_on_learning(model, tmp_path):
    X, y, _ = counts()
    model = clone(model).fit(X[::2], y[::2])
    steepest.save(model, tmp_path / "model")
    loaded = steepest.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(loaded.partial_fit(X[1::2], y[1::2]).predict_proba(X), expected, atol=1e-10)


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_a_file_whose_shapes_disagree_is_refused(model, tmp_path):
    model = clone(model).fit(*counts())
    model.n_features_in_ = 6
    steepest.save(model, tmp_path / "model")
    with pytest.raises(InputError):
        steepest.load(tmp_path / "model")


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_threads_and_layout_do_not_matter(model):
    X, y, _ = counts(30_000, 9)
    with threadpool_limits(1):
        alone = clone(model).fit(X, y).predict_proba(X)
    assert_array_equal(clone(model).fit(X, y).predict_proba(X), alone)
    columns = np.asfortranarray(X)
    assert_allclose(clone(model).fit(columns, y).predict_proba(columns), alone, atol=1e-10)


@pytest.mark.parametrize("model", DEFAULTS[:-1], ids=repr)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("cell", [np.nan, np.inf, -np.inf])
def test_a_bad_cell_is_named_and_nothing_is_lost(model, classes, cell):
    X, y, _ = counts()
    y = y % classes
    model = clone(model).fit(X, y)
    before, bad = model.predict_proba(X), X.copy()
    bad[7, 2] = cell
    for call in (model.predict, model.predict_proba, lambda X: model.partial_fit(X, y)):
        with pytest.raises(InputError, match="row 7, column 2"):
            call(bad)
    assert_array_equal(model.predict_proba(X), before)
