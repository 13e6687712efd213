"""Pairs of sequences, put so that the experiments can treat them as a classification.

A row's class is 0 if its target is the commonest one that recurs, else 1. A prediction puts what it
gives the right target on the row's class, and the rest on a third class that is never right.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steepest.advice.estimators.examples import Examples, require_enough_rows, steps_of
from steepest.core.inputs import as_weights
from steepest.errors import InputError
from steepest.models.deep.seq2seq import Seq2Seq
from steepest.models.deep.tokens import Tokens, as_pairs
from steepest.selection.problem import Problem

_METRICS = ("accuracy", "log_loss")
_FEWEST_EXACT = 0.1  # Below this share, exact matches are too rare to compare models by


def writes_sequences(estimator: Any) -> bool:
    return any(isinstance(step, Seq2Seq) for step in steps_of(estimator)[-1:])


@dataclass(frozen=True)
class _PairProblem(Problem):
    guess: np.ndarray = field(kw_only=True)  # The prediction that ignores the source

    def average(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.guess


class PairExamples(Examples):
    """The metric "accuracy" is the share of exact matches, and "log_loss" is a mean over tokens."""

    problem: _PairProblem

    @property
    def task(self) -> str:
        return "sequence to sequence"

    def _read(self, X: Any, y: Any, weight: Any, metric: str | None) -> None:
        if not (metric is None or (isinstance(metric, str) and metric in _METRICS)):
            raise InputError(f"Seq2Seq's metric is 'accuracy' or 'log_loss', and not {metric!r}.")
        self.X, targets = as_pairs(X, y)
        require_enough_rows(len(targets))
        counts = Counter(map(tuple, targets))
        if len(counts) == 1:
            raise InputError("y is the same in every row: there is nothing to learn.")
        self.y, self.classes = np.fromiter(targets, object), np.empty(0)
        commonest, most = counts.most_common(1)[0]
        answers = np.array([most == 1 or tuple(target) != commonest for target in targets], np.intp)
        repeats = np.array([counts[tuple(target)] for target in targets])
        guess = np.array([most, repeats[answers == 1].mean(), 0]) / len(targets)
        weights = as_weights(weight, len(targets))
        self.problem = _PairProblem("classification", {}, answers, 3, weights, guess=guess)
        self.metric, self.probabilities = "accuracy", False
        if metric == "log_loss":
            self._judge_by_tokens()

    def reconsider_metric(self, y: np.ndarray, predicted: np.ndarray) -> bool:
        if (predicted.argmax(axis=1) == y).mean() >= _FEWEST_EXACT:
            return False
        self._judge_by_tokens()
        return True

    def _judge_by_tokens(self) -> None:
        chance = _chance_by_frequency(self.y.tolist())
        self.problem = replace(self.problem, guess=np.array([chance, chance, 1 - chance]))
        self.metric, self.probabilities = "log_loss", True

    def _predict(self, model: Any, X: Any, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        targets = self.y[rows].tolist()
        if self.metric == "accuracy":
            right = np.array([a == b for a, b in zip(model.predict(X), targets, strict=True)])
        else:
            right = np.exp(model.log_probability(X, targets) / [len(t) + 1 for t in targets])
        chances = np.zeros((len(rows), 3))
        chances[np.arange(len(rows)), self.problem.y[rows]], chances[:, 2] = right, 1.0 - right
        return chances


def _chance_by_frequency(targets: list[Tokens]) -> float:
    """The geometric mean of a token's chance, if each is guessed by how common it is in its place.

    Targets often share a form, such as a date's, which a model learns with no look at the source.
    """
    ended = [list(enumerate([*target, None])) for target in targets]
    counts = Counter(placed for target in ended for placed in target)
    totals = Counter(place for target in ended for place, _ in target)
    anywhere = Counter(token for target in ended for _, token in target)
    everything = anywhere.total()

    def chance(place: int, token: Any) -> float:  # From the other rows, which may end before it
        return (counts[place, token] - 1 + anywhere[token] / everything) / totals[place]

    logs = [np.log([chance(*placed) for placed in target]).mean() for target in ended]
    return float(np.exp(np.mean(logs)))
