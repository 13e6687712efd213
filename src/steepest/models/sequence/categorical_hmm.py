"""The hidden Markov model of a series of symbols."""

from typing import Any, ClassVar

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.statistics.sums import Sums
from steepest.errors import InputError
from steepest.models.sequence.base import HiddenMarkovModel
from steepest.models.sequence.probabilities import as_probabilities, kept_possible, normalised
from steepest.models.sequence.sequences import first_flagged
from steepest.models.sequence.symbols import Symbols

_MOST_EMISSION_CELLS = 50_000_000


class CategoricalHMM(HiddenMarkovModel):
    """A chain of hidden states, each of which emits one symbol, numbered from 0.

    NaN is a missing symbol. Fit the model, or set the first three attributes by hand.

    Parameters
    ----------
    n_components : int
        The number of states.
    startprob_prior, transmat_prior, emissionprob_prior : float or array
        Dirichlet parameters: 1 is no prior, and 2 adds one to each count.
    n_features : int, optional
        The number of symbols. By default it is one more than the largest.
    params, init_params : str
        What `fit` learns, and what it starts afresh: s for `startprob_`, t for `transmat_` and
        e for `emissionprob_`.
    algorithm, random_state, max_iter, n_iter, tol, n_init, verbose, implementation
        As for `GaussianHMM`.

    Attributes
    ----------
    startprob_, transmat_, emissionprob_
    unseenprob_
        The probability, in every state, of a symbol that `fit` never saw.
    log_likelihoods_
        The log-likelihood before each step.
    n_iter_, converged_, monitor_
    """

    _rules: ClassVar = HiddenMarkovModel._rules | {"n_features": rule.NONE | rule.COUNT}
    _attribute_names: ClassVar = {"s": "startprob_", "t": "transmat_", "e": "emissionprob_"}

    emissionprob_: Array
    _n_features: int | None

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        *,
        emissionprob_prior: Any = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        max_iter: int = 1000,
        n_iter: int | None = None,
        tol: float | None = None,
        n_init: int | str = "auto",
        params: str = "ste",
        init_params: str = "ste",
        verbose: bool = False,
        implementation: str = "scaling",
    ) -> None:
        self.n_components = n_components
        self.startprob_prior = startprob_prior
        self.transmat_prior = transmat_prior
        self.emissionprob_prior = emissionprob_prior
        self.n_features = n_features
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
    def n_features(self) -> int | None:
        """As it was given, or else as `emissionprob_` has it."""
        if self._n_features is None and self._has("emissionprob_"):
            table = self.emissionprob_
            if type(table) is not np.ndarray or table.ndim != 2:
                table = np.atleast_2d(np.array(table, object))
            return len(table[0]) if len(table) else 0
        return self._n_features

    @n_features.setter
    def n_features(self, count: int | None) -> None:
        self._n_features = count

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | {"n_features": self._n_features}

    def _row_width(self) -> int:
        return 1

    def _match_width(self, width: int, first: bool) -> None:
        if width != 1:
            raise InputError(
                f"X must be one column of symbols, but it has {width} columns. Lay several "
                "sequences end to end, and pass their `lengths`."
            )
        super()._match_width(width, first)

    def _probabilities(self) -> Array:
        shape = (self.n_components, self.n_features or 0)
        return as_probabilities(self.emissionprob_, shape, "emissionprob_")

    def _emissions(self, *, comparing: bool = False) -> Symbols:
        unseen = vars(self).get("unseenprob_", 0.0)
        require("unseenprob_", unseen, rule.FRACTION)
        return Symbols(self._probabilities(), unseen=unseen)

    def _blank_emissions(self, rows: Rows, given: str) -> Symbols:
        count = self.n_components
        if "e" in given:
            table = self._probabilities()
            return Symbols(table, self._prior("emissionprob_prior", table.shape))
        limit = _MOST_EMISSION_CELLS // count
        if (self._n_features or 0) > limit:
            raise InputError(f"With {count} states, n_features may be at most {limit:,}.")
        limit = self._n_features or limit
        valid, tallies = rows.reduce(lambda batch: _tally(batch, limit))
        if valid < rows.n_rows:
            _require_symbols(rows, limit)
        counts = np.zeros(self._n_features or max(map(len, tallies)))
        for tally in tallies:
            counts[: len(tally)] += tally
        if not counts.any():
            raise InputError("X has no symbols: every row is missing.")
        prior = self._prior("emissionprob_prior", (count, len(counts)))
        return Symbols(normalised(np.tile(counts, (count, 1)) + np.maximum(prior - 1, 0)), prior)

    def _emission_attributes(self, emissions: Symbols, rows: Rows) -> dict[str, Any]:
        if "e" not in self.params:
            return {"emissionprob_": emissions.probabilities, "unseenprob_": 0.0}
        table = kept_possible(emissions.probabilities)
        return {"emissionprob_": table, "unseenprob_": 1 / (rows.n_rows + 1)}

    def _emission_parameters(self) -> int:
        count, size = np.shape(self.emissionprob_)
        return count * (size - 1)

    def _require_valid(self, rows: Rows, emissions: Symbols) -> None:
        _require_symbols(rows, np.inf if emissions.unseen else emissions.probabilities.shape[1])


def _are_symbols(values: Array, limit: float) -> Array:
    return (values >= 0) & (values < limit) & (values == np.floor(values))


def _tally(batch: Batch, limit: int) -> Sums:
    """How many rows are a symbol or missing, and a list with each symbol's count."""
    values = batch.X.dense().ravel()
    symbols = values[_are_symbols(values, limit)].astype(np.intp)
    return Sums((len(symbols) + np.count_nonzero(np.isnan(values)), [np.bincount(symbols)]))


def _require_symbols(rows: Rows, limit: float) -> None:
    def is_wrong(batch: Batch) -> Array:
        values = batch.X.dense().ravel()
        return ~(_are_symbols(values, limit) | np.isnan(values))

    if found := first_flagged(rows, is_wrong):
        span = f" to {limit - 1:,}" if limit < np.inf else ""
        raise InputError(
            f"Symbols must be whole numbers from 0{span}, or NaN where missing, but row "
            f"{found[0]} of X (counting from 0) is {found[1][0]:.15g}. "
            "np.unique(X, return_inverse=True) numbers any values from 0."
        )
