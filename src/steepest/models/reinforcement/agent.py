"""What every learner returns, and the trials that pick it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.extras import require_extra
from steepest.core.parameters import COUNT, NONE, number, one_of
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.reinforcement.rules import ActionTable, LinearPolicy, Lookahead, best_action
from steepest.models.reinforcement.spaces import EnvironmentSpace
from steepest.models.reinforcement.world import Choose, Episode, World, read_mask, world_of

Rule = ActionTable | Lookahead | LinearPolicy

_TARGET = NONE | one_of("auto") | number(math.isfinite, "a number")
_FEWEST_TRIALS, _TRIALS_TO_LEAD, _TRIALS_TO_FINISH = 2, 10, 60
_OVERRUN = 1.05  # Times `steps`: room to try the last policy


class Evaluation(NamedTuple):
    """The total reward of an episode, undiscounted."""

    mean: float
    standard_error: float
    rewards: Array

    @classmethod
    def of(cls, rewards: Any) -> "Evaluation":
        spread = np.std(rewards, ddof=1) if len(rewards) > 1 else np.inf
        return cls(float(np.mean(rewards)), float(spread / len(rewards) ** 0.5), np.array(rewards))

    def __repr__(self) -> str:
        return f"{self.mean:.4g} ± {self.standard_error:.2g} over {len(self.rewards):,} episodes"


@dataclass(eq=False, repr=False)
class Agent(Stored):
    """A learned policy. `episode_rewards` has the total of each episode played while learning."""

    rule: Rule
    observations: EnvironmentSpace
    actions: EnvironmentSpace
    choices: Array | None  # The actions that the rule scores, or None if it gives one outright
    episode_rewards: Array
    steps: int
    env_id: str | None = None
    max_episode_steps: int | None = None

    @classmethod
    def trained(cls, rule: Rule, world: World, env: Any) -> "Agent":
        agent = cls(
            rule,
            world.observations,
            world.actions,
            _choices(rule, world),
            np.array(world.episode_rewards),
            world.steps,
            env if isinstance(env, str) else None,
            world.longest,
        )
        vars(agent)["_env"] = env
        return agent

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The best action, as the environment takes it. `mask` is its `info["action_mask"]`."""
        state = self.observations.numbers(observation)
        return self.actions.value(self._choose(state, read_mask(mask, self.actions)))

    __call__ = act

    def evaluate(
        self, env: Any = None, episodes: int = 100, *, random_state: Any = None
    ) -> Evaluation:
        """Play fresh episodes with no exploration, by default where the agent learned."""
        require("episodes", episodes, COUNT)
        limit = self.max_episode_steps if env is None else None
        with world_of(self._env if env is None else env, "evaluate", random_state, limit) as world:
            if not (
                world.observations.matches(self.observations)
                and world.actions.matches(self.actions)
            ):
                raise InputError("This environment's spaces are not those that the agent knows.")
            world.skip_seed()
            for _ in range(episodes):
                world.play(self._choose)
        return Evaluation.of(world.episode_rewards)

    @property
    def q_values(self) -> Array:
        """A tabular learner's table, by state and action."""
        if not isinstance(self.rule, ActionTable):
            raise AttributeError("Only q_learning and model_based_learning keep a table.")
        return self.rule.q_values

    @property
    def values(self) -> Array:
        return self.q_values.max(axis=1)

    @property
    def policy(self) -> Array:
        return self.q_values.argmax(axis=1)

    @property
    def terminal(self) -> Array:
        """The states of the table in which nothing was learned, such as those that end it."""
        return np.count_nonzero(self.q_values, axis=1) == 0

    def __repr__(self) -> str:
        return f"Agent(learned in {len(self.episode_rewards):,} episodes, {self.steps:,} steps)"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_env"}

    def _choose(self, state: Array, mask: Array | None) -> Array:
        scores = self.rule.scores(state)
        if self.choices is None:
            return continuous_action(scores, self.actions)
        return self.choices[best_action(scores, mask)]

    @cached_property
    def _env(self) -> Any:
        require_extra("gym", "evaluate")
        import gymnasium

        if self.env_id not in gymnasium.registry:  # Any other id could name a module to import
            raise InputError("This agent was saved without its environment: pass one to evaluate.")
        return self.env_id

    def _check_state(self) -> None:
        self._expect("episode_rewards", (np.size(self.episode_rewards),))
        expected = self.actions.low.shape
        if self.choices is not None:
            expected = np.shape(self.choices)[:1]
            self._expect("choices", (*expected, len(self.actions.low)))
        if isinstance(self.rule, ActionTable):
            fits = self.rule.q_values.shape[1:] == expected
            fits &= len(self.rule.cells.edges) == len(self.observations.low)
        elif isinstance(self.rule, Lookahead):
            fits = self.rule.dynamics.goes_on.shape == expected
        else:
            fits = self.rule.regression.weights.shape[1:] == expected
        if not fits:
            raise InputError("Agent's rule does not match its spaces")


def continuous_action(standard: Array, actions: EnvironmentSpace) -> Array:
    """The action for numbers on which -1 and 1 are the bounds, where there are two."""
    low, high = actions.low, actions.high
    bounded = np.isfinite(high - low)
    start, end = np.where(bounded, low, -1), np.where(bounded, high, 1)
    action = np.minimum(np.maximum(start + (standard + 1) / 2 * (end - start), low), high)
    return np.where(actions.whole, action.round(), action)


def greedy(rule: Rule, world: World) -> Choose:
    if _choices(rule, world) is None:
        return lambda state, mask: continuous_action(rule.scores(state), world.actions)
    return lambda state, mask: best_action(rule.scores(state), mask)


def _choices(rule: Rule, world: World) -> Array | None:
    outright = isinstance(rule, LinearPolicy) and not world.actions.whole.all()
    return None if outright else world.choices


class Trials:
    """Plays each new policy without exploration, and keeps the best: learning can go backwards."""

    def __init__(self, world: World, target: Any, steps: int) -> None:
        require("target", target, _TARGET)
        self._world, self._lead, self._last_step = world, -np.inf, _OVERRUN * steps
        spec = world.env.spec
        self._target = getattr(spec, "reward_threshold", None) if target == "auto" else target
        self.best: Any = None
        self.reached = False

    def judge(self, rule: Rule) -> list[Episode]:
        """A policy goes on playing while it may be the best, or may have reached the target."""
        choose, totals = greedy(rule, self._world), []
        episodes: list[Episode] = []
        target = np.inf if self._target is None else self._target
        while len(episodes) < _TRIALS_TO_FINISH:
            episodes.append(self._world.play(choose))
            totals.append(episodes[-1].rewards.sum())
            mean, error, _ = Evaluation.of(totals)
            judged = mean + error <= self._lead or len(episodes) >= _TRIALS_TO_LEAD
            is_late = self._world.steps >= self._last_step
            if len(episodes) >= _FEWEST_TRIALS and (is_late or (judged and mean < target)):
                break
        self.reached = len(episodes) == _TRIALS_TO_FINISH and mean - 3 * error >= target
        if self.reached or mean - error > self._lead or self.best is None:
            self.best, self._lead = rule, mean - error
        return episodes
