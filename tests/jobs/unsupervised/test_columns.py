import numpy as np
import polars as pl
import pytest
from scipy import stats

import steepest
from steepest.errors import InputError
from steepest.jobs.unsupervised.columns import name_rows, read_columns
from steepest.jobs.unsupervised.layout import Layout
from steepest.jobs.unsupervised.scales import NumberScale


@pytest.fixture
def frame():
    r = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "Customer ID": np.arange(300) + 1000,
            "spend": r.lognormal(5, 1.2, 300),
            "age": pl.Series(r.normal(40, 9, 300)).scatter([3, 4], None),
            "region": r.choice(["north", "south", "west"], 300),
            "joined": np.datetime64("2020-01-01") + r.integers(0, 900, 300),
            "same": np.ones(300),
        }
    )


def test_a_table_becomes_a_standardised_matrix(frame):
    choice = read_columns(frame, {})
    layout = Layout.learn(choice)
    X = layout.matrix(choice.table.frame)
    assert layout.feature_names == ["spend", "age", "region=north", "region=south", "region=west"]
    assert X.mean(axis=0) == pytest.approx(0, abs=1e-12)
    assert X[:, 0].std() == pytest.approx(1)
    assert (X[[3, 4], 1] == 0).all()
    described = layout.describe(choice)
    assert described["unskewed"] == ["spend"]
    assert [entry["column"] for entry in described["excluded"]] == ["Customer ID", "joined", "same"]
    assert name_rows(choice.table, [2]) == ["Customer ID 1002"]


def test_new_rows_are_treated_as_the_first_were(frame, tmp_path):
    choice = read_columns(frame, {}, keep="joined")
    steepest.save(Layout.learn(choice), tmp_path)
    layout = steepest.load(tmp_path)
    new = frame.head(2).with_columns(region=pl.Series(["EAST", frame["region"][1].upper()]))
    X = layout.matrix(layout.read(new.select(reversed(new.columns)), {}).frame)
    first = layout.matrix(choice.table.frame)
    assert X[1] == pytest.approx(first[1])
    assert X[0, :3] == pytest.approx(first[0, :3])
    assert X[0, 3:] == pytest.approx(-layout.shares["region"][:3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "age", "keep": "age"}, "both --keep and --drop"),
        ({"keep": "Age", "reserved": {"label": "age"}}, "both --label and --keep"),
        ({"keep": "region", "kinds": ["number"]}, "Cannot keep 'region'"),
        ({"drop": ["spend", "age", "region"]}, "no column that can be used"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        Layout.learn(read_columns(frame, {}, **options))


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (-1, 0), (1e-9, 0), (1, -1e6)])
@pytest.mark.parametrize("sigma", [0.8, 2])
def test_a_skewed_amount_becomes_a_bell_in_any_units(sigma, factor, shift):
    values = np.random.default_rng(0).lognormal(0, sigma, 2000) * factor + shift
    scale = NumberScale.learn(values)
    assert abs(stats.skew(scale.standardise(values))) < 0.4
    assert scale.restore(scale.standardise(values)) == pytest.approx(values)


def test_outliers_groups_and_flags_are_not_skew():
    r = np.random.default_rng(0)
    bell, share = r.normal(size=2000), r.random(2000)
    for values in (bell, bell + 50 * (share < 0.03), bell + 10 * (share < 0.2), share < 0.1):
        assert not NumberScale.learn(values.astype(float)).is_bent
