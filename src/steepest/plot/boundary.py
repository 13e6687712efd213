"""Where a classifier's answer changes, over two of its columns."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from steepest.core import parameters as rule
from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.inputs import as_matrix, as_target
from steepest.core.labels import encode_labels
from steepest.errors import InputError
from steepest.plot.canvas import INK, add_legend, axes_for, banner_columns, colours, label_axes
from steepest.plot.models import innermost
from steepest.plot.plane import CELLS_AT_ONCE, Plane, dense

# With the factors on their areas that make them look alike in size
_MARKERS = {"o": 1.0, "^": 1.35, "s": 0.85, "D": 0.7, "v": 1.35, "P": 1.3, "X": 1.3, "p": 1.2}
_MOST_POINTS = 5000
_MOST_CLASSES = 30


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    features: Any = None,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Shade the region of each class, and draw the rows in the colours of their classes `y`.

    It takes any fitted classifier or pipeline. A support vector machine also gets rings round its
    support vectors and, with two classes, its margins. If X has more than two columns, `features`
    picks two by name or number; the others are held at their medians or commonest levels.
    """
    require("resolution", resolution, rule.whole_number(2, 2000))
    last, seen = innermost(model, X)
    classes = getattr(model, "classes_", None)
    if not isinstance(classes, np.ndarray) or len(classes) > _MOST_CLASSES:
        raise InputError(f"decision_boundary needs a classifier of up to {_MOST_CLASSES} classes.")
    plane = Plane(X, features)
    labels = as_target(model.predict(X) if y is None else y, len(plane.points))
    names = classes.tolist()
    names += [label for label in encode_labels(labels)[0].tolist() if label not in names]
    is_machine = hasattr(last, "support_vectors_") or hasattr(last, "margin_")
    listed = names + ["margin", "support vector"] * is_machine
    first, second = plane.grid(resolution, legend_lines=-(-len(listed) // banner_columns(listed)))
    leads, decision = _leads(model, plane, first, second)

    ax, palette = axes_for(ax), colours(len(names))
    for lead, colour in zip(leads, palette, strict=False):
        if lead.max() > 0:
            tint = 0.86 + 0.14 * np.array(to_rgb(colour))
            ax.contourf(first, second, lead, [0, np.inf], colors=[tuple(tint)], zorder=0)
    for lead in leads[: 1 if len(leads) == 2 else None]:
        _draw_level(ax, first, second, lead, 0, linewidths=1.5)
    entries = _draw_rows(ax, plane.points, labels, names, palette)
    if decision is not None and is_machine:
        for level in (-1, 1):
            _draw_level(ax, first, second, decision, level, linewidths=0.9, linestyles="dashed")
        entries.append((Line2D([], [], color=INK, linewidth=0.9, linestyle="dashed"), "margin"))
    vectors = _support_vectors(last, seen, plane, given=seen is X)
    if len(vectors):
        size = 3.2 * _point_size(len(plane.points))
        rings = ax.scatter(*vectors.T, size, facecolors="none", edgecolors=INK, linewidths=0.7)
        entries.append((rings, "support vector"))
    ax.set(xlim=(first[0], first[-1]), ylim=(second[0], second[-1]))
    label_axes(ax, *plane.names)
    add_legend(ax, entries, banner=True)
    return ax


def _leads(model: Any, plane: Plane, first: Array, second: Array) -> tuple[Array, Array | None]:
    """For each class a grid that is positive where it wins; and a two-class decision function."""
    points = np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)
    parts = np.array_split(points, 1 + len(points) * plane.width // CELLS_AT_ONCE)

    def over_grid(method: str) -> Array:
        return np.concatenate([getattr(model, method)(plane.rows_at(part)) for part in parts])

    predicted, shape = over_grid("predict"), (len(second), len(first))
    if predicted.ndim != 1:
        raise InputError("decision_boundary needs a classifier that gives each row one class.")
    wins = predicted == model.classes_[:, None]
    scores, decision = 1.0 * wins, None
    for method in ("decision_function", "predict_proba"):
        if hasattr(model, method):
            found = over_grid(method).T
            if found.ndim == 1:
                decision, found = found.reshape(shape), np.array([-found, found])
            # Scores place the line between grid points, but `predict` has the last word
            if found.shape == wins.shape and np.isfinite(found).all():
                agrees = found[wins.argmax(axis=0), np.arange(len(points))] == found.max(axis=0)
                if agrees.mean() > 0.999 and _ties_are_rare(found):
                    scores = found
                    break
    runner_up, best = np.sort(scores, axis=0)[-2:]
    return (scores - np.where(scores == best, runner_up, best)).reshape(-1, *shape), decision


def _ties_are_rare(scores: Array) -> bool:
    return ((scores == scores.max(axis=0)).sum(axis=0) > 1).mean() < 0.001


def _draw_level(
    ax: Axes, first: Array, second: Array, grid: Array, at: float, **style: Any
) -> None:
    if grid.min() < at < grid.max():
        ax.contour(first, second, grid, [at], colors=INK, zorder=2, **style)


def _point_size(count: int) -> float:
    return float(np.clip(400 / np.sqrt(min(count, _MOST_POINTS)), 6, 34))


def _draw_rows(
    ax: Any, points: Array, labels: Array, names: list[Any], palette: list[Any]
) -> list[tuple[Any, Any]]:
    entries, size = [], _point_size(len(points))
    every = -(-len(points) // _MOST_POINTS)
    for name, colour, marker in zip(names, palette, itertools.cycle(_MARKERS)):
        own = points[labels == name]
        own = own[:: min(every, 1 + len(own) // 200)]  # A rare class keeps all its rows
        style = {"color": colour, "marker": marker}
        ax.scatter(
            *own.T, size * _MARKERS[marker], edgecolors="white", linewidths=size / 70, **style
        )
        entries.append((Line2D([], [], linestyle="", **style), name))
    return entries


def _support_vectors(model: Any, seen: Any, plane: Plane, *, given: bool) -> Array:
    """Where they lie in the plane. After a pipeline's steps, only X's own rows can say."""
    vectors = dense(getattr(model, "support_vectors_", ()))
    if not vectors.size:
        return vectors
    if given and vectors.shape[1] == plane.width:
        return vectors[:, plane.places]
    if hasattr(model, "_matrix"):  # Steepest's own, which expands categories
        seen = model._matrix(seen)
    seen = as_matrix(seen)
    if model.support_.max() >= seen.shape[0]:
        return plane.points[:0]
    same = np.isclose(dense(seen[model.support_]), vectors, atol=0).all(axis=1)
    return plane.points[model.support_[same]]
