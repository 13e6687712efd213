"""The distinct values of a column that comes in parts."""

import numpy as np
import polars as pl

from steepest.tables.alike import joined
from steepest.tables.cells.spelling import GAPS, detached
from steepest.tables.memory import row_bytes

_HASHES = 1 << 14  # The estimate of a distinct count is then off by about 0.8%


class Distinct:
    """Each value's count while they fit in the room given, and then an estimate of their number.

    The estimate is from the smallest hashes: k of them span about k / n of all that there can be.
    """

    def __init__(self) -> None:
        self.cells = 0
        self.counts: pl.DataFrame | None = pl.DataFrame(schema={"cell": str, "count": pl.Int64})
        self._hashes = np.empty(0, np.uint64)

    def add(self, cells: pl.Series, room: int) -> None:
        cells = cells.drop_nulls().alias("cell")
        self.cells += len(cells)
        if self.counts is not None:
            counts = joined([self.counts, cells.value_counts().cast(self.counts.schema)])
            counts = counts.group_by("cell").sum()
            if counts.height * row_bytes(counts) <= room:
                self.counts = counts.with_columns(detached(counts["cell"]))
                return
            cells, self.counts = counts["cell"], None
        hashes = cells.cast(pl.String).hash().to_numpy()
        if len(self._hashes) == _HASHES:
            hashes = hashes[hashes < self._hashes[-1]]
        self._hashes = np.union1d(self._hashes, hashes)[:_HASHES].copy()

    @property
    def count(self) -> int:
        if self.counts is not None:
            return self.counts.height
        if len(self._hashes) < _HASHES:
            return len(self._hashes)
        return min(self.cells, round((_HASHES - 1) * 2.0**64 / float(self._hashes[-1])))

    @property
    def is_estimate(self) -> bool:
        return len(self._hashes) == _HASHES

    @property
    def share(self) -> float:
        """Of the cells that are not gaps."""
        if self.counts is None:
            return self.count / self.cells
        values = self.counts.filter(~pl.col("cell").is_in(GAPS))
        return values.height / max(1, int(values["count"].sum()))
