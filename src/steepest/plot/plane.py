"""Two columns of a table, as a plane to ask a model about."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from steepest.core import frames
from steepest.core.arguments import pick_two
from steepest.core.arrays import Array
from steepest.core.inputs import as_matrix
from steepest.errors import InputError

CELLS_AT_ONCE = 1 << 22


class Plane:
    """Two columns of X, and new rows of X's own kind that differ only in those."""

    def __init__(self, X: Any, features: Any) -> None:
        self._frame = frame = frames.as_frame(X)
        self._matrix = matrix = as_matrix(X) if frame is None else frame
        self.width = matrix.shape[1]
        names = frames.column_names(frame) if frame is not None else None
        names = names or [f"x{place}" for place in range(self.width)]
        if features is None and self.width != 2:
            raise InputError(
                f"A boundary is drawn over two columns, and X has {self.width}."
                + " Pick two with features=(first, second)." * (self.width > 2)
            )
        self.places = pick_two((0, 1) if features is None else features, names, "features")
        self.names = [names[place] for place in self.places]
        two = matrix[:, self.places]
        self.points = dense(two if frame is None else frames.numbers_of(two))
        if not np.isfinite(self.points).all(axis=1).any():
            raise InputError(f"No row has a number in both of the columns {self.names}.")
        self._typical = self._typical_row()

    def grid(self, resolution: int, legend_lines: int) -> tuple[Array, Array]:
        points = self.points[np.isfinite(self.points).all(axis=1)]
        low, high = points.min(axis=0), points.max(axis=0)
        border = 0.06 * np.where(high > low, high - low, np.maximum(abs(high), 1))
        top = high + border * [1, 1.3 + legend_lines]
        first, second = np.linspace(low - border, top, resolution).T
        return first, second

    def rows_at(self, points: Array) -> Any:
        if self._frame is None:
            rows = np.tile(self._typical, (len(points), 1))
            rows[:, self.places] = points
            return type(self._matrix)(rows) if scipy.sparse.issparse(self._matrix) else rows
        frame = nw.maybe_reset_index(self._typical[np.zeros(len(points), int)])
        moved = {
            frame.columns[at]: values for at, values in zip(self.places, points.T, strict=True)
        }
        columns = {name: frame[:, at] for at, name in enumerate(frame.columns)} | moved
        return nw.from_dict(columns, backend=frame.implementation).to_native()

    def _typical_row(self) -> Any:
        every = max(1, len(self.points) * self.width // CELLS_AT_ONCE)
        if self._frame is None:
            return np.nanmedian(dense(self._matrix[::every]), axis=0)
        middles = []
        for place in range(self.width):
            column = self._frame[::every, place]
            known = column.drop_nulls() if column.null_count() < len(column) else column
            ordered = known.sort() if known.dtype.is_numeric() else known.mode().sort()
            middles.append(nw.maybe_reset_index(ordered[[(len(ordered) - 1) // 2]].to_frame()))
        return nw.concat(middles, how="horizontal")


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix, np.float64)
