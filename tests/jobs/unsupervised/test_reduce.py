"""`reduce`, from a table to its files."""

import json

import numpy as np
import polars as pl
import pytest
import scipy.stats
import typer
from numpy.testing import assert_allclose
from sklearn import decomposition
from typer.testing import CliRunner

import steepest
from steepest.cli.reduce import reduce as command
from steepest.errors import InputError
from steepest.jobs.unsupervised.reduce import reduce

QUESTIONS = [f"{trait}{number}" for trait in ("maths", "music", "sport") for number in range(3)]


def survey(rows=600):
    r = np.random.default_rng(0)
    traits = r.normal(size=(rows, 3)).repeat(3, axis=1)
    X = (traits + r.normal(size=(rows, 9)) * np.repeat([0.4, 0.6, 0.8], 3)) * np.logspace(-2, 4, 9)
    ids = pl.Series("pupil_id", [f"P{row:04}" for row in range(rows)])
    return pl.DataFrame(X, QUESTIONS, orient="row").insert_column(0, ids)


def test_the_command_writes_the_pca_of_the_standardised_columns(tmp_path):
    table, file, out = survey(), tmp_path / "survey.csv", tmp_path / "out"
    table.write_csv(file)
    app = typer.Typer()
    app.command()(command)
    arguments = [str(file), "--components", "3", "--out", str(out)]
    printed = CliRunner().invoke(app, arguments).stdout
    Z = scipy.stats.zscore(table[QUESTIONS].to_numpy())
    peer = decomposition.PCA(3).fit(Z)
    assert f"3 components keep {peer.explained_variance_ratio_.sum():.0%} of" in printed
    scores, loadings = (pl.read_csv(out / f"{name}.csv") for name in ("components", "loadings"))
    assert scores[table.columns].equals(table)
    assert_allclose(scores[:, -3:], peer.transform(Z), atol=1e-8)
    assert_allclose(loadings[:, 1:4], np.corrcoef(Z.T, peer.transform(Z).T)[:9, 9:], atol=1e-8)
    report = json.loads((out / "report.json").read_text())
    assert_allclose(report["variance"], peer.explained_variance_ratio_)
    assert_allclose(steepest.load(out).predict(table[:5])[:, -3:], scores[:5, -3:], atol=1e-8)
    assert "exists" in str(CliRunner().invoke(app, arguments).exception)


@pytest.mark.parametrize("share", [None, 0.6])
def test_the_fewest_components_for_a_share(share):
    report = reduce(survey(), variance=share).report
    assert sum(report["variance"][:-1]) <= (share or 0.95) < report["variance_kept"]


def test_without_scaling_the_units_count():
    table = survey()
    peer = decomposition.PCA(2).fit_transform(table[QUESTIONS].to_numpy())
    assert_allclose(reduce(table, components=2, scale=False).transform(table), peer, atol=1e-5)


def test_factors_are_counted_and_each_names_one_trait(tmp_path):
    report = reduce(survey(), "factor", out=tmp_path).report
    found = [{entry["column"][:5] for entry in loadings[:3]} for loadings in report["loadings"]]
    assert found == [{"maths"}, {"music"}, {"sport"}] and not report["notes"]
    assert steepest.load(tmp_path).predict(survey()).columns[-1] == "factor_3"


def test_factors_take_two_way_answers_and_leave_other_categories():
    table = survey().with_columns(
        choir=pl.when(pl.col("maths0") < 0.02).then(
            pl.when(pl.col("music0") > 0).then(pl.lit("yes")).otherwise(pl.lit("no"))
        ),
        house=pl.Series(["a", "b", "c"] * 200),
        rare=pl.Series(["a"] * 599 + ["b"]),
    )
    model = reduce(table, "factor", 3)
    music, choir = model.loadings.filter(pl.col("column").is_in(["music0", "choir=yes"]))[
        :, 1:4
    ].rows()
    assert choir[np.argmax(music)] > 0.6
    assert {"house", "rare"} < {entry["column"] for entry in model.report["excluded"]}


def test_independent_columns_have_no_factor():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 6)))
    assert "no clear factor" in reduce(noise, "factor").report["notes"][-1]


def test_constant_and_repeated_columns(tmp_path):
    table = survey().with_columns(one=1, twice=2 * pl.col("maths0"))
    assert {"maths0", "twice"} <= set(reduce(table, "factor", 4).report["boundary"])
    model = reduce(table, components=10, out=tmp_path)
    assert "only 9 directions" in repr(model) and "one: it is constant" in repr(model)
    assert_allclose(model.loadings["share_kept"], 1)


def test_gaps_categories_and_text(tmp_path):
    r = np.random.default_rng(0)
    topics = [[f"{stem}{letter}" for letter in "abcdefghijkl"] for stem in ("goal", "bank")]
    story = [" ".join(r.choice(topics[row % 2], 12)) for row in range(300)]
    scores = reduce(pl.DataFrame({"story": story}), out=tmp_path).transform(
        pl.DataFrame({"story": story})
    )
    assert abs(np.corrcoef(scores[:, 0], np.arange(300) % 2)[0, 1]) > 0.95
    size = [None if row % 5 == 0 else r.normal() for row in range(300)]
    table = pl.DataFrame({"story": story, "size": size, "town": ["a", "b", "c"] * 100})
    model = reduce(table)
    assert model.loadings["column"].to_list() == ["size", "town=a", "town=b", "town=c"]
    assert "Many cells are empty in “size” (20%)" in model.report["notes"][0]
    assert np.isfinite(model.transform(table.with_columns(town=pl.lit("new")))).all()


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"components": 10}, "at most 9 components"),
        ({"components": 0}, "at least 1"),
        ({"method": "factor", "components": 6}, "at most 5 factors"),
        ({"method": "factor", "drop": QUESTIONS[2:]}, "no factor"),
        ({"method": "factor", "variance": 0.9}, "pca alone"),
        ({"method": "tsne"}, "pca or factor"),
        ({"variance": 90}, "between 0 and 1"),
        ({"variance": 0.9, "components": 2}, "not both"),
    ],
)
def test_refusals(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        reduce(survey(50), out=tmp_path / "out", **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shape", [(2, 1), (2, 5), (3, 3), (40, 1), (12, 300)])
def test_tiny_and_wide_tables(shape, tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=shape))
    assert reduce(table, out=tmp_path / "pca").report["variance_kept"] > 0.95
    if min(shape) >= 3:
        assert reduce(table, "factor", out=tmp_path / "factor").report["components"] == 1
