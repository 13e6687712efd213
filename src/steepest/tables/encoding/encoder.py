"""All the columns of a table as one matrix, by what was learned from the training rows alone."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.tables.encoding.categories import CategoryEncoding
from steepest.tables.encoding.features import Categories, Features, WordCounts
from steepest.tables.encoding.numbers import NumberEncoding
from steepest.tables.encoding.text import TextEncoding

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_TILE_ROWS = 8192
_ALWAYS_DENSE = 64  # Features


@dataclass(frozen=True, eq=False)
class Encoder(Stored):
    """The matrix holds the numbers, then the categories, then the words."""

    numbers: dict[tuple[str, str], NumberEncoding]
    categories: dict[tuple[str, str], CategoryEncoding]
    texts: dict[tuple[str, str], TextEncoding]

    @classmethod
    def learn(cls, features: Features, rows: np.ndarray) -> "Encoder":
        def learn_all(kind: type, encoding: Any) -> dict[tuple[str, str], Any]:
            learned = {
                key: encoding.learn(feature, rows)
                for key, feature in features.items()
                if isinstance(feature, kind)
            }
            return {key: found for key, found in learned.items() if found is not None}

        return cls(
            learn_all(np.ndarray, NumberEncoding),
            learn_all(Categories, CategoryEncoding),
            learn_all(WordCounts, TextEncoding),
        )

    @property
    def width(self) -> int:
        groups: tuple[dict[Any, Any], ...] = (self.numbers, self.categories, self.texts)
        return sum(encoding.width for group in groups for encoding in group.values())

    @property
    def columns(self) -> set[str]:
        """The names of the columns that it uses."""
        return {name for name, _ in (*self.numbers, *self.categories, *self.texts)}

    def count_unfamiliar(self, features: dict[Any, Any]) -> tuple[dict[str, int], dict[str, int]]:
        """Count by column the numbers far outside the training range, and the pooled categories."""
        far = {key[0]: int(e.is_far(features[key]).sum()) for key, e in self.numbers.items()}
        pooled = {
            key[0]: e.count_pooled(features[key])
            for key, e in self.categories.items()
            if key[1] == "level"
        }
        return {k: n for k, n in far.items() if n}, {k: n for k, n in pooled.items() if n}

    def encode(self, features: dict[tuple[str, str], Any], rows: np.ndarray) -> Matrix:
        """Return these rows as a dense matrix, or a sparse one where most entries are zero."""
        n, n_numbers = len(rows), sum(encoding.width for encoding in self.numbers.values())
        hot = np.empty((n, len(self.categories)), np.int32)  # Where each category puts its 1
        width = n_numbers
        for index, (key, encoding) in enumerate(self.categories.items()):
            feature_of_level = width + encoding.feature_of_level(features[key])
            hot[:, index] = feature_of_level[features[key].codes[rows]]
            width += encoding.width
        filled = n_numbers + len(self.categories)

        if not self.texts and width <= max(_ALWAYS_DENSE, 3 * filled):
            dense = np.zeros((n, width))
            self._encode_numbers(features, rows, dense[:, :n_numbers])
            np.put_along_axis(dense, hot, 1.0, axis=1)
            return dense

        blocks = [encoding.encode(features[key], rows) for key, encoding in self.texts.items()]
        if filled:
            values, columns = np.ones((n, filled)), np.empty((n, filled), np.int32)
            self._encode_numbers(features, rows, values[:, :n_numbers])
            columns[:, :n_numbers], columns[:, n_numbers:] = np.arange(n_numbers), hot
            starts = np.arange(n + 1, dtype=sparse.get_index_dtype(maxval=n * filled)) * filled
            blocks.insert(
                0, sparse.csr_array((values.ravel(), columns.ravel(), starts), (n, width))
            )
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")

    def _encode_numbers(self, features: dict[Any, Any], rows: np.ndarray, out: np.ndarray) -> None:
        # Columns are encoded side by side in a tile that stays in cache, and then transposed.
        buffer = np.empty((out.shape[1], min(len(rows), _TILE_ROWS) + 8))
        for start in range(0, len(rows), _TILE_ROWS):
            chosen = rows[start : start + _TILE_ROWS]
            tile, position = buffer[:, : len(chosen)], 0
            for key, encoding in self.numbers.items():
                encoding.encode(features[key][chosen], tile[position:])
                position += encoding.width
            out[start : start + len(chosen)] = tile.T

    def _check_state(self) -> None:
        for group, kind in (
            (self.numbers, NumberEncoding),
            (self.categories, CategoryEncoding),
            (self.texts, TextEncoding),
        ):
            if not all(isinstance(encoding, kind) for encoding in group.values()):
                raise InputError("a column has an encoding of the wrong kind")
