"""What hidden Markov models share, whatever their states emit."""

import math
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from steepest.core import parameters as rule
from steepest.core.arguments import real_copy, require
from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.engine.threads import serial_blas
from steepest.core.estimator import Estimator, fitting
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.statistics.sums import Sums
from steepest.errors import InputError
from steepest.models.sequence import trellis
from steepest.models.sequence.baum_welch import BaumWelch
from steepest.models.sequence.model import Emissions, Model
from steepest.models.sequence.probabilities import as_probabilities, kept_possible
from steepest.models.sequence.sequences import as_columns, as_lengths, as_states, first_flagged
from steepest.models.sequence.starts import Search, from_known_states

_TOL_PER_ROW = 1e-7
_MOST_STATES = 2000
_WORK_IN_A_MINUTE, _MOST_WORK_IN_A_STEP = 3e11, 1e12  # Rows times states squared
_MOST_TRELLIS_CELLS = 2e9
_LEAST_WORK_FOR_BLAS_THREADS = 250_000
_ALGORITHM = rule.one_of("viterbi", "map")
_LETTERS = rule.instance_of(str, "a string of letters such as 'st'")


class Monitor(NamedTuple):
    """How the last fit went, under hmmlearn's names."""

    converged: bool
    iter: int
    history: list[float]


class HiddenMarkovModel(Estimator):
    """A chain of hidden states, each of which emits one row."""

    _accepts_sparse = False
    _is_pass_based = True
    _rowwise = ()
    _rules: ClassVar = {
        "n_components": rule.COUNT,
        "algorithm": _ALGORITHM,
        "random_state": rule.SEED,
        "max_iter": rule.whole_number(0),
        "n_iter": rule.NONE | rule.whole_number(0),
        "n_init": rule.COUNT | rule.one_of("auto"),
        "tol": rule.NONE | rule.number(lambda value: not math.isnan(value), "a number"),
        "params": _LETTERS,
        "init_params": _LETTERS,
    }
    # By their letters in `params`. The third is the one that tells the states apart
    _attribute_names: ClassVar[dict[str, str]]

    n_components: int
    startprob_prior: Any
    transmat_prior: Any
    algorithm: str
    random_state: Any
    max_iter: int
    n_iter: int | None
    n_init: int | str
    tol: float | None
    params: str
    init_params: str
    startprob_: Array
    transmat_: Array
    _collapse_gain = 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.one_d_array = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return all(self._has(name) for name in self._attribute_names.values())

    @fitting
    def fit(self, X: Any, lengths: Any = None, *, states: Any = None) -> Self:
        """Learn from sequences laid end to end. `states` gives those known; -1 marks the rest."""
        rows, runs = self._sequences(X, lengths, first=True)
        count = self.n_components
        if (work := rows.n_rows * count**2) > _MOST_WORK_IN_A_STEP:
            raise InputError(
                f"Each step over {rows.n_rows:,} rows in {count} states would take about "
                f"{work / _WORK_IN_A_MINUTE:.0f} minutes, and a fit takes dozens. Use fewer states "
                "or rows."
            )
        if states is not None:
            rows = rows.with_values("state", as_states(states, rows.n_rows, count))
        priors = (
            self._prior("startprob_prior", (count,)),
            self._prior("transmat_prior", (count, count)),
        )
        fit = BaumWelch(rows, self.params, *priors)
        result = fit.climb(
            self._start(fit, runs),
            self.max_iter if self.n_iter is None else self.n_iter,
            _TOL_PER_ROW * rows.n_rows if self.tol is None else self.tol,
            leaps=self.tol is None,
            watch=lambda model: self._on_step(lambda: self._attributes(model, rows)),
        )
        if result.stop is Stop.STALLED:
            self._reject(rows, result.model)
        self.__dict__.update(self._attributes(result.model, rows))
        self.log_likelihoods_ = np.array(result.likelihoods)
        self.n_iter_, self.converged_ = result.steps, result.stop is Stop.CONVERGED
        if result.steps and (self.tol is None or self.tol > 0):
            warn_unless_converged(result.stop, result.steps, self)
        self._note_collapse(result.model, result.occupancy)
        return self

    @property
    def monitor_(self) -> Monitor:
        return Monitor(self.converged_, self.n_iter_, self.log_likelihoods_.tolist())

    def score(self, X: Any, lengths: Any = None) -> float:
        """The total log-likelihood of the sequences: -inf if the model rules them out."""
        return self._score(X, lengths)[0]

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Array]:
        """`score` and `predict_proba` together."""
        return self._infer(X, lengths, trellis.posteriors)

    def predict_proba(self, X: Any, lengths: Any = None) -> Array:
        """Smoothing: each state's probability at each row, given the row's whole sequence."""
        return self._infer(X, lengths, trellis.posteriors, comparing=True)[1]

    def filter(self, X: Any, lengths: Any = None) -> Array:
        """Filtering: each state's probability at each row, given its sequence up to that row."""
        return self._infer(X, lengths, trellis.filtered, comparing=True)[1]

    def predict(self, X: Any, lengths: Any = None) -> Array:
        """The likeliest sequence of states, or with `algorithm="map"` each row's likeliest."""
        if self.algorithm == "map":
            return self.predict_proba(X, lengths).argmax(axis=1)
        return self._infer(X, lengths, trellis.best_path, comparing=True)[1]

    def decode(
        self, X: Any, lengths: Any = None, algorithm: str | None = None
    ) -> tuple[float, Array]:
        """The log probability of the likeliest states together with the rows; and those states.

        With "map", the number is how many of the rows' own likeliest states should be right.
        """
        algorithm = algorithm or self.algorithm
        require("algorithm", algorithm, _ALGORITHM)
        if algorithm == "viterbi":
            return self._infer(X, lengths, trellis.best_path)
        shares = self.predict_proba(X, lengths)
        return float(shares.max(axis=1).sum()), shares.argmax(axis=1)

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, Array]:
        """A random sequence and its states. It starts in `currstate`, if that is given."""
        model = self._model()
        require("n_samples", n_samples, rule.COUNT)
        require("random_state", random_state, rule.SEED)
        if currstate is not None and currstate not in range(self.n_components):
            raise InputError(f"currstate must be 0 to {self.n_components - 1}, not {currstate!r}.")
        seed = self.random_state if random_state is None else random_state
        # Unlike a fit, an unseeded call is meant to differ from the last
        random = np.random.default_rng() if seed is None else rule.generator(seed)
        states = model.walk(n_samples, None if currstate is None else int(currstate), random)
        return model.emissions.draw(states, random), states

    def get_stationary_distribution(self) -> Array:
        """The share of the time that the chain spends in each state, in the long run."""
        return self._model().long_run_shares()

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's criterion: lower is better, and collapse earns nothing."""
        return self._deviance(X, lengths)[0] + 2 * self._n_parameters()

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion: lower is better, and collapse earns nothing."""
        deviance, n_rows = self._deviance(X, lengths)
        return deviance + self._n_parameters() * math.log(n_rows)

    def _emissions(self, *, comparing: bool = False) -> Emissions:
        """From the attributes, which users may have set. If `comparing`, only ratios matter."""
        raise NotImplementedError

    def _blank_emissions(self, rows: Rows, given: str) -> Emissions:
        """With the attributes that `given` names; otherwise the same for every state."""
        raise NotImplementedError

    def _emission_attributes(self, emissions: Any, rows: Rows) -> dict[str, Any]:
        raise NotImplementedError

    def _emission_parameters(self) -> int:
        raise NotImplementedError

    def _row_width(self) -> int:
        raise NotImplementedError

    def _require_valid(self, rows: Rows, emissions: Any) -> None:
        """Raise the error that names the first cell which is no observation."""
        raise NotImplementedError

    def _has(self, name: str) -> bool:
        return name in vars(self)

    def _require_fitted(self) -> None:
        if self._has("n_features_in_"):  # Otherwise the user may have set the attributes
            return
        for name in self._attribute_names.values():
            if not self._has(name):
                raise NotFittedError(
                    f"This {type(self).__name__} is not fitted yet. Call `fit`, or set {name}."
                )

    def _match_width(self, width: int, first: bool) -> None:
        if first or self._has("n_features_in_"):
            super()._match_width(width, first)

    def _sequences(self, X: Any, lengths: Any, *, first: bool = False) -> tuple[Rows, int]:
        """The rows in whole sequences, and the number of those."""
        rows = self._weighted_rows(as_columns(X), first=first)
        if not first and rows.n_features != self._row_width():
            raise InputError(
                f"X has {rows.n_features} features, but {type(self).__name__} is expecting "
                f"{self._row_width()} features as input."
            )
        if self._categories:
            column = self.feature_names_in_[min(self._categories.levels)]
            raise InputError(
                f"Column {column!r} holds text or categories, but {type(self).__name__} takes "
                "numbers. np.unique(column, return_inverse=True) numbers symbols from 0."
            )
        lengths = as_lengths(lengths, rows.n_rows)
        if self.n_components > _MOST_STATES:
            raise InputError(f"n_components may be at most {_MOST_STATES:,}.")
        longest = int(lengths[lengths.argmax()])
        if (cells := longest * self.n_components) > _MOST_TRELLIS_CELLS:
            raise InputError(
                f"A sequence of {longest:,} rows in {self.n_components} states takes "
                f"{cells * 8 / 1e9:.0f} GB. Cut it into shorter ones with `lengths`."
            )
        return rows.in_runs(lengths), len(lengths)

    def _prior(self, name: str, shape: tuple[int, ...]) -> Any:
        """A parameter that is one number, or has one for each cell of a fitted attribute."""
        value = getattr(self, name)
        if isinstance(value, (int, float)) and math.isfinite(value):
            return value
        array = real_copy(value, name)
        try:
            return np.broadcast_to(array, shape)
        except ValueError:
            raise InputError(f"The shape of {name} must fit {shape}, not {array.shape}.") from None

    def _start(self, fit: BaumWelch, runs: int) -> Model:
        count, names = self.n_components, self._attribute_names
        given = "".join(c for c in names if c not in self.init_params and self._has(names[c]))
        letters = "".join(c for c in names if c not in given)
        blank = Model(
            self._first_states() if "s" in given else np.full(count, 1 / count),
            self._transitions() if "t" in given else np.full((count, count), 1 / count),
            self._blank_emissions(fit.rows, given),
        )
        if fit.rows.has("state"):
            return from_known_states(fit.rows, blank, letters)
        if list(names)[2] in given or count == 1:
            return blank
        if fit.rows.n_rows < count:
            raise InputError(
                f"n_components={count} needs at least that many rows, "
                f"but n_samples={fit.rows.n_rows}."
            )
        search = Search(fit, runs, blank, letters, rule.generator(self.random_state))
        return search.best(None if isinstance(self.n_init, str) else self.n_init)

    def _attributes(self, model: Model, rows: Rows) -> dict[str, Any]:
        start, transitions = model.start, model.transitions
        return {
            "startprob_": kept_possible(start) if "s" in self.params else start,
            "transmat_": kept_possible(transitions) if "t" in self.params else transitions,
            **self._emission_attributes(model.emissions, rows),
        }

    def _note_collapse(self, model: Model, occupancy: Array) -> None:
        with_fitted_spread = self.n_iter_ and "c" in self.params
        gains = model.emissions.unearned(occupancy) if with_fitted_spread else 0 * occupancy
        self._collapse_gain = float(occupancy @ gains)
        if np.count_nonzero(gains > 0.5):
            warnings.warn(
                f"States {np.flatnonzero(gains > 0.5).tolist()} of this {type(self).__name__} "
                "have collapsed onto tied values or too few rows, which inflates `score`; `bic` "
                "and `aic` allow for it. Use fewer states, or leave out columns of few values.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _first_states(self) -> Array:
        return as_probabilities(self.startprob_, (self.n_components,), "startprob_")

    def _transitions(self) -> Array:
        return as_probabilities(self.transmat_, (self.n_components,) * 2, "transmat_")

    def _model(self, *, comparing: bool = False) -> Model:
        self._require_fitted()
        self._check_parameters()
        emissions = self._emissions(comparing=comparing)
        return Model(self._first_states(), self._transitions(), emissions)

    def _score(self, X: Any, lengths: Any) -> tuple[float, int]:
        model = self._model()
        rows = self._sequences(X, lengths)[0]
        likelihood = _reduce(rows, model, trellis.log_likelihood)[0]
        if not math.isfinite(likelihood):
            self._require_valid(rows, model.emissions)
            likelihood = -math.inf
        return likelihood, rows.n_rows

    def _infer(
        self, X: Any, lengths: Any, work: Callable[[Model, Batch], Sums], *, comparing: bool = False
    ) -> tuple[float, Array]:
        model = self._model(comparing=comparing)
        rows = self._sequences(X, lengths)[0]
        likelihood, parts = _reduce(rows, model, work)
        if not math.isfinite(likelihood):
            self._reject(rows, model)
        return likelihood, parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _reject(self, rows: Rows, model: Model) -> None:
        """Raise the error for a likelihood that is not finite."""
        self._require_valid(rows, model.emissions)
        with np.errstate(all="ignore"):
            found = first_flagged(rows, partial(trellis.impossible, model))
        if found is None:
            raise InputError("The values are too large: their squares overflow. Use larger units.")
        known = ", with the states given" if rows.has("state") else ""
        raise InputError(
            f"Row {found[0]} of X (counting from 0) is impossible under this model{known}: no "
            f"state that can be reached there emits {np.array2string(found[1], threshold=8)}."
        )

    def _deviance(self, X: Any, lengths: Any) -> tuple[float, int]:
        likelihood, n_rows = self._score(X, lengths)
        return -2 * (likelihood - n_rows * self._collapse_gain), n_rows

    def _n_parameters(self) -> int:
        return self.n_components**2 - 1 + self._emission_parameters()

    def _check_state(self) -> None:
        self._model()
        self._expect("_collapse_gain", ())
        if "feature_names_in_" in vars(self):
            super()._check_state()


def _reduce(rows: Rows, model: Model, work: Callable[[Model, Batch], Sums]) -> Sums:
    is_small = (
        rows.n_rows * (len(model.start) + rows.n_features) ** 2 < _LEAST_WORK_FOR_BLAS_THREADS
    )
    with nullcontext() if is_small else serial_blas, np.errstate(all="ignore"):
        return rows.reduce(partial(work, model))
