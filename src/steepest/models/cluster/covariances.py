"""What a mixture's covariances may be: their form, and a floor in each column's own units."""

from dataclasses import dataclass

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.threads import run_spans
from steepest.models.cluster import _mixture_kernels as kernels
from steepest.models.cluster.gaussians import Densities, Mixture

FORMS = ("full", "tied", "diag", "spherical")

_QUANTILES = 50
_CELLS_SORTED_AT_ONCE = 1 << 16
# A Gaussian's standard deviation, in the median steps between that many quantiles
_STEPS_IN_DEVIATION = 16
_NO_FACTORS = np.empty((0, 0, 0))
_ON_THE_FLOOR = 1.001
_UNLIMITED = 1e12


def local_spread(points: Array, weight: Array | None, deviation: Array) -> tuple[Array, Array]:
    """Each column's spread where its values lie, which gaps and outliers do not widen.

    Also the usual step between its values, if many are tied.
    """
    values = np.empty((points.shape[1], _QUANTILES))
    places = ((np.arange(_QUANTILES) + 0.500001) * (len(points) / _QUANTILES)).astype(np.intp)

    def find(own: slice) -> None:
        columns = points[:, own].T.copy()
        if weight is None:
            columns.sort(axis=1)
            values[own] = columns[:, places]
        else:
            kernels.quantiles(columns, columns.argsort(axis=1), weight, values[own])

    run_spans(find, len(values), min(len(values), 1 + points.size // _CELLS_SORTED_AT_ONCE))
    steps = values[:, 1:] - values[:, :-1]
    ties = (steps <= 1e-12 * (values[:, -1:] - values[:, :1])).sum(axis=1)
    steps.sort(axis=1)
    middle = steps[np.arange(len(steps)), (ties + _QUANTILES - 2) // 2]
    spread = np.minimum(middle * _STEPS_IN_DEVIATION, deviation)
    spread = np.where(spread > 0, spread, np.where(deviation > 0, deviation, 1.0))
    return spread, middle * (ties > 0)


@dataclass
class Constraint:
    """No covariance is less than `diag(floor)` in any direction; and `added` goes on each diagonal.

    Raising the eigenvalues to the floor gives the likeliest covariance that respects it, so EM
    still never lowers the likelihood. Adding to the diagonal has no such guarantee.
    """

    form: str
    floor: Array
    added: float
    steps: Array  # Between each column's values, if many are tied; else 0

    @property
    def is_diagonal(self) -> bool:
        return self.form in ("diag", "spherical") or len(self.floor) == 1

    def estimated(self, weights: Array, means: Array, covariances: Array) -> Mixture:
        """The mixture, given each component's own covariance, which is overwritten."""
        if self.form == "tied":
            covariances[:] = np.einsum("g,gij->ij", weights, covariances)
        elif self.form == "spherical":
            covariances[:] = covariances.mean(axis=2, keepdims=True)
        if self.added:
            covariances += self.added * (1.0 if self.is_diagonal else np.eye(len(self.floor)))
        return Mixture(weights, means, self.floored(covariances))

    def floored(self, covariances: Array) -> Array:
        if self.is_diagonal:
            return np.maximum(covariances, self.floor)
        low = ~self.exceeds(covariances, self.floor)
        if low.any():
            root = np.sqrt(self.floor)
            values, axes = np.linalg.eigh(covariances[low] / root / root[:, None])
            lift = axes * root[:, None] * np.sqrt(np.maximum(1 - values, 0))[:, None]
            covariances[low] += lift @ lift.mT
        return covariances

    def exceeds(self, covariances: Array, least: Array) -> Array:
        """Whether each covariance is more than `diag(least)` in every direction."""
        if self.is_diagonal:
            return np.asarray((covariances[:, 0] > least).all(axis=1))
        definite = np.empty(len(covariances), np.bool_)
        kernels.factorise(covariances, least, _NO_FACTORS, definite)
        return definite

    def factors(self, covariances: Array) -> Array:
        """Upper triangles whose `factor @ factor.T` are the inverses of the covariances."""
        if self.is_diagonal:
            return 1 / np.sqrt(covariances)
        factors, definite = np.zeros(covariances.shape), np.empty(len(covariances), np.bool_)
        kernels.factorise(covariances, np.zeros(len(self.floor)), factors, definite)
        return factors

    def densities(self, mixture: Mixture) -> Densities:
        return Densities.of(mixture.weights, mixture.means, self.factors(mixture.covariances))

    def collapse(self, mixture: Mixture) -> Array:
        """The log density that each component gains by lying flat where the data as a whole do not.

        That is no evidence for it. A flat direction is credited with the whole data's spread; or,
        among tied values, with the density of a value smeared over one step.
        """
        weights, means, covariances = mixture
        least = _ON_THE_FLOOR * np.maximum(self.floor + self.added, self.steps**2 / 12)
        flat, gains = np.flatnonzero(~self.exceeds(covariances, least)), np.zeros(len(weights))
        if not len(flat):
            return gains
        root, smeared = np.sqrt(least), np.where(self.steps > 0, np.e, _UNLIMITED)
        gaps = (means - means[0] - weights @ (means - means[0])) / root
        if self.is_diagonal:
            own = covariances[:, 0] / least
            return _gain(own, np.minimum(weights @ (own + gaps**2), smeared))
        own = covariances / root / root[:, None]
        whole = np.einsum("g,gij->ij", weights, own) + gaps.T * weights @ gaps
        for g in flat:
            values, axes = np.linalg.eigh(own[g])
            axes = axes[:, values <= 1]
            spread, turn = np.linalg.eigh(axes.T @ whole @ axes)
            credited = np.minimum(spread, smeared @ (axes @ turn) ** 2)
            gains[g] = _gain(values[values <= 1] @ turn**2, credited)
        return gains


def _gain(own: Array, credited: Array) -> Array:
    """Given variances along some axes, in units of the least that is not flat."""
    gains = np.log(np.maximum(credited, 1e-300) / np.maximum(own, 1e-300)) - own
    return np.where(own <= 1, np.maximum(gains, 0), 0).sum(axis=-1) / 2


def public_shape(form: str, count: int, width: int) -> tuple[int, ...]:
    """The shape of `covariances_`."""
    shapes = ((count, width, width), (width, width), (count, width), (count,))
    return shapes[FORMS.index(form)]


def to_public(form: str, stack: Array) -> Array:
    """A stack with a matrix or a line for each component, in the shape of `covariances_`."""
    if form in ("full", "tied"):
        return stack if form == "full" else stack[0]
    return stack[:, 0] if form == "diag" else stack[:, 0, 0]


def from_public(form: str, values: Array, count: int, width: int) -> Array:
    """The inverse of `to_public`. It may be a view that cannot be written."""
    if form in ("full", "diag"):
        return values.reshape(count, -1, width)
    if form == "tied":
        return np.broadcast_to(values, (count, width, width))
    return np.broadcast_to(values[:, None, None], (count, 1, width))


def free_parameters(form: str, count: int, width: int) -> int:
    triangle = width * (width + 1) // 2
    covariances = (count * triangle, triangle, count * width, count)[FORMS.index(form)]
    return covariances + count * width + count - 1
