import copy
import itertools
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import steepest
from benchmarks.deep import dates
from steepest import InputError, Seq2Seq


def small(**settings):
    """One size of network for most tests, so that it is compiled once."""
    return Seq2Seq(**{"width": 32, "max_iter": 5, "tol": 0} | settings)


def texts(count, seed=0):
    draw = random.Random(seed)
    return ["".join(draw.choices("abcdé", k=draw.randint(0, 6))) for _ in range(count)]


X, X_new = texts(400), texts(100, seed=1)
y, y_new = ([text[::-1].upper() for text in each] for each in (X, X_new))


@pytest.fixture(scope="module")
def model():
    return small().fit(X, y)


def test_dates_in_many_styles():
    written, iso = zip(*dates(6000, random.Random(1)), strict=True)
    model = Seq2Seq().fit(written[:5000], iso[:5000])
    assert model.converged_ and model.score(written[5000:], iso[5000:]) >= 0.99


def test_it_reverses_strings(model):
    assert "" in X_new and model.predict(X_new) == y_new
    assert model.predict([]) == []
    assert model.score(["ab", "cd"], ["BA", "no"], sample_weight=[3, 1]) == 0.75


def test_token_lists_give_token_lists():
    codes = [np.array([ord(letter) for letter in text], int) for text in X]
    words = [tuple(3 * letter for letter in text) for text in y]
    model = small().fit(codes, words)
    assert model.predict(np.array([[97, 98, 99]])) == [["CCC", "BBB", "AAA"]]
    with pytest.raises(InputError, match="fitted on token lists, but X holds 'abc'"):
        model.predict(["abc"])


@pytest.mark.parametrize(
    "kind", [np.array, iter, pl.Series, pl.DataFrame, lambda rows: pd.Series(rows, range(9, 0, -1))]
)
def test_any_column_of_strings(model, kind):
    assert model.predict(kind(X_new[:9])) == y_new[:9]


def test_a_row_does_not_depend_on_the_others(model):
    rows = ["abc", "ab" * 25, "", "éd?a"]
    assert model.predict(rows) == [model.predict([row])[0] for row in rows]


def test_unseen_tokens_are_one_unknown_token(model):
    first, second = model.log_probability(["ab?", "ab☃"], ["BA", "BA"])
    assert first == second and set(*model.predict(["ab☃"])) <= set("ABCDÉ")
    assert model.log_probability(["ab"], ["B☃"]) < -5


def test_a_wide_beam_finds_the_likeliest_target_where_greed_does_not():
    targets = ["AB", "AC", "AD"] * 20 + ["BB"] * 40  # A starts 60%, but BB is the commonest
    model = small(max_iter=3).fit(["a"] * 100, targets)
    every = ["".join(each) for n in range(4) for each in itertools.product("ABCD", repeat=n)]
    chances = np.exp(model.log_probability(["a"] * len(every), every))
    assert chances.sum() == pytest.approx(1, abs=0.02)
    assert chances.max() == pytest.approx(0.4, abs=0.05)
    assert model.predict(["a"]) == [every[chances.argmax()]] == ["BB"]
    assert model.set_params(beam_width=1).predict(["a"])[0][0] == "A"


def test_an_output_that_never_ends_is_cut(model):
    endless = copy.deepcopy(model)
    endless.weights_["output.bias"][2] = -1e4
    assert [len(text) for text in endless.predict(["ab", "ab" * 7])] == [22, 34]


def test_attention_follows_the_reversal(model):
    weights = model.attention("abcdé")
    assert weights.shape == (4, 5, 5) and (weights.sum(axis=2) < 1 + 1e-6).all()
    assert weights[1].argmax(axis=1).tolist() == [4, 3, 2, 1, 0]


def test_a_fit_repeats_and_ignores_rows_without_weight(model, compilations):
    model.predict(["a"])
    with compilations() as found:
        again = clone(model).fit([*X, "x" * 99], [*y, "z"], sample_weight=[1] * 400 + [0])
        again.predict(["a" * length for length in range(30)])
    assert found == []
    assert all((again.weights_[name] == array).all() for name, array in model.weights_.items())


def test_saving_and_pickling(model, tmp_path):
    changed = copy.deepcopy(model).set_params(width=5)
    steepest.save(changed, tmp_path / "model")
    for other in (steepest.load(tmp_path / "model"), pickle.loads(pickle.dumps(changed))):
        assert other.predict(X_new) == y_new


@pytest.mark.parametrize(
    ("name", "value"),
    [("_width", 64), ("_width", 0), ("target_vocabulary_", "AB"), ("weights_", {})],
)
def test_a_file_whose_parts_do_not_fit_is_refused(model, tmp_path, name, value):
    setattr(broken := copy.copy(model), name, value)
    steepest.save(broken, tmp_path / "model")
    with pytest.raises(InputError, match="damaged"):
        steepest.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("sources", "targets", "words"),
    [
        ("ab", "ba", "single string in a list"),
        (["a"], None, "y must be a list"),
        ([], [], "one or more pairs"),
        (["a", "b"], ["a"], "X has 2 rows and y has 1"),
        (["a", None], ["a", "b"], "Row 1 .* of X"),
        (["a", "b"], [1, 2], "Row 0 .* of y"),
        (["a", ["b"]], ["a", "b"], "mixes strings and token lists"),
        ([[0.5]], ["a"], "holds 0.5"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), ["a"], "one column"),
        (["a" * 5000], ["b" * 5000], "limit is 16,000,000"),
    ],
)
def test_bad_pairs(sources, targets, words):
    model = small()
    with pytest.raises(InputError, match=words):
        model.fit(sources, targets)
    with pytest.raises(NotFittedError):
        model.predict(["a"])
