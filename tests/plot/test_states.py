"""The bands lie where the states are."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from steepest import GaussianHMM
from steepest.errors import InputError
from steepest.plot.states import decoded_states

LEVELS = np.repeat([0.0, 9, 0], [10, 5, 15]) + np.random.default_rng(0).normal(size=30)


def drawn(X, **options):
    model = GaussianHMM(2).fit(X, states=np.asarray(X).reshape(len(X), -1)[:, -1] > 4.5)
    ax = decoded_states(model, X, ax=Figure().add_subplot(), **options)
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax, [tuple(path.vertices[:2, 0]) for path in ax.collections[0].get_paths()]


def test_each_spell_is_one_band_and_sequences_are_not_joined():
    ax, bands = drawn(LEVELS, lengths=[20, 10], names=["$low", "_high"])
    assert bands == [(-0.5, 9.5), (9.5, 14.5), (14.5, 29.5)]
    first, second, third = map(tuple, ax.collections[0].get_facecolors())
    assert first == third != second
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$low", "_high"]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), np.insert(LEVELS, 20, np.nan))


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_frames_column_is_drawn_over_dates(zone):
    days = pd.date_range("2024-01-01", periods=30, name="day", tz=zone)
    ax, bands = drawn(pd.DataFrame({"a": -LEVELS, "b": LEVELS}), column="b", time=days)
    assert bands[1] == pytest.approx(date2num(days[[10, 15]]) - 0.5)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("day", "b")


def test_spells_too_thin_to_see_are_mixed():
    X = np.tile([0.0, 9], 10_000) + np.random.default_rng(0).normal(size=20_000) / 2
    ax, bands = drawn(X)
    assert (len(bands), bands[-1][1]) == (2000, 19_999.5)
    assert np.ptp(ax.collections[0].get_facecolors(), axis=0).max() < 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [({"column": 1}, "no column 1"), ({"names": "abc"}, "3 names"), ({"time": LEVELS}, "row 1")],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        drawn(LEVELS, **options)
