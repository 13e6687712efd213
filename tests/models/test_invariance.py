"""Changes to the input that must not change any estimator's answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone, is_classifier

import steepest as st

EVERY = {"shift", "scale", "order", "weights"}
PENALISED = EVERY - {"scale"}  # A penalty or a distance is in the columns' units
COUNTS = {"order", "weights"}  # Zero has a meaning

# An estimator, the invariances that its definition has, and how exactly its solver stops
CASES = [
    (st.LinearRegression(), EVERY, 1e-7),
    (st.LinearRegression(solver="gd"), EVERY, 1e-5),
    (st.Ridge(), PENALISED, 1e-7),
    (st.Lasso(0.05), PENALISED, 1e-6),
    (st.ElasticNet(0.05), PENALISED, 1e-6),
    (st.BayesianRidge(), PENALISED, 1e-6),
    (st.GLM("poisson"), EVERY, 1e-7),
    (st.GLM("gamma"), EVERY, 1e-7),
    (st.GLM("negative_binomial"), EVERY, 1e-6),
    (st.LogisticRegression(), PENALISED, 1e-7),
    (st.LogisticRegression(l1_ratio=0.5), PENALISED, 1e-6),
    (st.LogisticRegression(C=np.inf), EVERY, 1e-7),
    (st.LocallyWeightedRegression(), EVERY, 1e-6),
    (st.Perceptron(standardize=True), {"shift", "scale"}, 1e-5),  # It learns row by row
    (st.LinearDiscriminantAnalysis(), EVERY, 1e-6),
    (st.QuadraticDiscriminantAnalysis(), EVERY, 1e-6),
    (st.GaussianNB(), EVERY, 1e-6),
    (st.NaiveBayes(), EVERY, 1e-6),
    (st.BernoulliNB(binarize=5.0), COUNTS, 1e-9),
    (st.MultinomialNB(), COUNTS, 1e-9),
    (st.SVC(), PENALISED, 1e-3),
    (st.SVC(kernel="linear"), PENALISED, 1e-3),
    (st.SVR(), PENALISED, 1e-3),
    (st.LinearSVC(), PENALISED, 1e-3),
    (st.MLPClassifier((5,), max_iter=30), EVERY, 1e-3),
    (st.MLPRegressor(hidden_layer_sizes=(5,), max_iter=30), EVERY, 1e-3),
    (st.KMeans(3), PENALISED, 1e-6),
    (st.GaussianMixture(2), EVERY, 1e-3),
    (st.PCA(2), PENALISED, 1e-6),
    (st.FactorAnalysis(1), EVERY, 1e-4),
    (st.ICA(), EVERY, 1e-4),
    (st.GaussianAnomalyDetector(), EVERY, 1e-6),
    (st.CollaborativeFilter(), set(), 0),  # It takes ids, not columns: see its own tests
]


def answer(model, X, y, weight, new):
    model = clone(model).fit(X, y, sample_weight=weight)
    methods = ("predict_proba", "decision_function", "transform", "predict")
    return next(getattr(model, name)(new) for name in methods if hasattr(model, name))


@pytest.mark.filterwarnings("ignore::steepest.BoundaryWarning")
@pytest.mark.filterwarnings("ignore:(MLP|Perceptron).* had not converged")
@pytest.mark.parametrize(
    "model, change, tolerance",
    [(model, change, tol) for model, changes, tol in CASES for change in sorted(changes)],
    ids=repr,
)
def test_invariance(model, change, tolerance):
    r = np.random.default_rng(0)
    # On a grid of 1/1024, so that the shifts below round nothing
    X, new = (np.round(r.uniform(2, 8, (rows, 3)) * 1024) / 1024 for rows in (90, 20))
    signal = X @ [0.5, -0.4, 0.1]
    if is_classifier(model):
        y = np.digitize(signal + r.normal(size=90), [0.5, 1.5])
    else:
        y = 1.0 + r.poisson(r.gamma(3, np.exp(signal / 2) / 3))
    weight = r.integers(0, 4, 90) if change == "weights" else None
    expected = answer(model, X, y, weight, new)
    if change == "shift":
        X, new = (values + np.array([1e8, -1e5, 0]) for values in (X, new))
    elif change == "scale":
        X, new = (values * np.array([1e-7, 1, 1e9]) for values in (X, new))
    else:
        rows = r.permutation(90) if weight is None else np.repeat(np.arange(90), weight)
        X, y = X[rows], y[rows]
    assert_allclose(answer(model, X, y, None, new), expected, rtol=tolerance, atol=tolerance)


def test_every_estimator_is_covered():
    public = {getattr(st, name) for name in st.__all__ if name[0].isupper()}
    # These take sequences, images or strings, and have their invariances in their own tests
    public -= {st.GaussianHMM, st.CategoricalHMM, st.ConvNetClassifier, st.Seq2Seq}
    estimators = {kind for kind in public if issubclass(kind, BaseEstimator)}
    assert estimators == {type(model) for model, _, _ in CASES}
