"""`cluster` finds the groups that there are, says when there are none, and names them."""

import json

import numpy as np
import polars as pl
import pytest
import typer
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.preprocessing import normalize
from typer.testing import CliRunner

import steepest
from steepest.cli.cluster import cluster as command
from steepest.errors import InputError
from steepest.jobs.unsupervised.cluster import cluster


def customers(rows=600):
    """Three groups, in columns of very different units, with gaps."""
    r = np.random.default_rng(0)
    group = r.choice(3, rows, p=[0.5, 0.3, 0.2])
    table = {
        "customer_id": [f"C{n:05}" for n in range(rows)],
        "age": r.normal(np.array([25, 60, 42])[group], 3).round(),
        "spend": np.exp(r.normal(np.array([6, 6, 10])[group], 0.3)),
        "noise": np.where(r.random(rows) < 0.05, np.nan, r.normal(1e9, 1e6, rows)),
        "plan": np.where(group == 1, "gold", r.choice(["basic", "plus"], rows)),
    }
    return pl.DataFrame(table, nan_to_null=True), group


def test_finds_and_describes_planted_groups():
    table, group = customers()
    model = cluster(table)
    assert model.report["k"] == 3 and model.report["clear"]
    assert np.mean(model.labels == group + 1) > 0.99
    young, old, rich = model.report["clusters"]
    assert (
        "low age" in young["name"] and "plan = gold" in old["name"] and "high spend" in rich["name"]
    )
    assert rich["traits"][0]["median"] == pytest.approx(np.exp(10), rel=0.1)
    assert "noise" not in repr(model).partition("Result")[2]
    assert cluster(table.reverse()).labels[::-1].tolist() == model.labels.tolist()


@pytest.mark.parametrize(
    "make",
    [
        lambda r: r.normal(size=(500, 2)),
        lambda r: r.normal(size=(300, 1)),
        lambda r: r.normal(size=(440, 8)) @ r.normal(size=(8, 8)),
        lambda r: r.normal(size=(100, 50)),
        lambda r: r.normal(size=(25, 3)),
        lambda r: r.random((800, 2)),
        lambda r: np.exp(r.normal(size=(500, 4))),
        lambda r: r.standard_t(3, size=(800, 3)),
        lambda r: r.poisson(2, size=(600, 3)),
        lambda r: {
            "x": r.normal(size=600),
            "a": r.choice(list("abc"), 600),
            "b": r.integers(0, 2, 600),
        },
    ],
)
def test_one_blob_has_no_clear_clusters(make):
    model = cluster(pl.DataFrame(make(np.random.default_rng(0))))
    assert model.report["k"] == 1 and "no clear clusters" in repr(model)


def test_a_blob_is_sliced_on_request_and_is_still_called_one():
    model = cluster(pl.DataFrame(np.random.default_rng(0).normal(size=(400, 3))), 4)
    assert len(set(model.names)) == 4 and "no clear clusters" in repr(model)


def test_many_clusters_and_a_wild_value():
    k = np.arange(1000) % 25
    X = 8.0 * np.c_[k // 5, k % 5] + np.random.default_rng(0).normal(size=(1000, 2))
    assert cluster(pl.DataFrame(X)).report["k"] == 25
    table, group = customers()
    table[0, "age"] = 999_999
    assert adjusted_rand_score(cluster(table).labels, group) > 0.97


@pytest.mark.parametrize("k", [None, 5])
def test_fewer_distinct_rows_than_clusters(k):
    model = cluster(pl.DataFrame({"x": [0.5, 1.5, 5.5] * 6, "y": [2.5, 0.5, 1.5] * 6}), k)
    assert model.report["k"] == 3
    assert ("only 3 distinct rows" in repr(model)) == (k == 5)


@pytest.mark.parametrize("rows", [2, 3, 7])
@pytest.mark.parametrize("k", [None, 1, 2])
def test_tiny_tables(rows, k, tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)))
    assert cluster(table, k, out=tmp_path / "out").report["k"] == (k or 1)


def test_text_is_grouped_by_topic_and_named_by_its_words(tmp_path):
    r = np.random.default_rng(0)
    topics = ["goal match team league coach cup", "bank stock price market trade profit"]
    filler = [a + b + "ing" for a in "bcdfg" for b in "aeiou"] + ["the", "and"] * 10
    texts = [
        " ".join([*r.choice(topics[n % 2].split(), 4), *r.choice(filler, 8)]) for n in range(400)
    ]
    cluster(pl.DataFrame({"story": texts}), 2, out=tmp_path)
    model = steepest.load(tmp_path)
    assert adjusted_rand_score(model.labels, np.arange(400) % 2) > 0.98
    sport = model.report["clusters"][model.labels[0] - 1]
    assert {term["term"] for term in sport["terms"][:6]} == set(topics[0].split())
    new = model.predict(pl.DataFrame({"story": ["The coach won the cup", "Zzz", None]}))
    assert new["cluster"][0] == sport["cluster"] and new["cluster"].null_count() == 0


def test_the_command_writes_a_model_that_labels_new_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, _ = customers()
    table.write_csv("shop.csv")
    app = typer.Typer()
    app.command()(command)
    printed = CliRunner().invoke(app, ["shop.csv", "--k", "3", "--json"], catch_exceptions=False)
    folder = tmp_path / "shop-clusters"
    assert json.loads(printed.stdout) == json.loads((folder / "report.json").read_text())
    written = pl.read_csv(folder / "clusters.csv")
    assert written["customer_id"].equals(table["customer_id"])
    model = steepest.load(folder)
    assert model.predict("shop.csv")["cluster"].to_list() == written["cluster"].to_list()
    odd = model.predict_with_notes(
        table[:2].with_columns(age=pl.Series([25.0, 1e9]), plan=pl.lit("new"))
    )
    assert odd.notes[0].startswith("1 row (the first is row 2) got the nearest cluster")
    assert isinstance(CliRunner().invoke(app, ["shop.csv"]).exception, InputError)


@pytest.mark.parametrize("k, message", [(0, "at least 1"), (601, "too few"), (5000, "At most")])
def test_a_bad_count(k, message):
    with pytest.raises(InputError, match=message):
        cluster(customers()[0], k)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("drop", [(), ("Channel", "Region")])
def test_wholesale_customers_are_shops_or_restaurants(shared, seed, drop):
    path = shared("tables/wholesale-customers.csv")
    model = cluster(path, drop=drop, seed=seed)
    assert 2 <= model.report["k"] <= 6
    shops = next(c for c in model.report["clusters"] if "high Detergents_Paper" in c["name"])
    assert (
        np.mean(pl.read_csv(path)["Channel"].to_numpy()[model.labels == shops["cluster"]] == 2)
        > 0.7
    )


def test_news_matches_its_topics_better_than_tf_idf_svd_and_k_means(shared):
    path = shared("tables/ag-news-test.csv")
    topics, titles, stories = pl.read_csv(path, has_header=False)
    words = TfidfVectorizer(stop_words="english", max_df=0.5, min_df=5, sublinear_tf=True)
    reduced = TruncatedSVD(100, random_state=0).fit_transform(
        words.fit_transform(titles + " " + stories)
    )
    theirs = KMeans(4, n_init=5, random_state=0).fit_predict(normalize(reduced))
    ours = cluster(path, 4, drop="column_1").labels
    for score in (adjusted_rand_score, normalized_mutual_info_score):
        assert score(topics, ours) > max(score(topics, theirs), 0.5)
