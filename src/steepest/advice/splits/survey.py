"""What a sample of rows hides: the other rows of an entity, and a row's copies.

Of 20 million rows, a sample of 200,000 has a second row for only one patient in twenty. So these
checks are given all the rows of some of the values instead.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from steepest.tables.cells.spelling import detached

_HASHES = 2**64
_MOST_PARTS = 8


def hash_of(frame: pl.DataFrame, seed: int = 0) -> np.ndarray:
    """A number from 0 to 1 for each row, the same for equal rows in any part of a table."""
    return frame.hash_rows(seed % _HASHES).to_numpy() / _HASHES


class Draw:
    """Every row whose key is in a random `share` of the keys: at most `most` rows."""

    def __init__(self, most: int, n_rows: int) -> None:
        self.share, self._most = min(1.0, 0.8 * most / n_rows), most
        self._parts: list[tuple[pl.DataFrame, np.ndarray, np.ndarray]] = []

    def see(self, frame: pl.DataFrame, y: np.ndarray, keys: np.ndarray) -> None:
        self._parts.append(self._kept(frame, y, keys))
        if len(self._parts) > _MOST_PARTS:  # Many short columns take more room than their cells
            self._parts = [(*self.rows(), np.concatenate([keys for *_, keys in self._parts]))]
        while sum(len(part[1]) for part in self._parts) > self._most:
            self.share *= 0.8
            self._parts = [self._kept(*part) for part in self._parts]

    def rows(self) -> tuple[pl.DataFrame, np.ndarray]:
        frames, targets, _ = zip(*self._parts, strict=True)
        return pl.concat(frames, how="vertical_relaxed", rechunk=True), np.concatenate(targets)

    def _kept(
        self, frame: pl.DataFrame, y: np.ndarray, keys: np.ndarray
    ) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
        rows = np.flatnonzero(keys < self.share)
        return pl.DataFrame(map(detached, frame[rows])), y[rows], keys[rows]


@dataclass(frozen=True)
class Survey:
    n_rows: int  # Of the whole table
    by_value: dict[str, Draw]  # For each column that may name an entity
    by_content: Draw
