"""Networks learn from raw tables, and say truly how the fit ended."""

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from steepest.models.neural.classifier import MLPClassifier
from steepest.models.neural.regressor import MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_m1_a_target_in_dollars(solver):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = 3e5 + 5e4 * X[:, 0] + 2e4 * X[:, 1]
    assert MLPRegressor(solver=solver).fit(X, y).score(X, y) > 0.995


@pytest.mark.parametrize("rows", [150, 3000])
def test_units_and_offsets_change_nothing(rows):
    X, y = make_friedman1(rows, 5, random_state=0)
    raw = X * [3e7, 1e-9, 1, 1e12, 1] + [1.7e9, 0, 1e6, 0, -40]
    plain = MLPRegressor(activation="tanh", max_iter=20).fit(X, y).predict(X)
    for scale, shift in ((1e-8, 0), (1e3, 1e10)):
        model = MLPRegressor(activation="tanh", max_iter=20).fit(raw, y * scale + shift)
        np.testing.assert_allclose((model.predict(raw) - shift) / scale, plain, atol=1e-3)


def test_float32_columns_with_an_offset_and_column_order_in_memory():
    Z, y = make_circles(2000, noise=0.05, factor=0.5, random_state=0)
    X = np.asfortranarray((Z * 0.02 + [47.6, -122.3]).astype("f4"))
    assert MLPClassifier().fit(X, y).score(X, y) > 0.99


def test_constant_columns_and_targets():
    X, y = make_friedman1(200, 5, random_state=0)
    model = MLPRegressor().fit(np.c_[X, np.full(200, 7.1)], np.c_[y, np.full(200, 0.3)])
    seen, new = (model.predict(np.c_[X, np.full(200, value)]) for value in (7.1, 1e4))
    np.testing.assert_array_equal(new, seen)
    np.testing.assert_allclose(seen[:, 1], 0.3)


def test_coefs_are_in_the_users_units_and_may_be_changed():
    X, y = make_friedman1(3000, 5, random_state=0)
    X = X * 100 + 500
    model = MLPRegressor(max_iter=5).fit(X, y)
    for _ in range(2):
        hidden = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
        by_hand = hidden @ model.coefs_[1][:, 0] + model.intercepts_[1]
        np.testing.assert_allclose(model.predict(X), by_hand, atol=1e-4)
        model.coefs_[1][::2] = 0
    assert np.isfinite(model.predict(X[:2] * 1e40)).all()


def test_lbfgs_without_hidden_layers_is_least_squares():
    X, y = make_friedman1(300, 5, random_state=0)
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=0, tol=1e-8).fit(X, y)
    exact = np.linalg.lstsq(np.c_[X, np.ones(300)], y)[0]
    assert model.converged_
    np.testing.assert_allclose(np.r_[model.coefs_[0][:, 0], model.intercepts_[0]], exact, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{"max_iter": 3}, {"solver": "lbfgs", "max_iter": 3}, {"solver": "lbfgs", "max_fun": 4}],
)
def test_a_fit_cut_short_says_so(settings):
    with pytest.warns(ConvergenceWarning, match="had not converged"):
        model = MLPRegressor(**settings).fit(*make_friedman1(200, random_state=0))
    assert not model.converged_


def test_early_stopping_and_dropout_curb_overfitting():
    X, y = make_friedman1(1400, 30, noise=3, random_state=0)

    def fit(**settings):
        model = MLPRegressor(batch_size=32, learning_rate_init=0.003, **settings)
        return model.fit(X[:400], y[:400])

    plain, stopped, dropped = fit(), fit(early_stopping=True), fit(dropout=0.6)
    score = {model: model.score(X[400:], y[400:]) for model in (plain, stopped, dropped)}
    assert min(score[stopped], score[dropped]) > score[plain] + 0.03
    assert stopped.best_validation_score_ == max(stopped.validation_scores_)
    assert stopped.converged_


def test_partial_fit_over_all_rows_equals_epochs_of_fit():
    X, y = make_friedman1(300, 5, random_state=0)
    stream = MLPRegressor(shuffle=False)
    for _ in range(6):
        stream.partial_fit(X, y)
    whole = MLPRegressor(shuffle=False, max_iter=6).fit(X, y)
    np.testing.assert_allclose(stream.predict(X), whole.predict(X), rtol=1e-8)
    np.testing.assert_allclose(stream.loss_curve_, whole.loss_curve_)


def test_a_stream_of_raw_rows_may_begin_with_a_single_one():
    Z, y = make_circles(4000, noise=0.05, factor=0.5, random_state=0)
    X, model = Z * [1e5, 1e-3] + [1.7e9, 4], MLPClassifier(learning_rate_init=0.01)
    for part in np.split(np.arange(4000), [1, 2, *range(20, 4000, 20)]):
        model.partial_fit(X[part], y[part], classes=[0, 1])
    assert model.score(X, y) > 0.98


def test_threads_do_not_change_the_result():
    X, y = make_friedman1(601, 700, random_state=0)

    def predictions():
        return MLPRegressor(hidden_layer_sizes=450, dropout=0.1, max_iter=2).fit(X, y).predict(X)

    with threadpool_limits(1):
        alone = predictions()
    np.testing.assert_array_equal(predictions(), alone)


def test_a_regressor_on_many_related_columns_does_not_overshoot():
    r = np.random.default_rng(0)
    X = r.normal(size=(200, 1000)) + r.normal(size=(200, 3)) @ r.normal(size=(3, 1000)) / 2
    y = X @ r.normal(size=1000) / 40 + r.normal(size=200)
    model = MLPRegressor(max_iter=5, tol=0, random_state=0).fit(X, y)
    assert max(model.loss_curve_) < 2 * model.loss_curve_[0]
    assert model.score(X, y) > 0.3
