"""The commands on a stream of small parts, against their answers in memory. The file is sorted."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import steepest
from steepest.errors import InputError
from steepest.jobs.inspection import inspect_table
from steepest.jobs.unsupervised.anomalies import anomalies
from steepest.jobs.unsupervised.cluster import cluster
from steepest.jobs.unsupervised.recommend.interactions import read_interactions
from steepest.jobs.unsupervised.reduce import reduce
from steepest.tables.memory import Memory

SMALL = Memory(10**9, spare=2_000_000)
SIZES = [1000, 3000, 2000]
N = sum(SIZES)
ODD = np.arange(17, N, 500)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], SIZES)
    X = 6 * np.eye(3)[group] @ random.normal(size=(3, 5)) + random.normal(size=(N, 5))
    X[random.random(N) < 0.02, 4] = np.nan
    frame = pl.DataFrame(X.round(3), list("abcde"), nan_to_null=True)
    return frame.with_columns(
        id=pl.Series([f"r{row}" for row in range(N)]), side=pl.Series(np.where(group, "in", "out"))
    )


@pytest.fixture
def save(tmp_path):
    def save_table(frame):
        frame.write_csv(tmp_path / "data.csv")
        return tmp_path / "data.csv"

    return save_table


def assert_streamed(model, folder, results, table):
    report = json.loads((folder / "report.json").read_text())
    assert report["rows"] == N > report["streaming"]["sample_rows"]
    assert {c["name"]: c["missing"] for c in report["columns"]}["e"] == table["e"].null_count()
    for text in (repr(model), (folder / "report.html").read_text()):
        assert f"A random {report['streaming']['sample_rows']:,} rows" in text
    written = pl.read_csv(folder / results, infer_schema_length=None)
    assert written[table.columns].equals(table)
    assert steepest.load(folder).input_columns == model.input_columns
    return written


def test_cluster(table, save, tmp_path):
    model = cluster(save(table), memory=SMALL, out=tmp_path / "out")
    written = assert_streamed(model, tmp_path / "out", "clusters.csv", table)
    assert [entry["rows"] for entry in model.report["clusters"]] == [3000, 2000, 1000]
    assert written["cluster"].to_list() == np.repeat([3, 1, 2], SIZES).tolist()
    assert model.labels.tolist() == written["cluster"].to_list()
    points = model.space.points(table)
    assert model.centres[0] == pytest.approx(points[1000:4000].mean(axis=0), abs=1e-5)
    left = ((points - model.centres[model.labels - 1]) ** 2).sum()
    assert model.report["explained"] == pytest.approx(1 - left / N / points.var(axis=0).sum())


def test_a_wide_matrix_streams_though_its_table_would_fit(table):
    labels = {f"c{n}": (pl.int_range(N) * (n + 1) % 29).cast(str) + "x" for n in range(3)}
    model = reduce(table.with_columns(**labels), components=2, memory=Memory(10**9, 10**7))
    assert "streaming" in model.report


@pytest.mark.parametrize("settings", [{}, {"scale": False}, {"method": "factor", "components": 2}])
def test_reduce(table, save, tmp_path, settings):
    rare = pl.Series(np.where(np.arange(N) == 4321, 50, 0))  # All but constant
    table = table.with_columns(rare=rare)
    path = save(table)
    model, held = (
        reduce(path, memory=SMALL, out=tmp_path / "out", **settings),
        reduce(path, **settings),
    )
    written = assert_streamed(model, tmp_path / "out", "components.csv", table)
    assert model.features.names == held.features.names
    assert model.report["variance"] == pytest.approx(held.report["variance"], abs=1e-6)
    assert written[:, table.width :].to_numpy() == pytest.approx(held.transform(path), abs=1e-4)


@pytest.fixture
def spoiled(table):
    is_odd = pl.Series(np.isin(np.arange(N), ODD)).cast(int)
    return table.with_columns(a=pl.col("a") + 40 * is_odd, fraud=is_odd)


def test_anomalies_by_rate(spoiled, save, tmp_path):
    path = save(spoiled)
    model = anomalies(path, drop="fraud", memory=SMALL, out=tmp_path / "out")
    written = assert_streamed(model, tmp_path / "out", "anomalies.csv", spoiled)
    assert model.report["flagged"] == written["anomaly"].sum() == written["reason"].count() == 60
    assert sum(entry["rows"] for entry in model.report["blamed"]) == 60
    ranked = written.sort("anomaly_score", descending=True)
    assert ranked["rank"].to_list() == [*range(1, 61), *[None] * (N - 60)]
    assert sorted(ranked["file_row"][: len(ODD)]) == list(ODD + 2)
    assert [e["name"] for e in model.report["oddest"]] == [f"id {i}" for i in ranked["id"][:20]]
    ours, held = model.normality, anomalies(path, drop="fraud").normality
    # Only e is skewed, and its scale is the sample's. A sample's variances would be 4% off
    assert ours.gaussian.var_[:4] == pytest.approx(held.gaussian.var_[:4], rel=0.005)
    assert ours.surprise["side"] == pytest.approx(held.surprise["side"])
    assert (model.predict(path) == written["anomaly"].to_numpy()).all()


def test_anomalies_by_labels_that_a_sample_would_miss(spoiled, save):
    model = anomalies(save(spoiled), label="fraud", memory=SMALL)
    known = model.report["labels"]
    assert (known["rows"], known["anomalies"], model.report["flagged"]) == (N, len(ODD), len(ODD))
    assert (known["held_out"]["caught"], known["held_out"]["false_alarms"]) == (len(ODD), 0)


def test_anomalies_in_categories_alone():
    frame = pl.DataFrame({"colour": ["red"] * 19_000 + ["blue"] * 997 + ["pink"] * 3})
    model = anomalies(frame, rate=0.001, memory=SMALL)
    assert "streaming" in model.report
    assert np.flatnonzero(model.predict(frame)).tolist() == [19_997, 19_998, 19_999]


def test_inspect(table, save):
    path = save(table.with_columns(day=pl.int_range(N).cast(pl.Date), none=None))
    streamed, held = inspect_table(path, Memory(10**9, 10**6)), inspect_table(path)
    assert streamed | {"columns": []} == held | {"columns": []}
    for ours, theirs in zip(streamed["columns"], held["columns"], strict=True):
        assert ours.pop("examples", None) == theirs.pop("examples", None)
        assert ours == pytest.approx(theirs)


def test_recommend_takes_just_its_columns_or_says_why_not(table, save, monkeypatch):
    path, roles = save(table), {"user": "id", "item": "side", "rating": "a"}
    held = read_interactions(path, {}, roles, False)[0]
    monkeypatch.setattr(Memory, "of", lambda size: size or SMALL)
    assert read_interactions(path, {}, roles, False)[0].values.tolist() == held.values.tolist()
    monkeypatch.setattr(Memory, "of", lambda size: size or Memory(10**9, 10**6))
    with pytest.raises(InputError, match="6,000 rows, and recommend holds them all"):
        read_interactions(path, {}, roles, False)


def test_a_cluster_of_workers_gives_the_same_answers(table):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
    ) as workers:
        for memory in (SMALL, None):
            there = {"memory": memory, "scheduler": workers.scheduler_address}
            model = reduce(table, **there)
            assert "ran on the cluster" in repr(model)
            assert model.report["variance"] == pytest.approx(reduce(table).report["variance"])
            here = anomalies(table, memory=memory).threshold
            assert anomalies(table, **there).threshold == pytest.approx(here)
        labels = cluster(table, 3, **there | {"memory": SMALL}).labels
        assert adjusted_rand_score(labels, np.repeat([0, 1, 2], SIZES)) == 1
