from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from steepest.jobs.preparation import prepare
from steepest.jobs.request import Request
from steepest.tables.reader import load_table
from steepest.tables.table import ReadOptions

N = 600
random = np.random.default_rng(0)
X, NOISE = random.normal(size=(4, N)), random.normal(size=(4, N))
Y = np.exp(3 + 0.4 * X[0] + 0.3 * X[1] + 0.3 * NOISE[0])
PART = random.uniform(0.1, 0.9, N)
UNITS = random.integers(1, 9, N)
CHURNED = X[0] + X[1] + NOISE[0] > 1
GAPS = np.where(random.random(N) < 0.15, np.nan, 1)
START = [date(2020, 1, 1) + timedelta(int(day)) for day in random.integers(900, size=N)]


def prepared(source, target="y", **flags):
    return prepare(load_table(source), Request(target, **flags), ReadOptions())


def left_out(y, extra, **flags):
    frame = pl.DataFrame({f"x{i}": x for i, x in enumerate(X)} | extra | {"y": y}, nan_to_null=True)
    return {name for leak in prepared(frame, **flags).leaks for name in leak.left_out}


def bands(values, count):
    return np.digitize(values, np.quantile(values, np.arange(1, count) / count))


LEAKS = {
    "rescaled": (Y, {"a": 1.8 * Y + 32}),
    "in tiny units": (Y, {"a": 1e-100 * Y}),
    "noisy": (Y, {"a": Y + 0.08 * Y.std() * NOISE[1]}),
    "with gaps": (Y, {"a": Y * GAPS}),
    "two copies": (Y, {"a": Y.round(), "b": -Y / 1000}),
    "logarithm": (Y, {"a": np.log(Y)}),
    "rank": (Y, {"a": Y.argsort().argsort() / N}),
    "deciles": (Y, {"a": bands(Y, 10)}),
    "named bands": (Y, {"a": np.array(["low", "mid", "high"])[bands(Y, 3)]}),
    "above the median": (Y, {"a": bands(Y, 2)}),
    "sum": (Y, {"a": Y * PART, "b": Y * (1 - PART)}),
    "sum with gaps": (Y, {"a": Y * PART * GAPS, "b": Y * (1 - PART)}),
    "sum of five": (Y, dict(zip("abcde", Y * random.dirichlet([2] * 5, N).T, strict=True))),
    "difference": (Y, {"a": 1e4 * NOISE[1] + Y, "b": 1e4 * NOISE[1]}),
    "product": (Y, {"a": (Y / UNITS).round(2), "b": UNITS}),
    "ratio": (Y, {"a": Y * PART**2, "b": PART}),
    "discount": (Y, {"a": Y / UNITS / (1 - PART / 4), "b": UNITS, "c": PART / 4}),
    "product plus": (Y + 9 * PART, {"a": Y / UNITS, "b": UNITS, "c": 9 * PART}),
    "days between": (
        Y.round(),
        {"a": START, "b": [day + timedelta(n) for day, n in zip(START, Y.round(), strict=True)]},
    ),
    "recoded label": (CHURNED, {"a": np.where(CHURNED, "closed", "open")}),
    "finer label": (CHURNED, {"a": CHURNED * UNITS}),
    "few wrong": (CHURNED, {"a": CHURNED ^ (np.arange(N) % 100 == 0)}),
    "score behind it": (CHURNED, {"a": X[0] + X[1] + NOISE[0]}),
    "amount's gaps": (CHURNED, {"a": np.where(CHURNED, PART, np.nan)}),
    "date's gaps": (
        CHURNED,
        {"a": [d if c else None for d, c in zip(START, CHURNED, strict=True)]},
    ),
    "text's gaps": (
        CHURNED,
        {"a": [f"left us on day {i}" if c else None for i, c in enumerate(CHURNED)]},
    ),
    "either flag": (CHURNED, {"a": CHURNED & (PART > 0.5), "b": CHURNED & (PART <= 0.5)}),
    "one exceeds the other": (Y > 40 * PART, {"a": Y, "b": 40 * PART}),
    "five classes": (np.array(list("pqrst"))[bands(Y, 5)], {"a": bands(Y, 5) * 7 % 5}),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_left_out_and_nothing_else(kind):
    y, extra = LEAKS[kind]
    assert left_out(y, extra) == set(extra)
    assert left_out(y, extra, keep=tuple(extra)) == set()


HONEST = {
    "strong": (Y, {"a": Y + 0.2 * Y.std() * NOISE[1]}),
    "one cause": (3 * X[0] + 0.01 * NOISE[0], {}),
    "two causes": (3 * X[0] + 2 * X[1] + 0.01 * NOISE[0], {}),
    "one main cause": (20 * X[0] + X[1] + X[2] + 0.3 * NOISE[0], {"a": X[0] + NOISE[1]}),
    "no noise": (np.array([3, 2, -1, 0.5]) @ X, {"a": PART}),
    "all the columns": (X.sum(axis=0), {}),
    "a curve": (np.sin(2 * X[0]) + 0.01 * NOISE[0], {}),
    "a product": (X[0] * X[1] + 0.02 * NOISE[0], {}),
    "far-apart groups": (
        100 * (UNITS % 3) + 3 * X[0] + NOISE[0],
        {"a": np.array(list("qpr"))[UNITS % 3]},
    ),
    "one huge row": (np.r_[1e6, Y[1:]], {"a": np.r_[1e6, (Y * PART)[1:]]}),
    "a strong flag": (CHURNED, {"a": CHURNED ^ (np.arange(N) % 20 == 0)}),
    "a rare class": (np.arange(N) < 11, {"a": np.arange(N) % 50 == 0}),
    "a threshold": (X[0] > 0, {}),
    "a line": (X[0] + X[1] > 0, {}),
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_columns_stay(kind):
    assert left_out(*HONEST[kind]) == set()


def test_yesterdays_price_is_no_leak_but_todays_is():
    price = 100 + (0.5 + NOISE[0]).cumsum()
    days = {"day": [date(2020, 1, 1) + timedelta(day) for day in range(N - 1)]}
    frame = pl.DataFrame(days | {"before": price[:-1], "x": X[0, 1:], "y": price[1:]})
    assert not prepared(frame).leaks
    assert list(prepared(frame.with_columns(cents=100 * price[1:])).excluded) == ["cents"]


def test_a_trait_that_only_tells_people_apart_is_no_leak():
    person = np.arange(N) // 10
    extra = {"patient_id": person, "height": PART[person], "dose": X[0][person] + X[1]}
    assert left_out(CHURNED[person], extra) == set()


@pytest.mark.parametrize(
    ("name", "target", "split", "copies"),
    [
        ("titanic.csv", "Survived", None, 0),
        ("adult.data", "column_15", None, 0),
        ("bank.csv", "y", None, 0),
        ("winequality-red.csv", "quality", None, 240),
        ("winequality-white.csv", "quality", None, 937),
        ("california-housing.csv", "median_house_value", None, 0),
        ("ames-house-prices.csv", "SalePrice", None, 0),
        ("Telco-Customer-Churn.csv", "Churn", None, 0),
        ("breast-cancer-wisconsin.data", "column_11", None, 0),
        ("SMSSpamCollection", "column_1", None, 403),
        ("ag-news-test.csv", "column_1", None, 0),
        ("SingaporeAuto.csv", "Clm_Count", None, 0),
        ("wholesale-customers.csv", "Channel", None, 0),
        ("mammography.csv", "column_7", None, 0),
        ("Folds5x2_pp.xlsx", "EP", None, 41),
        ("movielens-ratings.csv", "rating", "userId", 0),
    ],
)
def test_public_tables_have_no_leak_and_no_needless_split(shared, name, target, split, copies):
    data = prepared(shared(f"tables/{name}"), target)
    assert (data.leaks, data.split.column) == ([], split)
    assert data.split.copied_rows >= copies


def test_bike_rentals_are_split_by_time_without_their_two_parts(shared):
    data = prepared(shared("tables/bike-sharing-hour.csv"), "cnt")
    assert [leak.left_out for leak in data.leaks] == [("casual", "registered")]
    assert (data.split.kind, data.split.column) == ("time", "dteday")
