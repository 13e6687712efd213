"""Every shortcut gives the scores of plain refitting."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import model_selection as sk
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import steepest as st
from steepest import GLM, InputError, Lasso, LogisticRegression, Ridge, learning_curve, tune
from steepest.selection.estimators.fold_moments import FoldMoments
from steepest.selection.folds import Fold

ALPHAS, CS = {"alpha": [1e-3, 100, 0.1]}, {"C": [10, 1e-4, 0.01, 1]}


def data(rows=200, columns=6, classes=0):
    r = np.random.default_rng(0)
    Z = r.normal(size=(rows, columns))
    y = Z[:, :3].sum(axis=1) + r.normal(size=rows)
    X = Z * np.geomspace(0.1, 100, columns) + 50
    return X, np.digitize(y, np.linspace(-1, 1, classes - 1)) if classes else y


def assert_as_grid_search(estimator, X, y, grid, cv=4, scoring=None, atol=1e-7, **given):
    ours = tune(estimator, X, y, grid, cv, scoring, **given)
    peer = sk.GridSearchCV(estimator, grid, cv=cv, scoring=scoring).fit(X, y, **given)
    assert_allclose(
        ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"], atol=atol
    )
    assert_allclose(ours.best_score_, peer.best_score_, atol=atol)
    return ours, peer


@pytest.mark.parametrize("model", [Ridge(), Ridge(fit_intercept=False), Lasso(), GLM()], ids=repr)
@pytest.mark.parametrize(
    "scoring", [None, "neg_root_mean_squared_error", "neg_mean_absolute_error"]
)
@pytest.mark.parametrize(
    "cv", [4, sk.TimeSeriesSplit(3), sk.ShuffleSplit(3, random_state=0)], ids=type
)
def test_least_squares(model, scoring, cv):
    X, y = data()
    ours, peer = assert_as_grid_search(model, X, y, ALPHAS, cv, scoring)
    assert ours.best_params_ == peer.best_params_
    assert_allclose(ours.predict(X), peer.predict(X))


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, scipy.sparse.coo_array, np.ndarray.tolist]
)
@pytest.mark.parametrize("model", [Ridge(), GLM("gamma")], ids=repr)
def test_forms_of_input_with_weights(form, model):
    X, y = data()
    weight = np.random.default_rng(1).uniform(0.1, 3, len(y))
    assert_as_grid_search(model, form(X), np.exp(y / 3), ALPHAS, sample_weight=weight)


def test_moments_give_way_where_they_lose_accuracy():
    x = np.random.default_rng(0).uniform(-9, -3, 300)
    X = x[:, None] ** np.arange(1, 11)
    assert_as_grid_search(Ridge(), X, np.sin(3 * x), {"alpha": [0, 1e-9]}, atol=1e-9)


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_logistic(rows, classes, l1_ratio):
    X, y = data(rows, 10, classes)
    model = LogisticRegression(l1_ratio=l1_ratio)
    ours, _ = assert_as_grid_search(model, X, y, CS, scoring="neg_log_loss", atol=1e-6)
    assert "_continuation" not in vars(ours.best_estimator_)


def test_pipelines_peers_and_kernels():
    X, y = data(classes=2)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    assert_as_grid_search(pipeline, X, y, {"logisticregression__C": CS["C"]})
    assert_as_grid_search(
        pipeline, X, y, {"standardscaler__with_std": [True, False]}, scoring="roc_auc"
    )
    assert_as_grid_search(DecisionTreeRegressor(random_state=0), X, y, {"max_depth": [1, 3]})
    Z = StandardScaler().fit_transform(X)
    assert_as_grid_search(st.SVC(kernel="precomputed"), Z @ Z.T, y, {"C": [0.01, 1]})
    texts = [f"w{label} w{number % 7}" for number, label in enumerate(y)]
    pipeline = make_pipeline(CountVectorizer(), st.MultinomialNB())
    assert_as_grid_search(pipeline, texts, y, {"multinomialnb__alpha": [1, 1000]})


def test_named_splits():
    X, y = data(40)
    groups = np.arange(40) // 4
    for cv, given, splitter in [
        ("time", {}, sk.TimeSeriesSplit(5)),
        (0.3, {}, sk.ShuffleSplit(1, test_size=0.3, random_state=0)),
        (None, {}, sk.KFold(5, shuffle=True, random_state=0)),
        (3, {"groups": groups}, sk.GroupKFold(3)),
        ("loo", {"groups": groups}, sk.LeaveOneGroupOut()),
    ]:
        expected = sk.cross_val_score(Ridge(), X, y, cv=splitter, **given).mean()
        assert_allclose(tune(Ridge(), X, y, {}, cv, **given).best_score_, expected)
    design = np.c_[np.ones(40), X]
    hat = design @ np.linalg.pinv(design)
    press = np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2)
    assert_allclose(tune(st.LinearRegression(), X, y, {}, "loo").best_score_, -press)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_rarer_than_the_fold_count():
    y = np.repeat([0, 1, 2], [30, 30, 3])
    X = np.random.default_rng(0).normal(size=(63, 2)) + 2 * y[:, None]
    results = tune(LogisticRegression(), X, y, {}, 5, "neg_log_loss").cv_results_
    scores = [results[f"split{fold}_test_score"][0] for fold in range(5)]
    assert_allclose(scores, [-0.248, -0.243, -0.222, -0.498, -0.36], atol=6e-4)


def test_corrupting_held_out_rows_changes_no_fit():
    X, y = data()
    folds = [Fold(*pair) for pair in sk.KFold(4).split(X)]
    clean = FoldMoments.of(Ridge(), X, y, None, folds, [50], "r2")
    X[folds[2].test], y[folds[2].test] = 1e12 * X[folds[2].test], -1e15
    corrupt = FoldMoments.of(Ridge(), X, y, None, folds, [50], "r2")
    for size in (50, None):
        before, after = (Ridge()._parameters_from(m.trains[size][2]) for m in (clean, corrupt))
        assert np.array_equal(before, after)


@pytest.mark.parametrize(
    "model, rows, classes",
    [
        (Ridge(), 300, 0),
        (DecisionTreeRegressor(random_state=0), 300, 0),
        (LogisticRegression(), 60_000, 2),
    ],
    ids=repr,
)
def test_learning_curve_agrees_with_scikit_learn(model, rows, classes):
    X, y = data(rows, 20, classes)
    settings = {"cv": 3, "shuffle": False, "scoring": "neg_log_loss" if classes else None}
    for ours, peer in zip(
        learning_curve(model, X, y, **settings),
        sk.learning_curve(model, X, y, **settings),
        strict=True,
    ):
        assert_allclose(ours, peer, atol=1e-6)


def test_rows_sorted_by_class_do_not_mislead_a_curve():
    X, y = data(600, classes=3)
    order = np.argsort(y)
    curve = learning_curve(LogisticRegression(C=100), X[order], y[order], train_sizes=[100, 480])
    assert curve.test_scores.mean(axis=1) == pytest.approx(0.66, abs=0.06)


def test_the_courses_choice_of_lambda(shared):
    dam = scipy.io.loadmat(shared("course/ex5data1.mat"))
    X = np.r_[dam["X"], dam["Xval"]] ** np.arange(1, 9)
    X, y = (
        (X - X[:12].mean(axis=0)) / X[:12].std(axis=0, ddof=1),
        np.r_[dam["y"], dam["yval"]].ravel(),
    )
    given = {"cv": [(np.arange(12), np.arange(12, 33))], "scoring": "neg_mean_squared_error"}
    best = tune(Ridge(), X, y, {"alpha": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]}, **given)
    assert best.best_params_ == {"alpha": 3}
    _, train, test = learning_curve(Ridge(3), X, y, train_sizes=[12], **given)
    assert_allclose([-train.item() / 2, -test.item() / 2], [4.901351, 3.822907], atol=1e-6)


@pytest.mark.parametrize(
    "given, message",
    [
        ({"grid": {"alpah": [1]}}, "Did you mean 'alpha'"),
        ({"grid": {"alpha": [-1]}}, "alpha must be"),
        ({"scoring": "r3"}, "Did you mean 'r2'"),
        ({"cv": "lo"}, "not known"),
        ({"X": np.full((200, 2), np.nan)}, "NaN in row 0"),
    ],
)
def test_bad_input(given, message):
    X, y = data()
    with pytest.raises(InputError, match=message):
        tune(Ridge(), **{"X": X, "y": y, "grid": ALPHAS} | given)
