"""An environment as the learners see it: seeded, counted, and with episodes that always stop."""

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.engine.threads import serial_blas
from steepest.core.parameters import COUNT, NONE, SEED, generator
from steepest.errors import InputError
from steepest.models.planning.environments import opened
from steepest.models.reinforcement.spaces import EnvironmentSpace

_LONGEST_EPISODE = 1_000  # Where the environment sets no limit
_LONGEST_REPEAT = 50

# From an observation's numbers and the actions allowed, to an action's number or numbers
Choose = Callable[[Array, Array | None], Any]


class Episode(NamedTuple):
    """`states` and `masks` include the last. Only if `terminated` does nothing follow it."""

    states: Array
    actions: Array
    rewards: Array
    masks: list[Array | None]
    terminated: bool


class World:
    def __init__(self, env: Any, random_state: Any, max_episode_steps: int | None) -> None:
        require("random_state", random_state, SEED)
        require("max_episode_steps", max_episode_steps, NONE | COUNT)
        self.env, self.random = env, generator(random_state)
        self.observations = EnvironmentSpace.of(env.observation_space, "observation")
        self.actions = EnvironmentSpace.of(env.action_space, "action")
        self.longest = max_episode_steps or _time_limit(env) or _LONGEST_EPISODE
        self.steps = 0
        self.episode_rewards: list[float] = []
        self._seed: int | None = int(self.random.integers(2**31))

    @cached_property
    def choices(self) -> Array:
        return self.actions.choices()

    def skip_seed(self) -> None:
        """Play other episodes than a learner did with the same `random_state`."""
        self._seed = int(self.random.integers(2**31))

    def reset(self) -> tuple[Any, Array | None]:
        observation, info = self.env.reset(seed=self._seed)
        self._seed, self._age, self._total = None, 0, 0.0
        return observation, read_mask(info.get("action_mask"), self.actions)

    def step(self, action: Any) -> tuple[Any, Array | None, float, bool, bool]:
        """The observation, the mask, the reward, whether it terminated, and whether it stopped."""
        numbers = self.choices[action] if isinstance(action, int) else action
        observation, reward, terminated, truncated, info = self.env.step(
            self.actions.value(numbers)
        )
        reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
        if not math.isfinite(reward):
            raise InputError(f"The environment gave the reward {reward} at step {self.steps}.")
        self.steps += 1
        self._age += 1
        self._total += reward
        if stopped := bool(terminated or truncated or self._age >= self.longest):
            self.episode_rewards.append(self._total)
        mask = read_mask(info.get("action_mask"), self.actions)
        return observation, mask, reward, bool(terminated), stopped

    def play(self, choose: Choose) -> Episode:
        observation, mask = self.reset()
        states, masks, actions, rewards = [self.observations.numbers(observation)], [mask], [], []
        stopped = terminated = False
        while not stopped:
            actions.append(choose(states[-1], mask))
            observation, mask, reward, terminated, stopped = self.step(actions[-1])
            states.append(self.observations.numbers(observation))
            masks.append(mask)
            rewards.append(reward)
        return Episode(np.array(states), np.array(actions), np.array(rewards), masks, terminated)

    def play_for(self, steps: float, choose: Choose) -> list[Episode]:
        """Whole episodes, until they have this many steps."""
        episodes, goal = [], self.steps + steps
        while self.steps < goal:
            episodes.append(self.play(choose))
        return episodes

    def any_action(self, mask: Array | None) -> int:
        allowed = range(len(self.choices)) if mask is None else np.flatnonzero(mask)
        return int(allowed[int(self.random.random() * len(allowed))])

    def exploring(self, choose: Choose | None, rate: float) -> Choose:
        """At this rate, take a random action and hold it a while: dithering goes nowhere."""
        held = left = 0

        def explore(state: Array, mask: Array | None) -> Any:
            nonlocal held, left
            if left <= 0 or (mask is not None and not mask[held]):
                if choose is not None and self.random.random() >= rate:
                    return choose(state, mask)
                held, left = self.any_action(mask), min(self.random.zipf(2), _LONGEST_REPEAT)
            left -= 1
            return held

        return explore


@contextlib.contextmanager
def world_of(
    env: Any, purpose: str, random_state: Any, max_episode_steps: int | None
) -> Iterator[World]:
    limit = {"max_episode_steps": max_episode_steps} if COUNT.accepts(max_episode_steps) else {}
    with opened(env, purpose, **limit) as instance, serial_blas:
        yield World(instance, random_state, max_episode_steps)


def read_mask(mask: Any, actions: EnvironmentSpace) -> Array | None:
    """Which of a Discrete space's actions are allowed. None if there is no mask, or none is."""
    if mask is None or actions.form[0] != "number":
        return None
    # A copy, since an environment may write each step's mask into one array
    mask, count = np.array(mask, bool), int(actions.high[0] - actions.low[0]) + 1
    if mask.shape != (count,):
        raise InputError(f"The action mask must have shape ({count},), not {mask.shape}.")
    return mask if np.count_nonzero(mask) else None


def mask_rows(masks: list[Array | None], n_actions: int) -> Array:
    rows = np.ones((len(masks), n_actions), bool)
    for row, mask in enumerate(masks):
        if mask is not None:
            rows[row] = mask
    return rows


def _time_limit(env: Any) -> int | None:
    with contextlib.suppress(AttributeError):
        return int(env.get_wrapper_attr("_max_episode_steps"))
    return None
