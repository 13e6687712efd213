"""Points arranged so that each query's window is found quickly: along a line, or in boxes."""

import math
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.threads import run_spans
from steepest.errors import InputError
from steepest.models.local import _kernels as kernels

_NOTHING = np.empty((0, 2))
_POINTS_PER_BOX = 48
_SECONDS_PER_TASK = 0.02
_LEAST_SECONDS_FOR_THREADS = 5e-4
_MOST_SECONDS = 7200


class Window(NamedTuple):
    """Gaussian weights whose tau is `size`; or tricube weights on that share of the rows."""

    gaussian: bool
    size: float


class Neighbours:
    """Distinct points. `table` has rows of weights, totals of weight * y, and coordinates."""

    def __init__(self, table: Array) -> None:
        self.dimensions, self.count = len(table) - 2, table.shape[1]
        self._weight = float(table[0].sum())
        self._counts_rows = bool((table[0] == np.rint(table[0])).all())

    def predict(self, queries: Array, window: Window, left_out: Array = _NOTHING) -> Array:
        """The local lines' values. `left_out` has a weight and a total to take from each query."""
        seconds = len(queries) * self.seconds_per_query(window)
        require_time(seconds, f"{len(queries):,} local fits", self)
        out = np.full(len(queries), np.nan)
        tasks = min(len(queries), 4 * math.ceil(seconds / _SECONDS_PER_TASK / 4))

        def fill(part: slice) -> None:
            self._fit(queries[part], window, left_out[part], out[part])

        run_spans(fill, len(out), 1 if seconds < _LEAST_SECONDS_FOR_THREADS else tasks)
        return out

    def seconds_per_query(self, window: Window) -> float:
        """A rough guess, for one core."""
        raise NotImplementedError

    def _fit(self, queries: Array, window: Window, left_out: Array, out: Array) -> None:
        raise NotImplementedError

    def _weight_within(self, span: float) -> float:
        """Just under the weight that a window must hold. Whole rows are rounded down."""
        weight = min(span, 1.0) * self._weight
        if self._counts_rows:
            return math.floor(weight + 1e-7) - 0.5
        return weight * (1 - 1e-9)

    def _stretch(self, span: float) -> float:
        """A span over 1 widens the radius that holds every row, as in loess."""
        return max(span, 1.0) ** (1 / self.dimensions)


class Line(Neighbours):
    """Sorted points, and stand-ins for ever longer runs of them: a fit costs O(log n)."""

    def __init__(self, table: Array) -> None:
        super().__init__(table)
        sizes = [self.count]
        while sizes[-1] >= kernels.RUN:
            sizes.append(sizes[-1] // kernels.RUN * kernels.NODES)
        self._levels = levels = np.cumsum([0, *sizes])
        self._table = np.empty((3, levels[-1]))
        self._table[:, : self.count] = table[:, np.argsort(table[2], kind="stable")]
        for level, size in enumerate(sizes[:-1]):
            runs = size // kernels.RUN
            kernels.summarise_runs(self._table, levels[level], levels[level + 1], runs)
        self._x = self._table[2, : self.count]
        self._weight_before = np.concatenate(([0.0], self._table[0, : self.count].cumsum()))

    def seconds_per_query(self, window: Window) -> float:
        return 1e-6

    def _fit(self, queries: Array, window: Window, left_out: Array, out: Array) -> None:
        x = np.ascontiguousarray(queries[:, 0])
        widths = np.full(len(x), window.size)
        if not window.gaussian:
            weight, stretch = self._weight_within(window.size), self._stretch(window.size)
            kernels.radii_on_line(self._x, self._weight_before, x, weight, stretch, widths)
        kernels.fit_on_line(self._table, self._levels, x, window.gaussian, widths, left_out, out)


class Boxes(Neighbours):
    """Points in the leaves of a k-d tree. A query measures every box, and opens those in reach."""

    def __init__(self, table: Array, noise: float) -> None:
        super().__init__(table)
        self._table, self._noise = table.copy(), noise
        starts, pending = [], [(0, self.count)]
        while pending:
            start, stop = pending.pop()
            if stop - start <= max(_POINTS_PER_BOX, math.isqrt(self.count) // 4):
                starts.append(start)
                continue
            part, half = self._table[:, start:stop], (stop - start) // 2
            widest = 2 + (part[2:].max(axis=1) - part[2:].min(axis=1)).argmax()
            part[:] = part.take(part[widest].argpartition(half), axis=1)
            pending += [(start + half, stop), (start, start + half)]
        self._bounds = np.array([*starts, self.count])
        self._corners = np.array(
            [edge.reduceat(self._table[2:], starts, axis=1) for edge in (np.minimum, np.maximum)]
        )
        self._box_weight = np.add.reduceat(self._table[0], starts)

    def seconds_per_query(self, window: Window) -> float:
        # Coordinates have unit spread, and a Gaussian window reaches about nine taus
        share = min(5 * window.size, 1.0) ** self.dimensions if window.gaussian else window.size
        used = min(share, 1.0) * self.count
        measured = min(used * 1.6 ** min(self.dimensions, 30), self.count) + len(self._box_weight)
        size = self.dimensions + 2
        return 1e-6 + 1e-10 * (measured * (30 + 2 * size) + used * size * (4 + size) + size**3)

    def _fit(self, queries: Array, window: Window, left_out: Array, out: Array) -> None:
        kernels.fit_in_space(
            *(self._table, self._bounds, self._corners, self._box_weight, self._noise),
            queries,
            window.gaussian,
            window.size if window.gaussian else self._weight_within(window.size),
            self._stretch(window.size),
            left_out,
            out,
        )


def require_time(seconds: float, work: str, points: Neighbours) -> None:
    if seconds > _MOST_SECONDS:
        raise InputError(
            f"{work} on {points.count:,} points in {points.dimensions} dimensions would take about "
            f"{seconds / 3600:,.0f} hours of one core. Give a smaller span, use fewer rows or "
            "columns, or use MLPRegressor."
        )
