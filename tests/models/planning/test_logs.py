import numpy as np
import pandas as pd
import polars as pl
import pytest

from steepest import environment_mdp, estimate_mdp, finite_horizon, value_iteration
from steepest.errors import InputError

LOG = {
    "state": ["new", "new", "new", "worn", "worn"],
    "action": ["run", "run", "run", "run", "mend"],
    "reward": [3.0, 2.0, 1.0, -9.0, -1.0],
    "next_state": ["new", "new", "worn", "scrap", "new"],
}


@pytest.mark.parametrize(
    "log",
    [
        [LOG],
        [pd.DataFrame(LOG)],
        [pl.DataFrame(LOG)],
        LOG.values(),
        [zip(*LOG.values(), strict=True)],
    ],
)
def test_the_model_holds_the_shares_and_the_means(log):
    mdp = estimate_mdp(*log, discount=0.5)
    assert (mdp.states, mdp.actions) == (["new", "scrap", "worn"], ["mend", "run"])
    assert mdp.transitions[1].toarray()[0] == pytest.approx([2 / 3, 0, 1 / 3])
    assert mdp.rewards.tolist() == [[-np.inf, 2], [0, 0], [-1, -9]]
    plan = value_iteration(mdp)
    assert (plan.act("new"), plan.act("worn")) == ("run", "mend")
    assert plan.value("new") == pytest.approx(22 / 7)


def test_the_end_of_a_log_is_not_mistaken_for_a_way_out():
    rows = [((0, 0), "on", -2, (0, 1), True), ((0, 0), "off", -1, (5, 5), False)]
    assert value_iteration(estimate_mdp(rows)).act((0, 0)) == "on"


def test_an_action_may_end_the_episode_without_moving():
    mdp = estimate_mdp([0, 0], [0, 0], [1, 1], [0, None], terminated=[False, True], discount=1)
    assert value_iteration(mdp).values == pytest.approx([2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"action": ["run", None, "run", "run", "run"]}, "Row 1 .* no action"),
        ({"reward": [1, 2, np.nan, 4, 5]}, "row 2"),
        ({"reward": [1]}, "5, 5, 1 and 5"),
        ({"state": [1] * 5, "next_state": ["1"] * 5}, "both 1 and '1'"),
    ],
)
def test_a_bad_log_is_named(change, message):
    with pytest.raises(InputError, match=message):
        estimate_mdp(LOG | change)


def test_frozen_lake_has_its_known_chance_of_success():
    pytest.importorskip("gymnasium")
    lake = environment_mdp("FrozenLake-v1", discount=1)
    assert value_iteration(lake, tol=1e-9).values[0] == pytest.approx(14 / 17)
    assert finite_horizon(lake, 100).values[0, 0] == pytest.approx(0.744, abs=1e-3)
