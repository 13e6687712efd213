import copy
import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import steepest
from steepest import (
    MDP,
    evaluate_policy,
    finite_horizon,
    grid_world,
    policy_iteration,
    value_iteration,
)
from steepest.errors import InputError

both = pytest.mark.parametrize("solve", [value_iteration, policy_iteration])
P = np.array([[[0.7, 0.3], [0.4, 0.6]], [[0.2, 0.8], [0.9, 0.1]]])
R = np.array([[1.0, 0], [2, 3]])
BOOK = [[-0.04, -0.04, -0.04, 1], [-0.04, None, -0.04, -1], [-0.04] * 4]
BOOK_VALUES = [0.811558, 0.867808, 0.917808, 1, 0.761558, 0.660274, -1]
BOOK_VALUES += [0.705308, 0.655308, 0.611416, 0.387925]


def random_problem(n_states, n_actions, successors, seed=0):
    random = np.random.default_rng(seed)
    moves = np.zeros((n_actions, n_states, n_states))
    for row in moves.reshape(-1, n_states):
        row[random.choice(n_states, successors, False)] = random.dirichlet(np.ones(successors))
    return moves, random.normal(size=(n_states, n_actions))


def exact(moves, rewards, discount):
    """Howard's policy iteration, with a dense solve."""
    states, policy = np.arange(len(rewards)), rewards.argmax(axis=1)
    while True:
        system = np.eye(len(states)) - discount * moves[policy, states]
        values = np.linalg.solve(system, rewards[states, policy])
        q = rewards + discount * (moves @ values).T
        better = q.max(axis=1) > q[states, policy] + 1e-13 * np.abs(values).max()
        if not better.any():
            return values
        policy = np.where(better, q.argmax(axis=1), policy)


def dense(mdp):
    return np.array([matrix.toarray() for matrix in mdp.transitions])


@both
def test_values_are_the_optimal_ones_and_not_only_the_policy(solve):
    assert solve(MDP(P, R, discount=0.99)).values == pytest.approx([149.583, 151.252], abs=1e-3)


@both
def test_the_four_by_three_grid(solve):
    world = grid_world(BOOK, [(0, 3), (1, 3)], discount=1)
    plan = solve(world, tol=1e-10)
    assert plan.values == pytest.approx(BOOK_VALUES, abs=1e-6)
    moves = [plan.act(cell)[0] for cell in np.array(world.states, "i,i")[~world.terminal].tolist()]
    assert "".join(moves) == "rrruuulll"


@pytest.mark.parametrize("discount", [1, 1 - 1e-12])
def test_an_absorbing_state_that_pays_nothing_is_an_end(discount):
    world = grid_world(BOOK, [(0, 3), (1, 3)])
    moves = np.pad(dense(world), ((0, 0), (0, 1), (0, 1)))
    moves[:, [3, 6, 11], 11] = 1
    plan = value_iteration(MDP(moves, np.r_[world.rewards[:, 0], 0], discount), tol=1e-9)
    assert plan.values == pytest.approx([*BOOK_VALUES, 0], abs=1e-6)


@both
@pytest.mark.parametrize("discount", [0, 0.5, 0.95, 0.9999])
@pytest.mark.parametrize("shape", [(5, 3, 2), (60, 4, 60), (70, 3, 1), (200, 2, 2), (150, 30, 4)])
def test_tol_bounds_the_error(solve, discount, shape):
    moves, rewards = random_problem(*shape)
    truth = exact(moves, rewards, discount)
    for given, tol in (moves, 1.0), (list(moves), 1e-3), (list(map(sparse.coo_array, moves)), 1e-6):
        plan = solve(MDP(given, rewards, discount), tol)
        assert np.abs(plan.values - truth).max() <= plan.error_bound + 1e-11 * np.abs(truth).max()
        assert plan.error_bound <= tol


@both
@pytest.mark.parametrize("discount", [0.9, 0.999, 1])
def test_a_maze_in_any_order_of_states(solve, discount):
    random = np.random.default_rng(1)
    cells = -random.random((18, 18))
    cells[4, :-2] = cells[10, 3:] = np.nan
    world = grid_world(cells, [(17, 17)], discount=discount)
    truth = exact(dense(world), world.rewards, min(discount, 1 - 1e-11))
    order = random.permutation(world.n_states)
    moves = dense(world)[:, order][:, :, order]
    shuffled = MDP(moves, world.rewards[order], discount, terminal=world.terminal[order])
    assert solve(world).values == pytest.approx(truth, abs=1e-6)
    assert solve(shuffled).values == pytest.approx(truth[order], abs=1e-6)


def test_dense_rows_that_mix_slowly():
    places = np.arange(150)
    moves = np.array([np.exp(-abs(places - places[:, None] - step)) for step in (-1, 0, 1)])
    moves /= moves.sum(axis=2, keepdims=True)
    rewards = np.sin(places / 9)[:, None] * np.ones(3) + places[:, None] / 100
    plan = value_iteration(MDP(moves, rewards, 0.999))
    assert plan.values == pytest.approx(exact(moves, rewards, 0.999), abs=1e-6)


def test_a_long_fair_walk_has_its_closed_form():
    n = 2000
    walk = sparse.diags_array([0.5, 0.5], offsets=[-1, 1], shape=(n + 1, n + 1))
    rewards = np.r_[0, -np.ones(n - 1), 0]
    plan = value_iteration(MDP([walk], rewards, 1, terminal=[0, n]))
    steps = np.arange(n + 1) * np.arange(n, -1, -1)
    assert np.abs(plan.values + steps).max() <= plan.error_bound < 1e-2


@pytest.mark.parametrize("discount", [1 - 1e-7, 1 - 1e-12])
def test_a_discount_very_near_one_against_fractions(discount):
    moves = np.array([[[0.75, 0.25], [0.5, 0.5]], [[0.25, 0.75], [0.875, 0.125]]])
    best = []
    for policy in itertools.product((0, 1), repeat=2):
        (a, b), (c, d) = (
            [(s == t) - Fraction(discount) * Fraction(moves[policy[s], s, t]) for t in (0, 1)]
            for s in (0, 1)
        )
        best.append((d * int(R[0, policy[0]]) - b * int(R[1, policy[1]])) / (a * d - b * c))
    plan = value_iteration(MDP(moves, R, discount))
    assert abs(Fraction(plan.values[0]) - max(best)) <= plan.error_bound < 1e-14 * max(best)


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e12, 1e200])
@pytest.mark.parametrize("discount", [0.99, 1])
def test_the_units_of_reward_change_nothing(scale, discount):
    moves, rewards = random_problem(120, 3, 3)
    plans = [
        value_iteration(MDP(moves, unit * (rewards - 4), discount, terminal=[0]))
        for unit in (1, scale)
    ]
    assert plans[1].values / scale == pytest.approx(plans[0].values, rel=1e-5)
    assert (plans[0].policy == plans[1].policy).all()


def test_a_tol_that_was_not_met_is_never_claimed():
    with pytest.warns(ConvergenceWarning, match="float64"):
        assert not value_iteration(MDP(P, R * 1e15), tol=1e-6).converged
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        plan = value_iteration(MDP(P, R), max_iter=1)
    assert np.abs(plan.values - exact(P, R, 0.99)).max() <= plan.error_bound
    with pytest.raises(InputError, match="overflow"):
        value_iteration(MDP(P, R * 1e307))


@pytest.mark.parametrize("seed", range(25))
def test_discount_one_with_loops_that_pay_nothing(seed):
    moves, rewards = random_problem(9, 3, 1 + seed % 2, seed)
    rewards = np.where(rewards > -0.3, 0, rewards)
    rewards[:2] = [[2], [-1]]
    moves[2, 2:, 1] += 0.1
    moves /= moves.sum(axis=2, keepdims=True)
    mdp = MDP(moves, rewards, 1, terminal=[0, 1])
    plan = policy_iteration(mdp, tol=1e-8)
    assert plan.values == pytest.approx(exact(dense(mdp), rewards, 1 - 1e-10), abs=1e-4)
    assert evaluate_policy(mdp, plan) == pytest.approx(plan.values, abs=1e-8)


@both
def test_discount_one_needs_an_end_and_no_endless_gain(solve):
    with pytest.raises(InputError, match="from state 0 there is no way"):
        solve(MDP(P, R, 1))
    swap, leave = np.eye(3)[[0, 2, 1]], np.eye(3)[[0, 0, 0]]
    for back in 1, -0.999, -1:
        with pytest.raises(InputError, match="state 1 has no finite value"):
            solve(MDP([swap, leave], [[0, 0], [1, -5], [back, -5]], 1, terminal=[0]))
    losing = MDP([swap, leave], [[0, 0], [1, -5], [-1.001, -5]], 1, terminal=[0])
    assert solve(losing).values == pytest.approx([0, -4, -5])


def test_forbidden_actions_are_never_taken_and_need_no_row():
    moves = P.copy()
    moves[1, 1] = np.nan
    truth = exact(P, np.array([[1, 0], [2, -1e9]]), 0.9)
    for mdp in (
        MDP(moves, R, 0.9, allowed=[[True, True], [True, False]]),
        MDP(moves, [[1, 0], [2, -np.inf]], 0.9),
    ):
        assert value_iteration(mdp).values == pytest.approx(truth)
        with pytest.raises(InputError, match="forbidden action 1 in state 1"):
            evaluate_policy(mdp, [0, 1])


def test_rewards_by_transition_are_averaged():
    moves, _ = random_problem(6, 2, 3)
    paid = np.random.default_rng(0).normal(size=moves.shape)
    expected = (moves * paid).sum(axis=2).T
    for given in paid, list(map(sparse.csr_matrix, paid)), np.where(moves > 0, paid, np.nan):
        assert MDP(moves, given).rewards == pytest.approx(expected)


def test_a_random_policy_has_the_values_of_its_linear_system():
    moves, rewards = random_problem(40, 3, 40)
    chances = np.random.default_rng(0).dirichlet(np.ones(3), 40)
    chain = np.einsum("sa,ast->st", chances, moves)
    truth = np.linalg.solve(np.eye(40) - 0.99 * chain, (chances * rewards).sum(axis=1))
    assert evaluate_policy(MDP(moves, rewards), chances) == pytest.approx(truth, abs=1e-6)


def test_finite_horizon_is_backward_induction():
    moves, rewards = random_problem(30, 5, 3)
    values = final = np.arange(30.0)
    plan = finite_horizon(MDP(moves, rewards, 1), 12, final_values=final)
    for time in reversed(range(12)):
        q = rewards + (moves @ values).T
        values = q.max(axis=1)
        assert plan.values[time] == pytest.approx(values)
        assert plan.act(7, time) == q[7].argmax()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((P * [[[1], [1]], [[0.9], [1]]], R), r"Row 0 of transitions\[1\].* sums to 0.9"),
        (([[[1.5, -0.5], [0, 1]]], [0, 0]), "state 0 .* negative"),
        (([sparse.csr_array([[1, 0], [np.nan, 1]])], [0, 0]), "state 1 .* NaN"),
        (([np.eye(2), np.eye(3)], R), r"transitions\[1\] has shape \(3, 3\)"),
        ((np.ones((3, 2, 3)) / 3, R), "transpose"),
        ((np.eye(2), R), r"shape is \(2, 2\)"),
        ((P, [1, 2, 3]), "rewards must have shape"),
        ((P, [0, np.nan]), "reward of state 1"),
        ((P, [0, -np.inf]), "forbidden in state 1"),
        ((P, R, 1.1), "discount"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        MDP(*arguments)


def test_any_layout_thread_count_or_copy_gives_the_same_plan(tmp_path):
    moves, rewards = random_problem(600, 4, 300)
    with threadpool_limits(1):
        plan = value_iteration(MDP(moves, rewards))
    view = np.ascontiguousarray(moves.transpose(1, 0, 2)).transpose(1, 0, 2)
    for mdp in (
        MDP(view, rewards),
        copy.deepcopy(MDP(list(view), rewards)),
        pickle.loads(pickle.dumps(MDP(np.asfortranarray(moves), rewards))),
    ):
        assert (value_iteration(mdp).values == plan.values).all()
    steepest.save(value_iteration(grid_world(BOOK, [(0, 3)])), tmp_path / "plan.safetensors")
    assert steepest.load(tmp_path / "plan.safetensors").act((0, 2)) == "right"
