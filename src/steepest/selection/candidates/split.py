"""Training rows and held-out rows, encoded once for every model that is fitted on them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from steepest.selection.predictor import Member, Predictor, Scale
from steepest.selection.problem import Problem, take
from steepest.tables.encoding.encoder import Encoder, Matrix
from steepest.tables.encoding.forms import EncodedRows, Form


class Split:
    """Everything here but `test` and `exposure` comes from the training rows alone."""

    def __init__(
        self,
        problem: Problem,
        train: np.ndarray,
        test: np.ndarray | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        test = train[:0] if test is None else test
        self.task, self.average = problem.task, Predictor.of_average(problem, train, encoder)
        self.room = problem.room
        encoder, features = self.average.encoder, problem.features
        self._matrices = [cache(partial(encoder.encode, features, rows)) for rows in (train, test)]
        self.train = EncodedRows(encoder, features, train, self._matrices[0])
        self.test = EncodedRows(encoder, features, test, self._matrices[1])
        self.exposure = take(problem.exposure, test)
        self.y, weights = problem.rates(train), problem.fit_weights(train)
        self.weights = None if weights is None else weights / weights.mean()
        self.classes = np.empty(0, np.int64)
        if self.task == "classification":
            seen = self.average.average > 0
            self.classes, self.y = np.flatnonzero(seen), (seen.cumsum() - 1)[self.y]
        else:
            self.y = self.y.astype(np.float64, copy=False)
        self.can_learn = bool(encoder.width and self.y.min() < self.y.max())

    @property
    def n_rows(self) -> int:
        """How many a model learns from."""
        return self.average.rows

    def fit(self, estimator: Any, X: Matrix, y: np.ndarray, form: Form, scale: Scale) -> Any:
        """Fit a pass-based estimator. `X` and `y` are the training rows in this form and scale."""
        return estimator.fit(X, y, self.weights)

    def tester(self, form: Form) -> Callable[[Member], np.ndarray | None]:
        """A call that gives the estimate of a member of this form for the held-out rows, if any."""
        if not len(self.test.rows):
            return lambda member: None
        X = form.matrix(self.test)
        return lambda member: member.estimate(X)

    def forget_matrices(self) -> None:
        for matrix in self._matrices:
            matrix.cache_clear()

    def standard_target(self, *, log: bool) -> tuple[np.ndarray, Scale]:
        """The target or its logarithm with mean 0 and deviation 1, and the way back."""
        y = np.log(self.y) if log else self.y
        centre = float(np.average(y, weights=self.weights))
        spread = float(np.sqrt(np.average((y - centre) ** 2, weights=self.weights))) or 1.0
        scale = Scale(centre, spread, log)
        return scale.apply(self.y), scale
