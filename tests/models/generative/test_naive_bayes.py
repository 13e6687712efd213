"""Naive Bayes against scikit-learn, sums done by hand, and the hard cases."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import naive_bayes as peer
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from steepest import BernoulliNB, GaussianNB, InputError, MultinomialNB, NaiveBayes

gaussian = pytest.mark.parametrize("kind", [GaussianNB, NaiveBayes])


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize(
    "model",
    [
        MultinomialNB(),
        MultinomialNB(alpha=np.linspace(0.1, 2, 64), fit_prior=False),
        BernoulliNB(),
        BernoulliNB(alpha=0.2, binarize=7),
    ],
)
def test_counting_models_agree_with_the_peer(model, classes, layout):
    X, y = load_digits(return_X_y=True)
    X, y, weight = layout(X), y % classes, np.linspace(0.1, 2, len(y))
    ours = clone(model).fit(X, y, weight)
    theirs = getattr(peer, type(model).__name__)(**model.get_params()).fit(X, y, weight)
    for name in ("feature_count_", "feature_log_prob_", "class_count_", "class_log_prior_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)
    for name in ("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-9)


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
def test_gaussian_agrees_with_the_peer(layout):
    X, y = load_wine(return_X_y=True)
    X[::2, 0], X[:, 1] = 0, X[:, 1] + 1e6
    ours, theirs = GaussianNB().fit(layout(X), y), peer.GaussianNB(var_smoothing=0).fit(X, y)
    assert_allclose(ours.theta_, theirs.theta_)
    assert_allclose(ours.var_, theirs.var_)
    assert_allclose(ours.predict_joint_log_proba(layout(X)), theirs.predict_joint_log_proba(X))


@gaussian
def test_a_wide_noise_column_does_not_swamp_the_useful_one(kind):
    r, y = np.random.default_rng(0), np.arange(200) % 2
    X = np.c_[y + r.normal(0, 0.15, 200), 1.7e9 + r.uniform(0, 3e7, 200)]
    assert kind().fit(X, y).score(X, y) == 1


@gaussian
@pytest.mark.parametrize("constant", [0.0, 0.1, np.tile([0.3, 0.3, 0.1 + 0.2, 0.3], 25)])
def test_a_column_constant_in_training_cancels(kind, constant):
    r, y = np.random.default_rng(0), np.arange(100) % 2
    X = np.c_[4 * y + r.normal(size=100), np.zeros(100) + constant]
    found = kind().fit(X, y).predict_proba([[4.0, 0], [4, 1], [4, 1e4]])
    assert_allclose(found, [[9.216e-05, 0.9999]] * 3, rtol=1e-4)


def test_pixels_that_are_blank_in_one_class_do_not_rule_it_out():
    X, y = load_digits(return_X_y=True)
    ours, theirs = (
        m.fit(X[:900], y[:900]).score(X[900:], y[900:]) for m in (GaussianNB(), peer.GaussianNB())
    )
    assert ours > theirs


def test_an_unseen_category_says_nothing():
    model = NaiveBayes().fit(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[1, 2]]), [[0.25, 0.75]])


@gaussian
def test_a_class_with_one_row(kind):
    X = np.r_[np.random.default_rng(0).normal(size=(50, 2)), [[9.5, 9.5]]]
    y = np.arange(51) // 50
    assert kind().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
def test_no_smoothing_gives_the_limit(kind):
    model = kind(alpha=0).fit([[1, 0, 0], [0, 1, 0]], [0, 1])
    assert_allclose(model.predict_proba([[1, 0, 0], [1, 1, 1]]), [[1, 0], [0.5, 0.5]], atol=1e-12)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (MultinomialNB(), "Negative values"),
        (BernoulliNB(binarize=None), "from 0 to 1"),
        (BernoulliNB(alpha=[1, 1]), "alpha"),
        (GaussianNB(priors=[1]), "Number of priors"),
        (NaiveBayes(categorical=["size"]), "no column"),
    ],
)
def test_bad_input_is_named(model, words):
    with pytest.raises(InputError, match=words):
        model.fit([[-1.0], [2.0]], [0, 1])


TABLE = {
    "colour": ["red", "red", None, "blue", "blue", "green"],
    "size": [0.5, 2.5, None, 3.5, 5.5, None],
    "empty": [None] * 6,
}
NEW = {"colour": ["red", "pink", None], "size": [None, 3.5, None], "empty": [1.5, None, None]}
LABELS = ["a", "a", "a", "b", "b", "b"]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        lambda data: pd.DataFrame(data).astype({"colour": "category", "size": "Float64"}),
        lambda data: pl.DataFrame(data).cast({"colour": pl.Categorical}),
        lambda data: pd.DataFrame(data).convert_dtypes().to_numpy(),
        lambda data: [list(row) for row in zip(*data.values(), strict=True)],
    ],
)
def test_mixed_columns_with_gaps_by_hand(make):
    by_colour, by_size = (3 / 5) / (3 / 5 + 1 / 6), 1 / (1 + np.exp(1.5))
    whole, parts = NaiveBayes().fit(make(TABLE), LABELS), NaiveBayes()
    for i in (2, 0, 5, 1, 3, 4):
        row = {name: values[i : i + 1] for name, values in TABLE.items()}
        parts.partial_fit(make(row), LABELS[i : i + 1], ["a", "b"])
    for model in (whole, parts):
        assert_allclose(model.predict_proba(make(NEW))[:, 0], [by_colour, by_size, 0.5])
        assert model.categories_ == {0: ["blue", "green", "red"]}
        assert_allclose(model.theta_[:, 1], [1.5, 4.5])


def test_codes_agree_with_the_peer():
    r = np.random.default_rng(0)
    X, y = r.integers(0, [3, 6, 30], (900, 3)), r.integers(0, 3, 900)
    assert NaiveBayes().fit(X, y).is_categorical_.tolist() == [True, True, False]
    ours, theirs = NaiveBayes(categorical=[0, 1, 2]).fit(X, y), peer.CategoricalNB().fit(X, y)
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X))


def test_text_in_a_column_of_numbers_is_named():
    model = NaiveBayes().fit(pd.DataFrame(TABLE), LABELS)
    odd = pd.DataFrame(NEW).assign(size="large")
    for call in (model.predict, lambda X: model.partial_fit(X, LABELS[:3])):
        with pytest.raises(InputError, match="'size' held numbers"):
            call(odd)


def test_spam_is_filtered_from_raw_text(shared):
    lines = shared("tables/SMSSpamCollection").read_text("utf-8").rstrip("\n").split("\n")
    labels, texts = np.array([line.split("\t", 1) for line in lines], object).T
    held_out = np.arange(len(lines)) % 5 == 4
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    model.fit(texts[~held_out], labels[~held_out])
    assert model.score(texts[held_out], labels[held_out]) >= 0.98


def test_columns_that_are_plain_in_only_some_parts_give_the_model_of_one_fit():
    r = np.random.default_rng(0)
    y = np.arange(600) % 3
    X = r.normal(size=(600, 5)) + y[:, None] + 1e6
    X[:100:7, 1] = X[500::5, 2] = np.nan
    X[:300, 3], X[:, 4] = X[:300, 3].round(), r.integers(0, 3, 600)
    parts = NaiveBayes()
    for rows in np.split(np.arange(600), 4):
        parts.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    for model in (parts, NaiveBayes().fit(X, y)):
        assert model.is_categorical_.tolist() == [False] * 4 + [True]
        assert_allclose(model.var_[:, :4], [np.nanvar(X[y == k, :4], 0) for k in range(3)], 1e-7)
        # With no gap anywhere, the columns are scored together
        assert_allclose(model.predict_proba(X[200:400]), model.predict_proba(X)[200:400])
