"""LQG: a regulator that acts on a Kalman filter's estimate."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.control import matrices
from steepest.models.control.kalman import KalmanFilter, undetectable
from steepest.models.control.modes import hardest_mode
from steepest.models.control.regulator import LQRPolicy, lqr


@dataclass(eq=False)
class LQGController(Stored):
    """Call it once a step with the observation, and apply the action that it returns.

    `estimate` is the state that the last action was chosen for.
    """

    policy: LQRPolicy
    filter: KalmanFilter
    action_limits: Array
    estimate: Array

    def __call__(self, observation: Any) -> Array:
        """The action. The observation may have NaN in it, or be None if it was lost."""
        if self.filter.step == self.policy.horizon:
            raise InputError(f"The horizon of {self.filter.step} steps is over. Call `reset`.")
        self.estimate = self.filter.update(observation)
        action = self.policy(self.estimate, self.filter.step).clip(*self.action_limits)
        self.filter.predict(action)
        return action

    def reset(self) -> None:
        """Start a new run."""
        self.filter.reset()
        self.estimate = self.filter.mean

    def _check_state(self) -> None:
        self._expect("action_limits", (2, self.policy.gain.shape[-2]))


def lqg(
    kalman_filter: KalmanFilter,
    state_cost: Any,
    action_cost: Any,
    *,
    action_limits: Any = None,
    **options: Any,
) -> LQGController:
    """The best controller for the filter's system, whose state is seen only through its sensors.

    The costs and `options` (`target`, `horizon`, `discount`, ...) are those of `lqr`. Actions are
    clipped to `action_limits`, (low, high), and the filter is told the clipped ones. The
    controller works on its own copy of the filter.
    """
    if not isinstance(kalman_filter, KalmanFilter) or kalman_filter.B is None:
        raise InputError("lqg needs a KalmanFilter that has a B, to say what the actions do.")
    own = copy.deepcopy(kalman_filter)
    own.reset()
    options = {"noise": own.process_noise, "offset": own.offset} | options
    policy = lqr(own.A, own.B, state_cost, action_cost, **options)
    if policy.horizon is None and own.C.ndim == 2:
        noise = own.observation_noise.diagonal(0, -2, -1).reshape(-1, len(own.C)).mean(axis=0)
        mode = hardest_mode(own.A.T, own.C.T / np.sqrt(np.where(noise > 0, noise, 1.0)))
        if mode.is_stuck:
            raise InputError(undetectable(mode))
    return LQGController(policy, own, matrices.limits(action_limits, own.B.shape[-1]), own.mean)
