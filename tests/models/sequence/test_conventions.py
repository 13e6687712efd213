"""Inputs as users have them, errors that name the cause, and model files."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import steepest
from steepest import CategoricalHMM, GaussianHMM
from steepest.errors import InputError

SERIES = 4.0 * (np.arange(200) // 25 % 2) + np.random.default_rng(0).normal(size=200)


def test_series_and_frames_with_gaps_are_their_arrays():
    gappy = np.where(np.arange(200) % 17 == 3, np.nan, SERIES)
    expected = GaussianHMM(2).fit(gappy[:, None]).means_
    polars = pl.Series("level", gappy).fill_nan(None)
    for X in (gappy.tolist(), pd.Series(gappy, dtype="Float64"), polars, polars.to_frame()):
        assert_allclose(GaussianHMM(2).fit(X).means_, expected)


def test_partitions_that_cut_sequences_give_the_fit_in_memory(random_model):
    X, lengths = random_model("full").sample(3000, random_state=0)[0], [700, 300] * 3
    whole, parted = (
        random_model("full", seed=1, init_params="", n_iter=4, tol=0).fit(rows, lengths)
        for rows in (X, da.from_array(X, chunks=(450, 2)))
    )
    assert_allclose(parted.covars_, whole.covars_)
    assert_array_equal(
        whole.predict(da.from_array(X, (450, 2)), lengths), whole.predict(X, lengths)
    )


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("kind", ["full", "spherical", "symbols"])
def test_a_saved_model_answers_the_same(random_model, tmp_path, kind, fitted):
    model = random_model(kind, n_iter=3, tol=0)
    X = model.sample(200, random_state=0)[0]
    steepest.save(model.fit(X) if fitted else model, tmp_path / "hmm.safetensors")
    assert steepest.load(tmp_path / "hmm.safetensors").score(X) == model.score(X)
    model.transmat_ = np.eye(4)
    steepest.save(model, tmp_path / "hmm.safetensors")
    with pytest.raises(InputError, match="shape of transmat_"):
        steepest.load(tmp_path / "hmm.safetensors")


def test_the_number_of_symbols_is_learned_afresh():
    model = CategoricalHMM(1).fit([0, 1, 2])
    assert (model.n_features, clone(model).n_features) == (3, None)
    assert model.fit([0, 4]).emissionprob_.shape == (1, 5)
    assert CategoricalHMM(1, n_features=7).fit([0, 4]).emissionprob_.shape == (1, 7)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("startprob_", [0.5, 0.2, 0.2], "startprob_ must sum to 1, but it sums to 0.9"),
        ("transmat_", np.diag([1, 0.5, 1]), "transmat_ for state 1 must sum to 1"),
        ("transmat_", [[1, 0, 0], [0, 1, 0], [2, -1, 0]], r"transmat_\[2, 1\] is -1"),
        ("transmat_", np.eye(2), r"shape of transmat_ must be \(3, 3\)"),
        ("means_", [0, 1, 2], "means_ needs a row for each state"),
        ("means_", [[0, 1], [2, np.nan], [4, 5]], r"means_\[1, 1\] is nan, but must be a finite"),
        ("covars_", [np.eye(2), np.eye(2), [[1, 2], [2, 1]]], "that of state 2 is not"),
        ("covars_", np.ones((3, 2)), r"shape of covars_ must be \(3, 2, 2\)"),
    ],
)
def test_wrong_attributes_are_named(random_model, name, value, message):
    model = random_model("full")
    setattr(model, name, value)
    with pytest.raises(InputError, match=message):
        model.predict(np.zeros((4, 2)))


@pytest.mark.parametrize(
    ("model", "X", "options", "message"),
    [
        (GaussianHMM(2), SERIES, {"lengths": [100, 50]}, "add up to 150, but X has 200"),
        (GaussianHMM(2), SERIES, {"lengths": [201, -1]}, r"lengths\[0\] is 201"),
        (GaussianHMM(2), SERIES, {"states": np.arange(200)}, "row 2 "),
        (GaussianHMM(2), SERIES, {"states": np.zeros(200)}, "in state 1"),
        (GaussianHMM(2), np.r_[np.nan, SERIES, np.inf], {}, "infinity in row 201"),
        (GaussianHMM(2), np.c_[SERIES, SERIES * np.nan], {}, "Column 1 of X has no values"),
        (GaussianHMM(2), SERIES * 1e200, {}, "too large"),
        (GaussianHMM(2), SERIES.reshape(4, 25, 2), {}, r"lengths=\[25\] \* 4"),
        (GaussianHMM(3), [1.0, 2.0], {}, "at least that many rows"),
        (CategoricalHMM(2), [0, 1, 1.5], {}, "row 2 .* is 1.5"),
        (CategoricalHMM(2), [0, -1, 1], {}, "row 1 .* is -1"),
        (CategoricalHMM(2), [0, 10**12], {}, "np.unique"),
        (CategoricalHMM(2, n_features=2), [0, 1, 2], {}, "from 0 to 1"),
        (CategoricalHMM(2), pd.Series(["a", "b"], name="word"), {}, "'word' holds text"),
        (CategoricalHMM(2), np.zeros((5, 2)), {}, "one column of symbols"),
    ],
)
def test_wrong_input_is_named(model, X, options, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, **options)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_an_impossible_row_is_named(umbrella):
    umbrella.transmat_, umbrella.emissionprob_ = [[0.5, 0.5], [0, 1]], np.eye(2)
    X, lengths = [0, 1, 0, 1, 0, 0], [2, 4]
    assert umbrella.score(X, lengths) == -np.inf
    for method in (umbrella.predict, umbrella.predict_proba, umbrella.filter):
        with pytest.raises(InputError, match=r"Row 4 of X .* is impossible"):
            method(X, lengths)
    with pytest.raises(InputError, match=r"row 1 of X .* is 2"):
        umbrella.score([0, 2])
