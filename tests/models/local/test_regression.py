"""Local regression against its definition, statsmodels' lowess, and the hard cases."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from statsmodels.nonparametric.smoothers_lowess import lowess
from threadpoolctl import threadpool_limits

import steepest
from steepest import InputError
from steepest import LocallyWeightedRegression as Local

WINDOWS = [Local(), Local("auto"), Local(0.05), Local(span=0.01), Local(span=3)]
every_window = pytest.mark.parametrize("model", WINDOWS, ids=repr)


@parametrize_with_checks([Local(), Local("auto")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def wave(rows, columns=1):
    r = np.random.default_rng(0)
    X = r.normal(size=(rows, columns))
    truth = np.sin(2 * X[:, 0]) + X[:, -1]
    return X, truth + r.normal(0, 0.3, rows), truth


def line_at(query, X, y, weight):
    root = np.sqrt(weight)
    return np.linalg.lstsq(np.c_[np.ones(len(X)), X - query] * root[:, None], y * root)[0][0]


@pytest.mark.parametrize("tau", [0.4, 5.0, [0.5], [0.4, 2.0], [1.0, 0.7, 3.0]])
def test_gaussian_weights_are_those_of_the_course(tau):
    X, y, _ = wave(6000, np.size(tau))
    weight, queries = np.linspace(0.1, 2, len(y)), 1.3 * X[:25]
    expected = [
        line_at(q, X, y, weight * np.exp(-(((X - q) / tau) ** 2).sum(axis=1) / 2)) for q in queries
    ]
    assert_allclose(Local(tau).fit(X, y, weight).predict(queries), expected, atol=1e-9)


@pytest.mark.parametrize("span", [0.01, 0.3, 1.0])
@pytest.mark.parametrize("digits", [12, 3])
def test_a_span_agrees_with_lowess(span, digits):
    X, y, _ = wave(3000)
    X = X.round(digits)
    expected = lowess(y, X[:, 0], span, it=0, return_sorted=False)
    assert_allclose(Local(span=span).fit(X, y).predict(X), expected, atol=1e-9)


@pytest.mark.parametrize("span", [0.02, 0.5])
def test_a_span_in_several_dimensions(span):
    X, y, _ = wave(3000, 3)
    expected = []
    for query in X[:20] + 0.1:
        distance = np.linalg.norm((X - query) / X.std(axis=0), axis=1)
        radius = np.sort(distance)[int(span * len(y)) - 1]
        expected.append(line_at(query, X, y, np.maximum(1 - (distance / radius) ** 3, 0) ** 3))
    assert_allclose(Local(span=span).fit(X, y).predict(X[:20] + 0.1), expected, atol=1e-9)


@every_window
@pytest.mark.parametrize("copies", [1, 20])
def test_a_line_is_reproduced_between_tied_points_and_far_away(model, copies):
    x, queries = np.arange(12.0).repeat(copies), np.array([0.5, 3.5, 7.25, 10.5, 4, -300, 1e7])
    found = clone(model).fit(x[:, None], 3 * x + 2).predict(queries[:, None])
    assert_allclose(found, 3 * queries + 2, rtol=1e-7)


@every_window
def test_a_plane_is_reproduced_whatever_the_columns(model):
    r = np.random.default_rng(0)
    Z = np.c_[r.normal(size=400), r.integers(0, 2, 400), r.integers(0, 4, 400)]
    Z[300:] *= [30, 0.5, 2]
    X, y = np.c_[Z, Z[:, 0] - Z[:, 1], np.full(400, 0.1)], Z @ [1, 2, 3] + 4
    model = clone(model).fit(X[:300], y[:300])
    X[:, -1] = 7
    assert_allclose(model.predict(X), y, atol=1e-5)


@pytest.mark.parametrize("model", [Local(), Local(0.1), Local(span=0.05)], ids=repr)
def test_replicated_doses_give_their_means(model):
    x, means = np.arange(6).repeat(400), np.array([0.1, 0.9, 0.2, 0.8, 0.1, 0.9])
    y = np.random.default_rng(0).random(len(x)) < means[x]
    assert_allclose(clone(model).fit(x[:, None], y).predict(x[::400, None]), means, atol=0.06)


def test_far_from_noisy_data_gaussian_weights_follow_the_trend():
    X, y, _ = wave(500)
    assert Local(0.1).fit(X, y).predict([[1e4]])[0] == pytest.approx(
        1e4 * np.polyfit(X[:, 0], y, 1)[0], rel=0.01
    )


@pytest.mark.parametrize("tau", [None, "auto"])
@pytest.mark.parametrize("columns", [1, 2])
def test_cross_validation_nears_the_truth_in_any_units(tau, columns):
    X, y, truth = wave(6000, columns)
    X, y, new, truth = X[:1500], y[:1500], X[1500:], truth[1500:]
    model = Local(tau).fit(X, y)
    found = model.predict(X)
    rivals = [Local(w * X.std(axis=0)) if tau else Local(span=w) for w in model.cv_widths_]
    best = min(np.linalg.norm(rival.fit(X, y).predict(new) - truth) for rival in rivals)
    assert np.linalg.norm(model.predict(new) - truth) < 1.25 * best
    moved = X * [1e5, 1e-7][:columns] + [1.7e9, 0][:columns]
    assert_allclose(Local(tau).fit(moved, 1e6 + y).predict(moved) - 1e6, found, atol=1e-6)


def test_cross_validation_errors_are_those_of_refitting():
    X, y, _ = wave(40)
    model = Local("auto").fit(X, y)
    refits = [
        Local(model.tau_).fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0]
        for i in range(40)
    ]
    assert model.cv_errors_.min() == pytest.approx(np.mean((refits - y) ** 2))


@every_window
@pytest.mark.parametrize("columns", [1, 2])
def test_weights_equal_repeated_rows_and_threads_do_not_matter(model, columns):
    X, y, _ = wave(900, columns)
    times = np.arange(900) % 4
    with threadpool_limits(1):
        weighted = clone(model).fit(X, y, times).predict(X)
    repeated = clone(model).fit(X.repeat(times, 0)[::-1], y.repeat(times)[::-1])
    assert_array_equal(clone(model).fit(X, y, times).predict(X), weighted)
    assert_allclose(repeated.predict(X), weighted, atol=1e-6)


@every_window
@pytest.mark.parametrize("columns", [1, 3])
def test_one_distinct_point_gives_the_mean(model, columns):
    model = clone(model).fit(np.ones((3, columns)), [1, 2, 6])
    assert_allclose(model.predict(np.array([[1] * columns, [9] * columns])), 3)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_saved_model_predicts_the_same_and_a_damaged_one_is_refused(columns, tmp_path):
    X, y, _ = wave(300, columns)
    frame = pd.DataFrame({"x": X[:, 0], "side": np.where(X[:, -1] > 0, "a", "b")}).iloc[:, :columns]
    model = Local().fit(frame, y)
    steepest.save(model, tmp_path / "model")
    assert_array_equal(steepest.load(tmp_path / "model").predict(frame), model.predict(frame))
    model._points = model._points[1:]
    steepest.save(model, tmp_path / "model")
    with pytest.raises(InputError):
        steepest.load(tmp_path / "model")


def test_bad_input_is_named():
    X, y, _ = wave(50, 2)
    with pytest.raises(InputError, match="not both"):
        Local(1.0, span=0.5).fit(X, y)
    with pytest.raises(InputError, match="each of 2 columns"):
        Local([1, 2, 3]).fit(X, y)
    with pytest.raises(InputError, match="NaN in row 0, column 1"):
        Local().fit(X, y).predict([[0, np.nan]])


def test_hours_of_work_are_refused():
    X, y, _ = wave(200_000, 10)
    with pytest.raises(InputError, match="hours"):
        Local(span=1.0).fit(X, y).predict(np.tile(X, (10, 1)))
