"""The hidden Markov model of a series of numbers."""

from typing import Any, ClassVar

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arguments import real_copy
from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.errors import InputError
from steepest.models.cluster import covariances as forms
from steepest.models.cluster.covariances import Constraint
from steepest.models.sequence.base import HiddenMarkovModel
from steepest.models.sequence.gaussians import Gaussians, Priors
from steepest.models.sequence.scales import column_scales, require_no_infinity

_MOST_COVARIANCE_CELLS = 50_000_000
# The least variance, as a share of a column's variance where its values lie
_FLOOR = 1e-7


class GaussianHMM(HiddenMarkovModel):
    """A chain of hidden states, each of which emits a row from its own Gaussian.

    NaN is a missing cell. Fit the model, or set the first four attributes by hand.

    Parameters
    ----------
    n_components : int
        The number of states.
    covariance_type : "diag", "full", "tied" or "spherical"
    min_covar : float, optional
        The least variance. By default a floor follows each column's scale.
    startprob_prior, transmat_prior : float or array
        Dirichlet parameters: 1 is no prior, and 2 adds one to each count.
    means_prior, means_weight, covars_prior, covars_weight
        As in hmmlearn. By default there is no prior.
    algorithm : "viterbi" or "map"
        What `predict` and `decode` find.
    random_state : int, generator or None
    max_iter : int
        The most passes over the rows. `n_iter`, hmmlearn's name for it, wins if it is given.
    tol : float, optional
        Take plain EM steps until the log-likelihood gains less. By default the steps are
        accelerated, and go on to the optimum.
    n_init : int or "auto"
        How many starts to try on a sample. "auto" is 3, or 10 if those disagree.
    params, init_params : str
        What `fit` learns, and what it starts afresh: s for `startprob_`, t for `transmat_`,
        m for `means_` and c for `covars_`.
    verbose, implementation
        Accepted as in hmmlearn. They change nothing.

    Attributes
    ----------
    startprob_, transmat_, means_
    covars_
        Reads as a full matrix for each state. Set it so, or in the shape of `covariance_type`.
    log_likelihoods_
        The log-likelihood before each step.
    n_features, n_iter_, converged_, monitor_
    """

    _rules: ClassVar = HiddenMarkovModel._rules | {
        "covariance_type": rule.one_of(*forms.FORMS),
        "min_covar": rule.NONE | rule.NOT_NEGATIVE,
        "covars_weight": rule.NOT_NEGATIVE,
    }
    _attribute_names: ClassVar = {
        "s": "startprob_",
        "t": "transmat_",
        "m": "means_",
        "c": "covars_",
    }

    means_: Array
    _covars: Array

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        *,
        min_covar: float | None = None,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        means_prior: Any = 0.0,
        means_weight: Any = 0.0,
        covars_prior: Any = 0.0,
        covars_weight: float = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        max_iter: int = 1000,
        n_iter: int | None = None,
        tol: float | None = None,
        n_init: int | str = "auto",
        params: str = "stmc",
        init_params: str = "stmc",
        verbose: bool = False,
        implementation: str = "scaling",
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.min_covar = min_covar
        self.startprob_prior = startprob_prior
        self.transmat_prior = transmat_prior
        self.means_prior = means_prior
        self.means_weight = means_weight
        self.covars_prior = covars_prior
        self.covars_weight = covars_weight
        self.algorithm = algorithm
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_iter = n_iter
        self.tol = tol
        self.n_init = n_init
        self.params = params
        self.init_params = init_params
        self.verbose = verbose
        self.implementation = implementation

    @property
    def covars_(self) -> Array:
        if not (self._has("covars_") and self._has("means_")):
            raise AttributeError("covars_ can be read after `fit`, or once it and means_ are set.")
        stack = self._stack(self._row_width())
        return stack * np.eye(stack.shape[2]) if stack.shape[1] == 1 else stack

    @covars_.setter
    def covars_(self, values: Any) -> None:
        self._covars = real_copy(values, "covars_")

    @property
    def n_features(self) -> int:
        return self._row_width()

    @n_features.setter
    def n_features(self, _: int) -> None:
        """hmmlearn needs to be told. Here `means_` tells."""

    def _has(self, name: str) -> bool:
        return ("_covars" if name == "covars_" else name) in vars(self)

    def _row_width(self) -> int:
        return np.shape(self.means_)[-1]

    def _means(self, width: int | None = None) -> Array:
        means, count = real_copy(self.means_, "means_"), self.n_components
        if means.ndim != 2 or not means.size or means.shape != (count, width or means.shape[1]):
            raise InputError(
                f"means_ needs a row for each state and a column for each feature: its shape "
                f"must be ({count}, {width or 'n_features'}), not {means.shape}."
            )
        return means

    def _stack(self, width: int) -> Array:
        """The covariances, with a matrix for each state or one line of it."""
        values, count, form = self._covars, self.n_components, self.covariance_type
        shape = forms.public_shape(form, count, width)
        if values.shape == shape:
            return forms.from_public(form, values, count, width)
        if values.shape == (count, width, width):  # As `covars_` reads
            lines = values.diagonal(0, 1, 2)[:, None]
            stack = forms.to_public(form, values if form == "tied" else lines)
            stack = forms.from_public(form, stack, count, width)
            if np.array_equal(values, stack if form == "tied" else stack * np.eye(width)):
                return stack
            raise InputError(f"The matrices in covars_ do not have covariance_type={form!r}.")
        raise InputError(
            f"With covariance_type={form!r}, the shape of covars_ must be {shape}, "
            f"not {values.shape}."
        )

    def _covariances(self, constraint: Constraint) -> Array:
        stack = np.array(self._stack(len(constraint.floor)), order="C")
        sound = constraint.exceeds(stack, np.zeros(stack.shape[2]))
        if not constraint.is_diagonal:
            unit = np.sqrt(abs(stack.diagonal(0, 1, 2)))
            sound &= (abs(stack - stack.mT) <= 1e-6 * unit[:, None] * unit[..., None]).all((1, 2))
        if np.count_nonzero(sound) < len(sound):
            kind = "positive" if constraint.is_diagonal else "symmetric and positive definite"
            raise InputError(f"covars_ must be {kind}, but that of state {sound.argmin()} is not.")
        return stack

    def _emissions(self, *, comparing: bool = False) -> Gaussians:
        means = self._means()
        zeros = np.zeros(means.shape[1])
        constraint = Constraint(self.covariance_type, zeros, 0.0, zeros)
        emissions = Gaussians(means, self._covariances(constraint), constraint)
        return emissions.for_comparing() if comparing else emissions

    def _blank_emissions(self, rows: Rows, given: str) -> Gaussians:
        count, width, form = self.n_components, rows.n_features, self.covariance_type
        is_diagonal = form in ("diag", "spherical")
        if not is_diagonal and count * width**2 > _MOST_COVARIANCE_CELLS:
            raise InputError(
                f"{count} covariances of {width:,} features are too large. "
                "Use covariance_type='diag', or reduce the features with PCA first."
            )
        mean, variance, spread, steps = column_scales(rows, self._column_names())
        floor = np.maximum(spread**2 * _FLOOR, self.min_covar or 1e-300)
        if form == "spherical":
            floor[:] = np.mean(floor[variance > 0] if variance.any() else floor)
            variance = np.full(width, variance.mean())
        constraint = Constraint(form, floor, 0.0, steps)
        if "c" in given:
            covariances = self._covariances(constraint)
        else:
            variance = np.maximum(variance, floor)
            each = variance[None] if is_diagonal else np.diag(variance)
            covariances = each[None].repeat(count, axis=0)
        means = self._means(width) if "m" in given else mean[None].repeat(count, axis=0)
        return Gaussians(means, covariances, constraint, self._priors(width))

    def _priors(self, width: int) -> Priors | None:
        count, form = self.n_components, self.covariance_type
        shape = (count, width) if form == "spherical" else forms.public_shape(form, count, width)
        scatter = self._prior("covars_prior", shape)
        if form in ("diag", "spherical") and np.ndim(scatter):
            scatter = scatter[:, None]
        mean, weight = (
            self._prior(f"means_{part}", (count, width)) for part in ("prior", "weight")
        )
        if np.count_nonzero(weight) or np.count_nonzero(scatter) or self.covars_weight > 1:
            return Priors(mean, weight, scatter, self.covars_weight)
        return None

    def _emission_attributes(self, emissions: Gaussians, rows: Rows) -> dict[str, Any]:
        covariances = forms.to_public(self.covariance_type, emissions.covariances)
        return {"means_": emissions.means, "_covars": covariances.copy()}

    def _emission_parameters(self) -> int:
        count, width = np.shape(self.means_)
        return forms.free_parameters(self.covariance_type, count, width) - (count - 1)

    def _require_valid(self, rows: Rows, emissions: Any) -> None:
        require_no_infinity(rows, self._column_names())
