import json
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import steepest
from steepest.advice.relevance import rank_columns
from steepest.selection.problem import Problem

STRAIGHT = {"degree": 1, "knots": 0, "lasso": False}


def table(count, width, signal, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((count, width)).round(4)
    return pl.DataFrame(X).with_columns(y=signal(X) + random.standard_normal(count))


def line(X):
    return X[:, :3] @ [1.0, -2.0, 1.5]


def saddle(X):
    return 3 * X[:, 0] * X[:, 1]


@pytest.mark.parametrize(
    ("count", "width", "signal", "settings", "verdict", "remedy"),
    [
        (400, 3, saddle, STRAIGHT, "bias", "polynomial features"),
        (300, 4, line, STRAIGHT | {"penalty": 1e6}, "bias", "less regularisation"),
        (130, 50, line, STRAIGHT | {"penalty": 0.001}, "variance", "fewer features"),
    ],
)
def test_the_remedy_for_a_planted_fault_helps_on_fresh_rows(
    count, width, signal, settings, verdict, remedy
):
    given, fresh = table(count, width, signal), table(2000, width, signal, seed=1)
    model = steepest.train(given, "y", model="linear", settings=settings)
    top = next(each for each in model.report["advice"] if each["remedy"] == remedy)
    assert (model.report["verdict"], top["helps"]) == (verdict, True)
    better = steepest.train(given, "y", advice=False, **top["keywords"])
    before, after = (each.evaluate(fresh)["score"]["value"] for each in (model, better))
    assert after < 0.9 * before


def test_the_command_runs_as_it_is_printed_and_gains_what_was_said(tmp_path):
    table(400, 3, saddle).write_csv(tmp_path / "my rows.csv")
    first = "steepest train 'my rows.csv' --target y --model linear --set degree=1 --set knots=0"

    def run(command):
        program = [sys.executable, "-c", "from steepest.cli.main import main; main()"]
        words = [*program, *shlex.split(command)[1:], "--json"]
        return json.loads(
            subprocess.run(words, cwd=tmp_path, capture_output=True, check=True).stdout
        )

    before = run(first)
    top = before["advice"][0]
    gain = before["score"]["value"] - run(top["apply"])["score"]["value"]
    assert gain == pytest.approx(top["gain"], rel=0.05)


@pytest.mark.parametrize(("signal", "verdict"), [(line, "balanced"), (lambda X: 0, "no signal")])
def test_the_winner_of_the_race(signal, verdict):
    report = steepest.train(table(400, 3, signal), "y").report
    assert report["verdict"] == verdict
    assert not any(each["helps"] for each in report["advice"])
    assert report["learning_curve"]["held_out"][-1] == pytest.approx(report["score"]["value"], 0.02)


def test_a_level_out_of_reach_is_bias():
    report = steepest.train(table(300, 3, line), "y", model="linear", good_enough=0.5).report
    assert report["verdict"] == "bias"
    assert "0.5" in report["verdict_reason"]


def test_columns_are_ranked_on_the_given_rows_alone():
    random = np.random.default_rng(0)
    a, b, noise = random.standard_normal((3, 400))
    y = np.r_[a[:200] ** 2, 100 * b[200:]]
    features = {("noise", "value"): noise, ("a", "value"): a, ("b", "value"): b}
    problem = Problem("regression", features, y)
    assert rank_columns(problem, np.arange(200))[0] == "a"
    assert rank_columns(problem, np.arange(200, 400))[0] == "b"


def test_gains_are_over_the_calibrated_model_that_the_user_has():
    given = table(200, 30, line).with_columns(pl.col("y") > 0)
    overfitted = {"model": "linear", "settings": STRAIGHT | {"penalty": 0.001}}
    report = steepest.train(given, "y", **overfitted).report
    advice = next(each for each in report["advice"] if each["remedy"] == "more regularisation")
    after = steepest.train(given, "y", advice=False, **advice["keywords"]).report["score"]["value"]
    assert advice["gain"] == pytest.approx(report["score"]["value"] - after, abs=0.03)
