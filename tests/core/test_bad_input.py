"""Bad input gets one error that names the cause, and leaves a fitted model as it was."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from steepest import GLM, InputError, LinearRegression, LogisticRegression, Ridge

MODELS = [
    LinearRegression(),
    Ridge(solver="sgd"),
    LogisticRegression(),
    LogisticRegression(solver="newton"),
    GLM("poisson"),
    GLM("negative_binomial"),
    GLM("binomial", firth=True),
]


def data(rows=40, columns=3):
    r = np.random.default_rng(0)
    return r.normal(size=(rows, columns)), r.integers(0, 2, rows)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("shape", [(40, 3), (150_000, 3), (20, 150)])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("value, word", [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_the_cell_that_is_not_finite_is_named(model, shape, form, value, word):
    X, y = data(*shape)
    X[17:, 2] = value if shape[0] > 1000 and value < 0 else X[17:, 2]
    X[17, 2] = value
    with pytest.raises(InputError, match=f"{word} in row 17, column 2"):
        model.fit(form(X), y)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("gap", [None, np.inf])
def test_a_gap_in_a_frame_to_predict_is_named(model, frame, gap):
    X, y = data()
    model.fit(frame({"age": X[:, 0], "pay": X[:, 1]}), y)
    predict = getattr(model, "predict_proba", model.predict)
    with pytest.raises(InputError, match="row 1, column 'pay'"):
        predict(frame({"age": [1.0, 2.0], "pay": [1.0, gap]}))


def test_a_frames_columns_are_matched_by_name():
    X, y = data()
    frame = pd.DataFrame(X, columns=["age", "pay", "size"])
    model = Ridge().fit(frame, y)
    shuffled = pl.DataFrame({"size": X[:, 2], "note": ["a"] * 40, "age": X[:, 0], "pay": X[:, 1]})
    assert_allclose(model.predict(shuffled), model.predict(X))
    with pytest.raises(InputError, match=r"no column 'pay'.*Did you mean 'Pay '"):
        model.predict(frame.rename(columns={"pay": "Pay "}))


@pytest.mark.parametrize(
    "model, change, message",
    [
        (Ridge(), {"y": [np.nan] * 40}, "y must not contain NaN"),
        (Ridge(), {"y": ["a"] * 40}, "y must hold numbers"),
        (Ridge(), {"y": [1.0] * 39}, "X has 40 rows and y has 39"),
        (Ridge(), {"sample_weight": np.r_[1, -2.0, [1] * 38]}, r"negative, but row 1 .* -2"),
        (Ridge(), {"sample_weight": np.zeros(40)}, "Every sample weight is zero"),
        (Ridge(), {"X": np.full((40, 2), 1e200) * np.arange(40)[:, None]}, "too large"),
        (Ridge(), {"X": np.empty((0, 3)), "y": []}, "0 sample"),
        (Ridge(), {"X": pl.DataFrame({"day": [datetime.date.min] * 40})}, "'day' holds dates"),
        (LogisticRegression(), {"y": ["yes"] * 40}, r"only one class: \['yes'\]"),
        (LogisticRegression(), {"y": pd.Series(["a", "b", None, "a"] * 10)}, "row 2"),
        (LogisticRegression(), {"y": np.linspace(0, 1, 40)}, "continuous"),
        (GLM("poisson"), {"y": np.r_[[1] * 39, -1]}, "not be negative, but row 39"),
        (GLM("poisson"), {"y": np.zeros(40)}, "no finite model"),
        (GLM("poisson"), {"exposure": np.zeros(40)}, "exposure must be positive"),
        (GLM("binomial"), {"exposure": np.ones(40)}, "needs a log link"),
        (GLM("binomial"), {"y": np.arange(40)}, "share from 0 to 1, but row 2"),
    ],
)
def test_a_failed_fit_changes_nothing(model, change, message):
    X, y = data()
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X[:, :2], "y": y} | change)
    assert np.array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    "model, message",
    [
        (Ridge(-1), "alpha must be a number of at least 0"),
        (GLM("poison"), "family must be 'gaussian'"),
        (LinearRegression(learning_rate=0.1), "needs solver='gd'"),
        (LogisticRegression(class_weight={"1": 5}), r"names '1', but the classes are \[0, 1\]"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*data())


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-128, 127], "i1"),
        np.array([1, 10], "u1"),
        np.array([-1.0, 1.0]),
        np.array([3, 2**62]),
        np.array(["no", "yes"]),
        np.array(["no", "yes"], object),
    ],
)
def test_labels_come_back_as_they_were(labels):
    X, _ = data()
    y = labels[(X[:, 0] > 0) * 1]
    predictions = LogisticRegression(C=1e4).fit(X, y).predict(X)
    assert predictions.dtype == y.dtype
    assert np.array_equal(predictions, y)


def test_pandas_nullable_boolean_and_sparse_columns():
    X, y = data()
    X = np.c_[np.round(10 * X[:, 0]), X[:, 1] > 0, X[:, 2]]
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    expected = Ridge().fit(X, y).coef_
    for types in [
        {"a": "Int64", "b": "boolean"},
        {"b": bool},
        {"c": object},
        pd.SparseDtype(float, 0),
    ]:
        assert_allclose(Ridge().fit(frame.astype(types), y).coef_, expected)
