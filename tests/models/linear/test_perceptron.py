"""The perceptron is the textbook's, and copes with raw columns."""

import numpy as np
import pytest
import scipy.sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import steepest
from steepest.errors import InputError
from steepest.models.linear.perceptron import Perceptron

ORDER = "a weight lengthens a row's step, but its copies are shuffled apart and judged one by one"


def noisy(classes=2, rows=300, columns=6):
    r = np.random.default_rng(0)
    X = r.normal(size=(rows, columns))
    return X, (X @ r.normal(size=(columns, classes)) + r.normal(size=(rows, classes))).argmax(1)


def separable(margin):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    distance = X @ [0.6, -0.8, 0]
    return X[abs(distance) > margin], distance[abs(distance) > margin] > 0


@parametrize_with_checks(
    [Perceptron(), Perceptron(average=True)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": ORDER,
        "check_sample_weight_equivalence_on_sparse_data": ORDER,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("penalty", [None, "l2", "l1", "elasticnet"])
def test_matches_the_peer_row_for_row(classes, penalty):
    X, y = noisy(classes)
    weight = np.random.default_rng(1).uniform(0.5, 2, len(y))
    settings = {"penalty": penalty, "alpha": 0.01, "eta0": 0.5, "tol": None, "max_iter": 7}
    ours, peer = (
        model(shuffle=False, **settings).fit(X, y, sample_weight=weight)
        for model in (Perceptron, linear_model.Perceptron)
    )
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-9)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=1e-9)


def test_average_and_mistakes_are_those_of_the_rule_written_out():
    X, y = noisy()
    theta, path, mistakes = np.zeros(7), [], [0, 0, 0]
    for epoch in range(3):
        for x, sign in zip(np.c_[X, np.ones(len(X))], 2 * y - 1, strict=True):
            if sign * (theta @ x) <= 0:
                theta = theta + sign * x
                mistakes[epoch] += 1
            path.append(theta)
    model = Perceptron(average=True, shuffle=False, tol=None, max_iter=3).fit(X, y)
    np.testing.assert_allclose(np.r_[model.coef_[0], model.intercept_], np.mean(path, axis=0))
    assert model.mistakes_.tolist() == mistakes
    assert model.n_mistakes_ == sum(mistakes)


@pytest.mark.parametrize("margin", [0.2, 0.02, 0.005])
def test_separates_within_the_bound_of_block_and_novikoff(margin):
    X, y = separable(margin)
    model = Perceptron(fit_intercept=False).fit(X, y)
    assert model.converged_
    assert model.score(X, y) == 1
    assert model.n_mistakes_ <= (X**2).sum(axis=1).max() / margin**2


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("scale", "shift"), [([3e7, 1, 1e-3], [1.7e9, 0, 5]), (1e-6, 0), (1, 1e4)])
def test_raw_columns_are_separated_too(form, scale, shift):
    X, y = separable(0.05)
    X = form(X * scale + shift)
    assert Perceptron().fit(X, y).score(X, y) == 1
    stream = Perceptron(average=True)
    for i in range(len(y)):
        stream.partial_fit(X[[i]], y[[i]], classes=[False, True])
    assert stream.score(X, y) > 0.93


@pytest.mark.parametrize("average", [False, True])
def test_a_stream_of_sparse_pieces_equals_one_dense_pass(average, tmp_path):
    X, y = noisy(3)
    X[abs(X) < 0.5] = 0
    whole = Perceptron(average=average, shuffle=False, tol=None, max_iter=1).fit(X, y)
    stream = Perceptron(average=average, shuffle=False)
    for part in np.split(np.arange(len(y)), [1, 3, 50, 200]):
        stream.partial_fit(scipy.sparse.csr_array(X[part]), y[part], classes=[0, 1, 2])
        steepest.save(stream, tmp_path / "model.safetensors")
        stream = steepest.load(tmp_path / "model.safetensors")
    np.testing.assert_allclose(stream.coef_, whole.coef_)
    assert stream.n_mistakes_ == whole.n_mistakes_


def test_overlapping_classes_never_count_as_converged():
    X, y = noisy()
    assert not Perceptron().fit(X, y).converged_
    with pytest.warns(ConvergenceWarning):
        Perceptron(max_iter=2).fit(X, y)


def test_early_stopping_learns_from_the_rest():
    X, y = noisy(3, rows=1000)
    model = Perceptron(early_stopping=True, average=True).fit(X, y)
    assert model.t_ == 1 + 900 * model.n_iter_
    assert model.score(X, y) > steepest.LogisticRegression().fit(X, y).score(X, y) - 0.03


def test_threads_do_not_change_the_result():
    X, y = noisy(5, rows=6000, columns=40)
    with threadpool_limits(1):
        alone = Perceptron(average=True).fit(X, y)
    np.testing.assert_array_equal(Perceptron(average=True).fit(X, y).coef_, alone.coef_)


@pytest.mark.parametrize("standardize", ["auto", False])
def test_a_gap_is_named(standardize):
    X, y = noisy()
    X[7, 2] = np.nan
    with pytest.raises(InputError, match="row 7, column 2"):
        Perceptron(standardize=standardize).fit(X, y)
