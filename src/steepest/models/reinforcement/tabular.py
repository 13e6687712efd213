"""Learners that keep a table: Q-learning, and planning on a counted model."""

from typing import Any

import numpy as np

from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.parameters import COUNT, FLAG, FRACTION, NONE, POSITIVE_FRACTION
from steepest.models.planning.logs import count_moves
from steepest.models.planning.mdp import mdp_of_rows
from steepest.models.planning.solving import value_iteration
from steepest.models.reinforcement import _kernels
from steepest.models.reinforcement.agent import Agent, Trials
from steepest.models.reinforcement.cells import cut_into_cells
from steepest.models.reinforcement.rules import ActionTable, StateCells, best_action
from steepest.models.reinforcement.world import World, world_of

_FIRST_REVIEW, _REVIEWS, _TRIALS = 100, 100, 20
_EXPLORING_SHARE = 0.9  # Of the steps; exploration has faded out by then
_CURIOSITY, _MOST_CURIOUS_DISCOUNT = 0.5, 0.99
_NEARLY_ONE = 1 - 1e-6  # A counted model may hold an endless gain that the environment lacks
_PASSES, _MOST_REPLAYS = 25, 200


def q_learning(
    env: Any,
    *,
    steps: int = 400_000,
    discount: float = 0.99,
    learning_rate: float | None = None,
    exploration: float = 0.1,
    replay: bool = True,
    bins: Any = None,
    max_episode_steps: int | None = None,
    random_state: Any = None,
) -> Agent:
    """After each step, move Q(s, a) towards `reward + discount * max Q(s', .)`.

    The second term is dropped only when the episode terminated. With `replay` the update is also
    repeated over all steps so far, which needs far fewer of them. By default the learning rate
    falls with the visits to each state and action. Continuous observations are cut into `bins`.
    """
    require("learning_rate", learning_rate, NONE | POSITIVE_FRACTION)
    require("replay", replay, FLAG)
    _check(steps, discount, exploration)
    with world_of(env, "q_learning", random_state, max_episode_steps) as world:
        learner = _QLearner(world, discount, *cut_into_cells(world, bins, steps))
        learner.learning_rate, learner.replay = learning_rate, replay
        return Agent.trained(learner.learn(steps, exploration), world, env)


def model_based_learning(
    env: Any,
    *,
    steps: int = 400_000,
    discount: float = 0.99,
    exploration: float = 0.1,
    bins: Any = None,
    max_episode_steps: int | None = None,
    random_state: Any = None,
) -> Agent:
    """Act, estimate an MDP from the counts, solve it by value iteration, and repeat.

    Continuous observations are cut into `bins`.
    """
    _check(steps, discount, exploration)
    with world_of(env, "model_based_learning", random_state, max_episode_steps) as world:
        learner = _ModelLearner(world, discount, *cut_into_cells(world, bins, steps))
        return Agent.trained(learner.learn(steps, exploration), world, env)


def _check(steps: int, discount: float, exploration: float) -> None:
    require("steps", steps, COUNT)
    require("discount", discount, FRACTION)
    require("exploration", exploration, FRACTION)


class _Learner:
    """Acts on a table, trying each action once, and reviews the table from time to time."""

    def __init__(self, world: World, discount: float, cells: StateCells, exact: bool) -> None:
        self._world, self._discount, self._cells, self._exact = world, discount, cells, exact
        shape = cells.count, len(world.choices)
        self._q, self._tries = np.zeros(shape), np.zeros(shape, np.int64)
        # The count and total reward by cell, action and next cell, which is -1 on termination
        self._memory: dict[tuple[int, int, int], list[float]] = {}

    def learn(self, steps: int, exploration: float) -> ActionTable:
        world, trials = self._world, Trials(self._world, "auto", steps)
        review = trial = 0.0
        while True:
            observation, mask = world.reset()
            cell, stopped = self._cells(world.observations.numbers(observation)), False
            while not stopped:
                fading = max(0.0, 1 - world.steps / (_EXPLORING_SHARE * steps))
                action = self._choose(cell, mask, exploration * fading)
                observation, mask, reward, terminated, stopped = world.step(action)
                reached = -1 if terminated else self._cells(world.observations.numbers(observation))
                self._tries[cell, action] += 1
                self._observe(cell, action, reward, reached, mask)
                cell = reached
                if world.steps >= review:
                    self._review(_CURIOSITY * fading)
                    review = world.steps + max(
                        _FIRST_REVIEW, min(world.steps / 8, steps / _REVIEWS)
                    )
            finished = world.steps >= steps
            if self._exact and finished:
                return self._table()
            # Cells blur the state, so more data may make the policy worse
            if not self._exact and (finished or world.steps >= trial + steps / _TRIALS):
                trials.judge(self._table())
                trial = review = world.steps
                if finished or trials.reached:
                    return trials.best

    def _choose(self, cell: int, mask: Array | None, exploration: float) -> int:
        world, tries = self._world, self._tries[cell]
        if 0 in tries.tolist():
            untried = tries == 0 if mask is None else (tries == 0) & mask
            if np.count_nonzero(untried):
                return world.any_action(untried)
        if world.random.random() < exploration:
            return world.any_action(mask)
        return best_action(self._q[cell], mask)

    def _observe(
        self, cell: int, action: int, reward: float, reached: int, mask: Array | None
    ) -> None:
        totals = self._memory.setdefault((cell, action, reached), [0.0, 0.0])
        totals[0] += 1
        totals[1] += reward

    def _table(self) -> ActionTable:
        self._review(0.0)
        never = (self._tries == 0) & self._tries.any(axis=1, keepdims=True)
        return ActionTable(self._cells, np.where(never, -np.inf, self._q))

    def _remembered(self, curiosity: float) -> tuple[Array, ...]:
        """The memory in order. Rewards have a bonus where little has been tried."""
        keys, totals = np.array(list(self._memory)), np.array(list(self._memory.values()))
        order = np.lexsort(keys.T[::-1])
        (cells, actions, reached), (counts, rewards) = keys[order].T.copy(), totals[order].T
        rewards = rewards / counts
        largest = np.abs(rewards).max() or 1e-100
        scale = min(np.ptp(self._q), largest) or largest
        rewards += curiosity * scale / self._tries[cells, actions]
        return cells, actions, reached, counts, rewards

    def _discount_with(self, curiosity: float) -> float:
        return float(min(self._discount, _MOST_CURIOUS_DISCOUNT if curiosity else _NEARLY_ONE))

    def _review(self, curiosity: float) -> None:
        raise NotImplementedError


class _QLearner(_Learner):
    learning_rate: float | None = None
    replay = True
    _has_bonus = False

    def _observe(
        self, cell: int, action: int, reward: float, reached: int, mask: Array | None
    ) -> None:
        if self.replay:
            super()._observe(cell, action, reward, reached, mask)
        if reached >= 0:
            future = self._q[reached] if mask is None else self._q[reached][mask]
            reward += self._discount * max(future.tolist())
        rate = self.learning_rate or self._tries.item(cell, action) ** (-1 if self.replay else -0.6)
        self._q[cell, action] += rate * (reward - self._q[cell, action])

    def _review(self, curiosity: float) -> None:
        if not self._memory:
            return
        cells, actions, reached, counts, rewards = self._remembered(curiosity)
        # With these rates, a pass leaves each Q at the mean of its targets
        first = np.diff(cells * self._q.shape[1] + actions, prepend=-1) != 0
        so_far = counts.cumsum()
        rates = counts / (so_far - (so_far - counts)[first][first.cumsum() - 1])
        if self._has_bonus and not curiosity:  # A loop would hold on to it, at a discount near 1
            self._q[:] = 0.0
        self._has_bonus, tried = curiosity > 0, self._tries > 0
        best = np.where(tried, self._q, self._q.min()).max(axis=1) * tried.any(axis=1)
        steps = cells, actions, reached, rewards, rates, self._discount_with(curiosity)
        for _ in range(4 if curiosity else _MOST_REPLAYS):
            change = _kernels.replay(self._q, tried, best, *steps, _PASSES)
            if change <= 1e-7 * np.abs(best).max():
                break


class _ModelLearner(_Learner):
    def _review(self, curiosity: float) -> None:
        cells, actions, reached, counts, rewards = self._remembered(curiosity)
        ended = reached < 0
        seen, places = np.unique(np.r_[cells, np.where(ended, cells, reached)], return_inverse=True)
        here, there = places.reshape(2, -1)
        rows, rewards, survival = count_moves(
            (len(seen), self._q.shape[1]), here, actions, there, ended, counts, counts * rewards
        )
        rewards[(rewards == -np.inf).all(axis=1)] = 0.0
        mdp = mdp_of_rows(rows, rewards, survival, self._discount_with(curiosity), None, None)
        q = mdp.action_values(value_iteration(mdp).values)
        self._q[seen] = np.where(q == -np.inf, 0.0, q)
