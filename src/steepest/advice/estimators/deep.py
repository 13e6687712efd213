"""Advice for deep networks. Each fit takes seconds, so there are few folds and few doses."""

import itertools
from typing import Any

from steepest.advice.estimators.examples import steps_of
from steepest.advice.estimators.knobs import Knob
from steepest.advice.estimators.remedies import Remedies
from steepest.advice.subject import Remedy
from steepest.models.deep.base import DeepEstimator
from steepest.selection.folds import Fold, folds_holding

_ENOUGH_HELD_OUT = 100
_MOST_FOLDS = 3


def is_deep(estimator: Any) -> bool:
    return any(isinstance(step, DeepEstimator) for step in steps_of(estimator)[-1:])


def few_folds(folds: list[Fold]) -> list[Fold]:
    return folds[: min(_MOST_FOLDS, folds_holding(_ENOUGH_HELD_OUT, folds))]


class DeepRemedies(Remedies):
    """Each dose is a long step, and goes at least as far as the default."""

    def all(self) -> list[Remedy]:
        model, usual, penalty = self._fitted, type(self._fitted)(), self.penalty
        assert penalty is not None
        path, alpha, width = penalty.key.removesuffix("alpha"), model.alpha, model.width
        lighter = [float(f"{min(alpha / 10, usual.alpha):.2g}")] if alpha else []
        heavier = [float(f"{max(alpha * 10, usual.alpha):.2g}")]
        less, more = (self._settings(penalty, values) for values in (lighter, heavier))
        if hasattr(model, "augment"):
            knob = Knob(f"{path}augment", model.augment, [], [])
            switched = self._settings(knob, [not model.augment])
            if model.augment:
                less = itertools.chain(less, switched)
            else:
                more = itertools.chain(more, switched)
        narrower = [width // 2] if width > 1 else []
        size = Knob(f"{path}width", width, [max(2 * width, usual.width)], narrower)
        longer = [] if model.converged_ else [max(4 * model.max_iter, usual.max_iter)]
        return [
            Remedy("less regularisation", less, gradual=False),
            Remedy("more regularisation", more, gradual=False),
            *self._turned(size, "larger model", "smaller model"),
            *self._turned(Knob(f"{path}max_iter", None, longer, []), "more iterations", ""),
        ]
