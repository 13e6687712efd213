"""A trajectory: its states over time, or its path in the plane of two of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steepest.core import frames
from steepest.core import parameters as rule
from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.errors import InputError, suggest
from steepest.models.control import matrices
from steepest.plot.canvas import (
    add_grid,
    add_legend,
    axes_for,
    colours,
    label_axes,
)

_STYLES = ("-", "--", ":", "-.")


def trajectory(
    states: Any,
    *,
    columns: Sequence[int | str] | None = None,
    plane: Sequence[int | str] | None = None,
    names: Sequence[str] | None = None,
    dt: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw states against time or, with `plane=(i, j)`, the path that two of them trace.

    `states` has a row for each step. It may also be `ilqr`'s plan, a Kalman filter's estimates
    (drawn over time with a band of two standard deviations), or a dict from labels to any of these.
    `columns` picks the states to draw over time, by position or by name, and `dt` is the length of
    a step. A path starts at a ring and ends at a dot.
    """
    require("dt", dt, rule.NONE | rule.POSITIVE)
    named = states if isinstance(states, Mapping) else {None: states}
    runs = [_values(run) for run in named.values()]
    if not runs or not all(values.size for values, _ in runs):
        raise InputError("trajectory needs at least one step to draw.")
    width = min(values.shape[1] for values, _ in runs)
    if names is None:
        frame = frames.as_frame(next(iter(named.values())))
        names = None if frame is None else frames.column_names(frame)
    names = [f"state {k}" for k in range(width)] if names is None else list(names)
    if len(names) < width:
        raise InputError(f"names has {len(names)} entries, but there are {width} states.")
    if plane is not None and (np.ndim(plane) != 1 or len(plane) != 2 or columns is not None):
        raise InputError("plane must be two states, such as (0, 1), and goes without columns.")
    wanted = plane if plane is not None else range(width) if columns is None else columns
    chosen = [_position(column, names[:width]) for column in np.array(wanted, object, ndmin=1)]
    ax = axes_for(ax)
    if plane is None:
        entries = _over_time(ax, dict(zip(named, runs, strict=True)), chosen, names, dt or 1)
        label_axes(ax, "time" if dt else "step", names[chosen[0]] if len(chosen) == 1 else "")
    else:
        paths = zip(named, runs, colours(len(runs)), strict=True)
        entries = [(_path(ax, run[0][:, chosen], colour), name) for name, run, colour in paths]
        label_axes(ax, *(names[k] for k in chosen))
    add_grid(ax, "both")
    if len(entries) > 1 or isinstance(states, Mapping):
        add_legend(ax, entries)
    return ax


def _values(run: Any) -> tuple[Array, Array | None]:
    """The states, and their standard deviations if they are estimates."""
    if frames.as_frame(run) is None:
        run = getattr(run, "states", run)
        if hasattr(run, "deviations"):
            return run.means, run.deviations
    return matrices.series(run, "states", None, gaps=True), None


def _position(column: Any, names: list[str]) -> int:
    if isinstance(column, str) and column in names:
        return names.index(column)
    if isinstance(column, int | np.integer) and -len(names) <= column < len(names):
        return int(column) % len(names)
    hint = suggest(column, map(str, names)) if isinstance(column, str) else ""
    raise InputError(f"There is no state {column!r} among the {len(names)} given.{hint}")


def _over_time(
    ax: Axes, runs: dict[Any, Any], chosen: list[int], names: list[str], dt: float
) -> list[Any]:
    """Colour tells the states apart, or the runs if there is one state."""
    several = len(chosen) > 1
    palette, entries, bands = colours(len(chosen) if several else len(runs)), [], []
    for number, (label, (values, deviations)) in enumerate(runs.items()):
        times = dt * np.arange(len(values))
        for place, k in enumerate(chosen):
            colour = palette[place if several else number]
            style = _STYLES[number % len(_STYLES)] if several else "-"
            # A reading between two gaps has no line to lie on
            gaps = np.isnan(np.pad(values[:, k], 1, constant_values=np.nan))
            alone = np.flatnonzero(gaps[:-2] & gaps[2:] & ~gaps[1:-1]).tolist()
            marks: dict[str, Any] = {"marker": ".", "markevery": alone} if alone else {}
            (line,) = ax.plot(times, values[:, k], style, color=colour, linewidth=1.5, **marks)
            words = [names[k]] * several + [label] * (label is not None)
            entries.append((line, ", ".join(map(str, words))))
            if deviations is not None:
                bands.append((times, values[:, k], 2 * deviations[:, k], colour))
    # The band of a state that is still unknown would flatten all else
    low, high = ax.get_ylim()
    for times, middle, half, colour in bands:
        half = np.minimum(half, max(10 * np.median(half), high - low))
        ax.fill_between(times, middle - half, middle + half, color=colour, alpha=0.2, linewidth=0)
    return entries


def _path(ax: Axes, points: Array, colour: Any) -> Any:
    (line,) = ax.plot(*points.T, color=colour, linewidth=1.5)
    known = points[~np.isnan(points).any(axis=1)]
    x, y = known.T
    ax.scatter(x[:1], y[:1], s=55, facecolor="white", edgecolor=colour, linewidth=1.5, zorder=3)
    ax.scatter(x[-1:], y[-1:], s=45, color=colour, edgecolor="white", zorder=4)
    return line
