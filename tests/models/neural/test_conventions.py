"""The networks behave as scikit-learn expects."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

import steepest
from steepest.errors import InputError
from steepest.models.neural.classifier import MLPClassifier
from steepest.models.neural.regressor import MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@parametrize_with_checks([MLPClassifier(), MLPRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_callbacks_see_each_step(solver, scores_by_step):
    X, y = load_wine(return_X_y=True)
    model = MLPClassifier(solver=solver, max_iter=6)
    scores = scores_by_step(model, X, y, "neg_log_loss")
    assert len(scores) == model.n_iter_ == 6
    assert scores[-1] > scores[0]


def test_a_saved_stream_of_frames_goes_on_as_if_never_saved(tmp_path):
    r = np.random.default_rng(0)
    X = pd.DataFrame({"size": r.normal(1e3, 50, 300), "town": r.choice(list("abc"), 300)})
    y = X["size"] + 100 * (X["town"] == "a")
    model = MLPRegressor(dropout=0.1).partial_fit(X, y)
    steepest.save(model, tmp_path / "model.safetensors")
    opened = steepest.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(*(m.partial_fit(X, y).predict(X) for m in (model, opened)))


def test_a_file_whose_layers_do_not_fit_is_refused(tmp_path):
    model = MLPClassifier(max_iter=2).fit(*load_wine(return_X_y=True))
    model.coefs_[1] = model.coefs_[1][:5]
    steepest.save(model, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="do not lead"):
        steepest.load(tmp_path / "model.safetensors")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"hidden_layer_sizes": (4, 0)}, "hidden_layer_sizes"),
        ({"hidden_layer_sizes": (10**5, 10**5)}, "the limit is"),
        ({"hidden_layer_sizes": 5000, "max_iter": 10**9, "n_iter_no_change": np.inf}, "hours"),
        ({"dropout": 0.5, "solver": "lbfgs"}, "dropout needs"),
        ({"solver": "sgd", "learning_rate_init": 1e3}, "diverges"),
        ({"early_stopping": True, "validation_fraction": 0.001}, "validation set"),
        ({"loss": "poisson"}, "row 0"),
    ],
)
def test_bad_settings_are_named_and_leave_no_model(settings, words):
    X, y = load_wine(return_X_y=True)
    model = MLPRegressor(**settings)
    with pytest.raises(InputError, match=words):
        model.fit(X, y - 1)
    assert not hasattr(model, "n_features_in_")


def test_infinity_is_named_even_where_the_units_saturate():
    X, y = load_wine(return_X_y=True)
    model = MLPClassifier(activation="tanh", max_iter=2).fit(X, y)
    X[3, 4] = np.inf
    with pytest.raises(InputError, match="infinity in row 3, column 4"):
        model.predict(X)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_few_rows_through_a_large_network_match_many(form, activation):
    X, y = load_wine(return_X_y=True)
    model = MLPRegressor(hidden_layer_sizes=(200, 120), activation=activation, max_iter=3)
    model.fit(X, np.c_[1e3 * y + 5e4, -y])
    for _ in range(2):
        np.testing.assert_allclose(model.predict(form(X[:3])), model.predict(X)[:3], 1e-5, 1e-5)
        model.coefs_[1][:50] *= -1
    X[1, 4] = -np.inf
    with pytest.raises(InputError, match="infinity in row 1, column 4"):
        model.predict(form(X[:3]))


def test_predicting_keeps_no_hold_on_its_input():
    X, y = load_wine(return_X_y=True)
    model, new = MLPClassifier(max_iter=2).fit(X, y), X.copy()
    model.predict(new)  # Compiling leaves cycles of its own
    new = X.copy()
    gc.disable()
    try:
        model.predict(new)
        alive, new = weakref.ref(new), None
        assert alive() is None
    finally:
        gc.enable()
