"""Bellman's equation, V(s) = max over a of R(s, a) + discount * sum of P(s' | s, a) V(s')."""

from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.models.planning import _kernels
from steepest.models.planning.moves import Moves, over_states

ROUNDING = 2 * float(np.finfo(np.float64).eps)


class Problem(NamedTuple):
    moves: Moves
    rewards: Array  # By state and action; -inf forbids
    weights: Array  # The discount, times the chance of going on, over the sum of the row
    discount: float
    closed: bool  # Nothing ends, so a constant added to the rewards only shifts the values


class Backups:
    """Values under repeated backups, with the greedy policy and what a backup would add.

    In a closed problem the rewards are lowered by `gain`, which keeps `values` near zero. The
    true values are `gain / (1 - discount)` higher, and their digits survive any discount.
    """

    def __init__(self, problem: Problem, policy: Array) -> None:
        self.problem, self.policy = problem, policy
        self.values, self.residual, self._previous = np.zeros((3, len(policy)))
        self._ceilings = np.zeros(problem.rewards.shape)
        self._drift = self.gain = 0.0
        self.size = 0.0  # Of the largest value
        self.gap = np.inf  # The size of the largest residual
        self.noise = 0.0  # What rounding may have added to a residual
        self.changed = 0

    def back_up(self, margin: float = 0.0) -> None:
        """Renew `residual` and `policy`. An action gives way to one better by `margin`."""
        moves, rewards, weights, discount, closed = self.problem
        shift, rise, self.size = _kernels.recentre(self.values, self._previous, closed)
        self.gain += shift * (1 - discount)
        self._drift += discount * rise
        if not abs(self._drift) <= 16 * self.size:  # Its rounding would swamp the ceilings
            self._ceilings.fill(self.size)
            self._drift = 0.0
        state = self._ceilings, self.values, self.policy, self.residual
        numbers = self._drift, self.gain, margin, self.size == 0
        arguments = *moves.arrays, rewards, weights, *state, *numbers
        parts = over_states(_kernels.back_up, arguments, len(rewards), moves.work)
        low, high, self.changed = parts[0]
        for part in parts[1:]:
            low, high = min(low, part[0]), max(high, part[1])
            self.changed += part[2]
        if not (abs(low) + abs(high) + self.size < np.inf):
            raise InputError("The values overflow: scale the rewards down.")
        if closed and (common := min(max(0.0, low), high)):
            self.gain += common
            self.residual -= common
            low, high = low - common, high - common
        self.gap = max(high, -low)
        self.noise = ROUNDING * (self.size + abs(self.gain) + self.gap)

    def sweep(self, times: int) -> None:
        """Back up in place, forwards and backwards. Dense rows gain nothing from it."""
        moves, rewards, weights, *_ = self.problem
        for turn in range(2 * times if moves.dense is None else 0):
            _kernels.back_up_in_place(
                *moves.arrays[:3], rewards, weights, self.values, self.gain, turn % 2 == 1
            )
