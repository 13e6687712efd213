import numpy as np
import polars as pl
import pytest


def sure(right, y):
    said = np.where(right, y, 1 - y)
    return np.where(np.eye(2)[said] > 0, 0.9, 0.1)


def test_a_failing_category_is_found_with_its_true_error(analyse, people):
    r = np.random.default_rng(0)
    table, y = people(r, 3000), r.integers(0, 2, 3000)
    inside = table["region"] == "isles"
    right = r.random(3000) > np.where(inside, 0.35, 0.1)
    (found,) = analyse(table, y, sure(right, y))["slices"]
    assert found["conditions"] == [{"column": "region", "part": "value", "equals": "isles"}]
    assert found["rows"] == inside.sum()
    assert found["error"] == pytest.approx(1 - right[inside].mean())
    assert found["error_elsewhere"] == pytest.approx(1 - right[~inside].mean())
    assert found["share_of_error"] == pytest.approx(inside[~right].mean())
    assert found["error_expected"] == pytest.approx(0.1)


def test_a_slice_of_two_conditions_is_found_and_its_words_name_its_rows(analyse, people):
    r = np.random.default_rng(1)
    table = people(r, 4000)
    inside = (table["age"] >= 60) & (table["plan"] == "plus")
    y = r.normal(size=4000) + 3 * inside
    found = analyse(table, y, np.zeros(4000))["slices"][0]
    age, plan = sorted(found["conditions"], key=lambda condition: condition["column"])
    assert (plan["equals"], "below" in age) == ("plus", False)
    assert 57 <= age["at_least"] <= 63
    assert found["rows"] == ((table["age"] >= age["at_least"]) & (table["plan"] == "plus")).sum()
    assert found["lean"] == pytest.approx(-3, abs=0.3)


def test_gaps_weekdays_and_a_common_zero_are_slices(analyse, people):
    r = np.random.default_rng(2)
    table = people(r, 6000)
    gap, zero = r.random(6000) < 0.05, r.random(6000) < 0.25
    table["income"] = pl.Series(np.where(gap, np.nan, table["income"])).fill_nan(None)
    table["debt"] = np.where(zero, 0, r.lognormal(size=6000))
    sunday = pl.Series(table["joined"]).dt.weekday().to_numpy() == 7
    y = r.normal(size=6000) * np.where(gap | zero | sunday, 5, 1)
    found = [entry["conditions"] for entry in analyse(table, y, np.zeros(6000))["slices"]]
    assert sorted(found, key=str) == [
        [{"column": "debt", "part": "value", "equals": 0}],
        [{"column": "income", "part": "value", "missing": True}],
        [{"column": "joined", "part": "weekday", "equals": "Sunday"}],
    ]


@pytest.mark.parametrize("kind", ["common mistakes", "rare mistakes", "heavy tails"])
def test_chance_alone_gives_no_slice(analyse, people, kind):
    for seed in range(24):
        r, n = np.random.default_rng(seed), (60, 400, 2500)[seed % 3]
        table = people(r, n) | {f"x{k}": r.normal(size=n) for k in range(8)}
        if kind == "heavy tails":
            y, predicted = r.standard_t(2, n), np.zeros(n)
        else:
            y = r.integers(0, 2, n)
            predicted = sure(r.random(n) > (0.3 if kind == "common mistakes" else 0.01), y)
        assert analyse(table, y, predicted)["slices"] == []


@pytest.mark.parametrize(("shift", "scale"), [(1.7e12, 1), (0, 1e-9), (-5e3, 1e6)])
def test_the_units_of_a_column_do_not_hide_a_slice(analyse, shift, scale):
    r = np.random.default_rng(3)
    x = r.uniform(0, 100, 2000)
    y = r.normal(size=2000) * np.where(x >= 80, 4, 1)
    (condition,) = analyse({"x": shift + scale * x}, y, np.zeros(2000))["slices"][0]["conditions"]
    assert (condition["at_least"] - shift) / scale == pytest.approx(80, abs=3)


@pytest.mark.parametrize("size", [0.05, 30])
def test_larger_counts_are_not_a_failure_until_they_vary_more_than_chance(analyse, size):
    r = np.random.default_rng(0)
    x, shop = r.uniform(0, 3, 4000), r.choice(list("abcdefgh"), 4000)
    rate, table = size * np.exp(x), {"x": x, "shop": shop}
    assert analyse(table, r.poisson(rate) * 1.0, rate, task="count")["slices"] == []
    y = r.poisson(rate * np.where(shop == "c", 6, 1)) * 1.0
    found = analyse(table, y, rate, task="count")["slices"][0]
    assert {"column": "shop", "part": "value", "equals": "c"} in found["conditions"]


def test_the_rows_of_one_unlucky_person_do_not_count_as_many(analyse):
    r = np.random.default_rng(0)
    person = np.repeat(np.arange(300), 20)
    table = {f"x{k}": r.normal(size=300)[person] for k in range(5)}
    y, predicted = r.normal(size=300)[person] + r.normal(0, 0.3, 6000), np.zeros(6000)
    assert analyse(table, y, predicted)["slices"]
    assert analyse(table, y, predicted, clusters=person)["slices"] == []
    found = analyse(table, y * np.where(table["x0"] > 0.5, 6, 1), predicted, clusters=person)
    assert "x0" in [condition["column"] for condition in found["slices"][0]["conditions"]]
