"""A network that classifies."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.estimator import fitting
from steepest.core.inputs import as_finite, as_target, as_weights, require_rows
from steepest.errors import InputError
from steepest.models.neural.base import MultilayerPerceptron, descends
from steepest.models.neural.course import adopt, course_matrices


class MLPClassifier(ClassifierMixin, MultilayerPerceptron):
    """A multilayer perceptron that minimises the log loss.

    `y` holds a class for each row, or a column of zeros and ones for each of several labels.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int
        The units in each hidden layer.
    activation : {"relu", "logistic", "tanh", "identity"}
        "sigmoid" is another name for "logistic".
    solver : {"adam", "sgd", "lbfgs"}
        "sgd" has momentum. "lbfgs" uses every row in each step, and suits small tables.
    alpha : float
        The course's lambda: a batch of m rows pays `alpha / (2m)` times the squared weights.
    dropout : float
        The share of hidden units that each training row goes without.
    standardize : bool
        Train in standard units, so that the user's do not matter. `coefs_` is in the user's.
    early_stopping : bool
        Hold out `validation_fraction` of the rows, and keep the weights that do best on them.
    batch_size, learning_rate, learning_rate_init, power_t, momentum, nesterovs_momentum, beta_1, \
beta_2, epsilon, shuffle, max_iter, max_fun, tol, n_iter_no_change, warm_start, random_state
        As in scikit-learn.
    verbose
        Accepted for scikit-learn's sake. For progress, use `set_callbacks`.

    Attributes
    ----------
    coefs_, intercepts_
        Each layer's weights, of shape (inputs, units), and its biases.
    loss_curve_, loss_, validation_scores_
        The cost at each epoch or L-BFGS step, the last of those, and the held-out scores.
    classes_, n_iter_, converged_
    """

    _multilabel: bool = False

    @classmethod
    def from_weights(
        cls,
        thetas: Any,
        classes: Any = None,
        *,
        activation: str = "logistic",
        out_activation: str = "logistic",
        **parameters: Any,
    ) -> Self:
        """The network with the course's matrices `[Theta1, Theta2, ...]`.

        Each has a row for each unit, with the bias first. `classes` names the outputs in their
        order (by default 0, 1, ...). The last layer is the course's sigmoids, or "softmax".
        """
        thetas = course_matrices(thetas)
        outputs = len(thetas[-1])
        classes = np.arange(max(outputs, 2)) if classes is None else np.array(classes)
        if classes.shape != (max(outputs, 2),) or len(np.unique(classes)) != len(classes):
            raise InputError(f"classes must hold {max(outputs, 2)} different labels.")
        if out_activation != "logistic" and (out_activation != "softmax" or outputs == 1):
            raise InputError(
                "out_activation must be 'logistic' or, for several outputs, 'softmax'."
            )
        sizes = tuple(map(len, thetas[:-1]))
        model = cls(sizes, activation, **{"standardize": False, **parameters})
        adopt(model, thetas, out_activation)
        model.classes_ = classes
        return model

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        first = not self._continues()
        self._train(self._labelled_rows(X, y, sample_weight, first=first), first=first)
        return self

    @available_if(descends)
    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch over these rows. Give all `classes` in the first call."""
        first = "coefs_" not in vars(self)
        rows = self._labelled_rows(X, y, sample_weight, first=first, classes=classes)
        self._train(rows, first=first, once=True)
        return self

    def predict(self, X: Any) -> Array:
        picked = self._predict(X, self._pick)
        return picked if self._multilabel else self.classes_.take(picked)

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability. A sigmoid for each class is scaled so that they sum to 1."""

        def probabilities(scores: Array) -> Array:
            if self._multilabel:
                return np.exp(log_expit(scores)).T
            odds = self._log_odds(scores)
            odds -= odds.max(axis=0)
            np.exp(odds, out=odds)
            odds /= odds.sum(axis=0)
            return odds.T

        return self._predict(X, probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        scores = self._predict(X, np.transpose).T
        return (log_expit(scores) if self._multilabel else log_softmax(self._log_odds(scores), 0)).T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _log_odds(self, scores: Array) -> Array:
        """Each class's log probability, up to a constant."""
        if len(scores) == 1:
            return np.concatenate((np.zeros_like(scores), scores))
        return scores if self.out_activation_ == "softmax" else log_expit(scores)

    def _pick(self, scores: Array) -> Array:
        if self._multilabel:
            return (scores.T > 0).astype(np.intp)
        return (scores[0] > 0).astype(np.intp) if len(scores) == 1 else scores.argmax(axis=0)

    def _labelled_rows(
        self, X: Any, y: Any, sample_weight: Any, *, first: bool, classes: Any = None
    ) -> MemoryRows:
        if y is not None and not scipy.sparse.issparse(y):
            y = np.asarray(y)
        several = y is not None and y.ndim == 2 and y.shape[1] > 1
        if first:
            self._multilabel = several
        if not several and not self._multilabel:
            rows = self._classification_rows(
                X, y, sample_weight, first=first, classes=classes
            ).held()
            if first:
                count = len(self.classes_)
                self.n_outputs_ = 1 if count == 2 else count
                self.out_activation_ = "logistic" if count == 2 else "softmax"
            return rows
        matrix = self._matrix(X, first=first)
        y = as_finite(as_target(y, matrix.shape[0], several=True), "y")
        require_rows((y == 0) | (y == 1), y, "A y with several columns must hold only 0 and 1")
        if first:
            self.n_outputs_, self.out_activation_ = y.shape[1], "logistic"
            self.classes_ = np.arange(y.shape[1])
        elif y.shape[1:] != (self.n_outputs_,) or self.out_activation_ != "logistic":
            raise InputError(f"y has shape {y.shape}, unlike the y that the network was fitted on.")
        return self._rows(matrix, y=y, weight=as_weights(sample_weight, len(y))).held()

    def _targets(self, y: Array) -> Array:
        return y.reshape(len(y), -1).astype(np.float64)

    def _validation_score(self, scores: Array, targets: Array, weight: Array | None) -> float:
        if targets.shape[1] > 1:
            return float(np.average(((scores.T > 0) == targets).all(axis=1), weights=weight))
        return float(np.average(self._pick(scores) == targets[:, 0], weights=weight))

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("classes_", (max(self.n_outputs_, 2),), kind="biufOSUMm")
        if self.out_activation_ not in ("logistic", "softmax")[: self.n_outputs_]:
            raise InputError("MLPClassifier.out_activation_ does not suit its classes")
