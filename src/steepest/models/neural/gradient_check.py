"""The course's check of a gradient against finite differences."""

import math
from typing import Any

import numpy as np
from sklearn.base import clone

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.solvers.result import Evaluate
from steepest.errors import InputError
from steepest.models.neural.base import MultilayerPerceptron


def check_gradient(
    subject: Any, *data: Any, step: float = 1e-5, most: int = 200, random_state: Any = None
) -> float:
    """How far a gradient is from `(J(theta + step) - J(theta - step)) / (2 step)`.

    The result is `norm(numerical - claimed) / (norm(numerical) + norm(claimed))`: below 1e-7 for
    a right gradient of a smooth cost, and seldom below 1e-3 for a wrong one. There are three forms:

    - `check_gradient(network, X, y)` checks backpropagation, at a fitted network's weights or at
      the first weights of one that is not fitted. A fourth argument is `sample_weight`.
    - `check_gradient(cost_and_gradient, theta)` checks a function that returns both.
    - `check_gradient(cost, gradient, theta)` checks a pair of functions.

    Where there are over `most` parameters, that many are picked at random, from every layer.
    A difference that disagrees is taken again with shorter steps, in case it crossed a kink.
    """
    if not rule.POSITIVE.accepts(step) or not rule.COUNT.accepts(most):
        raise InputError("step must be a positive number, and most a positive whole number.")
    if isinstance(subject, MultilayerPerceptron) and len(data) in (2, 3):
        evaluate, point, groups = _of_network(subject, *data)
    elif callable(subject) and (len(data) == 1 or (len(data) == 2 and callable(data[0]))):
        evaluate, point, groups = _of_functions(subject, *data)
    else:
        raise InputError(
            "check_gradient takes (network, X, y), (cost_and_gradient, theta) or "
            "(cost, gradient, theta)."
        )
    if sum(map(len, groups)) > most:
        random, each = rule.generator(random_state), max(most // len(groups), 1)
        groups = [random.choice(group, min(each, len(group)), replace=False) for group in groups]
    checked = np.concatenate(groups)

    claimed = evaluate(point)[1]

    def slope(place: int) -> float:
        found: list[float] = []
        for length in (step, step / 30, step / 900):  # A step across a kink is tried again shorter
            nudge = np.zeros(len(point))
            nudge[place] = length
            found.append((evaluate(point + nudge)[0] - evaluate(point - nudge)[0]) / (2 * length))
            if math.isclose(found[-1], claimed[place], rel_tol=1e-7, abs_tol=1e-10):
                break
        return min(found, key=lambda value: abs(value - claimed[place]))

    numerical = np.array([slope(place) for place in checked])
    claimed = claimed[checked]
    size = np.linalg.norm(numerical) + np.linalg.norm(claimed)
    if not np.isfinite(size):
        raise InputError("The cost or its gradient is not finite near theta.")
    return float(np.linalg.norm(numerical - claimed) / size) if size else 0.0


def _of_network(
    model: MultilayerPerceptron, X: Any, y: Any, sample_weight: Any = None
) -> tuple[Evaluate, Array, list[Array]]:
    """The cost, the weights, and the places in them of each layer's weights and of its biases."""
    if not model.__sklearn_is_fitted__():
        model = clone(model)
        model._check_parameters()
        rows = model._labelled_rows(X, y, sample_weight, first=True)
        network = model._start(rows, rule.generator(model.random_state), settled=False)
        model.__dict__.update(model._scaling.from_standard(network.layers))
    passes = model._exact_passes(X, y, sample_weight)
    layout = passes.network.layout
    places = layout.layers(np.arange(layout.size))
    groups = [part.ravel() for layer in places for part in (layer[:-1], layer[-1])]
    return passes.cost_function(model.alpha), passes.network.weights.copy(), groups


def _of_functions(cost: Any, *rest: Any) -> tuple[Evaluate, Array, list[Array]]:
    theta = np.array(rest[-1], np.float64)

    def evaluate(point: Array) -> tuple[float, Array]:
        found = cost(point.reshape(theta.shape).copy())
        if len(rest) == 2:
            found = (found, rest[0](point.reshape(theta.shape).copy()))
        if not isinstance(found, tuple | list) or len(found) != 2:
            raise InputError("The function must return the cost and the gradient.")
        if np.size(found[0]) != 1 or np.size(found[1]) != theta.size:
            raise InputError(
                f"The cost must be one number and the gradient {theta.size}, as in theta; they are "
                f"{np.size(found[0])} and {np.size(found[1])}."
            )
        return float(np.ravel(found[0])[0]), np.ravel(found[1])

    return evaluate, theta.ravel(), [np.arange(theta.size)]
