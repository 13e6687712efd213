"""Networks made from the course's matrices, which have a row for each unit with its bias first."""

from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.models.neural.base import MultilayerPerceptron
from steepest.models.neural.scaling import Scaling


def course_matrices(thetas: Any) -> list[Array]:
    """The course's weight matrices as float64, if each leads to the next."""
    matrices = [np.array(theta, np.float64) for theta in thetas]
    if not matrices:
        raise InputError("A network needs at least one matrix of weights.")
    for number, theta in enumerate(matrices, 1):
        if theta.ndim != 2 or not theta[:, 1:].size or not np.isfinite(theta).all():
            raise InputError(f"Theta{number} must be a matrix of finite numbers, a row a unit.")
        if number > 1 and theta.shape[1] != len(matrices[number - 2]) + 1:
            raise InputError(
                f"Theta{number} has {theta.shape[1]} columns, but needs one for the bias and one "
                f"for each of the {len(matrices[number - 2])} rows of Theta{number - 1}."
            )
    return matrices


def adopt(model: MultilayerPerceptron, thetas: list[Array], out_activation: str) -> None:
    """Make a new model the fitted network with these matrices."""
    model._check_parameters()
    model.coefs_ = [np.ascontiguousarray(theta[:, 1:].T) for theta in thetas]
    model.intercepts_ = [theta[:, 0].copy() for theta in thetas]
    model.n_features_in_, model.n_outputs_ = len(model.coefs_[0]), len(thetas[-1])
    model.n_layers_, model.out_activation_ = len(thetas) + 1, out_activation
    model.loss_curve_, model.t_, model.n_iter_, model.converged_ = [], 0, 0, False
    model._scaling = Scaling.none(model.n_features_in_, model.n_outputs_)
    model._in_float32 = False
