"""`train` as a whole, on tables that would flatter a careless score."""

import shlex
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from steepest import load, train
from steepest.jobs import clock
from steepest.jobs.clock import Clock
from steepest.jobs.preparation import prepare
from steepest.jobs.request import Request
from steepest.selection.recipes import Recipe, fit_recipe
from steepest.tables.reader import load_table
from steepest.tables.table import ReadOptions

QUICK = {"model": "linear", "advice": False}


def wages(people, seed):
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), 8)
    tenure = random.uniform(0, 10, len(person))
    wage = tenure / 3 + random.normal(size=people)[person] + random.normal(0, 0.4, len(person))
    return pl.DataFrame({"nr": 7 * person + 13, "tenure": tenure, "wage": wage})


def sales(seed=0, n=400):
    random = np.random.default_rng(seed)
    heat = random.normal(size=n)
    online, in_store = np.exp(3 + heat / 2 + random.normal(0, 0.3, (2, n)))
    days = [date(2021, 1, 1) + timedelta(day) for day in range(n)]
    columns = {"day": days, "heat": heat, "online": online, "in_store": in_store}
    return pl.DataFrame(columns | {"total": online + in_store})


def test_a_panel_is_scored_on_new_people_with_the_random_score_beside_it():
    model = train(wages(150, 0), "wage", **QUICK)
    score, split = model.report["score"], model.report["split"]
    assert (split["kind"], split["column"]) == ("group", "nr")
    assert [entry["column"] for entry in model.report["excluded"]] == ["nr"]
    assert split["random_score"]["high"] < score["low"] < np.hypot(1, 0.4) < score["high"]
    assert len(model.predict(wages(2, 1).drop("nr"))) == 16


def test_a_panels_score_interval_allows_for_having_few_people():
    fresh, covered = wages(2000, 999), []
    for seed in range(20):
        model = train(wages(40, seed), "wage", group="nr", **QUICK)
        score = model.report["score"]
        covered.append(score["low"] <= model.evaluate(fresh)["score"]["value"] <= score["high"])
    assert np.mean(covered) >= 0.9


def test_a_leak_is_named_with_both_scores_and_keep_restores_it():
    model = train(sales(), "total", **QUICK)
    report = model.report
    (leak,) = report["leaks"]
    assert leak["columns"] == [e["column"] for e in report["excluded"]] == ["online", "in_store"]
    assert leak["score_with"]["value"] < leak["score_without"]["value"] / 10
    assert leak["score_without"] == report["score"]
    assert "in_store" in str(model).splitlines()[0]
    assert report["split"]["kind"] == "time"

    kept = train(sales(), "total", keep=["online", "in_store"], **QUICK).report
    assert (kept["leaks"], kept["excluded"]) == ([], [])
    assert kept["score"]["value"] < report["score"]["value"] / 10
    assert "'online', 'in_store'" in kept["notes"][0]


def test_a_leak_stays_if_it_is_all_there_is():
    report = train(sales().drop("day", "heat"), "total", **QUICK).report
    assert (len(report["columns"]), report["leaks"]) == (2, [])
    assert "their sum" in report["notes"][0]


@pytest.mark.parametrize("model", ["linear", "trees", "network"])
@pytest.mark.parametrize(
    ("frame", "target", "column"),
    [(wages(60, 0), "wage", "tenure"), (sales().drop("online"), "total", "heat")],
    ids=["group", "time"],
)
def test_corrupting_held_out_rows_changes_no_folds_fit(frame, target, column, model):
    def prepared(frame):
        return prepare(load_table(frame), Request(target), ReadOptions())

    clean = prepared(frame)
    for number in (0, 4):
        fold = clean.split.folds[number]
        factor = np.where(np.isin(np.arange(len(frame)), fold.train), 1, -3)
        corrupted = prepared(frame.with_columns(pl.col(target, column) * pl.Series(factor)))
        train_rows = corrupted.split.folds[number].train
        before, after = (
            fit_recipe(data.problem, Recipe(model, {}), rows).predict(
                clean.problem.features, fold.test
            )
            for data, rows in ((clean, fold.train), (corrupted, train_rows))
        )
        np.testing.assert_array_equal(before, after)


def test_a_cost_ratio_moves_the_threshold_and_not_the_probabilities(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=500)
    frame = pl.DataFrame({"x": x, "y": np.where(x + random.logistic(size=500) > 2, "fraud", "ok")})
    train(frame, "y", cost_ratio=9, out=tmp_path, **QUICK)
    rows = load(tmp_path).predict_table(frame)
    assert ((rows["prediction"] == "fraud") == (rows["probability_fraud"] >= 0.1)).all()
    assert rows["probability_fraud"].mean() == pytest.approx((frame["y"] == "fraud").mean(), 0.05)


def test_the_command_behind_the_advice_repeats_the_request_into_a_new_folder(tmp_path):
    (tmp_path / "m-next").mkdir()
    request = Request("a b", "trees", {"leaves": 4}, drop=("c", "d"), group="none", budget=2.5)
    words = shlex.split(request.command("my file.csv", ReadOptions(decimal=","), tmp_path / "m"))
    assert words[:5] == ["steepest", "train", "my file.csv", "--target", "a b"]
    flags = "--model trees --set leaves=4 --drop c --drop d --group none --budget 2.5 --decimal ,"
    assert words[5:] == [*flags.split(), "--out", str(tmp_path / "m-next2")]


def test_a_budget_is_shared_from_what_is_left(monkeypatch):
    monkeypatch.setattr(clock.time, "monotonic", lambda: 103.0)
    assert Clock(10, started=100, reserve=1).share(0.5) == 3
    assert not Clock(3, started=100, reserve=1).allows(0.1)
    assert Clock(None, started=0, reserve=1).allows(1e9)


def test_a_budget_that_is_too_small_still_gives_a_model_and_a_report(tmp_path):
    report = train(sales(), "total", budget=0.001, out=tmp_path).report
    assert report["score"]["value"] < report["baseline"]["value"]
    assert {"verdict", "more_data", "advice"} <= report.keys()
    assert (tmp_path / "report.html").exists()


def test_a_large_file_keeps_the_spelling_of_its_classes(tmp_path):
    x = np.random.default_rng(0).normal(size=(60_000, 4))
    frame = pl.DataFrame(x).with_columns(y=np.where(x[:, 0] + x[::-1, 1] > 0, "+1", "-1"))
    frame.write_csv(tmp_path / "large.csv")
    assert train(tmp_path / "large.csv", "y", **QUICK).report["classes"] == ["-1", "+1"]
