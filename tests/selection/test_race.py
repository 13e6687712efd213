import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import steepest
from steepest import InputError, LogisticRegression
from steepest.selection.folds import held_out_rows, random_folds, time_folds
from steepest.selection.metrics import score
from steepest.selection.problem import Problem
from steepest.selection.race import MODELS, race
from steepest.selection.recipes import Recipe, fit_recipe, remedies
from steepest.tables.encoding.features import extract_features
from steepest.tables.table import Column

TASKS = ("regression", "count", "classification")
PAIRS = [
    (model, task)
    for model in MODELS[1:]
    for task in TASKS
    if task == "classification" or model not in ("discriminant", "bayes")
]
KINDS = ("number", "category", "text", "date")


def quiet(step):
    pass


def mixed_frame(random, n):
    return pl.DataFrame(
        {
            "number": random.lognormal(size=n),
            "category": random.choice(list("abcdefghij"), n),
            "text": [" ".join(map(str, random.integers(40, size=4))) for _ in range(n)],
            "date": pl.Series(random.integers(0, 1e15, n)).cast(pl.Datetime),
        }
    )


def features_of(frame):
    return extract_features(frame, [Column(kind, kind) for kind in frame.columns])


def mixed_problem(task, n=200):
    random = np.random.default_rng(0)
    frame = mixed_frame(random, n)
    signal = np.log(frame["number"].to_numpy()) + (frame["category"] < "e").to_numpy()
    noisy, exposure = signal + random.normal(0, 0.3, n), random.uniform(0.5, 2, n)
    problem = Problem(task, features_of(frame), np.exp(noisy / 2), 0, random.uniform(1, 2, n))
    if task == "count":
        y = 1.0 * random.poisson(exposure * 3 * np.exp(signal / 2))
        problem = replace(problem, y=y, exposure=exposure)
    elif task == "classification":
        problem = replace(problem, y=np.digitize(noisy, [0, 1]), n_classes=3)
    return problem, frame


def numeric(X, y, task="regression"):
    features = {(f"x{place}", "value"): column for place, column in enumerate(X.T)}
    return Problem(task, features, y, 2 * (task == "classification"))


def run(problem, model="auto", folds=None, **options):
    return race(problem, folds or random_folds(len(problem.y), 0), model, quiet, **options)


@pytest.mark.parametrize(("model", "task"), PAIRS)
def test_each_model_learns_is_saved_and_has_remedies(model, task, tmp_path):
    problem = mixed_problem(task, 300)[0].without(["text", "date"])
    outcome, rows = run(problem, model), np.arange(300)
    assert outcome.winner.model == outcome.recipe.model == model
    predictor = outcome.winner.fit(rows)
    predicted = predictor.predict(problem.features, rows, problem.exposure)
    metric = {"regression": "rmse", "count": "poisson_deviance"}.get(task, "log_loss")
    guessed = replace(predictor, members=()).predict(problem.features, rows, problem.exposure)
    baseline = score(metric, problem.y, guessed)["value"]
    assert score(metric, problem.y, predicted)["value"] < 0.6 * baseline
    assert score(metric, problem.y[outcome.rows], outcome.predicted)["value"] < 0.65 * baseline

    steepest.save(predictor, tmp_path)
    again = steepest.load(tmp_path).predict(problem.features, rows, problem.exposure)
    np.testing.assert_array_equal(again, predicted)

    neighbours = remedies(outcome.recipe, problem)
    assert {"more regularisation", "less regularisation"} <= neighbours.keys()
    for recipe in neighbours.values():
        assert recipe != outcome.recipe
        changed = fit_recipe(problem, recipe, rows).predict(problem.features, rows)
        assert np.isfinite(changed).all()


@pytest.mark.parametrize(("model", "task"), PAIRS)
def test_corrupting_held_out_rows_changes_no_fit(model, task):
    (problem, frame), fold = mixed_problem(task), random_folds(200, 0)[0]
    is_corrupted = np.isin(np.arange(200), fold.test[10:])
    junk = mixed_frame(np.random.default_rng(1), 200).with_columns(
        pl.col("number") * 5 - 9, pl.col("category", "text") + " junk"
    )
    other = pl.DataFrame([junk[k].zip_with(pl.Series(is_corrupted), frame[k]) for k in KINDS])
    y, weights = np.where(is_corrupted, 2, problem.y), np.where(is_corrupted, 50, problem.weights)
    corrupted = replace(problem, features=features_of(other), y=y, weights=weights)
    before, after = (
        {str(trial.recipe): trial.predicted[:10] for trial in run(version, model, [fold]).trials}
        for version in (problem, corrupted)
    )
    assert len(before.keys() & after.keys()) >= 2
    for recipe in before.keys() & after.keys():
        np.testing.assert_array_equal(before[recipe], after[recipe])


@pytest.mark.parametrize("model", ["svm", "network", "trees"])
def test_a_trial_is_its_recipe_fitted_without_the_held_out_rows(model):
    problem, fold = mixed_problem("regression")[0], random_folds(200, 0)[0]
    outcome = run(problem, model, [fold], settings={"log_target": "true"})
    for predictor in (outcome.winner.fit(fold.train), outcome.fold_predictor()[0]):
        found = predictor.predict(problem.features, fold.test)
        np.testing.assert_allclose(found, outcome.winner.predicted, rtol=1e-9)


def test_in_time_later_rows_change_no_earlier_prediction():
    X = np.random.default_rng(0).normal(size=(150, 2))
    y, folds = X[:, 0] + X[:, 1] ** 2, time_folds(np.arange(150.0))
    changed = np.where(np.arange(150) >= folds[0].test[0], -50 * X[:, 0], y)
    before, after = (
        run(numeric(X, v), "linear", folds, settings={"penalty": 1}) for v in (y, changed)
    )
    assert before.n_folds == len(folds) - 1
    np.testing.assert_array_equal(before.rows, held_out_rows(before.folds))
    earlier = before.rows < folds[0].test[0]
    np.testing.assert_array_equal(before.predicted[earlier], after.predicted[earlier])


def test_a_line_is_won_by_the_plain_linear_model():
    winners = []
    for seed in range(6):
        X, noise = np.split(np.random.default_rng(seed).normal(size=(150, 4)), [3], axis=1)
        winners.append(run(numeric(X, X @ [1, 2, -1] + noise[:, 0])).winner.recipe.title)
    assert winners.count("linear") >= 5


@pytest.mark.parametrize(
    ("truth", "title"),
    [
        (
            lambda X, noise: np.exp(1 + X @ [0.5, 0.4, 0.3, 0.2, 0.2, 0.2] + noise / 10),
            "log target",
        ),
        (lambda X, noise: X[:, 0] * X[:, 1] + noise / 3, "degree 2"),
        (lambda X, noise: np.sin(3 * X[:, 0]) + noise / 3, "splines"),
    ],
)
def test_the_linear_form_follows_the_truth(truth, title):
    random = np.random.default_rng(0)
    X, noise = random.normal(size=(600, 6)), random.normal(size=600)
    assert run(numeric(X, truth(X, noise)), "linear").recipe.title == f"linear, {title}"


def test_a_few_useful_columns_among_many_call_for_the_lasso():
    X = np.random.default_rng(0).normal(size=(100, 201))
    outcome = run(numeric(X[:, 1:], X[:, :4] @ [1, 2, 2, -2]), "linear")
    assert outcome.recipe.settings["lasso"]
    assert outcome.leaderboard[0]["loss"] < 1.4


def test_a_blend_is_made_where_models_err_differently_and_losers_are_dropped():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 8))
    y = X[:, 2:].sum(axis=1) + 4 * (X[:, 0] > 0.5) * (X[:, 1] > 0) + random.normal(size=1500)
    outcome = run(numeric(X, y))
    finished = [row["loss"] for row in outcome.leaderboard if row["status"] == "finished"]
    assert outcome.winner.model == "blend"
    assert sum(row["share"] for row in outcome.leaderboard) == pytest.approx(1)
    assert score("rmse", y[outcome.rows], outcome.predicted)["value"] < min(finished)
    assert {row["status"] for row in outcome.leaderboard} == {"finished", "dropped", "skipped"}


def test_one_seed_gives_one_result_on_any_number_of_threads():
    problem, found = mixed_problem("classification", 250)[0].without(["text"]), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            outcome = run(problem)
            final = outcome.winner.fit(np.arange(250)).predict(problem.features, np.arange(250))
        found.append(np.vstack((outcome.predicted, final)))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("ticks", [1, 30, 100, 300, 1000, 3000])
def test_a_budget_ends_the_race_wherever_it_falls(ticks, monkeypatch):
    """The clock moves on each time that it is read."""
    X = np.random.default_rng(0).normal(size=(2500, 3))
    problem, readings = numeric(X, X[:, 0] + (X[:, 1] > 0)), iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(readings) / ticks)
    with threadpool_limits(1):
        outcome = run(problem, budget=1)
        predicted = outcome.winner.fit(np.arange(2500)).predict(problem.features, np.arange(2500))
    assert next(readings) < ticks + 40
    np.testing.assert_array_equal(outcome.rows, held_out_rows(outcome.folds))
    assert np.std(outcome.predicted - problem.y[outcome.rows]) < 0.35
    assert np.std(predicted - problem.y) < 0.35


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("bayes", None, "tells classes apart"),
        ("discriminant", None, "tells classes apart"),
        ("auto", {"penalty": 1}, "--model"),
        ("trees", {"leafs": 3}, "Did you mean 'leaves'"),
        ("trees", {"leaves": "2.5"}, "whole number"),
        ("trees", {"splits": "worst"}, "'random'"),
        ("linear", {"penalty": "nan"}, "a number"),
        ("linear", {"log_target": "maybe"}, "True or False"),
        ("linear", {"log_target": "true"}, "above zero"),
        ("linear", {"knots": 3, "degree": 2}, "not both"),
        ("svm", {"sharpness": 1}, "no setting"),
    ],
)
def test_what_cannot_be_done_is_named(model, settings, message):
    X = np.random.default_rng(0).normal(size=(30, 2))
    with pytest.raises(InputError, match=message):
        run(numeric(X, X[:, 0]), model, settings=settings)


def test_fixed_settings_hold_in_every_trial():
    problem = mixed_problem("count")[0]
    outcome = run(problem, "trees", settings={"Leaves": "3", "rounds": "7", "learning-rate": "0.5"})
    fixed = {"leaves": 3, "rounds": 7, "learning_rate": 0.5}
    assert all(fixed.items() <= trial.settings.items() for trial in outcome.trials)


def test_trees_learn_a_category_with_hundreds_of_levels():
    random = np.random.default_rng(0)
    codes, effects = random.integers(400, size=4000), random.normal(size=400)
    y = effects[codes] + random.normal(0, 0.3, 4000)
    problem = Problem("regression", features_of(pl.DataFrame({"category": codes.astype(str)})), y)
    predictor = fit_recipe(problem, Recipe("trees", {}), np.arange(3000))
    assert np.std(predictor.predict(problem.features, np.arange(3000, 4000)) - y[3000:]) < 0.45


def test_folds_hold_out_each_row_once_and_spread_each_class():
    classes = np.repeat([0, 1, 2], [50, 10, 3])
    folds = random_folds(63, 0, classes)
    assert sorted(held_out_rows(folds)) == list(range(63))
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == list(range(63))
        assert np.bincount(classes[fold.test], minlength=3).tolist() in ([10, 2, 0], [10, 2, 1])


def rare_class(size):
    y = np.repeat([0, 1, 2], [30, 30, size])
    return np.random.default_rng(0).normal(size=(len(y), 2)) + 2 * y[:, None], y


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_g9_folds_that_lack_a_class_are_scored_on_all_classes():
    X, y = rare_class(3)
    losses = [
        score(
            "log_loss", y[test], LogisticRegression().fit(X[train], y[train]).predict_proba(X[test])
        )
        for train, test in StratifiedKFold().split(X, y)
    ]
    expected = [0.248, 0.243, 0.222, 0.498, 0.36]
    assert [loss["value"] for loss in losses] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("size", [1, 3])
def test_a_class_rarer_than_the_folds_does_not_swamp_the_score(size):
    X, y = rare_class(size)
    problem = Problem("classification", {("a", "value"): X[:, 0], ("b", "value"): X[:, 1]}, y, 3)
    outcome = race(problem, random_folds(len(y), 0, y), "auto", quiet)
    np.testing.assert_allclose(outcome.predicted.sum(axis=1), 1)
    assert score("log_loss", y[outcome.rows], outcome.predicted)["value"] < 0.45


def test_a_large_table_is_scored_on_one_fold():
    x, noise = np.random.default_rng(0).normal(size=(2, 500_000))
    outcome = run(numeric(x[:, None], x + noise), "linear")
    assert (outcome.n_folds, len(outcome.rows)) == (1, 100_000)
    assert np.std(outcome.predicted - x[outcome.rows]) < 0.01


@pytest.mark.parametrize("model", ["linear", "svm", "network", "trees"])
def test_units_change_nothing(model):
    X = np.random.default_rng(0).normal(size=(90, 3))
    X, y = X[:, :2], np.abs(X[:, 0]) + X[:, 1] + X[:, 2] / 5
    plain = run(numeric(X, y), model).predicted
    scaled = run(numeric(X * [2.0**-200, 2.0**70], y * 2.0**270), model).predicted
    np.testing.assert_allclose(scaled / 2.0**270, plain, atol=1e-6)
