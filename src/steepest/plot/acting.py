"""Pictures of planning and of learning by acting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steepest.core import parameters as rule
from steepest.core.arguments import as_real, require
from steepest.core.arrays import Array
from steepest.errors import InputError, suggest
from steepest.models.planning.grids import STEPS
from steepest.plot.canvas import (
    INK,
    add_grid,
    add_legend,
    axes_for,
    count_along,
    further_colours,
    label_axes,
)

_WIDEST_WITH_NUMBERS, _WIDEST_WITH_ARROWS = 12, 50
_WALL = "#8a9099"


def values_on_grid(
    solution: Any,
    shape: tuple[int, int] | None = None,
    *,
    moves: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each cell by its value, with an arrow for its action.

    `solution` is a `Plan` or a tabular `Agent`. Unless its states are labelled `(row, column)`,
    they fill `shape` row by row from the top left. `moves` says which of "up", "right", "down" and
    "left" each action is, unless those are its labels.
    """
    if not hasattr(solution, "policy"):
        raise InputError("values_on_grid takes the result of a planner or of a tabular learner.")
    values, policy = np.atleast_2d(solution.values)[0], np.atleast_2d(solution.policy)[0]
    rows, columns = _cells(getattr(solution, "states", None), shape, len(values))
    steps = _steps(moves, getattr(solution, "actions", None), policy.max() + 1)
    acts = np.ones(len(values), bool) if solution.terminal is None else ~solution.terminal
    grid = np.full((rows.max() + 1, columns.max() + 1), np.nan)
    grid[rows, columns] = values
    ax = axes_for(ax)
    image = ax.imshow(grid, cmap=colormaps["YlGnBu"].with_extremes(bad=_WALL))
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="value")
    inks = np.where(image.norm(values) > 0.55, "white", INK)
    numbered = max(grid.shape) <= _WIDEST_WITH_NUMBERS
    for state in range(len(values) if numbered else 0):
        words = f"{values[state]:.3g}"
        if acts[state] and steps is None:
            words = f"action {policy[state]}\n{words}"
        below = 0.27 if acts[state] and steps is not None else 0
        style = {"color": inks[state], "fontsize": min(11, 60 / max(grid.shape) + 1)}
        ax.text(columns[state], rows[state] + below, words, ha="center", va="center", **style)
    if steps is not None and acts.any() and max(grid.shape) <= _WIDEST_WITH_ARROWS:
        down, across = (0.36 if numbered else 0.7) * steps[policy[acts]].T
        style = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "xy", "pivot": "middle"}
        style |= {"color": list(inks[acts]), "width": 0.035 if numbered else 0.08}
        ax.quiver(columns[acts], rows[acts] - 0.12 * numbered, across, down, **style)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label_axes(ax, "column", "row")
    return ax


def reward_by_episode(agents: Any, *, window: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw each episode's total reward, and the mean of the last `window`, as learning went on.

    It takes an agent, a list of rewards, or a dict from labels to either.
    """
    named = agents if isinstance(agents, Mapping) else {None: agents}
    curves = [as_real(getattr(a, "episode_rewards", a), "rewards") for a in named.values()]
    if not curves or any(curve.ndim != 1 or not len(curve) for curve in curves):
        raise InputError("reward_by_episode needs an agent, or one reward for each episode.")
    require("window", window, rule.NONE | rule.COUNT)
    ax = axes_for(ax)
    entries, palette = [], further_colours(ax, len(curves))
    for name, rewards, colour in zip(named, curves, palette, strict=True):
        episodes, totals = np.arange(1, len(rewards) + 1), np.r_[0, rewards.cumsum()]
        since = np.maximum(0, episodes - (window or max(1, len(rewards) // 25)))
        ax.scatter(episodes, rewards, 6, color=colour, alpha=0.25, linewidths=0, rasterized=True)
        means = (totals[episodes] - totals[since]) / (episodes - since)
        entries.append((ax.plot(episodes, means, color=colour, linewidth=1.8)[0], name))
    count_along(ax.xaxis)
    add_grid(ax, "y")
    label_axes(ax, "episode", "total reward")
    if isinstance(agents, Mapping):
        add_legend(ax, entries)
    return ax


def _cells(states: list[Any] | None, shape: Any, count: int) -> tuple[Array, ...]:
    if shape is not None:
        if np.shape(shape) != (2,) or min(shape) < 1 or np.prod(shape) != count:
            raise InputError(f"shape must be rows and columns for {count} states, not {shape!r}.")
        return np.divmod(np.arange(count), shape[1])
    if states and all(isinstance(state, tuple) and len(state) == 2 for state in states):
        cells = np.array(states)
        if cells.dtype.kind in "iu" and cells.min() >= 0:
            return tuple(cells.T)
    raise InputError("The states are not labelled (row, column): give the grid's shape.")


def _steps(moves: Any, labels: Any, n_actions: int) -> Array | None:
    if moves is None:
        if not (isinstance(labels, list) and set(labels) <= set(STEPS)):
            return None
        moves = labels
    for move in moves:
        if move not in STEPS:
            raise InputError(
                f"A move is one of {list(STEPS)}, not {move!r}.{suggest(str(move), STEPS)}"
            )
    if len(moves) < n_actions:
        raise InputError(f"moves names {len(moves)} actions, but the policy uses {n_actions}.")
    return np.array([STEPS[move] for move in moves])
