"""The values of the course's exercise 6, and spam filtering from raw text."""

import itertools

import numpy as np
import pytest
from scipy.io import loadmat
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from steepest import SVC, LinearSVC


@pytest.fixture
def course(shared):
    def read(name, suffix=""):
        content = loadmat(shared(f"course/{name}.mat"))
        return content[f"X{suffix}"], content[f"y{suffix}"].ravel()

    return read


def test_the_gaussian_kernel():
    # Two rows held at their bound C have decision values of C * (1 - K), either way
    X = [[1, 2, 1], [0, 4, -1]]
    values = SVC(gamma=1 / (2 * 2**2)).fit(X, [0, 1]).decision_function(X)
    assert 1 - values[1] == pytest.approx(0.324652, abs=1e-6)


@pytest.mark.parametrize(
    ("C", "right", "w", "b"), [(1, 50, [1.407, 2.133], -10.345), (100, 51, [4.68, 13.10], -53.16)]
)
def test_the_linear_boundary(course, C, right, w, b):
    X, y = course("ex6data1")
    for model in (SVC(kernel="linear", C=C), LinearSVC(C=C)):
        assert (model.fit(X, y).predict(X) == y).sum() == right
        np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [*w, b], rtol=2e-3)


def test_the_curved_boundary(course):
    X, y = course("ex6data2")
    assert (SVC(gamma=1 / (2 * 0.1**2)).fit(X, y).predict(X) == y).sum() == 854


def test_choosing_c_and_sigma(course):
    (X, y), (new, truth) = course("ex6data3"), course("ex6data3", "val")
    errors = {
        (C, sigma): (SVC(C=C, gamma=0.5 / sigma**2).fit(X, y).predict(new) != truth).sum()
        for C, sigma in itertools.product([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30], repeat=2)
    }
    assert min(errors.values()) == 7
    assert [key for key in errors if errors[key] == 7] == [(1, 0.1), (1, 0.3), (3, 0.1)]


@pytest.mark.parametrize("model", [SVC(kernel="linear", C=0.1), LinearSVC(C=0.1)])
def test_the_spam_classifier(course, shared, model):
    (X, y), (new, truth) = course("spamTrain"), course("spamTest", "test")
    assert (model.fit(X, y).predict(X) == y).sum() == 3993
    assert (model.predict(new) == truth).sum() == 989
    words = shared("course/vocab.txt").read_text().split()[1::2]
    strongest = [words[column] for column in np.argsort(-model.coef_[0])[:6]]
    assert strongest == ["our", "click", "remov", "guarante", "visit", "basenumb"]


def test_spam_filtering_from_raw_text(shared):
    lines = shared("tables/SMSSpamCollection").read_text(encoding="utf-8").splitlines()
    labels, texts = np.array([line.split("\t", 1) for line in lines], object).T
    folds = PredefinedSplit(np.arange(len(labels)) % 5)
    scores = cross_val_score(make_pipeline(TfidfVectorizer(), LinearSVC()), texts, labels, cv=folds)
    assert scores.mean() >= 0.98
    trigrams = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)), LinearSVC())
    assert cross_val_score(trigrams, texts, labels, cv=folds).min() >= 0.98
