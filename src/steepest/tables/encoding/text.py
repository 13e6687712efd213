"""A text column as TF-IDF: each word's count, weighted by its rarity, in rows of equal length."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from steepest.core.stored import Stored
from steepest.tables.encoding.categories import check_strings, commonest
from steepest.tables.encoding.features import WordCounts, positions

_MOST_WORDS = 50_000
_ROW_LENGTH = 2.0  # So that one penalty suits both words and standardised numbers


@dataclass(frozen=True, eq=False)
class TextEncoding(Stored):
    words: np.ndarray
    rarity: np.ndarray  # The inverse document frequency

    @classmethod
    def learn(cls, column: WordCounts, rows: np.ndarray) -> "TextEncoding | None":
        """Return None if these rows hold nothing to learn from."""
        documents = np.bincount(column.counts[rows].indices, minlength=len(column.words))
        kept = commonest(documents, _MOST_WORDS)
        if not len(kept):
            return None
        rarity = 1 + np.log((1 + len(rows)) / (1 + documents[kept]))
        return cls(column.words.gather(kept).to_numpy(), rarity)

    @property
    def width(self) -> int:
        return len(self.words)

    def encode(self, column: WordCounts, rows: np.ndarray) -> sparse.csr_array:
        counts = column.counts[rows]
        found = positions(column.words, pl.Series(self.words.tolist()))[counts.indices]
        values = counts.data * np.append(self.rarity, 0.0)[found]  # An unknown word counts zero
        matrix = sparse.csr_array((values, found.clip(0), counts.indptr), (len(rows), self.width))
        matrix.eliminate_zeros()
        lengths = np.sqrt(matrix.power(2).sum(axis=1))
        matrix.data *= _ROW_LENGTH / np.repeat(lengths, np.diff(matrix.indptr))
        return matrix

    def _check_state(self) -> None:
        check_strings(self.words)
        self._expect("rarity", self.words.shape)
