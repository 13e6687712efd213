"""The Kalman filter and smoother."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.control import matrices, riccati
from steepest.models.control.beliefs import StateBelief, StateEstimates, Stretch
from steepest.models.control.modes import Mode

# An unknown state has this many times the variance that one step or reading leaves in it
_VAGUE = 1e20
_CEILING = 1e10

_FLAT_RANKS = {
    "A": 2,
    "process_noise": 2,
    "B": 2,
    "offset": 1,
    "C": 2,
    "observation_noise": 2,
    "observation_offset": 1,
}


class Forecast(NamedTuple):
    """The states to come, and what the sensors will read, with their noise."""

    states: StateEstimates
    observations: StateEstimates


class SteadyState(NamedTuple):
    """The gain that the filter settles to, and its covariance after and before an update."""

    gain: Array
    covariance: Array
    predicted_covariance: Array


class KalmanFilter(Stored):
    """Estimates the state x of a linear system from its noisy observations y.

        x[t + 1] = A x[t] + B u[t] + offset + process noise
        y[t]     = C x[t] + observation_offset + observation noise

    `filter`, `smooth`, `log_likelihood` and `forecast` take a whole series, with NaN for whatever
    was not observed, and leave the filter as it is. `update` and `predict` move its own `mean` and
    `covariance` on by one step, for a control loop.

    Parameters
    ----------
    A, C, B, offset, observation_offset
        Any of these, and either noise, may have a leading axis over the steps.
    process_noise, observation_noise
        Covariances: a matrix, its diagonal, or one variance for all. They may be singular.
    initial_mean, initial_covariance : optional
        The belief about x[0], before y[0] is seen. By default nothing is known of it, and the
        readings that first pin it down stay out of the log-likelihood.
    """

    def __init__(
        self,
        A: Any,
        C: Any,
        process_noise: Any,
        observation_noise: Any,
        *,
        B: Any = None,
        offset: Any = None,
        observation_offset: Any = None,
        initial_mean: Any = None,
        initial_covariance: Any = None,
    ) -> None:
        self.A, self.C, self.B = A, C, B
        self.process_noise, self.observation_noise = process_noise, observation_noise
        self.offset, self.observation_offset = offset, observation_offset
        self.initial_mean, self.initial_covariance = initial_mean, initial_covariance
        self._check_model()
        self.reset()

    def filter(self, observations: Any, actions: Any = None) -> StateEstimates:
        """Each state, given the observations up to it. `actions[t]` follows `observations[t]`."""
        prior, ceilings = self._prior()
        return prior.filter(self._series(observations, actions), ceilings)

    def smooth(self, observations: Any, actions: Any = None) -> StateEstimates:
        """Each state, given all the observations."""
        prior, ceilings = self._prior()
        return prior.smooth(self._series(observations, actions), ceilings)

    def log_likelihood(self, observations: Any, actions: Any = None) -> float:
        """The log density of the whole series."""
        prior, ceilings = self._prior()
        stretch = self._series(observations, actions)
        return prior.filter(stretch, ceilings, keep=False).log_likelihood

    def forecast(self, observations: Any, steps: int, actions: Any = None) -> Forecast:
        """The `steps` that follow the series. `actions` must run on through them."""
        require("steps", steps, rule.COUNT)
        whole = self._series(observations, actions, steps)
        seen = len(whole.observations) - steps
        belief = self._prior()[0]
        belief.filter(whole._replace(observations=whole.observations[:seen]), None, keep=False)
        firsts = (seen - 1, seen - 1, seen, seen, seen - 1)
        A, Q, C, R, drive = (
            part[first:][:steps] if len(part) > 1 else part
            for part, first in zip(whole[:5], firsts, strict=True)
        )
        states = belief.filter(Stretch(A, Q, C, R, drive, whole.observations[seen:], 0), None)
        readings = np.einsum("...ij,...j->...i", C, states.means)
        readings += self._over("observation_offset", seen, steps)
        spread = C @ states.covariances @ C.mT + R
        sensed = StateEstimates(readings, (spread + spread.mT) / 2, np.arange(steps), 0.0)
        return Forecast(states, sensed)

    def reset(self) -> None:
        """Put `mean` and `covariance` back to the belief about x[0]."""
        self.step, self._belief = 0, self._prior()[0]

    def update(self, observation: Any) -> Array:
        """Take in an observation of the present state (None if it was lost); return `mean`."""
        if observation is not None:
            reading = matrices.vector(observation, "observation", self.C.shape[-2], gaps=True)
            C, R, level = (self._over(name, self.step, 1) for name in list(_FLAT_RANKS)[4:])
            self._belief.step(Stretch(C, R, C, R, level, reading - level, 1))  # No transition
        return self.mean

    def predict(self, action: Any = None) -> Array:
        """Move on to the next step, under this action; return `mean`."""
        A, Q = self._over("A", self.step, 1), self._over("process_noise", self.step, 1)
        if action is not None and self.B is not None:
            action = matrices.vector(action, "action", self.B.shape[-1])[None]
        drive = self._drive(action, self.step, 1)
        self._belief.step(Stretch(A, Q, A, Q, drive, np.empty((1, 0)), 0))  # No sensors
        self.step += 1
        return self.mean

    @property
    def mean(self) -> Array:
        return self._belief.mean.copy()

    @property
    def covariance(self) -> Array:
        return self._belief.covariance

    def steady_state(self) -> SteadyState:
        """Where the filter settles, with `mean += gain @ (y - C @ mean)` as its update."""
        A, C, Q, R = self.A, self.C, self.process_noise, self.observation_noise
        if max(A.ndim, C.ndim, Q.ndim, R.ndim) > 2:
            raise InputError("A filter whose matrices change with time has no steady state.")
        none, identity = np.zeros(C.T.shape), np.eye(len(A))
        with np.errstate(all="ignore"):  # Estimation is control with the matrices transposed
            before = riccati.steady_cost(
                A.T,
                C.T,
                Q,
                R,
                none,
                undetectable,
                lambda mode: (
                    f"The filter has no steady state: {mode.words()}, and process_noise "
                    "does not reach it."
                ),
            )
            gain, after = riccati.step_back(identity, C.T, 0 * Q, R, none, before)
        return SteadyState(gain.T, after, before)

    def __setattr__(self, name: str, value: Any) -> None:
        """A part that is replaced, such as A for a longer step, is checked like the first."""
        before = vars(self).copy()
        vars(self)[name] = value
        if "_belief" in before and (name in _FLAT_RANKS or name.startswith("initial_")):
            try:
                self._check_model(len(self._belief.mean))
            except InputError:
                vars(self).update(before)
                raise
            vars(self).pop("_vague_prior", None)

    def _check_model(self, states: int | None = None) -> None:
        """The kernels trust these shapes."""
        A = matrices.square(self.A, "A")
        if states not in (None, n := A.shape[-1]):
            raise InputError(f"A must stay {states} x {states}, but its shape is {A.shape}.")
        C = matrices.by_state(self.C, "C", n, columns=True)
        p, start = C.shape[-2], self.initial_covariance
        if start is not None:
            start = matrices.symmetric(start, "initial_covariance", n, "state")
        mean = matrices.vectors(self.initial_mean, "initial_mean", n)
        if mean.ndim > 1 or np.ndim(start) > 2:
            raise InputError(
                f"initial_mean must hold {n} number(s), and initial_covariance must be {n} x {n}."
            )
        R = matrices.symmetric(self.observation_noise, "observation_noise", p, "sensor")
        vars(self).update(
            A=A,
            C=C,
            B=None if self.B is None else matrices.by_state(self.B, "B", n),
            process_noise=matrices.symmetric(self.process_noise, "process_noise", n, "state"),
            observation_noise=R,
            offset=matrices.vectors(self.offset, "offset", n),
            observation_offset=matrices.vectors(self.observation_offset, "observation_offset", p),
            initial_mean=mean,
            initial_covariance=start,
        )

    def _check_state(self) -> None:
        self._expect("step", (), kind="i")
        if not isinstance(self._belief, StateBelief) or self.step < 0:
            raise InputError("KalmanFilter has no valid estimate")
        self._check_model(len(self._belief.mean))

    def _prior(self) -> tuple[StateBelief, Array | None]:
        if self.initial_covariance is not None:
            return StateBelief.of(self.initial_mean, self.initial_covariance), None
        variances, ceilings = self._vague_prior
        return StateBelief.of(self.initial_mean, np.diag(variances)), ceilings

    @cached_property
    def _vague_prior(self) -> tuple[Array, Array]:
        """Variances that are vast in each state's own units, and the same for each sensor."""
        A, C, Q, R = (
            abs(part) if part.ndim == 2 else abs(part).mean(axis=0)
            for part in (self.A, self.C, self.process_noise, self.observation_noise)
        )
        with np.errstate(all="ignore"):
            blur, reach = R.diagonal() + C**2 @ Q.diagonal(), C
            for _ in range(len(A)):  # An exact sensor may meet the noise only some steps on
                if blur.all():
                    break
                reach = reach @ A
                blur = np.where(blur > 0, blur, reach**2 @ Q.diagonal())
            blur = np.where(blur > 0, blur, 1.0)
            own, reach = np.full(len(A), np.inf), C
            for _ in range(len(A)):
                own = np.where(own < np.inf, own, (blur[:, None] / reach**2).min(axis=0))
                if (own < np.inf).all():
                    break
                reach = reach @ A
        own = np.maximum(np.where(own < np.inf, own, 0.0), Q.diagonal())
        return _VAGUE * np.where(own > 0, own, 1.0), _CEILING * blur

    def _series(self, observations: Any, actions: Any, ahead: int = 0) -> Stretch:
        rows = matrices.series(observations, "observations", self.C.shape[-2], gaps=True)
        if not len(rows):
            raise InputError("observations must have at least one row.")
        if ahead:
            rows = np.vstack((rows, np.full((ahead, rows.shape[1]), np.nan)))
        moves = len(rows) - 1
        if actions is not None and self.B is not None:
            actions = matrices.series(actions, "actions", self.B.shape[-1])
            if len(actions) - moves not in (0, 1):
                raise InputError(
                    f"actions must have {moves} or {moves + 1} rows, one after each of the "
                    f"{moves + 1} steps, but it has {len(actions)}."
                )
            actions = actions[:moves]
        if self.observation_offset.any():
            rows -= self._over("observation_offset", 0, len(rows))
        return Stretch(
            self._over("A", 0, moves),
            self._over("process_noise", 0, moves),
            self._over("C", 0, len(rows)),
            self._over("observation_noise", 0, len(rows)),
            self._drive(actions, 0, moves),
            rows,
            1,
        )

    def _drive(self, actions: Array | None, first: int, count: int) -> Array:
        """B u + offset at each step."""
        if (actions is None) != (self.B is None):
            raise InputError(
                "This filter has a B, so it needs the actions. Pass zeros if there were none."
                if actions is None
                else "This filter has no B, so it cannot use actions."
            )
        offset = self._over("offset", first, count)
        if actions is None:
            return offset
        B = self._over("B", first, count)
        return offset + (actions.dot(B[0].T) if len(B) == 1 else (B @ actions[..., None])[..., 0])

    def _over(self, name: str, first: int, count: int) -> Array:
        """A part of the model with a leading axis: these steps, or one entry for all."""
        part = getattr(self, name)
        if part.ndim == _FLAT_RANKS[name]:
            return part[None]
        if len(part) < first + count:
            raise InputError(
                f"{name} is given for {len(part)} steps, but {first + count} are needed."
            )
        return part[first : first + count]


def undetectable(mode: Mode) -> str:
    return f"The system is not detectable: {mode.words()}, and no sensor in C sees it."
