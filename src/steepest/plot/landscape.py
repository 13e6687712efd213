"""A linear model's cost over two parameters, with the path that its solver took."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import MaxNLocator

from steepest.core.arrays import Array
from steepest.models.linear.cost_slice import CostSlice
from steepest.plot.canvas import FAINT, INK, RED, add_legend, axes_for, label_axes
from steepest.plot.models import innermost

_LEVELS = 12
_MOST_STEPS_MARKED = 30


def cost_contours(
    model: Any, X: Any, y: Any, *, parameters: Any = None, ax: Axes | None = None, **per_row: Any
) -> Axes:
    """Draw the contours of the cost J on these rows, and the solver's path across them.

    `parameters` picks two by name or number, where 0 is "intercept". The others keep their fitted
    values. Pass any `sample_weight`, `offset` or `exposure` that `fit` was given.
    """
    cost = CostSlice(*innermost(model, X), y, parameters, **per_row)
    first, second, heights = cost.grid()
    ax, levels = axes_for(ax), _levels(heights)
    shown = np.nan_to_num(heights, nan=levels[-1]).clip(levels[0], levels[-1])
    shades = colormaps["Blues"](np.linspace(0.5, 0.02, len(levels) - 1))
    ax.contourf(first, second, shown, levels, colors=shades)
    lines = ax.contour(first, second, shown, levels[1:-1], colors="#3c6e9c", linewidths=0.6)
    ax.clabel(
        lines, levels[2:-1:2], fmt=lambda level: f"{level:.6g}", fontsize="x-small", colors=INK
    )
    label_axes(ax, *cost.names)
    add_legend(ax, _draw_path(ax, cost.path, cost.is_whole), banner=True)
    return ax


def cost_surface(
    model: Any, X: Any, y: Any, *, parameters: Any = None, ax: Axes | None = None, **per_row: Any
) -> Axes:
    """Draw the cost J as a surface, with the solver's path on it. See `cost_contours`.

    Given axes must have `projection="3d"`.
    """
    cost = CostSlice(*innermost(model, X), y, parameters, **per_row)
    first, second, heights = cost.grid()
    solid = axes_for(ax, solid=True)
    shown = np.where(np.isfinite(heights), heights, np.nan)
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.75, 0.25, 256)))
    bands = np.unique(np.nanquantile(shown, np.linspace(0, 1, 200)))
    solid.computed_zorder = False  # Or the surface would hide the path that lies on it
    solid.plot_surface(
        *(first, second, shown),
        cmap=shades,
        norm=BoundaryNorm(bands, shades.N) if len(bands) > 1 else None,
        rcount=40,
        ccount=40,
        edgecolor=(1, 1, 1, 0.45),
        linewidth=0.25,
    )
    # Look along the valley, so that its walls hide nothing
    rising = heights[0, 0] + heights[-1, -1] > heights[0, -1] + heights[-1, 0]
    solid.view_init(elev=30, azim=-58 if rising else -122)
    for axis in (solid.xaxis, solid.yaxis, solid.zaxis):
        axis.set_pane_color(FAINT, 0.35)
        axis.set_major_locator(MaxNLocator(5))
        axis.set_tick_params(labelsize="small")
    solid.grid(False)
    label_axes(solid, *cost.names, "cost J")
    add_legend(solid, _draw_path(solid, _with_heights(cost), cost.is_whole))
    return solid


def _levels(heights: Array) -> Array:
    """Round values that crowd towards the bottom, from the lowest cost to the highest."""
    finite = heights[np.isfinite(heights)]
    low, high = finite.min(), finite.max()
    rises = np.quantile(finite, np.linspace(0.06, 0.95, _LEVELS) ** 2) - low
    rises = rises[rises > 0]
    steps = 10.0 ** np.floor(np.log10(rises / 3))
    inner = np.unique(np.round((low + rises) / steps) * steps)
    return np.r_[low, inner[(inner > low) & (inner < high)], high if high > low else low + 1]


def _with_heights(cost: CostSlice) -> Array:
    path = cost.path
    if len(path) > 500:  # The first steps are the long ones
        path = path[np.unique(np.geomspace(1, len(path), 500).round().astype(int)) - 1]
    return np.column_stack((path, cost(path)))


def _draw_path(ax: Any, path: Array, is_whole: bool) -> list[tuple[Any, str]]:
    entries = []
    if len(path) > 1:
        marker = "o" if len(path) <= _MOST_STEPS_MARKED else None
        (line,) = ax.plot(
            *path.T, color=RED, linewidth=1.6, marker=marker, markersize=3.5, zorder=4
        )
        (start,) = ax.plot(*path[:1].T, "o", color=INK, markerfacecolor="white", zorder=5)
        entries = [(start, "start"), (line, "descent" if is_whole else "descent, projected")]
    (end,) = ax.plot(*path[-1:].T, "*", color=INK, markersize=11, markeredgewidth=0, zorder=5)
    return [*entries, (end, "fitted")]
