import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import StratifiedKFold

from steepest import LogisticRegression
from steepest.selection.folds import random_folds
from steepest.selection.linear import try_linear
from steepest.selection.metrics import score
from steepest.selection.problem import Problem
from steepest.selection.race import race
from steepest.selection.trials import Trial, choose, held_out_rows
from steepest.tables.encoding.features import extract_features
from steepest.tables.table import Column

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


@pytest.mark.parametrize("task", ["regression", "count", "classification"])
def test_corrupting_held_out_rows_changes_no_fit(task):
    random = np.random.default_rng(0)
    frame, y = mixed_frame(random, 200), random.integers(0, 3, 200)
    weights, fold = random.uniform(1, 2, 200), random_folds(200, 0)[0]
    kept, corrupted = fold.test[:10], fold.test[10:]
    is_corrupted = np.isin(np.arange(200), corrupted)
    junk = mixed_frame(random, 200).with_columns(
        pl.col("number") * 5 - 9, pl.col("category", "text") + " junk"
    )
    other = pl.DataFrame([junk[k].zip_with(pl.Series(is_corrupted), frame[k]) for k in KINDS])

    def predictions(frame, y, weights):
        features = extract_features(frame, [Column(kind, kind) for kind in KINDS])
        problem = Problem(task, features, y, 3, weights)
        trials = try_linear(problem, [fold], quiet)
        return {trial.settings["penalty"]: trial.predicted[: len(kept)] for trial in trials}

    before = predictions(frame, y, weights)
    after = predictions(other, np.where(is_corrupted, 2, y), np.where(is_corrupted, 50, weights))
    assert len(before.keys() & after.keys()) >= 2
    for penalty in before.keys() & after.keys():
        np.testing.assert_array_equal(before[penalty], after[penalty])


def test_the_luckiest_of_many_guesses_is_not_scored_as_skill():
    random = np.random.default_rng(0)
    winners, honest = [], []
    for seed in range(20):
        y, folds = random.normal(size=50), random_folds(50, seed)
        trials = [Trial("guess", {}, random.normal(size=50), None) for _ in range(100)]
        winner, predicted = choose(Problem("regression", {}, y), folds, trials)
        winners.append(np.mean((y[held_out_rows(folds)] - winner.predicted) ** 2))
        honest.append(np.mean((y[held_out_rows(folds)] - predicted) ** 2))
    assert np.mean(winners) < 1.4
    assert np.mean(honest) == pytest.approx(2, abs=0.2)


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
    problem = Problem("regression", {("x", "value"): x}, x + noise)
    outcome = race(problem, random_folds(len(x), 0), "auto", quiet)
    assert (outcome.n_folds, len(outcome.rows)) == (1, 100_000)
    np.testing.assert_allclose(outcome.predicted, x[outcome.rows], atol=0.02)
