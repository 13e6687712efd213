"""What every picture shares: its axes, its colours, and labels that stay plain text."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from steepest.errors import InputError

INK, FAINT = "#22262b", "#e3e6ea"
# Okabe and Ito's colours, which people with colour blindness can tell apart
BLUE, RED = "#0072b2", "#d55e00"
_COLOURS = (BLUE, RED, "#009e73", "#cc79a7", "#e6b800", "#56b4e9", "#7f7f7f", "#6a3d9a")

_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_LABEL = 60


def axes_for(ax: Axes | None, *, solid: bool = False) -> Any:
    """The user's axes, or those of a new pyplot figure. `solid` ones have three dimensions."""
    if ax is not None:
        if not isinstance(ax, Axes) or (ax.name == "3d") != solid:
            kind = "made with projection='3d'" if solid else "flat"
            raise InputError(f"ax must be one set of Matplotlib axes, {kind}.")
        return ax
    from matplotlib import pyplot  # Choosing a backend is slow, and given axes need none

    if solid:
        return pyplot.figure(figsize=(6.4, 5.4)).add_axes((0, 0.04, 0.98, 0.96), projection="3d")
    ax = pyplot.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def colours(count: int) -> list[Any]:
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    if count <= 10:
        return [colormaps["tab10"](number) for number in range(count)]
    return [colormaps["turbo"]((number + 0.5) / count) for number in range(count)]


def further_colours(ax: Axes, count: int) -> list[Any]:
    """For lines that join those already drawn."""
    return colours(len(ax.lines) + count)[len(ax.lines) :]


def count_along(axis: Axis) -> None:
    """Put ticks at round whole numbers only."""
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def add_grid(ax: Axes, axis: Literal["y", "both"]) -> None:
    ax.grid(axis=axis, color=FAINT)
    ax.set_axisbelow(True)


def label_axes(ax: Any, *names: object) -> None:
    for axis, name in zip("xyz", names, strict=False):
        getattr(ax, f"set_{axis}label")(_shown(name), **_AS_TEXT)


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, object]], *, banner: bool = False) -> None:
    """A `banner` runs along the top, for pictures that fill their axes."""
    place: dict[str, Any] = {"frameon": banner}
    if banner:
        across = banner_columns([name for _, name in entries])
        place |= {"loc": "upper center", "ncols": across, "edgecolor": "none", "framealpha": 0.85}
    legend = ax.legend(
        [artist for artist, _ in entries],
        ["-"] * len(entries),  # Matplotlib gives a leading underscore a meaning
        fontsize="small",
        handletextpad=0.5,
        columnspacing=1.3,
        **place,
    )
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=_shown(name), **_AS_TEXT)


def banner_columns(names: Sequence[object]) -> int:
    widths = sorted((len(_shown(name)) + 5 for name in names), reverse=True)
    return max(1, sum(total <= 75 for total in itertools.accumulate(widths)))


def _shown(name: object) -> str:
    """One line, without the control codes that would break an SVG file."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
