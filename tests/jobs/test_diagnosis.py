import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse
from sklearn import decomposition, dummy, ensemble, linear_model, neighbors, svm, tree
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from steepest import InputError, LinearRegression, LogisticRegression, Ridge
from steepest.jobs.diagnosis import diagnose


def line(X):
    return X[:, :3] @ [1.0, -2.0, 1.5]


def bend(X):
    return 4 * np.abs(X[:, 0]) + X[:, 1]


def rows(count, width=4, signal=line, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((count, width))
    return X, signal(X) + random.standard_normal(count)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("parts", [[""], ["", "val", "test"]])
def test_the_dam_of_exercise_5(shared, parts, seed):
    data = scipy.io.loadmat(shared("course/ex5data1.mat"))
    X, y = (np.vstack([data[name + part] for part in parts]) for name in "Xy")
    degree_8 = make_pipeline(PolynomialFeatures(8), StandardScaler(), LinearRegression())
    straight = diagnose(LinearRegression(), X, y, random_state=seed)
    assert (straight.verdict, straight.advice[0].remedy) == ("bias", "polynomial features")
    assert diagnose(degree_8, X, y, random_state=seed).verdict == "variance"


@pytest.mark.parametrize(
    ("model", "count", "width", "signal", "verdict", "remedy"),
    [
        (Ridge(), 300, 4, bend, "bias", "polynomial features"),
        (Ridge(1e6), 300, 4, line, "bias", "less regularisation"),
        (dummy.DummyRegressor(), 200, 4, line, "bias", "linear model"),
        (make_pipeline(decomposition.PCA(1), Ridge()), 200, 4, line, "bias", "more features"),
        (
            ensemble.GradientBoostingRegressor(n_estimators=3),
            150,
            3,
            line,
            "bias",
            "more iterations",
        ),
        (LinearRegression(), 120, 50, line, "variance", "fewer features"),
        (neighbors.KNeighborsRegressor(1), 400, 2, bend, "variance", "more regularisation"),
        (LinearRegression(), 400, 90, bend, "both", "boosted trees"),
    ],
)
def test_a_planted_fault_is_named_and_its_remedy_helps(
    model, count, width, signal, verdict, remedy
):
    (X, y), fresh = rows(count, width, signal), rows(3000, width, signal, seed=1)
    result = diagnose(model, X, y)
    assert result.verdict == verdict
    advice = next(each for each in result.advice if each.remedy == remedy)
    assert advice.helps
    assert 0 < advice.low < advice.gain < advice.high
    changed = advice.estimator.fit(X, y)
    assert rmse(changed, *fresh) < rmse(clone(model).fit(X, y), *fresh)
    scope = {"model": clone(model)}
    exec(advice.apply, scope)
    assert rmse(scope["model"].fit(X, y), *fresh) == pytest.approx(rmse(changed, *fresh), rel=1e-3)


def test_a_right_model_is_told_what_will_not_help():
    result = diagnose(Ridge(), *rows(1500))
    assert result.verdict == "balanced"
    assert not any(each.helps for each in result.advice)
    said = " ".join(result.report["will_not_help"]).lower()
    assert "more rows" in said
    assert "less regularisation" in said


@pytest.mark.parametrize("model", [LogisticRegression(), tree.DecisionTreeClassifier()])
def test_a_shuffled_target_has_no_signal(model):
    X, y = rows(300)
    assert diagnose(model, X, np.random.default_rng(1).permutation(y > 0)).verdict == "no signal"


def test_a_faint_signal_is_not_called_none():
    X, y = rows(2000, signal=lambda X: 0.2 * X[:, 0])
    assert diagnose(Ridge(), X, y).verdict != "no signal"


def test_the_forecast_follows_the_closed_form_for_least_squares():
    count, width = 400, 100
    result = diagnose(LinearRegression(), *rows(count, width))
    assert [each.factor for each in result.more_data] == [2, 4, 10]
    for each in result.more_data:
        truth = np.sqrt(1 + (width + 1) / (each.factor * count - width - 2))
        assert each.low < truth < each.high < 1.6 * each.low
        assert each.value < result.score.value


def test_the_score_and_a_gain_are_those_of_plain_cross_validation():
    (X, y), cv = rows(200), KFold(4)
    result = diagnose(linear_model.Ridge(100.0), X, y, cv=cv)

    def error(alpha):
        predicted = cross_val_predict(linear_model.Ridge(alpha), X, y, cv=cv)
        return np.sqrt(np.mean((predicted - y) ** 2))

    assert result.score.value == pytest.approx(error(100.0))
    curve = result.report["penalty_curve"]
    assert curve["held_out"] == pytest.approx([error(alpha) for alpha in curve["values"]])
    assert curve["train"] == sorted(curve["train"])
    assert result.advice[0].gain == pytest.approx(error(100.0) - error(1.0), abs=0.01)


def test_units_of_the_target_change_nothing():
    X, y = rows(200, signal=bend)
    plain, scaled = (diagnose(Ridge(), X, y * unit) for unit in (1, 1e6))
    assert scaled.verdict == plain.verdict
    assert scaled.advice[0].low == pytest.approx(1e6 * plain.advice[0].low)
    assert scaled.more_data[2].high == pytest.approx(1e6 * plain.more_data[2].high)


@pytest.mark.parametrize(
    ("level", "verdict"), [(2.0, "balanced"), (1.05, "variance"), (0.2, "both")]
)
def test_a_given_level_decides_the_verdict(level, verdict):
    assert diagnose(LinearRegression(), *rows(200, 60), good_enough=level).verdict == verdict


def test_a_target_of_huge_numbers():
    X, y = rows(100)
    assert diagnose(Ridge(1e5), X, 1e90 * y).verdict == "bias"


def test_a_level_below_the_noise_is_bias():
    assert diagnose(LinearRegression(), *rows(200), good_enough=0.2).verdict == "bias"


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_frames_with_categories_and_named_classes(kind):
    X, y = rows(300, signal=bend)
    frame = kind({"a b": X[:, 0], "c": X[:, 1], "shop": ["x", "y", "z"] * 100})
    labels = np.where(y > 3, "high", "low")
    result = diagnose(LogisticRegression(), frame, labels)
    assert (result.verdict, result.report["advice_notes"]) == ("bias", [])
    assert result.advice[0].estimator.fit(frame, labels).score(frame, labels) > 0.85


def test_sparse_rows_texts_and_kernels():
    X, y = rows(200)
    texts = [f"w{round(3 * a)} v{round(3 * b)} n{k}" for k, (a, b) in enumerate(X[:, :2])]
    words = make_pipeline(CountVectorizer(), LogisticRegression(C=1e-4))
    for model, data, target in [
        (Ridge(1e5), scipy.sparse.csr_matrix(X), y),
        (words, texts, X[:, 0] > 0.3),
        (svm.SVC(kernel="precomputed", C=1e-4), X @ X.T, y > 1),
    ]:
        result = diagnose(model, data, target)
        assert (result.verdict, result.advice[0].remedy) == ("bias", "less regularisation")


def test_unscaled_columns_are_noticed():
    X, y = rows(300)
    result = diagnose(svm.SVC(), X * [1, 1, 1, 1000], y > 0)
    assert result.score.metric == "accuracy"
    assert any(each.helps and each.remedy == "scaled features" for each in result.advice)


def test_copies_and_groups_are_not_taken_for_signal():
    nearest, groups, found = neighbors.KNeighborsRegressor(1), np.arange(120) // 4, []
    for seed in range(4):
        X, y = (each[groups] for each in rows(30, signal=lambda X: 0, seed=seed))
        near = X + 1e-3 * rows(120, seed=9)[0]
        results = diagnose(nearest, X, y), diagnose(nearest, near, y, groups=groups)
        found += [result.verdict for result in results]
    assert found.count("no signal") >= 7  # Chance shows a signal about once in a hundred
    assert diagnose(nearest, near, y).verdict != "no signal"


def test_rows_of_no_weight_do_not_count():
    X, y = rows(300)
    weight = np.arange(300) % 3 > 0
    one, other = (diagnose(Ridge(), X, y + far * ~weight, sample_weight=weight) for far in (0, 50))
    assert other.score.value == pytest.approx(one.score.value)
    assert other.verdict == one.verdict


def test_a_large_table_is_sampled_and_says_so():
    result = diagnose(Ridge(), *rows(6000, signal=bend), max_rows=500)
    assert result.verdict == "bias"
    assert result.report["learning_curve"]["rows"][-2:] == [500, 4800]
    assert "a sample of 500 rows" in result.report["advice_notes"][0]


class Brittle(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y):
        if self.alpha > 1 or len(y) < 50:
            raise RuntimeError("no <b>luck</b>")
        self.model_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_a_remedy_that_fails_is_reported_and_the_rest_go_on():
    result = diagnose(Brittle(), *rows(200))
    assert result.report["learning_curve"]["rows"] == [80, 160]
    assert result.report["advice_notes"] == [
        "Trying more regularisation failed (RuntimeError: no <b>luck</b>)."
    ]
    assert "<b>luck" not in result.to_html()


def test_the_result_is_plain_repeatable_and_shows_itself():
    model, (X, y) = tree.DecisionTreeRegressor(max_features=1), rows(150)
    result = diagnose(model, X, y)
    assert json.loads(json.dumps(result.report, allow_nan=False)) == diagnose(model, X, y).report
    assert pickle.loads(pickle.dumps(result)).advice[0].estimator is not None
    assert vars(model) == vars(tree.DecisionTreeRegressor(max_features=1))
    assert result.advice[0].action.split(" (")[0] in repr(result)
    assert result._repr_html_().startswith("<iframe")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": Ridge}, "Give a scikit-learn estimator"),
        ({"estimator": KMeans()}, "neither a classifier nor a regressor"),
        ({"y": np.ones(40)}, "same in every row"),
        ({"y": np.r_[np.nan, np.arange(39.0)]}, "row 0"),
        ({"y": np.arange(30.0)}, "40 rows"),
        ({"y": np.eye(40, 2)}, "one target"),
        ({"X": np.eye(4), "y": np.arange(4.0)}, "at least 5"),
        ({"X": None}, "X must"),
        ({"metric": "auc"}, "not a metric for regression"),
        ({"estimator": svm.SVC(), "y": np.arange(40) % 2, "metric": "log_loss"}, "predict_proba"),
        ({"groups": np.ones(40)}, "groups"),
        ({"good_enough": -1}, "good enough rmse"),
        ({"max_rows": 3}, "max_rows"),
    ],
)
def test_bad_input(change, message):
    X, y = rows(40)
    with pytest.raises(InputError, match=message):
        diagnose(**{"estimator": Ridge(), "X": X, "y": y} | change)


def test_too_many_powers_call_for_a_lower_degree():
    X, y = rows(60, width=3)
    result = diagnose(make_pipeline(PolynomialFeatures(4), LinearRegression()), X, y)
    (advice,) = (entry for entry in result.advice if "degree=" in entry.action and entry.helps)
    assert advice.action.startswith("Use a lower degree (degree=")
    assert advice.remedy == "fewer features"


@pytest.mark.parametrize("has_signal", [True, False])
def test_texts_are_not_said_to_need_columns(has_signal):
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    words = [f"w{a} w{b}" for a, b in random.integers(30, size=(200, 2))]
    texts = [f"{text} {['dull', 'fun'][k] * has_signal}" for text, k in zip(words, y, strict=True)]
    shown = repr(diagnose(make_pipeline(CountVectorizer(), LogisticRegression()), texts, y))
    assert "columns" not in shown
    assert ("other inputs" in shown) != has_signal


def test_the_other_model_of_a_verdict_is_named_though_its_gain_is_unsure():
    result = diagnose(LogisticRegression(), *load_iris(return_X_y=True))
    (rival,) = (entry for entry in result.advice if entry.shows_bias)
    assert (result.verdict, rival.remedy, rival.helps) == ("both", "less regularisation", False)
    assert "model.set_params(C=10.0)" in repr(result)
    assert repr(result).count("log loss") == 1


def test_lazy_rows_are_diagnosed_as_those_in_memory():
    X, y = rows(60, 3)
    frame, expected = pl.DataFrame(X, orient="row"), diagnose(Ridge(), X, y).score.value
    named = diagnose(Ridge(), frame.with_columns(price=y).lazy(), "price")
    beside = diagnose(Ridge(), frame.lazy(), pl.LazyFrame({"price": y}))
    assert [named.score.value, beside.score.value] == pytest.approx([expected] * 2)
    assert named.report["target"] == "price"
    dask_array = pytest.importorskip("dask.array")
    spread = diagnose(Ridge(), dask_array.from_array(X), dask_array.from_array(y))
    assert (spread.score.value, spread.report["target"]) == (pytest.approx(expected), "y")
