"""MDPs: build, check and solve to 1e-6. `--rows` counts states and `--columns` actions."""

from typing import Any

import numpy as np
from scipy import sparse

import steepest
from benchmarks.race import Race, row

TOL = 1e-6


def _race(
    kind: str,
    transitions: Any,
    rewards: np.ndarray,
    discount: float,
    exact: bool,
    solver: str = "value_iteration",
) -> Race:
    """The peer gets its own layout ready made. `exact` says if its policy iteration can finish."""
    n_states, n_actions = rewards.shape
    if sparse.issparse(transitions[0]):
        states, actions = np.divmod(np.arange(rewards.size), n_actions)
        rows = sparse.csr_matrix(sparse.vstack(transitions))[actions * n_states + states]
        theirs = rewards.ravel(), rows, discount, states, actions
    else:
        theirs = rewards, np.ascontiguousarray(np.transpose(transitions, (1, 0, 2))), discount

    def peer(method: str) -> np.ndarray:
        from quantecon.markov import DiscreteDP

        # Its values are within half of epsilon
        return DiscreteDP(*theirs).solve(method, epsilon=2 * TOL, max_iter=2000).v

    def solve(tol: float) -> np.ndarray:
        return getattr(steepest, solver)(
            steepest.MDP(transitions, rewards, discount), tol=tol
        ).values

    def loss(values: np.ndarray) -> float:
        """1 if the values are within the tolerance, and more if they are not."""
        return max(1.0, np.abs(values - truth).max() / (1.1 * TOL))

    truth = solve(TOL / 10)
    peers = {"QuantEcon, modified": lambda: peer("modified_policy_iteration")}
    if exact:
        peers["QuantEcon, policy iteration"] = lambda: peer("policy_iteration")
    shape = f"{kind}, {n_states:,} states x {n_actions} actions, discount {discount}"
    return Race(shape, lambda: solve(TOL), peers, loss)


def _random_sparse(n_states: int, n_actions: int, successors: int, **how: str) -> Race:
    random = np.random.default_rng(0)
    starts = np.arange(n_states + 1, dtype=np.int32) * successors
    transitions = [
        sparse.csr_array(
            (
                random.dirichlet(np.ones(successors), n_states).ravel(),
                random.integers(n_states, size=starts[-1], dtype=np.int32),
                starts,
            ),
            (n_states, n_states),
        )
        for _ in range(n_actions)
    ]
    rewards = random.random((n_states, n_actions))
    return _race(
        f"{successors} random successors", transitions, rewards, 0.95, n_states <= 500, **how
    )


@row("mdp", goal=2)
def mdp(rows: int = 200_000, columns: int = 4) -> Race:
    return _random_sparse(rows, columns, 5)


@row("mdp-policies", goal=2)
def mdp_policies(rows: int = 200_000, columns: int = 4) -> Race:
    return _random_sparse(rows, columns, 5, solver="policy_iteration")


@row("mdp-actions", goal=2)
def mdp_actions(rows: int = 2_000, columns: int = 200) -> Race:
    return _random_sparse(rows, columns, 8)


@row("mdp-dense", goal=2)
def mdp_dense(rows: int = 1_000, columns: int = 10) -> Race:
    random = np.random.default_rng(0)
    transitions = random.random((columns, rows, rows))
    transitions /= transitions.sum(axis=2, keepdims=True)
    return _race("dense", transitions, random.random((rows, columns)), 0.95, True)


@row("mdp-small", goal=2)
def mdp_small(rows: int = 20, columns: int = 4) -> Race:
    return mdp_dense(rows, columns)


@row("mdp-grid", goal=2)
def mdp_grid(rows: int = 40_000, columns: int = 4) -> Race:
    side = round(rows**0.5)
    cells = np.where(np.random.default_rng(0).random((side, side)) < 0.1, np.nan, -0.04)
    cells[side // 3, side // 2] = 1
    world = steepest.grid_world(cells)
    return _race("slippery grid", world.transitions, world.rewards, 0.99, rows <= 3000)


@row("mdp-chain", goal=2)
def mdp_chain(rows: int = 20_000, columns: int = 3) -> Race:
    """A queue, in which faster service costs more."""
    transitions, rates = [], np.linspace(0.2, 0.6, columns)
    for rate in rates:
        stay = np.r_[0.65, np.full(rows - 2, 0.65 - rate), 1 - rate]
        bands = [np.full(rows - 1, rate), stay, np.full(rows - 1, 0.35)]
        transitions.append(sparse.diags_array(bands, offsets=[-1, 0, 1], format="csr"))
    rewards = -np.linspace(0, 10, rows)[:, None] - rates**2
    return _race("queue", transitions, rewards, 0.999, True)
