"""Costs, gradients and steps against the course, finite differences and scikit-learn."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from scipy.special import expit
from sklearn import neural_network

from steepest.errors import InputError
from steepest.models.neural.classifier import MLPClassifier
from steepest.models.neural.gradient_check import check_gradient
from steepest.models.neural.regressor import MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

R = np.random.default_rng(0)
X, WEIGHT = R.normal(size=(450, 5)), R.uniform(0, 2, 450)
TASKS = {
    "two classes": (MLPClassifier, {}, X[:, 0] * X[:, 1] > 0),
    "three classes": (MLPClassifier, {}, X[:, :3].argmax(axis=1)),
    "several labels": (MLPClassifier, {}, 1 * (X[:, :3] > 0)),
    "two targets": (MLPRegressor, {}, X[:, :2] ** 2),
    "counts": (MLPRegressor, {"loss": "poisson"}, R.poisson(np.exp(X[:, 0]))),
}


@pytest.mark.parametrize(("alpha", "cost"), [(0, 0.290845), (1, 0.386986), (3, 0.579267)])
def test_the_courses_network_has_the_courses_cost_and_accuracy(shared, alpha, cost):
    digits = scipy.io.loadmat(shared("course/digits5000.mat"))
    given = scipy.io.loadmat(shared("course/ex4weights.mat"))
    X, y = digits["X"] / 255, digits["y"].ravel()
    model = MLPClassifier.from_weights(
        [given["Theta1"], given["Theta2"]], range(1, 11), alpha=alpha
    )
    assert model.cost(X, y) == pytest.approx(cost, abs=5e-7)
    assert (model.predict(X) == y).sum() == 4880


def test_given_weights_have_the_cost_written_out_and_train_on():
    r, y = np.random.default_rng(1), X[:, :3].argmax(axis=1)
    first, second = r.normal(size=(4, 6)), r.normal(size=(3, 5))
    h = expit(expit(X @ first[:, 1:].T + first[:, 0]) @ second[:, 1:].T + second[:, 0])
    loss = -np.log(np.where(np.eye(3)[y], h, 1 - h)).sum()
    penalty = (first[:, 1:] ** 2).sum() + (second[:, 1:] ** 2).sum()
    model = MLPClassifier.from_weights([first, second], alpha=2, solver="lbfgs", warm_start=True)
    assert model.cost(X, y) == pytest.approx((loss + penalty) / len(y), rel=1e-12)
    np.testing.assert_allclose(model.predict_proba(X), h / h.sum(axis=1, keepdims=True))
    assert check_gradient(model, X, y) < 1e-7
    assert model.fit(X, y).score(X, y) > 0.95
    with pytest.raises(InputError, match="Theta2 has 4 columns"):
        MLPClassifier.from_weights([first, second[:, 1:]])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_gradients_match_finite_differences(task, activation):
    kind, settings, y = TASKS[task]
    model = kind(hidden_layer_sizes=(70, 16, 33), activation=activation, alpha=3, **settings)
    assert check_gradient(model, X, y, WEIGHT, most=40) < 1e-6
    assert not hasattr(model, "coefs_")


def test_check_gradient_tells_right_from_wrong():
    theta = np.arange(6.0).reshape(2, 3)
    assert check_gradient(lambda t: ((t**3).sum(), 3 * t**2), theta) < 1e-9
    assert check_gradient(lambda t: (t**3).sum(), lambda t: 2 * t**2, theta) == pytest.approx(0.2)
    with pytest.raises(InputError, match="the cost and the gradient"):
        check_gradient(np.sum, theta)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "adam"},
        {"solver": "sgd", "activation": "tanh"},
        {"solver": "sgd", "activation": "logistic", "nesterovs_momentum": False},
    ],
)
def test_steps_are_scikit_learns_from_the_same_start(task, settings):
    kind, own, y = TASKS[task]
    settings = settings | own | {"hidden_layer_sizes": (9, 6), "alpha": 0.5, "shuffle": False}
    ours = kind(standardize=False, warm_start=True, max_iter=5, **settings).fit(X, y)
    peer = getattr(neural_network, kind.__name__)(warm_start=True, max_iter=5, **settings).fit(X, y)
    peer.coefs_ = [coef.copy() for coef in ours.coefs_]
    peer.intercepts_ = [bias.copy() for bias in ours.intercepts_]
    for mine, theirs in zip(ours.fit(X, y).coefs_, peer.fit(X, y).coefs_, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-9)
    np.testing.assert_allclose(ours.predict(X) * 1.0, peer.predict(X) * 1.0, atol=1e-8)
    if task != "two targets":  # scikit-learn reports the mean over targets, and descends the sum
        assert ours.loss_ == pytest.approx(peer.loss_)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_dropout_is_the_same_on_the_way_back(activation):
    y = X[:, 0] ** 2
    model = MLPRegressor(hidden_layer_sizes=(20, 9), activation=activation, max_iter=1).fit(X, y)
    passes, index = model._exact_passes(X, y, None), np.arange(len(y))

    def cost(point):
        passes.network.weights[:] = point
        return passes.run(index, 0.3, seed=5), passes.gradients.sum(axis=0)

    assert passes.run(index, 0.3, seed=5) != passes.run(index, 0.3, seed=6)
    assert check_gradient(cost, passes.network.weights.copy()) < 1e-6


def test_dropout_keeps_the_mean_and_adds_the_variance_of_independent_coins():
    thetas = [np.c_[np.ones(50), np.zeros(50)], np.r_[0, np.ones(50)][None]]
    model = MLPRegressor.from_weights(thetas, activation="identity")
    passes = model._exact_passes(np.zeros((20_000, 1)), np.full(20_000, 50.0), None)
    variance = 2 * passes.run(np.arange(20_000), 0.2, seed=1) / 20_000
    assert variance == pytest.approx(50 * 0.2 / 0.8, rel=0.03)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_sparse_rows_train_as_dense_ones_do(solver):
    dense = np.c_[X * (abs(X) > 1.4), 1.7e9 + 1e6 * X[:, 0], X[:, 1] * (X[:, 1] > 0)]
    y, sparse = X[:, :3].argmax(axis=1), scipy.sparse.csr_array(dense)
    a, b = (MLPClassifier(20, solver=solver, max_iter=8).fit(form, y) for form in (dense, sparse))
    np.testing.assert_allclose(b.predict_proba(sparse), a.predict_proba(dense), atol=1e-7)
    np.testing.assert_allclose(b.predict_proba(sparse[:1]), a.predict_proba(dense[:1]), atol=1e-7)
