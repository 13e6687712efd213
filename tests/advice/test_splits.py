from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from steepest import InputError
from steepest.jobs.preparation import prepare
from steepest.jobs.request import Request
from steepest.selection.folds import random_folds, time_folds
from steepest.tables.reader import load_table
from steepest.tables.table import ReadOptions


def split_of(source, target="y", **flags):
    table = load_table(source, skip=flags.get("drop", ()))
    return prepare(table, Request(target, **flags), ReadOptions()).split


def straddles(split, values):
    values = np.asarray(values)
    return any(np.isin(values[fold.test], values[fold.train]).any() for fold in split.folds)


def panel(seed, people=150, visits=6, *, even=True, trait=True, year=True, classes=False):
    random = np.random.default_rng(seed)
    sizes = np.full(people, visits) if even else 1 + random.poisson(visits - 1, people)
    person = np.repeat(np.arange(people), sizes)
    x, schooling = random.normal(size=len(person)), random.integers(8, 18, people)[person]
    y = x + random.normal(size=people)[person] + random.normal(0, 0.7, len(person))
    columns = {"who": random.choice(90_000, people, replace=False)[person], "x": x}
    if trait:
        columns["schooling"] = schooling
    if year:
        columns["year"] = 1980 + np.concatenate([np.arange(size) for size in sizes])
    return pl.DataFrame(columns | {"y": y > 0 if classes else y})


@pytest.mark.parametrize("name", ["person_id", "nr", "v1"])
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"classes": True},
        {"even": False, "trait": False, "year": False},
        {"people": 30, "visits": 40, "year": False},
        {"people": 400, "visits": 2, "trait": False, "year": False},
    ],
)
def test_a_shuffled_panel_is_split_by_person_whatever_its_name(name, shape):
    for seed in range(3):
        frame = panel(seed, **shape).sample(fraction=1, shuffle=True, seed=0).rename({"who": name})
        split = split_of(frame)
        assert (split.kind, split.column) == ("group", name)
        assert not straddles(split, frame[name])


def test_a_name_can_be_evidence_enough():
    frame = panel(0, trait=False, year=False).with_columns(y=pl.col("x").sin())
    assert split_of(frame).kind == "random"
    assert split_of(frame.rename({"who": "subject"})).column == "subject"
    assert split_of(frame.select("x", "y", household=pl.col("who") % 6)).kind == "random"


def test_a_panel_sorted_by_year_or_without_its_id_is_still_split_by_person():
    frame = panel(0).sort("year")
    assert split_of(frame).column == split_of(frame, drop=("who",)).column == "who"
    assert split_of(frame, group="none").column == split_of(frame, time="year").column == "year"
    assert split_of(frame, group="none", time="none").kind == "random"


@pytest.mark.parametrize(
    ("name", "levels", "spell"),
    [
        ("neighbourhood", 150, "N{}".format),
        ("place", 25, "N{}".format),
        ("v1", 30, int),
        ("zip", 100, lambda k: 10_000 + k),
        ("category_id", 40, int),
    ],
)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_an_ordinary_category_is_no_entity(name, levels, spell, is_sorted):
    random = np.random.default_rng(0)
    level, x = random.integers(levels, size=1500), random.normal(size=1500)
    level = np.sort(level) if is_sorted else level
    y = x + random.normal(size=levels)[level] + random.normal(size=1500)
    frame = pl.DataFrame({name: [spell(k) for k in level.tolist()], "x": x, "y": y})
    assert split_of(frame).kind == "random"
    assert split_of(frame.with_columns(wealth=random.normal(size=levels)[level])).kind == "random"


@pytest.mark.parametrize("effect", [lambda v: v / 50, lambda v: np.sin(v / 20), lambda v: v > 99])
def test_a_measurement_in_whole_numbers_is_no_entity(effect):
    random = np.random.default_rng(0)
    for v in (random.integers(200, size=1000), np.repeat(np.arange(200), 5)):
        y = effect(v) + random.normal(0, 0.2, 1000)
        frame = pl.DataFrame({"v": v, "double": 2 * v, "x": random.normal(size=1000), "y": y})
        assert split_of(frame).kind == "random"


def series(name="day", moves=True, n=400):
    random = np.random.default_rng(0)
    x, walk = random.normal(size=n), random.normal(0, 0.3, n).cumsum()
    days = [date(2020, 1, 1) + timedelta(day) for day in range(n)]
    return pl.DataFrame({name: days, "x": x, "y": x + moves * walk + random.normal(size=n)})


@pytest.mark.parametrize(
    "frame",
    [
        series(),
        series().reverse(),
        series().sample(fraction=1, shuffle=True, seed=0),
        series("timestamp").with_columns(pl.col("timestamp").dt.epoch("s")),
        series("year").with_columns(year=1990 + pl.int_range(400) // 20),
        pl.concat([series().with_columns(store_id=k, y=pl.col("y") + k) for k in range(12)]),
    ],
)
def test_a_series_is_tested_on_later_rows(frame):
    split, times = split_of(frame), frame[:, 0].to_physical().to_numpy()
    assert (split.kind, split.column) == ("time", frame.columns[0])
    assert all(times[fold.train].max() < times[fold.test].min() for fold in split.folds)


@pytest.mark.parametrize(
    "frame",
    [
        series(moves=False).sample(fraction=1, shuffle=True, seed=0),
        series(moves=False).sort("y"),
        series("date_of_birth"),
        series("signup_date").sample(fraction=1, shuffle=True, seed=0),
    ],
)
def test_a_date_that_orders_nothing_is_an_ordinary_column(frame):
    assert split_of(frame).kind == "random"


@pytest.mark.parametrize("spell", [str, lambda k: f"{2000 + k // 4}-Q{k % 4 + 1}"])
def test_a_time_may_be_written_as_a_label(spell):
    step = np.arange(400) // 10
    split = split_of(series().with_columns(week_id=pl.Series(map(spell, step))), time="week_id")
    assert all(step[fold.train].max() < step[fold.test].min() for fold in split.folds)


def test_time_folds_keep_ties_together_and_only_train_on_undated_rows():
    folds = time_folds(np.array([2, 1, np.nan, 2, 1, 3]))
    assert [(f.train.tolist(), f.test.tolist()) for f in folds] == [
        ([2, 1, 4, 0, 3], [5]),
        ([2, 1, 4], [0, 3]),
    ]


def test_units_stay_whole_and_a_rare_class_reaches_every_fold():
    units = np.repeat(np.arange(100), 1 + np.arange(100) % 7)
    classes = (units % 20 == 0) * 1
    for fold in random_folds(len(units), 0, classes, units):
        assert not set(units[fold.train]) & set(units[fold.test])
        assert classes[fold.test].any()
        assert len(fold.test) == pytest.approx(len(units) / 5, rel=0.15)


@pytest.mark.parametrize("width", [1, 5])
@pytest.mark.parametrize("times", [2, 6])
def test_copied_rows_never_straddle_a_split(width, times):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(200, width))).with_columns(y=random.random(200) < 0.5)
    frame = pl.concat([frame, *[frame.head(80)] * (times - 1)]).with_row_index("id")
    split = split_of(frame)
    assert (split.kind, split.copied_rows) == ("random", 80 * (times - 1))
    assert not straddles(split, frame["column_0"])


def test_a_copy_under_another_name_joins_its_two_people():
    frame = panel(0)
    frame = pl.concat([frame, frame.head(120).with_columns(pl.col("who") + 100_000)])
    split = split_of(frame.rename({"who": "person_id"}))
    assert split.kind == "group"
    assert not straddles(split, frame["x"])


@pytest.mark.parametrize(("width", "levels"), [(1, 30), (3, 3), (8, 2), (14, 2), (5, 6)])
def test_chance_repeats_among_few_valued_columns_are_no_copies(width, levels):
    random = np.random.default_rng(0)
    X = random.integers(levels, size=(2000, width))
    frame = pl.DataFrame(np.c_[X, X[:, 0] / 2]).with_columns(y=random.random(2000) < 0.3)
    assert frame.is_duplicated().any()
    assert split_of(frame).copied_rows == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"group": "woh"}, "Did you mean 'who'"),
        ({"group": "y"}, "both --target and --group"),
        ({"group": "who", "time": "year"}, "not both"),
        ({"group": "one"}, "at least two groups"),
        ({"time": "one"}, "two different times"),
        ({"time": "word"}, "dates or numbers"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(flags, cause):
    frame = panel(0).with_columns(one=1, word=pl.Series(["May", "June"] * 450))
    with pytest.raises(InputError, match=cause):
        split_of(frame, **flags)
