import json

import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

import steepest
from steepest.cli.recommend import recommend as command
from steepest.errors import InputError
from steepest.jobs.unsupervised.recommend import recommend


@pytest.fixture(scope="module")
def sales():
    """Each of three kinds of customer mostly buys, and likes, one kind of product."""
    r = np.random.default_rng(0)
    fits = np.arange(150)[:, None] % 3 == np.arange(90) % 3
    users, items = np.nonzero(r.random(fits.shape) < np.where(fits, 0.4, 0.04))
    return pl.DataFrame(
        {
            "customer": [f"{user:04}" for user in users],
            "product": items + 100,
            "stars": np.where(fits[users, items], 4.5, 1.5) + r.choice([-0.5, 0.5], len(users)),
        }
    )


@pytest.fixture(scope="module")
def folder(sales, tmp_path_factory):
    path = tmp_path_factory.mktemp("sales") / "sales.csv"
    sales.write_csv(path)
    app = typer.Typer()
    app.command()(command)
    flags = ["--user", "Customer", "--item", "product", "--rating", "stars", "--top", "5"]
    run = CliRunner().invoke(app, [str(path), *flags, "--out", str(path.parent / "out"), "--json"])
    assert json.loads(run.stdout) == json.loads((path.parent / "out" / "report.json").read_text())
    return path.parent / "out"


def test_every_user_gets_unseen_items_of_their_kind(sales, folder):
    lists = pl.read_csv(folder / "recommendations.csv", schema_overrides={"customer": pl.String})
    assert lists["rank"].to_list() == [1, 2, 3, 4, 5] * 150
    assert set(lists["customer"]) == set(sales["customer"])
    assert lists.join(sales, on=["customer", "product"]).is_empty()
    assert (lists["customer"].cast(int) % 3 == (lists["product"] - 100) % 3).mean() > 0.98
    assert (
        lists["score"].to_numpy().reshape(-1, 5)[:, :-1]
        >= lists["score"].to_numpy().reshape(-1, 5)[:, 1:]
    ).all()


def test_the_report_compares_with_popularity_and_averages(folder):
    report = steepest.load(folder).report
    assert report["ranking"]["gain"]["low"] > 0
    assert 0.45 < report["score"]["value"] < 0.7 < report["item_average"]["value"]


def test_predict_scores_pairs_and_gives_lists_to_lone_users(folder):
    model = steepest.load(folder)
    new = pl.DataFrame(
        {"customer": ["0000", "0001", "new", None], "product": ["100", "100", "1", "100"]}
    )
    result = model.predict_with_notes(new)
    assert result.table["prediction"][0] > 3.7 and result.table["prediction"][1] < 3
    assert [note[:28] for note in result.notes] == [
        "The user is unknown in 2 row",
        "The item is unknown in 1 row",
    ]
    lists = model.predict_table(new.select("customer"))
    assert [str(item) for item in lists.row(1)[1:]] == model.recommend("0001").items.tolist()
    assert lists.row(2)[1:] == lists.row(3)[1:] and model.recommend("new").fallback
    assert all(int(item) % 3 == 1 for item in model.similar(100, 5).items)


def test_repeated_ratings_do_not_reach_the_test(sales, folder):
    twice = recommend(pl.concat([sales, sales.reverse()]), "customer", "product", "stars", top=5)
    assert twice.report["score"] == steepest.load(folder).report["score"]
    assert "averaged" in twice.report["notes"][0]


def test_random_clicks_do_not_beat_popularity(tmp_path):
    r = np.random.default_rng(0)
    frame = pl.DataFrame({"u": r.integers(0, 200, 3000), "i": r.geometric(0.03, 3000)})
    model = recommend(frame, "u", "i", out=tmp_path)
    assert model.report["ranking"]["gain"]["low"] <= 0 and "lists beat" not in repr(model)


def test_ids_keep_their_case_and_gaps_are_counted(tmp_path):
    path = tmp_path / "plays.csv"
    path.write_text("who,rank,plays\nabc,x,3\nABC,y,1\nNA,x,9\n,x,1\nabc,z,0\nNA,y,\n")
    model = recommend(path, "who", "rank", "plays", implicit=True, out=tmp_path / "out")
    assert model.report["rows_left_out"] == {"no user": 1, "no rating": 1, "a count of zero": 1}
    assert sorted(row[:2] for row in model.recommendations().rows()) == [
        ("ABC", "x"),
        ("NA", "y"),
        ("abc", "y"),
    ]
    assert "Not tested" in repr(model)


def test_users_who_have_everything_get_empty_lists(tmp_path):
    users, items = np.divmod(np.arange(200), 10)
    frame = pl.DataFrame({"u": users, "i": items, "r": users % 2})
    assert recommend(frame, "u", "i", "r", out=tmp_path).recommendations().is_empty()


def test_movielens(shared):
    report = recommend(shared("tables/movielens-ratings.csv"), "userId", "movieId", "rating").report
    ranking = report["ranking"]
    assert report["score"]["value"] < 0.87
    assert ranking["model"]["recall"]["value"] > 1.7 * ranking["popularity"]["recall"]["value"]


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (("customer", "customer"), {}, "different columns"),
        (("custommer", "product"), {}, "Did you mean 'customer'"),
        (("customer", "product"), {"top": 0}, "--top"),
        (("customer", "product", "word"), {}, "row 1: 'word' is 'good'"),
        (("customer", "word"), {}, "same in every row"),
    ],
)
def test_bad_options_are_named(sales, names, options, message):
    with pytest.raises(InputError, match=message):
        recommend(sales.with_columns(word=pl.lit("good")), *names, **options)
