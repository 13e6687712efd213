"""REINFORCE with a baseline."""

from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax

from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.parameters import COUNT, FLAG, FRACTION, POSITIVE
from steepest.models.reinforcement.agent import Agent, Trials, continuous_action
from steepest.models.reinforcement.features import (
    FeatureRegression,
    RidgeSolver,
    StateFeatures,
    require_narrow,
)
from steepest.models.reinforcement.rules import LinearPolicy, best_action
from steepest.models.reinforcement.world import Episode, World, mask_rows, world_of

_STEPS_A_BATCH = 2_000
_BATCHES_A_TRIAL = 3
_POLICY_WAVES, _BASELINE_WAVES, _WAVE_WIDTH = 64, 64, 2.0
_DAMPING = 1e-3
_FIRST_SPREAD = 0.6


def reinforce(
    env: Any,
    *,
    steps: int = 300_000,
    discount: float = 0.99,
    step_size: float = 0.02,
    baseline: bool = True,
    target: float | str | None = "auto",
    max_episode_steps: int | None = None,
    random_state: Any = None,
) -> Agent:
    """Climb the mean of `(return - baseline(s)) * gradient of log pi(a | s)`.

    The policy is a softmax over discrete actions, or a Gaussian over continuous ones. The gradient
    is the natural one, and `step_size` is the Kullback-Leibler divergence that a step causes, so
    the units of states and rewards do not matter. It stops after about `steps`, or once the
    policy's mean reward has reached `target`.
    """
    require("steps", steps, COUNT)
    require("discount", discount, FRACTION)
    require("step_size", step_size, POSITIVE)
    require("baseline", baseline, FLAG)
    with world_of(env, "reinforce", random_state, max_episode_steps) as world:
        require_narrow(world.observations)
        trials, batch = Trials(world, target, steps), min(_STEPS_A_BATCH, steps)
        policy = (_Softmax if world.actions.whole.all() else _Gaussian)(world, batch)
        critic, batches = None, 0
        while not trials.reached and (world.steps < steps or trials.best is None):
            episodes = policy.play(batch)
            states = world.observations.encoded(np.concatenate([e.states[:-1] for e in episodes]))
            returns, critic = _returns(episodes, states, discount, critic, world)
            if baseline:
                returns -= critic.predict(states)
            policy.climb(episodes, policy.features(states), returns, step_size)
            batches += 1
            if batches % _BATCHES_A_TRIAL == 0 or world.steps >= steps:
                trials.judge(policy.rule())
        return Agent.trained(trials.best, world, env)


def _returns(
    episodes: list[Episode],
    states: Array,
    discount: float,
    earlier: FeatureRegression | None,
    world: World,
) -> tuple[Array, FeatureRegression]:
    """The discounted reward from each step on, and its regression on the state.

    After a truncation the rewards would have gone on, so that regression stands in for them.
    """
    space = world.observations
    features = StateFeatures.around(states, space, _BASELINE_WAVES, _WAVE_WIDTH, world.random)
    solver = RidgeSolver(features(states), 1.0)
    seen = np.concatenate([lfilter([1], [1, -discount], e.rewards[::-1])[::-1] for e in episodes])
    lengths = [len(episode.rewards) for episode in episodes]
    reach = np.concatenate(
        [(not e.terminated) * discount ** np.arange(len(e.rewards), 0, -1.0) for e in episodes]
    )
    last = space.encoded(np.array([episode.states[-1] for episode in episodes]))
    beyond = np.zeros(len(last)) if earlier is None else earlier.predict(last)
    ahead = features(last)
    for _ in range(20 if discount < 1 and reach.any() else 1):
        returns = seen + reach * np.repeat(beyond, lengths)
        weights = solver.weights(returns)
        beyond = (ahead @ weights).clip(returns.min(), returns.max())
    return returns, FeatureRegression(features, weights)


class _Policy:
    """Its outputs are linear in features of the state, scaled on some episodes played at random."""

    def __init__(self, world: World, batch: int, n_outputs: int) -> None:
        self._world, space = world, world.observations
        episodes = world.play_for(batch, lambda state, mask: self._draw(np.zeros(n_outputs), mask))
        states = space.encoded(np.concatenate([episode.states for episode in episodes]))
        self.features = StateFeatures.around(
            states, space, _POLICY_WAVES, _WAVE_WIDTH, world.random
        )
        self._weights = np.zeros((self.features.width, n_outputs))

    def rule(self) -> LinearPolicy:
        return LinearPolicy(
            self._world.observations, FeatureRegression(self.features, self._weights)
        )

    def play(self, steps: int) -> list[Episode]:
        scores = self.rule().scores
        return self._world.play_for(steps, lambda state, mask: self._draw(scores(state), mask))

    def _draw(self, outputs: Array, mask: Array | None) -> Any:
        raise NotImplementedError

    def _step(self, rows: Array, slopes: Array, curvature: Any, step_size: float) -> None:
        """Step along the natural gradient. `slopes` and `curvature` are by the outputs."""
        shape, gradient = self._weights.shape, (rows.T @ slopes).ravel() / len(rows)

        def fisher(flat: Array) -> Array:
            bent = rows.T @ curvature(rows @ flat.reshape(shape))
            return bent.ravel() / len(rows) + _DAMPING * flat

        if gradient.any():
            operator = LinearOperator((gradient.size,) * 2, fisher, dtype=float)
            direction = cg(operator, gradient, maxiter=20)[0]
            direction *= np.sqrt(2 * step_size / (direction @ fisher(direction)))
            self._weights = self._weights + direction.reshape(shape)


class _Softmax(_Policy):
    def __init__(self, world: World, batch: int) -> None:
        super().__init__(world, batch, len(world.choices))

    def _draw(self, outputs: Array, mask: Array | None) -> int:
        return best_action(outputs + self._world.random.gumbel(size=len(outputs)), mask)

    def climb(self, episodes: list[Episode], rows: Array, gains: Array, step_size: float) -> None:
        n_actions = self._weights.shape[1]
        allowed = mask_rows([mask for e in episodes for mask in e.masks[:-1]], n_actions)
        chances = softmax(np.where(allowed, rows @ self._weights, -np.inf), axis=1)
        taken = np.concatenate([e.actions for e in episodes])[:, None] == np.arange(n_actions)

        def curvature(change: Array) -> Array:
            return chances * (change - (chances * change).sum(axis=1, keepdims=True))

        self._step(rows, (taken - chances) * _standard(gains), curvature, step_size)


class _Gaussian(_Policy):
    def __init__(self, world: World, batch: int) -> None:
        self._spread = np.full(len(world.actions.low), _FIRST_SPREAD)
        self._noise: list[Array] = []  # As drawn: the actions played were clipped to their bounds
        super().__init__(world, batch, len(self._spread))

    def play(self, steps: int) -> list[Episode]:
        self._noise.clear()
        return super().play(steps)

    def _draw(self, outputs: Array, mask: Array | None) -> Array:
        self._noise.append(self._world.random.standard_normal(len(outputs)))
        return continuous_action(outputs + self._spread * self._noise[-1], self._world.actions)

    def climb(self, episodes: list[Episode], rows: Array, gains: Array, step_size: float) -> None:
        noise, gains, spread = np.array(self._noise), _standard(gains), self._spread
        self._step(rows, noise / spread * gains, lambda change: change / spread**2, step_size)
        slope = ((noise**2 - 1) * gains).mean(axis=0)
        self._spread = spread * np.exp((slope / 2).clip(-0.1, 0.1))


def _standard(gains: Array) -> Array:
    return gains[:, None] / (np.sqrt(np.mean(gains**2)) or 1.0)
