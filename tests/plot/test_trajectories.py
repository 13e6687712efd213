"""A trajectory is drawn where its numbers say."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from steepest import KalmanFilter, plot
from steepest.errors import InputError

STATES = np.arange(12.0).reshape(4, 3) ** 2


def draw(states, **options):
    return plot.trajectory(states, ax=Figure().add_subplot(), **options)


def test_over_time_by_name():
    ax = draw(pl.DataFrame(STATES, ["$a", "b", "_c"]), columns=["_c", 0], dt=0.5)
    assert_allclose(ax.lines[0].get_xydata(), np.c_[[0, 0.5, 1, 1.5], STATES[:, 2]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_c", "$a"]


def test_paths_in_a_plane():
    ax = draw({"long": STATES, "short": -STATES[:2]}, plane=(2, 0))
    assert_allclose(ax.lines[1].get_xydata(), -STATES[:2, [2, 0]])
    assert_allclose(ax.collections[1].get_offsets(), STATES[-1:, [2, 0]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("state 2", "state 0")


def test_estimates_get_a_band_that_an_unknown_start_does_not_swamp():
    estimates = KalmanFilter(1, 1, 1, 1).filter([np.nan, 1, 2, 3, 2])
    ax = draw(estimates)
    outline = ax.collections[0].get_paths()[0].vertices
    assert outline[outline[:, 0] == 1, 1].max() == pytest.approx(3)
    assert ax.get_ylim()[1] < 100


@pytest.mark.parametrize(
    ("options", "message"),
    [({"plane": (0, 3)}, "no state 3"), ({"plane": 1}, "two states"), ({"names": ["a"]}, "names")],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        draw(STATES, **options)
