"""An even sample of rows that come piece by piece."""

from bisect import bisect_right

import numpy as np
import polars as pl

from steepest.tables.alike import joined
from steepest.tables.cells.spelling import detached
from steepest.tables.memory import Memory, row_bytes
from steepest.tables.table import Source

_SHARE_FOR_SAMPLE = 0.5
BYTES_FOR_A_ROW = 200  # Folds, weights, predictions: what a job keeps of a row beside its cells
_ROUND_SIZES = [size * 10**power for power in range(2, 7) for size in (1, 2, 5)][1:-2]
_ROWS_TO_SETTLE = 20_000  # A sample that no job learns from


class Sample:
    """Each row draws a lot, and the lowest lots are kept: every row has the same chance.

    The size is a round number, so that a little more or less free memory changes no result.
    """

    def __init__(self, memory: Memory, copies: float, seed: int, *, is_learnt_from: bool) -> None:
        self._room, self._copies = _SHARE_FOR_SAMPLE * memory.spare, copies
        self._size = _ROUND_SIZES[-1] if is_learnt_from else _ROWS_TO_SETTLE
        # Not `default_rng(seed)`: a made-up table often has those very numbers as its first column
        self._random, self._highest = np.random.default_rng(seed).spawn(8)[-1], 1.0
        self._needed = 0.0  # If all the rows so far were the sample
        self._labels: list[pl.DataFrame] = []
        self._rows: list[pl.DataFrame] = []

    def add(self, piece: Source, start: int, typed_bytes: float) -> None:
        raw = piece.raw
        lots = self._random.random(raw.height)
        chosen = np.flatnonzero(lots < self._highest)
        labels = {"lot": lots[chosen], "position": start + chosen}
        self._labels.append(pl.DataFrame(labels | {"file_row": piece.file_rows.gather(chosen)}))
        self._rows.append(_detached(raw[chosen]))
        each = row_bytes(raw) + self._copies * typed_bytes + BYTES_FOR_A_ROW
        self._needed += each * raw.height
        fitting = self._room * (start + raw.height) / self._needed
        rounded = _ROUND_SIZES[max(0, bisect_right(_ROUND_SIZES, fitting) - 1)]
        self._size = min(self._size, rounded)
        if sum(map(len, self._labels)) > 1.5 * self._size or len(self._labels) > 100:
            self._prune()

    def drawn(self) -> tuple[np.ndarray, pl.Series, pl.DataFrame]:
        """The rows' positions, their numbers in the file, and their cells."""
        self._prune()
        labels = self._labels[0]
        return labels["position"].to_numpy(), labels["file_row"], self._rows[0]

    def _prune(self) -> None:
        lots = np.concatenate([labels["lot"].to_numpy() for labels in self._labels])
        if len(lots) > self._size:
            self._highest = np.partition(lots, self._size)[self._size]
        for at, labels in enumerate(self._labels):
            kept = labels["lot"] < self._highest
            self._labels[at], self._rows[at] = labels.filter(kept), self._rows[at].filter(kept)
        self._labels, self._rows = [pl.concat(self._labels)], [_detached(joined(self._rows))]


def _detached(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(list(map(detached, rows))) if pl.String in rows.dtypes else rows
