"""LQR against closed forms, SciPy's Riccati solver, and direct minimisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import solve_discrete_are
from scipy.optimize import minimize

import steepest
from steepest import lqr
from steepest.errors import InputError

CART = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])


def system(seed, states, actions, radius=1.2):
    random = np.random.default_rng(seed)
    A = random.normal(size=(states, states))
    A *= radius / abs(np.linalg.eigvals(A)).max()
    root = random.normal(size=(states + actions, states + actions + 2))
    cost = root @ root.T
    B = random.normal(size=(states, actions))
    return A, B, cost[:states, :states], cost[states:, states:], cost[:states, states:]


def test_the_golden_ratio():
    policy = lqr(1, 1, 1, 1)
    golden = (1 + 5**0.5) / 2
    assert_allclose(policy.cost_matrix, [[golden]], rtol=1e-14)
    assert_allclose(policy(2.0), [-2 / golden], rtol=1e-14)
    assert_allclose(policy.poles, [1 - 1 / golden])


def test_d3_singular_dynamics():
    policy = lqr([[0, 1], [0, 0]], [0, 1], 1, 1)
    assert_allclose(policy.cost_matrix, np.diag([1, 2]), atol=1e-14)
    delays = lqr(np.eye(30, k=1), np.eye(30)[-1], 1, 1)
    assert_allclose(delays.cost_matrix, np.diag(np.arange(1, 31)), atol=1e-12)


@pytest.mark.parametrize(("states", "actions"), [(1, 2), (2, 1), (5, 2), (12, 1), (40, 7)])
@pytest.mark.parametrize("discount", [1, 0.9])
def test_matches_scipy_and_a_long_horizon(states, actions, discount):
    A, B, Q, R, N = system(states, states, actions)
    policy = lqr(A, B, Q, R, cross_cost=N, discount=discount)
    truth = solve_discrete_are(discount**0.5 * A, discount**0.5 * B, Q, R, e=np.eye(states), s=N)
    assert_allclose(policy.cost_matrix, truth, atol=1e-9 * truth.max())
    long = lqr(A, B, Q, R, cross_cost=N, discount=discount, horizon=2000)
    assert_allclose(long.gain[0], policy.gain, atol=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_units_do_not_matter(seed):
    A, B, Q, R, N = system(seed, 6, 2)
    A[:, 0] = 0
    random = np.random.default_rng(seed)
    s, a = 10 ** random.uniform(-9, 9, (6, 1)), 10 ** random.uniform(-9, 9, (2, 1))
    scaled = lqr(A * s / s.T, B * s / a.T, Q / s / s.T, R / a / a.T, cross_cost=N / s / a.T)
    assert_allclose(scaled.gain / a * s.T, lqr(A, B, Q, R, cross_cost=N).gain, atol=1e-9)


@pytest.mark.parametrize("price", [1e-30, 1e-16, 1e-10, 1e10, 1e20])
def test_very_cheap_and_very_dear_actions(price):
    A, B, Q, *_ = system(3, 5, 2)
    long = lqr(A, B, Q, price, horizon=3000)
    assert_allclose(lqr(A, B, Q, price).gain, long.gain[0], atol=1e-7)


@pytest.mark.parametrize("dt", [1e-4, 1e-7])
def test_tiny_steps_reach_the_continuous_answer(dt):
    policy = lqr([[1, dt], [0, 1]], [dt**2 / 2, dt], [1, 0], 1)
    assert_allclose(policy.gain, [[1, 2**0.5]], rtol=max(10 * dt, 1e-6))


def test_a_time_varying_problem_matches_direct_minimisation():
    steps, random = 5, np.random.default_rng(0)
    A, B, Q, R, N = map(np.array, zip(*(system(t, 3, 2) for t in range(steps)), strict=True))
    offset, target = random.normal(size=(steps, 3)), random.normal(size=(steps + 1, 3))
    usual, start = random.normal(size=(steps, 2)), random.normal(size=3)

    def total(actions):
        x, cost = start, 0
        for t, u in enumerate(actions.reshape(steps, 2)):
            e, v = x - target[t], u - usual[t]
            cost += 0.9**t * (e @ Q[t] @ e + v @ R[t] @ v + 2 * e @ N[t] @ v)
            x = A[t] @ x + B[t] @ u + offset[t]
        return cost + 0.9**steps * 7 * ((x - target[-1]) ** 2).sum()

    best = minimize(total, np.zeros(2 * steps), jac="3-point")
    options = {"offset": offset, "target": target, "action_target": usual, "discount": 0.9}
    policy = lqr(A, B, Q, R, cross_cost=N, final_cost=7, **options)
    x = start
    for t, expected in enumerate(best.x.reshape(steps, 2)):
        assert_allclose(policy(x, t), expected, atol=1e-5)
        x = A[t] @ x + B[t] @ policy(x, t) + offset[t]
    assert policy.cost_to_go(start) == pytest.approx(best.fun, rel=1e-9)


def test_noise_costs_what_simulation_says():
    (A, B), random = CART, np.random.default_rng(0)
    policy = lqr(A, B, 1, 1, noise=[0.01, 0.04], discount=0.9)
    x, cost = np.ones((20_000, 2)), 0
    for t in range(90):
        u = policy(x)
        cost += 0.9**t * ((x**2).sum() + (u**2).sum()) / len(x)
        x = x @ A.T + u @ B.T + random.normal(0, [0.1, 0.2], x.shape)
    assert policy.cost_to_go([1, 1]) == pytest.approx(cost, rel=0.015)
    assert lqr(1, 1, 1, 1, noise=2).cost_per_step == pytest.approx(1 + 5**0.5)


@pytest.mark.parametrize("discount", [1, 0.9])
def test_a_target_out_of_reach_is_the_limit_of_long_horizons(discount):
    A, B, Q, R, N = system(1, 3, 1)
    options = {"offset": [1, 2, 3], "target": [3, 0, 1], "noise": 0.5, "discount": discount}
    endless = lqr(A, B, Q, R, cross_cost=N, **options)
    long = lqr(A, B, Q, R, cross_cost=N, horizon=400, **options)
    assert_allclose(endless([1, 1, 1]), long([1, 1, 1], 0))
    if discount == 1:
        assert endless.cost_per_step == pytest.approx(long.cost_constant[0] - long.cost_constant[1])
    else:
        assert endless.cost_to_go([1, 1, 1]) == pytest.approx(long.cost_to_go([1, 1, 1]))


def test_a_target_is_held_without_droop():
    policy, room = lqr(0.9, 0.5, 1, 10, offset=0.5, target=20), 5.0
    for _ in range(300):
        room = 0.9 * room + 0.5 * policy(room)[0] + 0.5
    assert room == pytest.approx(20)


def test_modes_out_of_reach_are_named():
    with pytest.raises(InputError, match=r"stabilised: state 1 .*eigenvalue 1.5"):
        lqr(np.diag([0.5, 1.5, 2]), [1, 0, 1], 1, 1)
    with pytest.raises(InputError, match="stabilised: a mix of states 0 and 1"):
        lqr(np.eye(2), [1, 1], 1, 1)
    with pytest.raises(InputError, match="not detectable: state 0"):
        lqr(*CART, [0, 1], 1)
    with pytest.raises(InputError, match="state 1 overflows"):
        lqr(np.diag([1, 2]), [1, 0], 1, 1, horizon=1000)
    assert lqr(1.05, 0, 1, 1, discount=0.8).cost_matrix == pytest.approx(1 / (1 - 0.8 * 1.05**2))
    assert abs(lqr(np.diag([0.5, 2]), [0, 1], [0, 1], 1).poles).max() < 1


@pytest.mark.parametrize(
    "hidden", [[[1.3, 0], [0, 0.2]], [[1, 0], [0, 0.2]], [[1, 1], [0, 1]], [[0, 1], [-1, 0]]]
)
@pytest.mark.parametrize("seed", range(6))
def test_rounding_does_not_pass_for_control(hidden, seed):
    A, B, *_ = system(seed, 5, 1)
    A[3:], B[3:] = np.hstack((np.zeros((2, 3)), hidden)), 0
    turn = np.linalg.qr(np.random.default_rng(seed).normal(size=(5, 5)))[0]
    A, B = turn @ A @ turn.T, turn @ B
    with pytest.raises(InputError, match="cannot be stabilised"):
        lqr(A, B, 1, 1)
    with pytest.raises(InputError, match="not detectable"):
        lqr(A.T, np.eye(5), B @ B.T, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.ones((2, 3))}, "A must be a square"),
        ({"A": [[1, np.nan], [0, 1]]}, r"A\[0, 1\] is nan"),
        ({"A": [[1, 2], [3]]}, "A must be an array"),
        ({"B": np.ones((3, 1))}, "B must have a row for each of A's 2 states"),
        ({"state_cost": np.eye(3)}, "state_cost must be 2 x 2"),
        ({"state_cost": [[1, 0.5], [0, 1]]}, r"state_cost must be symmetric.*\[0, 1\]"),
        ({"state_cost": [1e9, -1e-9]}, "semidefinite, but its entry for state 1"),
        ({"state_cost": [[1e12, 2], [2, 1e-12]]}, "negative along a mix of states 0 and 1"),
        ({"action_cost": 0}, "action_cost must be positive definite.*action 0"),
        ({"cross_cost": [2, 0]}, "cross_cost.*state 0"),
        ({"final_cost": 1}, "final_cost needs a horizon"),
        ({"target": np.ones((5, 2))}, "needs a horizon"),
        ({"A": np.ones((4, 2, 2)), "horizon": 5}, "A is given for 4 steps"),
        ({"discount": 1.1}, "discount must be"),
    ],
)
def test_bad_input_is_named(change, message):
    given = {"A": CART[0], "B": CART[1], "state_cost": 1, "action_cost": 1}
    with pytest.raises(InputError, match=message):
        lqr(**given | change)


@pytest.mark.parametrize("horizon", [None, 4])
def test_save_and_load(tmp_path, horizon):
    policy = lqr(*CART, 1, 1, horizon=horizon, target=[2, 0], noise=1)
    steepest.save(policy, tmp_path)
    again = steepest.load(tmp_path)
    assert again([1, 1], 2) == policy([1, 1], 2)
    assert again.cost_to_go([1, 1]) == policy.cost_to_go([1, 1])


def test_a_horizon_needs_the_step():
    for step in (None, -1, 4):
        with pytest.raises(InputError, match="step from 0 to 3"):
            lqr(*CART, 1, 1, horizon=4)([1, 1], step)
