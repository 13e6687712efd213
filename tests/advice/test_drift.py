import numpy as np
import polars as pl
import pytest

from steepest.advice.drift import TableProfile, Watch
from steepest.jobs.preparation import prepare
from steepest.jobs.request import Request
from steepest.tables.reader import load_table
from steepest.tables.table import ReadOptions


def changes(profile, frame):
    watch = Watch(profile, frame.height)
    watch.see(frame)
    return watch.changes()


def customers(n, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "weight": random.normal(75, 12, n),
            "balance": random.normal(0, 500, n),
            "spend": random.lognormal(3, 1.5, n),
            "refund": random.exponential(30, n) * (random.random(n) < 0.15),
            "children": random.poisson(1, n),
            "age": np.where(random.random(n) < 0.2, np.nan, random.uniform(18, 80, n)),
            "plan": random.choice(["Basic", "Plus", "Pro"], n, p=[0.6, 0.3, 0.1]),
            "town": [f"town {k}" for k in random.zipf(1.5, n) % 500],
            "y": random.normal(size=n),
        },
        nan_to_null=True,
    )


def profile_of(frame, target="y"):
    data = prepare(load_table(frame), Request(target), ReadOptions())
    return TableProfile.learn(data.frame, data.columns, data.split)


@pytest.fixture(scope="module")
def profile():
    return profile_of(customers(1000, 0))


def named(profile, frame):
    return [note.split("'")[1] for note in changes(profile, frame)]


@pytest.mark.parametrize(("rows", "tables"), [(1, 150), (3, 50), (30, 40), (1000, 10), (60_000, 1)])
def test_ordinary_rows_raise_no_alarm(profile, rows, tables):
    assert not [n for seed in range(tables) for n in changes(profile, customers(rows, seed + 1))]


@pytest.mark.parametrize("factor", [1000, 1 / 1000])
@pytest.mark.parametrize("column", ["weight", "balance", "spend", "refund", "children", "age"])
def test_a_changed_unit_is_named(profile, column, factor):
    (note,) = changes(profile, customers(100, 1).with_columns(pl.col(column) * factor))
    assert note.startswith(f"{column!r} is roughly")
    assert ("larger" if factor > 1 else "smaller") in note


@pytest.mark.parametrize("factor", [1000, 1 / 1000])
def test_a_changed_unit_shows_in_one_row(profile, factor):
    assert named(profile, customers(1, 1).with_columns(pl.col("weight") * factor)) == ["weight"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pl.col("weight") * 2.2, "has drifted: its median is 16"),
        (pl.col("weight") + 12, "has drifted"),
        (pl.col("weight").shift(1, fill_value=99_999), "in 1 of 300 rows"),
        (pl.col("weight").shift(200), "is empty in 67% of rows, and was in 0%"),
        (pl.col("weight").shift(300), "is empty in 100%"),
        (pl.col("plan").replace({"Pro": "Max"}), "'max'"),
        (pl.col("plan").replace({"Basic": "Plus"}), "has drifted"),
        (pl.col("plan").shift(300), "is empty in 100%"),
    ],
)
def test_other_changes_are_named(profile, change, words):
    (note,) = changes(profile, customers(300, 1).with_columns(change))
    assert note.startswith(repr(change.meta.output_name()))
    assert words in note


def test_one_new_persons_many_rows_are_no_drift():
    def people(count, seed):
        return (
            customers(count, seed)
            .with_row_index("person_id")
            .join(pl.DataFrame({"visit": range(20)}), how="cross")
        )

    profile = profile_of(people(300, 0).drop("town"))
    assert not [note for seed in range(20) for note in changes(profile, people(2, seed + 1))]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("ames-house-prices.csv", "SalePrice"),
        ("bank.csv", "y"),
        ("california-housing.csv", "median_house_value"),
        ("titanic.csv", "Survived"),
        ("movielens-ratings.csv", "rating"),
    ],
)
def test_held_out_rows_of_public_tables_raise_no_alarm(shared, name, target):
    frame = load_table(shared(f"tables/{name}")).frame
    held_out = np.arange(len(frame)) % 5 == 4
    profile, new = profile_of(frame.filter(~held_out), target), frame.filter(held_out)
    assert changes(profile, new) == []
    assert [note for row in range(10) for note in changes(profile, new[row])] == []
