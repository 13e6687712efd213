"""Fitted value iteration, on a model of the environment that is learned by acting."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.parameters import COUNT, FRACTION, NONE, Rule
from steepest.models.reinforcement.agent import Agent, Trials, greedy
from steepest.models.reinforcement.features import (
    FeatureRegression,
    RidgeSolver,
    StateFeatures,
    require_narrow,
)
from steepest.models.reinforcement.rules import LearnedDynamics, Lookahead
from steepest.models.reinforcement.world import Episode, World, mask_rows, world_of

_REGRESSOR = NONE | Rule(
    lambda value: hasattr(value, "fit") and hasattr(value, "predict"), "a regressor"
)
_STEPS_A_ROUND = 1_000
_EXPLORATION = 0.1
_MOST_MOVES_FITTED, _MOST_STATES_FITTED, _MOST_OUTCOMES = 8_000, 3_000, 24_000
_DYNAMICS_WAVES, _VALUE_WAVES, _WAVE_WIDTH = 128, 256, 2.0
_VALUE_PENALTY = 1e-2
_BACKUPS, _BACKUPS_WITH_REGRESSOR = 100, 20


class _Moves(NamedTuple):
    """Steps taken. One that `ended` terminated; one that was only truncated did not."""

    states: Array
    actions: Array
    rewards: Array
    reached: Array
    ended: Array
    allowed: Array


def fitted_value_iteration(
    env: Any,
    regressor: Any = None,
    *,
    steps: int = 200_000,
    discount: float = 0.99,
    target: float | str | None = "auto",
    max_episode_steps: int | None = None,
    random_state: Any = None,
) -> Agent:
    """Learn a value function over continuous states, and act by looking one step ahead.

    Each round plays, fits a model of the moves and rewards, and then repeats
    `V <- regressor fitted to max over a of R(s, a) + discount * V(next(s, a))` on states seen.
    It stops after about `steps`, or once the policy's mean reward has reached `target`.
    """
    require("regressor", regressor, _REGRESSOR)
    require("steps", steps, COUNT)
    require("discount", discount, FRACTION)
    with world_of(env, "fitted_value_iteration", random_state, max_episode_steps) as world:
        require_narrow(world.observations)
        trials, rule = Trials(world, target, steps), None
        episodes = world.play_for(min(steps, 2 * _STEPS_A_ROUND), world.exploring(None, 1.0))
        moves = _moves_of(episodes, world)
        while True:
            dynamics = _fit_dynamics(moves, world)
            values = _fit_values(moves, dynamics, regressor, rule, discount, world)
            rule = Lookahead(world.observations, dynamics, values, float(discount))
            episodes = trials.judge(rule)[:2]
            if trials.reached or world.steps >= steps:
                return Agent.trained(trials.best, world, env)
            explore = world.exploring(greedy(rule, world), _EXPLORATION)
            episodes += world.play_for(max(_STEPS_A_ROUND, world.steps / 20), explore)
            moves = _Moves(
                *map(np.concatenate, zip(moves, _moves_of(episodes, world), strict=True))
            )


def _moves_of(episodes: list[Episode], world: World) -> _Moves:
    parts = []
    for states, actions, rewards, masks, terminated in episodes:
        allowed, ended = mask_rows(masks, len(world.choices)), np.zeros(len(actions), bool)
        ended[-1] = terminated
        parts.append((states[:-1], actions, rewards, states[1:], ended, allowed[:-1]))
    return _Moves(*map(np.concatenate, zip(*parts, strict=True)))


def _sample(moves: _Moves, count: int, world: World) -> _Moves:
    """Some moves, with the rare ones that end an episode making up to a tenth."""
    order = world.random.permutation(len(moves.ended))
    ended = moves.ended[order]
    favoured = ended & (ended.cumsum() <= count // 10)
    rows = np.r_[order[favoured], order[~favoured]][:count]
    some, encoded = _Moves(*(part[rows] for part in moves)), world.observations.encoded
    return some._replace(states=encoded(some.states), reached=encoded(some.reached))


def _fit_dynamics(moves: _Moves, world: World) -> LearnedDynamics:
    some, n_actions = _sample(moves, _MOST_MOVES_FITTED, world), len(world.choices)
    features = StateFeatures.around(
        some.states, world.observations, _DYNAMICS_WAVES, _WAVE_WIDTH, world.random
    )
    rows, outcomes = features(some.states), np.c_[some.reached - some.states, some.rewards]
    # Each action departs from what all share, so that their errors cancel in a comparison
    shared = RidgeSolver(rows, 1e-3).weights(outcomes)
    outcomes -= rows @ shared
    weights = np.repeat(shared[:, None], n_actions, axis=1)
    goes_on = np.ones(n_actions)
    for action in np.unique(some.actions):
        own = some.actions == action
        weights[:, action] += RidgeSolver(rows[own], 1e-2).weights(outcomes[own])
        goes_on[action] = not some.ended[own].all()
    return LearnedDynamics(features, weights, goes_on)


def _fit_values(
    moves: _Moves,
    dynamics: LearnedDynamics,
    regressor: Any,
    earlier: Lookahead | None,
    discount: float,
    world: World,
) -> Any:
    """The value of arriving in a state, which is 0 where the episode terminates."""
    n_actions = len(world.choices)
    some = _sample(moves, min(_MOST_STATES_FITTED, max(200, _MOST_OUTCOMES // n_actions)), world)
    last = some.ended & (dynamics.goes_on[some.actions] > 0)
    states = np.where(last[:, None], some.reached, some.states)
    reached, rewards = dynamics.predict(states)
    reached = reached.reshape(-1, states.shape[1])
    least, most = moves.rewards.min(), moves.rewards.max()
    rewards = np.where(some.allowed, rewards.clip(least, most), -np.inf)
    horizon = 1 / (1 - discount) if discount < 1 else world.longest
    bounds = horizon * min(least, 0), horizon * max(most, 0)

    def backed_up(future: Array) -> Array:
        future = np.reshape(future, rewards.shape).clip(*bounds)
        return np.where(last, 0.0, (rewards + discount * dynamics.goes_on * future).T.copy().max(0))

    if regressor is None:
        space, future = world.observations, np.zeros(len(reached))
        features = StateFeatures.around(states, space, _VALUE_WAVES, _WAVE_WIDTH, world.random)
        solver, ahead = RidgeSolver(features(states), _VALUE_PENALTY), features(reached)
        for _ in range(_BACKUPS):
            weights = solver.weights(backed_up(future))
            future = ahead @ weights
        return FeatureRegression(features, weights)
    future = np.zeros(len(reached)) if earlier is None else earlier.regressor.predict(reached)
    model = clone(regressor, safe=False)
    if hasattr(model, "get_params"):
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, int(world.random.integers(2**31))))
    for _ in range(_BACKUPS_WITH_REGRESSOR):
        model.fit(states, backed_up(future))
        future = model.predict(reached)
    return model
