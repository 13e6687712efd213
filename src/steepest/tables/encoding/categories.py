"""A category column as one feature a level, with rare and unseen levels pooled in a last one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.tables.encoding.features import Categories, positions

MOST_LEVELS = 20_000


@dataclass(frozen=True, eq=False)
class CategoryEncoding(Stored):
    levels: np.ndarray

    @classmethod
    def learn(cls, column: Categories, rows: np.ndarray) -> "CategoryEncoding | None":
        """Return None if these rows hold nothing to learn from."""
        counts = np.bincount(column.codes[rows], minlength=len(column.levels))
        return cls.of_counts(column.levels, counts, len(rows))

    @classmethod
    def of_counts(
        cls, levels: pl.Series, counts: np.ndarray, n_rows: int
    ) -> "CategoryEncoding | None":
        kept = commonest(counts, MOST_LEVELS)
        if not len(kept) or counts.max() == n_rows:
            return None
        return cls(levels.gather(kept).to_numpy())

    @property
    def width(self) -> int:
        return len(self.levels) + 1

    def feature_of_level(self, column: Categories) -> np.ndarray:
        """Return the feature of each of the column's levels. Case matters only if it has to."""
        known = pl.Series(self.levels.tolist())
        found = positions(column.levels, known)
        unknown = np.flatnonzero(found < 0)
        if len(unknown):
            spelled = column.levels.gather(unknown)
            found[unknown] = positions(spelled.str.to_lowercase(), known.str.to_lowercase())
        found[found < 0] = len(self.levels)
        return found

    def _check_state(self) -> None:
        check_strings(self.levels)


def commonest(counts: np.ndarray, limit: int) -> np.ndarray:
    """Return, in order, the positions of at most `limit` things that were seen more than once."""
    repeated = np.flatnonzero(counts > 1)
    return np.sort(repeated[np.argsort(-counts[repeated], kind="stable")[:limit]])


def check_strings(values: np.ndarray) -> None:
    if values.ndim != 1 or set(map(type, values.tolist())) != {str}:
        raise InputError("a list of categories or words is invalid")
