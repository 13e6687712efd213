"""A network that predicts numbers."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.estimator import fitting
from steepest.core.inputs import as_finite, require_rows
from steepest.errors import InputError
from steepest.models.neural.base import MultilayerPerceptron, descends
from steepest.models.neural.course import adopt, course_matrices


class MLPRegressor(MultiOutputMixin, RegressorMixin, MultilayerPerceptron):
    """A multilayer perceptron that minimises half the squared error, summed over the targets.

    With `loss="poisson"` it predicts counts, through an exponential output. The other parameters
    and the attributes are those of `MLPClassifier`. `standardize` covers the targets too.
    """

    _rules: ClassVar = MultilayerPerceptron._rules | {
        "loss": rule.one_of("squared_error", "poisson")
    }

    def __init__(
        self,
        loss: str = "squared_error",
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
        # scikit-learn reads the parameters off the signature, so each must be written out there
        given = locals()
        super().__init__(**{name: given[name] for name in MultilayerPerceptron._get_param_names()})
        self.loss = loss

    @classmethod
    def from_weights(cls, thetas: Any, *, activation: str = "logistic", **parameters: Any) -> Self:
        """The network with the course's matrices, as in `MLPClassifier.from_weights`."""
        thetas = course_matrices(thetas)
        given = {"standardize": False, **parameters}
        model = cls(hidden_layer_sizes=tuple(map(len, thetas[:-1])), activation=activation, **given)
        adopt(model, thetas, model._output_for_loss())
        return model

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        first = not self._continues()
        self._train(self._labelled_rows(X, y, sample_weight, first=first), first=first)
        return self

    @available_if(descends)
    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch over these rows."""
        first = "coefs_" not in vars(self)
        self._train(self._labelled_rows(X, y, sample_weight, first=first), first=first, once=True)
        return self

    def predict(self, X: Any) -> Array:
        def means(scores: Array) -> Array:
            units = self._scaling.outputs
            values = self._mean(scores.T * units.scale + units.centre)
            return values[:, 0] if len(scores) == 1 else values

        return self._predict(X, means)

    def _mean(self, sums: Array) -> Array:
        return np.exp(sums) if self.out_activation_ == "exp" else sums

    def _output_for_loss(self) -> str:
        return "exp" if self.loss == "poisson" else "identity"

    def _labelled_rows(self, X: Any, y: Any, sample_weight: Any, *, first: bool) -> MemoryRows:
        rows = self._regression_rows(X, y, sample_weight, first=first, several=True).held()
        outputs = rows.gather().y.size // rows.n_rows
        if first:
            self.n_outputs_, self.out_activation_ = outputs, self._output_for_loss()
        elif outputs != self.n_outputs_:
            raise InputError(f"y has {outputs} targets, but the network has {self.n_outputs_}.")
        if self.out_activation_ == "exp":
            counts = as_finite(y, "y")
            require_rows(counts >= 0, counts, "With loss='poisson', y must not be negative")
        return rows

    def _targets(self, y: Array) -> Array:
        y, units = y.reshape(len(y), -1), self._scaling.outputs
        if self.out_activation_ == "exp":
            return y / np.exp(units.centre)
        return (y - units.centre) / units.scale

    def _validation_score(self, scores: Array, targets: Array, weight: Array | None) -> float:
        return float(r2_score(targets, self._mean(scores.T), sample_weight=weight))
