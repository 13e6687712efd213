"""LQG, and the examples that put the parts together."""

import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import steepest
from steepest import KalmanFilter, lqg
from steepest.errors import InputError

matplotlib.use("agg")


def example(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = runpy.run_path(str(Path(__file__).parents[3] / "examples" / f"{name}.py"))
    pyplot.close("all")
    assert (folder / f"{name}.png").stat().st_size > 10_000
    return names


def test_the_average_cost_is_that_of_the_separation_principle():
    kalman, random = KalmanFilter(1.1, 1, 1, 4, B=1), np.random.default_rng(0)
    controller, x, costs = lqg(kalman, 1, 1), np.zeros(1), []
    for gust, blur in random.normal(0, [1, 2], (10_000, 2)):
        u = controller(x + blur)
        costs.append(x @ x + u @ u)
        x = 1.1 * x + u + gust
    policy = controller.policy
    ignorance = policy.gain**2 * (1 + policy.cost_matrix) * kalman.steady_state().covariance
    assert np.mean(costs) == pytest.approx(policy.cost_per_step + ignorance.item(), rel=0.05)
    assert kalman.step == 0


def test_the_filter_is_told_the_clipped_action_and_survives_a_file(tmp_path):
    controller = lqg(KalmanFilter(1, 1, 1, 1, B=1), 1, 1, action_limits=0.5, horizon=2)
    assert controller(10) == -0.5
    steepest.save(controller, tmp_path)
    again = steepest.load(tmp_path)
    again(None)
    assert_allclose(again.estimate, [9.5])
    with pytest.raises(InputError, match="horizon of 2 steps is over"):
        again(1)
    again.reset()
    assert again(-10) == 0.5


def test_a_state_that_no_sensor_sees_is_named():
    with pytest.raises(InputError, match=r"not detectable: state 0 .* no sensor"):
        lqg(KalmanFilter([[1, 1], [0, 1]], [0, 1], 1, 1, B=[0, 1]), 1, 1)
    with pytest.raises(InputError, match="has a B"):
        lqg(KalmanFilter(1, 1, 1, 1), 1, 1)


def test_the_helicopter_hovers_and_without_control_does_not(tmp_path, monkeypatch):
    names = example("helicopter", tmp_path, monkeypatch)
    error = (names["hovering"] - names["HOVER"])[100:]
    assert np.hypot(error[:, 0], error[:, 1]).max() < 0.6
    assert abs(error[:, :2].mean(axis=0)).max() < 0.1
    assert np.hypot(*(names["drifting"] - names["HOVER"])[-1, :2]) > 10


def test_the_pendulum_swings_up(tmp_path, monkeypatch):
    plan = example("pendulum", tmp_path, monkeypatch)["plan"]
    assert plan.converged and abs(plan.actions).max() <= 3
    assert np.cos(plan.states[-10:, 0]).max() < -0.999
