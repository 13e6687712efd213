"""All the columns of a table as one matrix, by what was learned from the training rows alone."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from steepest.core.engine.threads import run_tasks
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.tables.encoding.categories import CategoryEncoding
from steepest.tables.encoding.features import Categories, Features, WordCounts
from steepest.tables.encoding.numbers import NumberEncoding
from steepest.tables.encoding.text import TextEncoding

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_TILE_ROWS = 16_384
_ALWAYS_DENSE, _DENSE_IF_SMALL = 64, 512  # Features
_SMALL = 5_000_000  # Cells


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
    def number_width(self) -> int:
        return sum(encoding.width for encoding in self.numbers.values())

    @property
    def word_width(self) -> int:
        return sum(encoding.width for encoding in self.texts.values())

    @property
    def bodies(self) -> np.ndarray:
        """The place of each number's main feature."""
        return np.cumsum([0, *(encoding.width for encoding in self.numbers.values())])[:-1]

    @property
    def columns(self) -> set[str]:
        """The names of the columns that it uses."""
        return {name for name, _ in (*self.numbers, *self.categories, *self.texts)}

    def is_dense(self, n_rows: int) -> bool:
        filled = self.number_width + len(self.categories)
        widest = max(_ALWAYS_DENSE, 3 * filled, min(_DENSE_IF_SMALL, _SMALL // (n_rows + 1)))
        return not self.texts and self.width <= widest

    def row_bytes(self, features: dict[Any, Any], n_rows: int) -> float:
        """What a row takes up in a matrix of so many."""
        if self.is_dense(n_rows):
            return 8 * self.width
        words = sum(features[key].counts.nnz / features[key].counts.shape[0] for key in self.texts)
        return 12 * (self.number_width + len(self.categories) + words)

    def encode(
        self, features: dict[Any, Any], rows: np.ndarray, n_rows: int | None = None
    ) -> Matrix:
        """Return these rows as a dense matrix, or a sparse one where most entries are zero.

        If they are one part of a matrix, `n_rows` is the height of the whole.
        """
        blocks = [encoding.encode(features[key], rows) for key, encoding in self.texts.items()]
        if self.numbers or self.categories or not blocks:
            blocks.insert(0, self._encode_numbers_and_categories(features, rows, n_rows))
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")

    def _encode_numbers_and_categories(
        self, features: dict[Any, Any], rows: np.ndarray, n_rows: int | None
    ) -> Matrix:
        n, n_numbers = len(rows), self.number_width
        width, lookups = n_numbers, []
        for key, encoding in self.categories.items():
            lookups.append((features[key].codes, width + encoding.feature_of_level(features[key])))
            width += encoding.width
        filled = n_numbers + len(lookups)
        is_dense = self.is_dense(n if n_rows is None else n_rows)
        values = np.zeros((n, width if is_dense else filled))
        columns = np.empty((0 if is_dense else n, filled), np.int32)

        def encode_tile(number: int) -> None:
            span = slice(number * _TILE_ROWS, (number + 1) * _TILE_ROWS)
            chosen = rows[span]
            values[span, :n_numbers] = self._encode_numbers(features, chosen, n_numbers).T
            hot = np.empty((len(lookups), len(chosen)), np.int32)  # Where each category has its 1
            for row, (codes, feature_of_level) in zip(hot, lookups, strict=True):
                feature_of_level.take(codes[chosen], out=row)
            if is_dense:
                np.put_along_axis(values[span], hot.T, 1.0, axis=1)
            else:
                values[span, n_numbers:] = 1.0
                columns[span, :n_numbers], columns[span, n_numbers:] = np.arange(n_numbers), hot.T

        run_tasks(encode_tile, math.ceil(n / _TILE_ROWS))
        if is_dense:
            return values
        starts = np.arange(n + 1, dtype=sparse.get_index_dtype(maxval=n * filled)) * filled
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), (n, width))

    def _encode_numbers(self, features: dict[Any, Any], rows: np.ndarray, width: int) -> np.ndarray:
        """Return a row for each feature. The padding keeps the rows from sharing cache lines."""
        tile, position = np.empty((width, len(rows) + 8))[:, : len(rows)], 0
        for key, encoding in self.numbers.items():
            encoding.encode(features[key][rows], tile[position:])
            position += encoding.width
        return tile

    def _check_state(self) -> None:
        for group, kind in (
            (self.numbers, NumberEncoding),
            (self.categories, CategoryEncoding),
            (self.texts, TextEncoding),
        ):
            if not all(isinstance(encoding, kind) for encoding in group.values()):
                raise InputError("a column has an encoding of the wrong kind")
