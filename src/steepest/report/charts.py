"""Matplotlib charts as SVG for a page.

They hold only marks and numbers. Names stay in the page's own text, so that they wrap, need no
font of Matplotlib's, and are never read as mathematics.
"""

import io
import math
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from steepest.plot.canvas import BLUE, FAINT, RED
from steepest.report.numbers import exact, with_unit

GREY = "#98a1ab"
Values = Sequence[float | None]
Ticks = tuple[Sequence[float], Sequence[str]]

_WIDTH, _HEIGHT = 480, 270  # Points
_CHARACTER = 9  # The width of one, in the larger type of a narrow screen
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "lines.linewidth": 2,
    "lines.solid_capstyle": "round",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 11,
    "ytick.major.pad": 7,
    "grid.color": FAINT,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
}
DOT: dict[str, Any] = {"marker": "o", "markersize": 7, "markeredgewidth": 0, "clip_on": False}
_SHARES: Ticks = ([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
_settings_in_use = threading.Lock()  # Matplotlib's settings belong to the whole process


def learning_curve(curve: dict[str, Values], forecast: dict[str, Values]) -> Markup:
    """Each has `rows`, as multiples of today's, and `held_out`, `low` and `high`."""
    seen, ahead = ({key: _floats(v) for key, v in part.items()} for part in (curve, forecast))
    x, future = np.log2(seen["rows"]), np.log2(ahead["rows"])
    fractions = range(min(-1, math.ceil(x[0] - 0.1)), 0)
    at = [*fractions[:: 1 + len(fractions) // 5], *future]
    labels = [f"1/{2**-k:.0f}" if k < 0 else f"{2**k:.0f}\u00d7" if k else "now" for k in at]

    def draw(ax: Any) -> None:
        ax.fill_between(future, ahead["low"], ahead["high"], color=BLUE, alpha=0.12, linewidth=0)
        ax.plot(x, seen["train"], color=GREY, **DOT)
        ax.plot(x, seen["held_out"], color=BLUE, **DOT)
        ax.plot(future, ahead["held_out"], color=BLUE, dashes=(2.5, 2))

    shown = [seen["train"], seen["held_out"], ahead["held_out"], ahead["low"], ahead["high"]]
    span = (min(x[0], at[0]) - 0.2, max(x[-1], at[-1]) + 0.2)
    return svg("learning", draw, (at, labels), ticks(np.concatenate(shown)), span)


def penalty_curve(labels: Sequence[str], train: Values, held_out: Values) -> Markup:
    x, every = np.arange(len(labels)), 1 + len(labels) // 6

    def draw(ax: Any) -> None:
        ax.plot(x, _floats(train), color=GREY, **DOT)
        ax.plot(x, _floats(held_out), color=BLUE, **DOT)

    across = (x[::every].tolist(), labels[::every])
    return svg("penalty", draw, across, ticks(_floats([*train, *held_out])), (-0.3, x[-1] + 0.3))


def agreement(sample: dict[str, Values], groups: dict[str, Values], unit: str | None) -> Markup:
    """Actual against predicted: a `sample` of rows, if any, and the means of `groups`."""
    x, y = (_floats(sample.get(key, [])) for key in ("predicted", "actual"))
    usual = np.quantile(np.append(x, y), [0.005, 0.995]).tolist() if len(x) else []
    marks = ticks(_floats([*usual, *groups["predicted"], *groups["actual"]]), unit)

    def draw(ax: Any) -> None:
        ax.plot(x, y, "o", color=BLUE, alpha=0.28, markersize=4.5, markeredgewidth=0)
        _diagonal(ax, marks)
        ax.plot(groups["predicted"], groups["actual"], color=RED, linestyle="none", **DOT)

    every = 1 + len(marks[0]) * max(map(len, marks[1])) // 40
    across = (marks[0][::every], marks[1][::every])
    return svg("agreement", draw, across, marks, (marks[0][0], marks[0][-1]))


def calibration(bins: dict[str, Any]) -> Markup:
    marks = _share_ticks(max(*bins["predicted"], *bins["high"]))

    def draw(ax: Any) -> None:
        _diagonal(ax, marks)
        ax.vlines(bins["predicted"], bins["low"], bins["high"], color=BLUE, alpha=0.35)
        ax.plot(bins["predicted"], bins["observed"], color=BLUE, linestyle="none", **DOT)

    return svg("calibration", draw, marks, marks)


def trade_off(curve: dict[str, Any], now: tuple[float, float] | None, chance: float) -> Markup:
    def draw(ax: Any) -> None:
        ax.plot([0, 1], [chance, chance], color=GREY, dashes=(3, 3), linewidth=1.2)
        ax.plot(curve["recall"], curve["precision"], color=BLUE, clip_on=False)
        if now is not None:
            ax.plot(*now, color=RED, **DOT | {"markersize": 10})

    return svg("trade-off", draw, _SHARES, _SHARES)


def _diagonal(ax: Any, marks: Ticks) -> None:
    ends = [marks[0][0], marks[0][-1]]
    ax.plot(ends, ends, color=GREY, dashes=(3, 3), linewidth=1.2)


def _floats(values: Values) -> np.ndarray:
    return np.array(values, float)  # None becomes NaN, which is not drawn


def _share_ticks(most: float) -> Ticks:
    if most > 0.5:
        return _SHARES
    at, labels = ticks(np.array([0, 100 * most]), "%")
    return [tick / 100 for tick in at], labels


def ticks(values: np.ndarray, unit: str | None = None) -> Ticks:
    """Round numbers that span the values, in thousands or millions where that is shorter."""
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if high - low <= 1e-9 * abs(high):
        low, high = low - (abs(low) / 10), high + (abs(high) / 10 or 1)
    scale = 10.0 ** math.floor(math.log10(high - low))
    locator = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    at = scale * np.asarray(locator.tick_values(low / scale, high / scale))
    step = at[1] - at[0]
    size, suffix = next(
        (
            (size, suffix)
            for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k"))
            if size <= min(10 * step, abs(at).max() / 2) < 1e6 * size
        ),
        (1, ""),
    )
    labels = [exact(tick / size, step / size / 20) for tick in at.tolist()]
    return at.tolist(), [with_unit(text + suffix * (text != "0"), unit) for text in labels]


def svg(
    name: str,
    draw: Callable[[Any], None],
    across: Ticks,
    up: Ticks,
    span: tuple[float, float] | None = None,
) -> Markup:
    """`name` keeps the ids of one chart apart from those of the others in a page."""
    left = min(0.4, (10 + _CHARACTER * max(map(len, up[1]))) / _WIDTH)
    right = min(0.2, (2 + _CHARACTER * len(across[1][-1]) / 2) / _WIDTH)
    text = io.StringIO()
    with _settings_in_use, matplotlib.rc_context():
        matplotlib.rcdefaults()  # The user's own style is for the user's own plots
        matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": name})
        figure = Figure((_WIDTH / 72, _HEIGHT / 72), frameon=False)
        ax = figure.add_axes((left, 0.1, 1 - left - right, 0.86), frameon=False)
        draw(ax)
        ax.set_xticks(*across)
        ax.set_yticks(*up)
        ax.set(xlim=span or (across[0][0], across[0][-1]), ylim=(up[0][0], up[0][-1]))
        ax.grid(axis="y", clip_on=False)
        figure.savefig(text, format="svg")
    body = text.getvalue().partition("</metadata>")[2]
    # The page's style sheet sets the type, and a style sheet in an SVG would reach the whole page.
    body = re.sub(
        r'<style.*?</style>|(?<=<g) id="[^"]*"|font(-size|-family)?: [^;"]*;? ?', "", body
    )
    body = " ".join(body.split())
    return Markup(f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" aria-hidden="true">{body}')
