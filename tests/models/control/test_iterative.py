"""iLQR against LQR, a general optimiser, and the pendulum."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

import steepest
from steepest import ilqr, lqr
from steepest.errors import InputError

A, B = np.array([[1, 0.1], [0.2, 1]]), np.array([[0.1, 0], [0.05, 0.1]])
LINEAR = (lambda x, u: A @ x + B @ u, lambda x, u: x @ x + 0.1 * u @ u, [1.0, -2.0])


def swing(x, u):
    speed = x[1] + 0.1 * (u[0] - 9.81 * math.sin(x[0]))
    return np.array([x[0] + 0.1 * speed, speed])


def effort(x, u):
    return 1 + math.cos(x[0]) + 0.01 * x[1] ** 2 + 0.02 * u[0] ** 2


def miss(x):
    return 100 * (1 + math.cos(x[0])) + 5 * x[1] ** 2


def total(actions, dynamics, cost, x, final_cost=lambda x: 0):
    x, spent = np.array(x, float), 0
    for u in actions:
        x, spent = dynamics(x, u), spent + cost(x, u)
    return spent + final_cost(x)


@pytest.mark.parametrize("exact", [False, True])
def test_a_linear_problem_gives_lqr(exact):
    derivatives = {
        "dynamics_derivatives": lambda x, u: (A, B),
        "cost_derivatives": lambda x, u: (np.r_[2 * x, 0.2 * u], np.diag([2, 2, 0.2, 0.2])),
        "final_cost_derivatives": lambda x: (2 * x, 2 * np.eye(2)),
    }
    plan = ilqr(
        *LINEAR, 20, n_actions=2, final_cost=lambda x: x @ x, **derivatives if exact else {}
    )
    truth = lqr(A, B, 1, 0.1, horizon=20)
    assert plan.converged and plan.n_iter <= 2
    assert plan.cost == pytest.approx(truth.cost_to_go([1, -2]), rel=1e-9)
    assert_allclose(plan.gain, truth.gain, atol=1e-5)
    assert_allclose(plan([3, 3], 4), truth([3, 3], 4), atol=1e-4)


def test_limits_give_the_constrained_optimum_and_are_never_passed():
    low, high = np.array([-1, 0]), np.array([0.5, 2])

    def guarded(x, u):
        assert (low - 1e-12 <= u).all() and (u <= high + 1e-12).all()
        return LINEAR[0](x, u)

    plan = ilqr(guarded, *LINEAR[1:], 15, action_limits=(low, high), tol=1e-12)
    bounds = list(zip(low, high, strict=True)) * 15
    best = minimize(
        lambda u: total(u.reshape(15, 2), *LINEAR), np.zeros(30), bounds=bounds, tol=1e-13
    )
    assert plan.cost == pytest.approx(best.fun, rel=1e-8)
    assert_allclose(plan.actions.ravel(), best.x, atol=1e-3)


@pytest.mark.parametrize(("angle", "torque"), [(1, 1), (1e-6, 1e6), (1e5, 1e-5)])
def test_swings_a_weak_pendulum_up_in_any_units(angle, torque):
    plan = ilqr(
        lambda x, u: swing(x / angle, u / torque) * angle,
        lambda x, u: effort(x / angle, u / torque),
        [0, 0],
        60,
        final_cost=lambda x: miss(x / angle),
        action_limits=3 * torque,
    )
    actions = plan.actions / torque
    assert plan.converged and (np.diff(plan.costs) < 0).all()
    assert abs(actions).max() == pytest.approx(3)
    assert math.cos(plan.states[-1, 0] / angle) < -0.9999
    assert plan.cost == pytest.approx(total(actions, swing, effort, [0, 0], miss))
    polished = minimize(
        lambda u: total(u[:, None], swing, effort, [0, 0], miss),
        actions.ravel(),
        bounds=[(-3, 3)] * 60,
        options={"maxiter": 15},
    )
    assert polished.fun > plan.cost * (1 - 1e-5)


def test_feedback_rescues_a_disturbed_run(tmp_path):
    steepest.save(ilqr(swing, effort, [3, 0], 40, final_cost=miss), tmp_path)
    plan = steepest.load(tmp_path)
    followed = replayed = np.array([2.95, 0])
    for t, action in enumerate(plan.actions):
        followed, replayed = swing(followed, plan(followed, t)), swing(replayed, action)
    end = plan.states[-1, 0]
    assert abs(followed[0] - end) < 0.001 < 0.5 < abs(replayed[0] - end)


def test_a_constant_in_the_cost_does_not_end_the_search():
    plan = ilqr(
        swing, lambda x, u: 1e4 + effort(x, u), [0, 0], 60, final_cost=miss, action_limits=3
    )
    assert math.cos(plan.states[-1, 0]) < -0.9999 and abs(plan.states[-1, 1]) < 0.01


def test_a_start_at_the_optimum_stays_there():
    plan = ilqr(LINEAR[0], lambda x, u: 5 + LINEAR[1](x, u), [0, 0], 10, n_actions=2)
    assert plan.converged and not plan.actions.any()
    assert_allclose(plan.gain, lqr(A, B, 1, 0.1, horizon=10, final_cost=0).gain, atol=1e-4)


def test_time_varying_functions_that_write_to_their_arguments():
    def dynamics(x, u, t):
        x += u
        return x

    plan = ilqr(dynamics, lambda x, u, t: (x - t**2) ** 2, 0, 6, time_varying=True)
    assert_allclose(plan.states[:6, 0], np.arange(6) ** 2, atol=1e-6)


def test_says_when_it_has_not_converged():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        plan = ilqr(swing, effort, [0.1, 0], 40, action_limits=3, max_iter=2)
    assert not plan.converged and plan.n_iter == 2
    with pytest.warns(ConvergenceWarning, match="no step"):
        assert not ilqr(
            *LINEAR, 5, n_actions=2, dynamics_derivatives=lambda x, u: (A, -B)
        ).converged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dynamics": lambda x, u: x[:1]}, r"dynamics must return an array of shape \(2,\)"),
        ({"dynamics": lambda x, u: x * [1, np.inf]}, "state 1 inf at step 0"),
        ({"cost": lambda x, u: x}, "cost must return one number"),
        ({"cost": np.eye(2)}, "cost must be a function"),
        ({"horizon": None}, "needs a horizon"),
        ({"initial_actions": np.zeros(3)}, "initial_actions must have a row for each of 5"),
        ({"action_limits": (1, -1)}, "action 0"),
        ({"dynamics_derivatives": lambda x, u: (A, B)}, r"shape \(2, 1\)"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        ilqr(**{"dynamics": swing, "cost": effort, "initial_state": [1, 1], "horizon": 5} | change)
