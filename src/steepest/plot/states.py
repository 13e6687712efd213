"""A series, with the hidden state of each step as a band of colour behind it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.dates import ConciseDateFormatter
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from steepest.core import frames
from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.models.sequence.sequences import as_lengths
from steepest.plot.canvas import (
    INK,
    add_legend,
    axes_for,
    banner_columns,
    colours,
    count_along,
    label_axes,
)

_BAND_OPACITY = 0.3
_MOST_BANDS = 2000
_MOST_IN_LEGEND = 20
_MOST_STEPS_MARKED = 60


def decoded_states(
    model: Any,
    X: Any,
    lengths: Any = None,
    *,
    column: int | str = 0,
    time: Any = None,
    names: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one column of X, over the likeliest states of a hidden Markov model.

    `time` has a rising number or date for each row; by default rows are counted. `names` has one
    for each state. Dotted lines part the sequences.
    """
    if not hasattr(model, "decode"):
        raise InputError(f"decoded_states needs an HMM, not a {type(model).__name__}.")
    states, count = model.predict(X, lengths), model.n_components
    values, name = _series(X, column)
    names = [f"state {state}" for state in range(count)] if names is None else list(names)
    if len(names) != count:
        raise InputError(f"The model has {count} states, but there are {len(names)} names.")
    times = np.arange(len(values)) if time is None else _times(time, len(values))
    ax, palette = axes_for(ax), to_rgba_array(colours(count), _BAND_OPACITY)
    cuts = as_lengths(lengths, len(values)).cumsum()[:-1]
    is_symbols = hasattr(model, "emissionprob_")
    ax.plot(
        np.insert(times, cuts, times[cuts]),
        np.insert(values, cuts, np.nan),
        color=INK,
        linewidth=0 if is_symbols else 0.8,
        marker="o" if is_symbols or len(values) <= _MOST_STEPS_MARKED else None,
        markersize=4 if len(values) <= _MOST_STEPS_MARKED else 1.5,
    )
    edges = _edges(np.asarray(ax.convert_xunits(times), float))
    _add_bands(ax, edges, states, palette)
    if len(cuts) <= _MOST_STEPS_MARKED:
        for edge in edges[cuts]:
            ax.axvline(edge, color=INK, linewidth=0.8, linestyle=":")
    ax.set_xlim(edges[0], edges[-1])
    if is_symbols:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    if time is None:
        count_along(ax.xaxis)
    elif times.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    if count <= _MOST_IN_LEGEND:
        low, high = ax.get_ylim()
        lines = -(-count // banner_columns(names))
        ax.set_ylim(low, high + (high - low) * (0.04 + 0.07 * lines))  # Room for the legend
        add_legend(
            ax,
            [(Patch(color=c, linewidth=0), n) for c, n in zip(palette, names, strict=True)],
            banner=True,
        )
    across = "step" if time is None else getattr(time, "name", None) or "time"
    label_axes(ax, across, name or ("symbol" if is_symbols else "value"))
    return ax


def _series(X: Any, column: int | str) -> tuple[Array, str | None]:
    """One column's values, and its name if it has one."""
    frame = frames.as_frame(X.to_frame() if hasattr(X, "to_frame") else X)
    table = np.asarray(X, float).reshape(len(X), -1) if frame is None else frame
    known, width = (None if frame is None else frames.column_names(frame)), table.shape[1]
    place = known.index(column) if known and column in known else column
    if not isinstance(place, int | np.integer) or not -width <= place < width:
        raise InputError(f"X has no column {column!r}: it has {known or width}.")
    if frame is None:
        return table[:, place], f"x{place % width}" if width > 1 else None
    return frames.column_as_numbers(frame[:, int(place)]), known[place] if known else None


def _times(time: Any, n_rows: int) -> Array:
    times = np.asarray(time)
    if times.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows, but the shape of time is {times.shape}.")
    if times.dtype.kind in "US" or isinstance(times[0], str):
        raise InputError("time must hold numbers or dates, not text.")
    if not (rises := times[1:] >= times[:-1]).all():
        raise InputError(f"time must rise, but it does not at row {rises.argmin() + 1}.")
    return times


def _edges(places: Array) -> Array:
    """Where each step's band starts, and where the last one ends."""
    if len(places) == 1:
        return places[0] + np.array([-0.5, 0.5])
    wider = np.r_[2 * places[0] - places[1], places, 2 * places[-1] - places[-2]]
    return (wider[1:] + wider[:-1]) / 2


def _add_bands(ax: Axes, edges: Array, states: Array, palette: Array) -> None:
    firsts = np.r_[0, np.flatnonzero(np.diff(states)) + 1]
    fills = palette[states[firsts]]
    if len(firsts) > _MOST_BANDS:  # They would be thinner than a pixel, so mix their colours
        firsts = np.arange(_MOST_BANDS) * len(states) // _MOST_BANDS
        fills = (
            np.add.reduceat(palette[states], firsts) / np.diff(firsts, append=len(states))[:, None]
        )
    left, right = edges[firsts], edges[np.r_[firsts[1:], len(states)]]
    corners = [[(a, 0), (b, 0), (b, 1), (a, 1)] for a, b in zip(left, right, strict=True)]
    bands = PolyCollection(
        corners,
        facecolors=fills.clip(0, 1),
        linewidths=0,
        antialiaseds=False,
        transform=ax.get_xaxis_transform(),
        zorder=0,
    )
    ax.add_collection(bands, autolim=False)
