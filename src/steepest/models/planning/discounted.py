"""The solution of an MDP whose discount is below 1."""

from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.models.planning.bellman import ROUNDING, Backups, Problem
from steepest.models.planning.evaluation import Evaluator

_DEFAULT_TOL = 1e-6
_MOST_ACTIONS_SWEPT_AT_ONCE = 12
_NEAR_NOISE = 64


class Found(NamedTuple):
    values: Array
    policy: Array
    error_bound: float
    n_iter: int
    exhausted: bool  # It stopped at max_iter


def allowed_error(tol: float | None, backups: Backups) -> float:
    """The default shrinks with the values, so that small units change nothing."""
    return _DEFAULT_TOL * min(1.0, backups.size) if tol is None else tol


def solve_discounted(
    problem: Problem, policy: Array, tol: float | None, max_iter: int, reduction: float
) -> Found:
    """Alternate backups with evaluations, each of which cuts the residual by `reduction`.

    If a backup changes no value by more than `gap`, its result is within
    `gap * discount / (1 - discount)` of the optimal values, however it was reached.
    """
    backups, evaluator = Backups(problem, policy), Evaluator(problem)
    discount, (n_states, n_actions) = problem.discount, problem.rewards.shape
    horizon, least_gap, stalls = 1 / (1 - discount), float("inf"), 0
    for n_iter in range(1, max_iter + 1):
        backups.back_up()
        gap, noise, allowed = backups.gap, backups.noise, allowed_error(tol, backups)
        error_bound = horizon * (discount * gap + noise)
        stalls += gap >= least_gap / 2 and gap <= _NEAR_NOISE * noise
        least_gap = min(least_gap, gap)
        done = error_bound <= allowed or discount * gap == 0 or stalls > 2
        if done or n_iter == max_iter:
            break
        # The fewer actions have just changed, the more an exact evaluation is worth
        share = reduction
        if n_iter > 1 and not (evaluator.slow and backups.changed):
            share = min(reduction, backups.changed / n_states)
        # Evaluations grow exact in the end, and exact policy iteration cannot cycle
        share *= 0.9 ** max(0, n_iter - 50)
        evaluator.evaluate(backups, max(share * gap, allowed / horizon / 4, noise / 4))
        if evaluator.slow and (n_iter > 8 or n_actions <= _MOST_ACTIONS_SWEPT_AT_ONCE):
            backups.sweep(1 + min(n_iter // 8, 3))
    level = backups.gain * horizon
    if not abs(level) + backups.size < float("inf"):
        raise InputError("The values overflow: scale the rewards down.")
    values = backups.values + backups.residual
    if level:
        values += level
    return Found(values, policy, error_bound, n_iter, not done)


def refined(
    problem: Problem, survival: Array, found: Found, tol: float | None, max_iter: int
) -> Found:
    """Win back the digits that a discount very near 1 costs.

    The errors of the values are the values of the same MDP with the advantages as its rewards.
    Those are summed from differences, which round far less than the values do. Their rounding
    is subtracted and then added, which brackets the truth.
    """
    values, discount = found.values, problem.discount
    size = float(np.abs(values).max())
    if found.error_bound <= max(tol or _DEFAULT_TOL * min(1.0, size), 4 * ROUNDING * size):
        return found
    rows = problem.moves.weighted_rows(problem.weights).tocoo()
    terms = rows.data * (values[rows.col] - values[rows.row // survival.shape[1]])
    rise, spread = (
        np.bincount(rows.row, part, survival.size).reshape(survival.shape)
        for part in (terms, np.abs(terms))
    )
    loss = (1 - discount + discount * (1 - survival)) * values[:, None]
    advantage = problem.rewards + rise - loss
    doubt = ROUNDING * np.where(advantage > -np.inf, abs(problem.rewards) + spread + abs(loss), 0)
    low, high = (
        solve_discounted(
            problem._replace(rewards=advantage + sign * doubt),
            found.policy.copy(),
            ROUNDING * size,
            max_iter,
            0.0,
        )
        for sign in (-1, 1)
    )
    width = float((high.values - low.values).max()) / 2
    error_bound = width + max(low.error_bound, high.error_bound) + ROUNDING * size
    if error_bound >= found.error_bound:
        return found
    values = values + (low.values + high.values) / 2
    return found._replace(values=values, policy=low.policy, error_bound=error_bound)
