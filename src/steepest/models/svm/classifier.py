"""The kernel support vector classifier."""

import itertools
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.estimator import fitting
from steepest.errors import InputError
from steepest.models.svm.dual import Dual, Solution
from steepest.models.svm.expansion import pairs_of
from steepest.models.svm.machine import KernelMachine
from steepest.models.svm.probability import coupled, led_by, platt_slope
from steepest.models.svm.trainer import Problem, Trainer

_FOLDS = 5


def _has_probabilities(model: "SVC") -> bool:
    if not model.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVC(ClassifierMixin, KernelMachine):
    """Minimise `C * sum(weight * hinge loss) + |w| ** 2 / 2` in the space of a kernel.

    With more than two classes, one machine is fitted to each pair, and they vote.

    Parameters
    ----------
    C : float
        The price of a row inside the margin. `numpy.inf` asks for a hard margin.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable
        A function takes two matrices and returns the value for each pair of rows.
    degree, gamma, coef0
        "rbf" is `exp(-gamma * |x - z| ** 2)`, so gamma is the course's `1 / (2 * sigma ** 2)`.
        "poly" is `(gamma * x @ z + coef0) ** degree`. For "rbf", gamma="scale" is one over the sum
        of the columns' variances.
    probability : bool
        Calibrate `predict_proba` on five folds. Its likeliest class is always that of `predict`.
    tol : float
        The largest breach of the KKT conditions that is left.
    cache_size : float
        Megabytes of kernel values to keep.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    max_iter : int
        The most solver steps for each machine. -1 sets no limit, and refuses fits of hours.
    decision_function_shape : {"ovr", "ovo"}
        With more than two classes: a score for each class, or the value of each machine.
    break_ties : bool
        Settle tied votes by the decision values, not by the order of the classes.
    shrinking, random_state, verbose
        Set aside settled rows; the seed of the folds; accepted for scikit-learn's sake.

    Attributes
    ----------
    support_, support_vectors_, n_support_
        The support vectors' row numbers and rows, sorted by class, and how many each class has.
    dual_coef_, intercept_, coef_
        As in scikit-learn. `coef_` needs a linear kernel.
    margin_
        `1 / |w|` for each machine.
    n_iter_, converged_
        The steps of each machine, and whether all reached `tol`.
    """

    _alternative = "LinearSVC (after sklearn's Nystroem, for a curved boundary), MLPClassifier"
    _rules: ClassVar = KernelMachine._rules | {
        "probability": rule.FLAG,
        "class_weight": rule.CLASS_WEIGHT,
        "decision_function_shape": rule.one_of("ovr", "ovo"),
        "break_ties": rule.FLAG,
        "random_state": rule.SEED,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._classification_rows(X, y, sample_weight).held()
        batch = rows.gather()
        codes, weight = batch.y, batch.weight
        classes, counts = len(self.classes_), np.bincount(codes).astype(np.float64)
        repeats = 1 + self.probability * (_FOLDS - 1) ** 2 / _FOLDS
        squares = counts.sum() ** 2 + (classes - 2) * counts @ counts
        self._refuse_if_too_long(rows, repeats * squares, repeats * classes * (classes - 1) / 2)
        trainer = self._trainer(rows, sample_weight)
        pairs = list(itertools.combinations(range(classes), 2))
        members = [np.flatnonzero(codes == code) for code in range(classes)]

        def problem(number: int) -> Problem:
            first, second = pairs[number]
            index = np.sort(np.concatenate((members[first], members[second])))
            positive = codes[index] == (second if classes == 2 else first)
            return index, Dual.classifying(
                positive, self.C, None if weight is None else weight[index]
            )

        solutions = trainer.solve_all(problem, len(pairs))
        coef = np.zeros((classes - 1, len(codes)))
        for number, ((first, second), solution) in enumerate(zip(pairs, solutions, strict=True)):
            index = problem(number)[0]
            coef[np.where(codes[index] == first, second - 1, first), index] = solution.beta
        support = np.flatnonzero(coef.any(axis=0))
        support = support[np.argsort(codes[support], kind="stable")]
        self.dual_coef_ = coef[:, support]
        self.n_support_ = np.bincount(codes[support], minlength=classes).astype(np.int32)
        self.n_iter_ = np.array([solution.steps for solution in solutions])
        self.probA_ = self.probB_ = np.empty(0)
        if self.probability:
            self.probA_ = -self._calibrate(trainer, problem, solutions)
            self.probB_ = np.zeros(len(pairs))
        self._finish(trainer, support, solutions)
        return self

    def decision_function(self, X: Any) -> Array:
        """With two classes, a value that is positive for the second and 1 or -1 on the margins."""
        self._require_fitted()
        if len(self.classes_) == 2:
            return self._decide(X, np.ravel)
        by_machine = self.decision_function_shape == "ovo"
        return self._decide(X, np.asarray if by_machine else self._scores)

    def predict(self, X: Any) -> Array:
        self._require_fitted()
        exact = len(self.classes_) > 2 and (self.break_ties or self.probability)
        return self.classes_.take(self._decide(X, self._winners, signs_only=not exact))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        def probabilities(values: Array) -> Array:
            if not len(self.probA_):
                raise InputError("This SVC was fitted with probability=False. Fit it again.")
            return led_by(coupled(-self.probA_ * values, len(self.classes_)), self._winners(values))

        return self._decide(X, probabilities)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        return np.log(self.predict_proba(X).clip(np.finfo(np.float64).tiny))

    def _winners(self, values: Array) -> Array:
        if len(self.classes_) == 2:
            return (values[:, 0] > 0).view(np.int8)
        return self._scores(values, self.break_ties or self.probability).argmax(axis=1)

    def _scores(self, values: Array, break_ties: bool = True) -> Array:
        """Each class's votes, plus less than a third of one that grows with its decision values."""
        classes, size = len(self.classes_), len(values) * len(self.classes_)
        (first, second), starts = pairs_of(classes), np.arange(0, size, classes)[:, None]
        scores = np.bincount((np.where(values > 0, first, second) + starts).ravel(), None, size)
        if break_ties:
            confidence = np.bincount((first + starts).ravel(), values.ravel(), size)
            confidence -= np.bincount((second + starts).ravel(), values.ravel(), size)
            scores = scores + confidence / (3 * (np.abs(confidence) + 1))
        return scores.reshape(-1, classes)

    def _calibrate(
        self, trainer: Trainer, problem: Callable[[int], Problem], solutions: list[Solution]
    ) -> Array:
        """The slope of each machine's sigmoid, from values on rows that were held out."""
        rank = rule.generator(self.random_state).permutation(trainer.X.shape[0])

        def held_out(number: int) -> tuple[Problem, Array]:
            index, dual = problem(number // _FOLDS)
            fold = np.empty(len(index), int)
            fold[np.lexsort((rank[index], dual.target))] = np.arange(len(index)) % _FOLDS
            held = fold == number % _FOLDS
            # A class's only row stays, and is then judged by a machine that has seen it
            lone = np.bincount(dual.target > 0)[(dual.target > 0) * 1] == 1
            return (index[~held | lone], dual.take(~held | lone)), held

        fits = trainer.solve_all(lambda number: held_out(number)[0], _FOLDS * len(solutions))
        slopes = np.empty(len(solutions))
        for machine in range(len(solutions)):
            index, dual = problem(machine)
            values = np.empty(len(index))
            for number in range(_FOLDS * machine, _FOLDS * (machine + 1)):
                (seen, _), held = held_out(number)
                if held.any():
                    values[held] = trainer.decide(fits[number], seen, index[held])
            slopes[machine] = platt_slope(values, dual.target > 0, dual.high - dual.low)
        return slopes

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("classes_", (max(len(self.n_support_), 2),), kind="biufOSUMm")
        self._expect("probA_", (0,), self.intercept_.shape)
