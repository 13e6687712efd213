import numpy as np
import pytest
from matplotlib.figure import Figure

from steepest import MDP, grid_world, value_iteration
from steepest.errors import InputError
from steepest.plot.acting import reward_by_episode, values_on_grid


def test_arrows_point_the_way_and_skip_walls_and_ends():
    plan = value_iteration(grid_world([[0, 1], [0, None]], [(0, 1)], slip=0, discount=0.5))
    ax = values_on_grid(plan, ax=Figure().add_subplot())
    assert ax.images[0].get_array().tolist() == [[0.5, 1], [0.25, None]]
    (arrows,) = ax.collections
    assert np.sign([arrows.U, arrows.V]).T.tolist() == [[1, 0], [0, -1]]
    assert ax.yaxis_inverted()


def test_numbered_states_need_a_shape_and_get_no_guessed_arrows():
    plan = value_iteration(MDP([np.eye(6)], np.arange(6), 0))
    ax = values_on_grid(plan, (2, 3), ax=Figure().add_subplot())
    assert ax.images[0].get_array().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert not ax.collections
    for shape in None, (2, 2):
        with pytest.raises(InputError, match="shape"):
            values_on_grid(plan, shape)


def test_the_line_is_the_mean_of_the_latest_episodes():
    ax = reward_by_episode({"a": [2, 4, 0, 8]}, window=2, ax=Figure().add_subplot())
    assert ax.lines[0].get_ydata().tolist() == [2, 3, 2, 4]
    with pytest.raises(InputError, match="each episode"):
        reward_by_episode([])
