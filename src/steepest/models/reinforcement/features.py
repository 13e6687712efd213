"""Smooth features of a state, and the regressor that is linear in them."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.reinforcement.spaces import EnvironmentSpace

_WIDEST = 2_500


@dataclass(eq=False)
class StateFeatures(Stored):
    """A constant, the standardised state, and random waves over it: nearly a Gaussian kernel."""

    centre: Array
    scale: Array
    frequencies: Array
    phases: Array

    @classmethod
    def around(
        cls,
        states: Array,
        space: EnvironmentSpace,
        n_waves: int,
        width: float,
        random: np.random.Generator,
    ) -> "StateFeatures":
        """For encoded states like these. A wave is `width` standard deviations to the radian."""
        centre, scale, measures = states.mean(axis=0), states.std(axis=0), space.n_measures
        scale[scale <= 1e-12 * np.abs(centre)] = 1.0
        centre[measures:], scale[measures:] = 0.0, 1.0
        if len(space.low) == 1 and not measures:  # Its indicators already span every function
            n_waves = 0
        reach = width * np.sqrt(max(1, len(space.low) / 4))
        frequencies = random.normal(size=(len(centre), n_waves)) / reach
        frequencies *= random.choice([0.5, 1.0, 2.0], n_waves)
        return cls(centre, scale, frequencies, random.uniform(0, 2 * np.pi, n_waves))

    def __call__(self, states: Array) -> Array:
        standard, measures = (states - self.centre) / self.scale, len(self.centre)
        features = np.empty((*standard.shape[:-1], self.width))
        features[..., 0], features[..., 1 : 1 + measures] = 1.0, standard
        if n_waves := len(self.phases):
            # NumPy's cosine is several times faster in float32
            waves = np.cos((standard @ self.frequencies + self.phases).astype(np.float32))
            features[..., 1 + measures :] = waves * (2 / n_waves) ** 0.5
        return features

    @property
    def width(self) -> int:
        return 1 + len(self.centre) + len(self.phases)

    def _check_state(self) -> None:
        measures, n_waves = np.size(self.centre), np.size(self.phases)
        self._expect("centre", (measures,))
        self._expect("scale", (measures,))
        self._expect("phases", (n_waves,))
        self._expect("frequencies", (measures, n_waves))


@dataclass(eq=False)
class FeatureRegression(Stored):
    features: StateFeatures
    weights: Array

    def predict(self, states: Array) -> Array:
        return self.features(states) @ self.weights

    def _check_state(self) -> None:
        self._expect("weights", (self.features.width, *np.shape(self.weights)[1:]))


class RidgeSolver:
    """Ridge regression on fixed rows, for one target after another. The constant goes free."""

    def __init__(self, rows: Array, penalty: float) -> None:
        gram = rows.T @ rows
        ridge = np.full(len(gram), penalty)
        ridge[0] = 1e-12
        self.rows, self._factor = rows, scipy.linalg.cho_factor(gram + np.diag(ridge))

    def weights(self, targets: Array) -> Array:
        return scipy.linalg.cho_solve(self._factor, self.rows.T @ targets, check_finite=False)


def require_narrow(space: EnvironmentSpace) -> None:
    if space.encoded_width > _WIDEST:
        raise InputError(
            f"With an indicator for each category, an observation has {space.encoded_width:,} "
            f"numbers; the limit is {_WIDEST:,}. q_learning takes many more states."
        )
