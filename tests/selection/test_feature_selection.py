"""Searches find planted columns, and take scikit-learn's steps."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.neighbors import KNeighborsRegressor

from steepest import BernoulliNB, InputError, LogisticRegression, Ridge, select_features

METHODS = ["forward", "backward", "mutual_information"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=repr)
def test_planted_columns_are_found(method, model):
    r = np.random.default_rng(0)
    X = pd.DataFrame(r.normal(size=(600, 6)), columns=list("abcdef")).assign(g=["p", "q"] * 300)
    y = X.b - X.e + 2 * (X.g == "q") - 1 + 0.3 * r.normal(size=600)
    chosen = select_features(model, X, y if isinstance(model, Ridge) else y > 0, method)
    assert {"b", "e", "g"} <= set(chosen.features_)
    assert len(chosen.features_) <= 4
    assert np.array_equal(chosen.predict(X[X.columns[::-1]]), chosen.predict(X))


@pytest.mark.parametrize("method", METHODS[:2])
def test_searches_agree_with_scikit_learn(method):
    r = np.random.default_rng(0)
    X = r.normal(size=(60, 8)) @ r.normal(size=(8, 8))
    y = X @ r.normal(size=8) + 5 * r.normal(size=60)
    peer = SequentialFeatureSelector(Ridge(), n_features_to_select=4, direction=method).fit(X, y)
    assert np.array_equal(select_features(Ridge(), X, y, method, 4, cv=5).support_, peer.support_)


def test_mutual_information_sees_what_correlation_does_not():
    X = np.random.default_rng(0).normal(size=(500, 5))
    assert select_features(KNeighborsRegressor(), X, X[:, 3] ** 2, METHODS[2]).features_ == [3]


def test_ranking_inside_folds_finds_nothing_in_noise():
    r = np.random.default_rng(0)
    X, y = scipy.sparse.csr_array(r.random((200, 3000)) < 0.2), np.arange(200) % 2
    assert select_features(BernoulliNB(), X, y, METHODS[2], 30).path_[30] < 0.6
    with pytest.raises(InputError, match="mutual_information"):
        select_features(BernoulliNB(), X, y)
