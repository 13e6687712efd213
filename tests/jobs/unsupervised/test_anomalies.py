import json

import numpy as np
import polars as pl
import pytest
import typer
from scipy import stats
from typer.testing import CliRunner

import steepest
from steepest.cli.anomalies import anomalies as command
from steepest.errors import InputError
from steepest.jobs.unsupervised.anomalies import anomalies
from steepest.jobs.unsupervised.anomalies.normality import fill_gaps, squared_distances


def servers(n=1000, **planted):
    """Memory follows the load. `planted` maps a column to {row: value}."""
    r = np.random.default_rng(0)
    load = r.normal(50, 10, n)
    columns = {
        "Server ID": [f"S{k:05}" for k in range(n)],
        "load": load,
        "memory": 2 * load + r.normal(0, 2, n),
        "traffic": r.lognormal(8, 1.5, n),
        "site": r.choice(["Oslo", "Lima"], n).tolist(),
        "spare": (r.random(n) < 0.02) * 1,
    }
    for name, cells in planted.items():
        for row, value in cells.items():
            columns[name][row] = value
    return pl.DataFrame(columns, nan_to_null=True)


def oddest(model):
    return {entry["row"] - 1: entry["why"] for entry in model.report["oddest"]}


def test_each_kind_of_anomaly_is_found_and_explained(tmp_path):
    frame = servers(load={3: 500, 8: 35}, memory={8: 120}, traffic={5: 1e12}, site={9: "=Mars"})
    frame.write_csv(tmp_path / "servers.csv")
    app = typer.Typer()
    app.command()(command)
    run = CliRunner().invoke(app, [str(tmp_path / "servers.csv"), "--out", str(tmp_path / "out")])
    assert "Server ID S00003" in run.stdout and len(run.stdout.splitlines()) < 28
    ranked = pl.read_csv(tmp_path / "out" / "anomalies.csv")
    assert ranked["rank"].to_list() == list(range(1, 1001)) and ranked["anomaly"].sum() == 10
    reason = dict(zip(ranked["Server ID"], ranked["reason"], strict=True))
    assert ranked["Server ID"][:3].to_list() == ["S00003", "S00008", "S00005"]
    assert reason["S00003"].startswith("load 500 is high (usually") and ";" not in reason["S00003"]
    assert "for its row" in reason["S00008"]
    assert reason["S00005"].startswith("traffic")
    assert reason["S00009"].startswith("site “=Mars” is rare")
    assert json.loads((tmp_path / "out" / "report.json").read_text())["unskewed"] == ["traffic"]

    again = steepest.load(tmp_path / "out").predict_table(frame.reverse())
    in_file_order = ranked.sort("file_row")["anomaly_score"].to_numpy()
    assert again["anomaly_score"].reverse().to_numpy() == pytest.approx(in_file_order)
    assert b"S00003" not in (tmp_path / "out" / "model.safetensors").read_bytes()


def test_clean_data_has_nothing_beyond_chance():
    assert anomalies(servers(5000)).report["beyond_chance"] == 0


@pytest.mark.parametrize("wild", [999, 1e9, 9.97e36])
def test_many_wild_cells_hide_neither_each_other_nor_a_mild_one(wild):
    frame = servers(load=dict.fromkeys(range(40), wild) | {77: 30}, memory={77: 120})
    assert anomalies(frame, rate=0.041).predict(frame).nonzero()[0].tolist() == [*range(40), 77]


def test_units_change_nothing():
    frame = servers()
    moved = frame.with_columns(pl.col("load") * 1e-12, pl.col("memory") + 1e7, -pl.col("traffic"))
    scores = [anomalies(f).predict_table(f)["anomaly_score"].to_numpy() for f in (frame, moved)]
    assert scores[1] == pytest.approx(scores[0], rel=0.02, abs=0.02)


def test_a_gap_is_no_anomaly():
    frame = servers()
    gaps = frame.with_columns(memory=pl.when(pl.col("load") < 62).then("memory"))
    assert anomalies(gaps).report["beyond_chance"] == 0


def test_a_row_with_gaps_has_the_distance_of_its_other_cells():
    X = np.random.default_rng(0).normal(size=(200, 4)).cumsum(axis=1) * [1, 1e3, 1e-3, 1]
    gaussian = steepest.GaussianAnomalyDetector(covariance_type="full").fit(X)
    filled = fill_gaps(gaussian, X[:5] * [1, np.nan, np.nan, 1])
    marginal = stats.multivariate_normal(X.mean(axis=0)[::3], np.cov(X.T[::3], bias=True))
    expected = 2 * (marginal.logpdf(marginal.mean) - marginal.logpdf(X[:5, ::3]))
    assert squared_distances(gaussian, filled) == pytest.approx(expected)


@pytest.mark.parametrize("labels", [(1, 0), (-1, 1), ("fault", "ok"), ("x", None), (True, False)])
def test_labels_set_the_threshold(labels):
    frame = servers(memory=dict.fromkeys(range(20), 0))
    frame = frame.with_columns(state=pl.Series([labels[0]] * 20 + [labels[1]] * 980))
    report = anomalies(frame, label="state").report
    assert report["flagged"] == 20 and report["labels"]["held_out"]["f1"] > 0.95
    assert "state" not in [column["name"] for column in report["columns"]]


def test_labels_that_mean_nothing_score_as_nothing():
    frame = servers().with_columns(state=pl.int_range(1000) % 20 == 0)
    model = anomalies(frame, label="state")
    assert model.report["labels"]["held_out"]["f1"] < 0.15
    assert "try steepest train" in " ".join(repr(model).split())


def test_mammography(shared):
    report = anomalies(shared("tables/mammography.csv"), label="column_7").report
    assert report["labels"]["anomalies"] == 260 and report["labels"]["held_out"]["f1"] > 0.45


@pytest.mark.parametrize("kept", [["load"], ["site"], ["spare"], ["load", "memory", "site"]])
@pytest.mark.parametrize("rows", [6, 200])
def test_small_and_narrow_tables_get_a_report(kept, rows, tmp_path):
    frame = servers(rows, spare={0: 1}, site={0: "Oslo", 1: "Lima"}).select(kept)
    anomalies(frame, out=tmp_path)
    assert steepest.load(tmp_path).predict_table(frame).height == rows


def test_new_rows_in_other_units_get_a_note():
    frame = servers()
    notes = anomalies(frame).predict_with_notes(frame.with_columns(pl.col("load") * 100)).notes
    assert "'load'" in notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 5}, "--rate is a share"),
        ({"rate": 0.1, "label": "spare"}, "Give one"),
        ({"label": "load"}, "takes two"),
        ({"label": "site", "anomaly": "Rome"}, "no value 'Rome'"),
        ({"label": "sitte"}, "Did you mean 'site'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        anomalies(servers(), **options)
