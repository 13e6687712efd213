"""The cost at each step of a fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.plot.canvas import (
    add_grid,
    add_legend,
    axes_for,
    count_along,
    further_colours,
    label_axes,
)
from steepest.plot.models import innermost

_MOST_STEPS_MARKED = 40
_WIDEST_LINEAR_RANGE = 100
# By attribute: the step of its first entry, and what it holds
_LIKELIHOODS = {
    "lower_bounds_": (1, "mean log-likelihood"),
    "loglike_": (1, "log-likelihood"),
    "log_likelihoods_": (0, "log-likelihood"),
}


def cost_by_step(models: Any, *, log: bool | None = None, ax: Axes | None = None) -> Axes:
    """Draw the cost against the step, for a fitted model or a dict from labels to models.

    It takes linear models, networks, perceptrons (their mistakes) and the models fitted by EM
    (their log-likelihood). By default the axis is logarithmic if a cost spans over two decades.
    """
    named = models if isinstance(models, Mapping) else {None: models}
    if not named:
        raise InputError("cost_by_step needs at least one model.")
    curves = [_curve(innermost(model)[0]) for model in named.values()]
    ax = axes_for(ax)
    entries, palette = [], further_colours(ax, len(curves))
    for name, (first, costs, *_), colour in zip(named, curves, palette, strict=True):
        marker = "o" if len(costs) <= _MOST_STEPS_MARKED else None
        steps = first + np.arange(len(costs))
        (line,) = ax.plot(steps, costs, color=colour, marker=marker, markersize=4, linewidth=1.8)
        entries.append((line, name))
    every = np.concatenate([curve[1] for curve in curves])
    if log is None and not any(curve[3].endswith("log-likelihood") for curve in curves):
        log = 0 < _WIDEST_LINEAR_RANGE * every.min() < every.max()
    elif log and every.max() <= 0:
        raise InputError("log=True needs values above zero, and these curves have none.")
    if log:
        ax.set_yscale("log")
    count_along(ax.xaxis)
    add_grid(ax, "y")
    _, _, *words = zip(*curves, strict=True)
    label_axes(ax, *(" or ".join(dict.fromkeys(axis)) for axis in words))
    if isinstance(models, Mapping):
        add_legend(ax, entries)
    return ax


def _curve(model: Any) -> tuple[int, Array, str, str]:
    """The number of the first step, the costs, and the words for a step and for a cost."""
    solver = getattr(model, "solver", None)
    step = "epoch" if solver in ("adam", "sgd", "minibatch") else "step"
    if hasattr(model, "history_"):
        return 0, np.asarray(model.history_.cost), step, "cost J"
    if len(getattr(model, "loss_curve_", ())):
        return int(step == "epoch"), np.asarray(model.loss_curve_), step, "cost J"
    if hasattr(model, "mistakes_"):
        return 1, model.mistakes_, "epoch", "mistakes"
    for record, (first, words) in _LIKELIHOODS.items():
        if len(getattr(model, record, ())):
            return first, np.asarray(getattr(model, record)), step, words
    raise InputError(f"This {type(model).__name__} has no record of its cost at each step.")
