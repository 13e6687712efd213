"""What the two network estimators share: training, prediction and the cost."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.estimator import Estimator
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.errors import InputError
from steepest.models.neural import prediction
from steepest.models.neural.descent import Descent, Momentum, run_lbfgs
from steepest.models.neural.network import ACTIVATIONS, OUTPUTS, Backpropagation, Network
from steepest.models.neural.scaling import Scaling

# Rows times weights. Up to this, float64 takes no longer than the Python around it
_MOST_WORK_IN_FLOAT64 = 500_000
_MOST_WEIGHTS = 200_000_000
_MOST_HOURS = 2

_BELOW_ONE = rule.number(lambda value: 0 <= value < 1, "a number from 0 to below 1")
_SIZES = rule.Rule(
    lambda sizes: (
        isinstance(sizes, Iterable)
        and not isinstance(sizes, str)
        and all(map(rule.COUNT.accepts, sizes))
    ),
    "a sequence of those",
)


def descends(model: "MultilayerPerceptron") -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd': L-BFGS uses every row.")
    return True


class MultilayerPerceptron(Estimator):
    """Layers of `a = g(a_below @ coefs_[k] + intercepts_[k])`. See docs/networks.md."""

    _rules: ClassVar = {
        "hidden_layer_sizes": rule.COUNT | _SIZES,
        "activation": rule.one_of(*ACTIVATIONS),
        "solver": rule.one_of("adam", "sgd", "lbfgs"),
        "batch_size": rule.one_of("auto") | rule.COUNT,
        "learning_rate": rule.one_of("constant", "invscaling", "adaptive"),
        "momentum": rule.FRACTION,
        "n_iter_no_change": rule.COUNT | rule.number(lambda value: value == math.inf, "infinity"),
        "random_state": rule.SEED,
        **dict.fromkeys(("alpha", "power_t", "tol"), rule.NOT_NEGATIVE),
        **dict.fromkeys(("learning_rate_init", "epsilon"), rule.POSITIVE),
        **dict.fromkeys(("max_iter", "max_fun"), rule.COUNT),
        **dict.fromkeys(("dropout", "validation_fraction", "beta_1", "beta_2"), _BELOW_ONE),
        **dict.fromkeys(
            ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping", "standardize"),
            rule.FLAG,
        ),
    }

    coefs_: list[Array]
    intercepts_: list[Array]
    n_outputs_: int
    out_activation_: str
    loss_curve_: list[float]
    _scaling: Scaling
    _in_float32: bool
    _momentum: Momentum | None = None  # For `partial_fit`

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        dropout: float = 0.0,
        standardize: bool = True,
        batch_size: Any = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.dropout = dropout
        self.standardize = standardize
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun

    def cost(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The course's J: the mean loss plus `alpha / (2m)` times the squared weights.

        Biases are not penalised. Weights and targets are in the standard units used in training.
        """
        passes = self._exact_passes(X, y, sample_weight)
        return passes.cost_function(self.alpha)(passes.network.weights.copy())[0]

    def _labelled_rows(self, X: Any, y: Any, sample_weight: Any, *, first: bool) -> MemoryRows:
        """The rows and their targets. The `first` set `n_outputs_` and `out_activation_`."""
        raise NotImplementedError

    def _targets(self, y: Array) -> Array:
        """A row of float64 for each row, in standard units."""
        raise NotImplementedError

    def _validation_score(self, scores: Array, targets: Array, weight: Array | None) -> float:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.dropout and self.solver == "lbfgs":
            raise InputError("dropout needs solver='adam' or 'sgd': L-BFGS needs a fixed cost.")

    def _continues(self) -> bool:
        return self.warm_start and "coefs_" in vars(self)

    def _train(self, rows: MemoryRows, *, first: bool, once: bool = False) -> None:
        """Train from new weights if `first`, and for a single epoch if `once`."""
        if once and self.early_stopping:
            raise InputError("partial_fit does not support early_stopping=True.")
        random = rule.generator(self.random_state)
        if first:
            network = self._start(rows, random, settled=not once)
        else:
            random = np.random.default_rng([len(self.loss_curve_), int(random.integers(2**32))])
            network = self._resume(rows, rescale=once)
        size = rows.n_rows
        if self.solver != "lbfgs":
            size = min(200 if self.batch_size == "auto" else int(self.batch_size), size)
        passes = self._passes(network, rows, size)
        self._refuse_hours(passes.seconds_a_row * rows.n_rows, 1 if once else self.max_iter)
        self.best_validation_score_: float | None = None
        self.validation_scores_: list[float] | None = None
        before = len(self.loss_curve_)
        if self.solver == "lbfgs":
            stop = run_lbfgs(self, passes, rows)
        else:
            descent = Descent(self, passes, size, self._momentum if once else None)
            stop = descent.run(random, 1 if once else self.max_iter)
        self._momentum = descent.momentum() if once else None
        self.__dict__.update(self._scaling.from_standard(network.layers))
        self.n_iter_ = len(self.loss_curve_) - before - (self.solver == "lbfgs")
        self.loss_ = self.loss_curve_[-1]
        self.best_loss_ = None if self.validation_scores_ else min(self.loss_curve_)
        self.converged_ = stop is Stop.CONVERGED
        if not once and self.tol != 0:  # A tolerance of zero asks for all max_iter steps
            warn_unless_converged(stop, self.n_iter_, self)

    def _refuse_hours(self, seconds_an_epoch: float, epochs: int) -> None:
        hours = seconds_an_epoch * min(epochs, self.n_iter_no_change + 2) / 3600
        if hours > _MOST_HOURS:
            raise InputError(
                f"This fit would take at least {hours:.0f} hours on two cores. Use smaller "
                "hidden_layer_sizes or fewer rows, or train a piece at a time with partial_fit."
            )

    def _start(self, rows: MemoryRows, random: np.random.Generator, *, settled: bool) -> Network:
        """Choose the units and draw weights. `settled` says that these are all the rows."""
        widths = self._requested_widths()
        count = sum((below + 1) * width for below, width in itertools.pairwise(widths))
        if count > _MOST_WEIGHTS:
            raise InputError(
                f"Layers of {widths} units make {count:,} weights; the limit is {_MOST_WEIGHTS:,}. "
                "Use smaller hidden_layer_sizes or fewer columns."
            )
        self._in_float32 = self.standardize and rows.n_rows * count > _MOST_WORK_IN_FLOAT64
        self._momentum = None
        self._scaling = Scaling.none(widths[0], widths[-1])
        self.n_layers_, self.loss_curve_, self.t_ = len(widths), [], 0
        network = self._empty_network(widths, rows, self._in_float32)
        network.randomise(random)
        if not self.standardize:
            rows.require_finite()
            return network
        self._scaling = scaling = self._scaling.including(rows, self.out_activation_)
        if settled and scaling.columns:  # No row can teach a constant column's weights
            network.layers[0][:-1][scaling.columns.moments.scatter == 0] = 0
        if settled and scaling.targets and self.out_activation_ == "identity":
            network.layers[-1][:, scaling.targets.scatter == 0] = 0
        return network

    def _resume(self, rows: MemoryRows, *, rescale: bool) -> Network:
        network = self._network(self._widths(rows.n_features), rows, self._in_float32)
        if network.layout.widths != self._requested_widths():
            raise InputError("hidden_layer_sizes has changed, so training cannot continue.")
        if rescale and self._scaling.columns:  # A stream's first rows may say little of its units
            self._scaling = self._scaling.including(rows, self.out_activation_)
        else:
            rows.require_finite()
        self.loss_curve_ = list(self.loss_curve_)
        return network

    def _requested_widths(self) -> tuple[int, ...]:
        hidden = map(int, np.atleast_1d(self.hidden_layer_sizes))
        return (self._matrix_width(), *hidden, self.n_outputs_)

    def _widths(self, features: int) -> tuple[int, ...]:
        widths = (features, *map(len, self.intercepts_))
        shapes = [coef.shape for coef in self.coefs_]
        if shapes != list(itertools.pairwise(widths)) or widths[1:][-1:] != (self.n_outputs_,):
            raise InputError(
                f"coefs_ of shapes {shapes} and intercepts_ of lengths {widths[1:]} do not lead "
                f"from {features} features to {self.n_outputs_} outputs."
            )
        return widths

    def _empty_network(self, widths: tuple[int, ...], rows: MemoryRows, single: bool) -> Network:
        functions, dtype = (self.activation, self.out_activation_), np.float32 if single else float
        return Network(widths, *functions, dtype, rows.n_rows, rows.is_sparse)

    def _network(self, widths: tuple[int, ...], rows: MemoryRows, single: bool) -> Network:
        """The network of `coefs_` and `intercepts_` as they are now: users may have set them."""
        network = self._empty_network(widths, rows, single)
        layers = network.layout.padded_layers(network.weights)
        self._scaling.to_standard(self.coefs_, self.intercepts_, layers)
        return network

    def _passes(self, network: Network, rows: MemoryRows, batch: int) -> Backpropagation:
        whole, dtype = rows.gather(), network.weights.dtype
        inputs = self._scaling.features.tile(rows.matrix(), 0, rows.n_rows, dtype)[0]
        return Backpropagation(network, inputs, self._targets(whole.y), whole.weight, batch)

    def _exact_passes(self, X: Any, y: Any, sample_weight: Any) -> Backpropagation:
        """Passes in float64 over these rows."""
        self._check_parameters()
        rows = self._labelled_rows(X, y, sample_weight, first=False)
        rows.require_finite()
        network = self._network(self._widths(rows.n_features), rows, single=False)
        return self._passes(network, rows, rows.n_rows)

    def _predict(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """`finish` of the last layer's sums in standard units, which have a row for each output."""
        rows = self._rows(self._matrix(X)).held()
        widths = self._widths(rows.n_features)
        if prediction.are_few(rows, widths):
            sums = prediction.direct_sums(rows, self.coefs_, self.intercepts_, self.activation)
            outputs = self._scaling.outputs
            return finish(((sums - outputs.centre) / outputs.scale).T)
        network = functools.partial(self._network, widths, rows)
        return prediction.by_tiles(rows, self._scaling.features, network, self._in_float32, finish)

    def _check_state(self) -> None:
        super()._check_state()
        self._check_parameters()
        self._expect("n_outputs_", (), kind="i")
        if any(np.ndim(bias) != 1 for bias in self.intercepts_):
            raise InputError(f"{type(self).__name__}.intercepts_ has the wrong shape")
        arrays = [*self.coefs_, *self.intercepts_]
        if self.out_activation_ not in OUTPUTS or not all(
            isinstance(array, np.ndarray) and array.dtype.kind == "f" and array.size
            for array in arrays
        ):
            raise InputError(f"{type(self).__name__}'s layers have the wrong type")
        self._scaling.require_widths(self._matrix_width(), self.n_outputs_)
        self._widths(self._matrix_width())
