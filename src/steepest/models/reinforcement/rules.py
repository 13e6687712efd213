"""How a trained agent scores its actions. Each takes an observation's numbers."""

import bisect
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.reinforcement.features import FeatureRegression, StateFeatures
from steepest.models.reinforcement.spaces import EnvironmentSpace


@dataclass(eq=False)
class StateCells(Stored):
    """Numbers the cells that these edges, an array for each measure, cut the states into."""

    edges: list

    @cached_property
    def _lists(self) -> list[list[float]]:
        return [edges.tolist() for edges in self.edges]

    @property
    def count(self) -> int:
        return math.prod(len(edges) + 1 for edges in self.edges)

    def __call__(self, state: Array) -> int:
        cell = 0
        for edges, number in zip(self._lists, state.tolist(), strict=True):
            cell = cell * (len(edges) + 1) + bisect.bisect(edges, number)
        return cell

    def _check_state(self) -> None:
        if not all(isinstance(edges, np.ndarray) and edges.ndim == 1 for edges in self.edges):
            raise InputError("StateCells.edges has the wrong type or shape")


@dataclass(eq=False)
class ActionTable(Stored):
    """Q by cell and action; -inf for an action that was never tried there, if another was."""

    cells: StateCells
    q_values: Array

    def scores(self, state: Array) -> Array:
        return self.q_values[self.cells(state)]

    def _check_state(self) -> None:
        self._expect("q_values", (self.cells.count, *np.shape(self.q_values)[1:2]))


@dataclass(eq=False)
class LearnedDynamics(Stored):
    """For each action, a regression of the change of state and the reward on the state."""

    features: StateFeatures
    weights: Array  # By feature, action, and then each number of the state and the reward
    goes_on: Array  # 0 for an action that has always ended the episode, and otherwise 1

    def predict(self, states: Array) -> tuple[Array, Array]:
        """The next states and the rewards, by state and action."""
        outcome = self.features(states) @ self.weights.reshape(len(self.weights), -1)
        outcome = outcome.reshape(len(states), *self.weights.shape[1:])
        return states[:, None] + outcome[..., :-1], outcome[..., -1]

    def _check_state(self) -> None:
        features, n_actions = self.features, np.size(self.goes_on)
        self._expect("goes_on", (n_actions,))
        self._expect("weights", (features.width, n_actions, len(features.centre) + 1))


@dataclass(eq=False)
class Lookahead(Stored):
    """Each action's reward, plus the discounted value of the state that it should lead to."""

    space: EnvironmentSpace
    dynamics: LearnedDynamics
    regressor: Any
    discount: float

    def scores(self, state: Array) -> Array:
        (reached,), (rewards,) = self.dynamics.predict(self.space.encoded(state)[None])
        future = np.ravel(self.regressor.predict(reached))
        return rewards + self.discount * self.dynamics.goes_on * future


@dataclass(eq=False)
class LinearPolicy(Stored):
    """The log-odds of discrete actions, or the mean of a continuous one."""

    space: EnvironmentSpace
    regression: FeatureRegression

    def scores(self, state: Array) -> Array:
        return self.regression.predict(self.space.encoded(state))


def best_action(scores: Array, mask: Array | None) -> int:
    if mask is None:
        return int(scores.argmax())
    allowed = mask.nonzero()[0]
    return int(allowed[scores[allowed].argmax()])
