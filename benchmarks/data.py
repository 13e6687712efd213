"""Seeded inputs that look like real ones."""

from typing import Any

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array


def table(rows: int, columns: int, outputs: int = 1, raw: bool = True) -> tuple[Array, Array]:
    """Features, and for each output a linear signal of unit variance.

    `raw` columns are correlated, off centre and in units that span three decades. The others are
    independent and standard, which is the best case for a first-order peer.
    """
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    if raw:
        X += random.standard_normal((rows, 3)) @ random.standard_normal((3, columns)) / 2
    signal = X @ random.standard_normal((columns, outputs))
    signal /= signal.std(axis=0)
    if raw:
        X += random.uniform(-2, 2, columns)
        X *= 10 ** random.uniform(-1, 2, columns)
    return X, signal[:, 0] if outputs == 1 else signal


def documents(rows: int, columns: int, words: int = 100) -> tuple[Any, Array]:
    """Word counts that follow Zipf's law, and a label that depends on a tenth of the words."""
    random = np.random.default_rng(0)
    ranks = (columns ** random.random(rows * words)).astype(np.int32) - 1
    bounds = np.arange(rows + 1, dtype=np.int32) * words
    used = random.permutation(columns).astype(np.int32)[ranks]
    counts = scipy.sparse.csr_array((np.ones(len(used)), used, bounds), shape=(rows, columns))
    counts.sum_duplicates()
    signal = (counts > 0) @ (random.standard_normal(columns) * (random.random(columns) < 0.1))
    signal = (signal - signal.mean()) / signal.std()
    return counts, (4 * signal + random.logistic(size=rows) > 0).astype(np.intp)


COLUMNS, CLUSTERS = 20, 32


def block(rows: int, seed: int, columns: int = COLUMNS) -> Array:
    """Overlapping clusters in correlated columns of mixed units; a number; and a class."""
    fixed, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    Z = random.laplace(size=(rows, columns))
    Z += 1.5 * fixed.normal(size=(CLUSTERS, columns))[random.integers(CLUSTERS, size=rows)]
    number = Z @ fixed.normal(size=columns) / 6 * (COLUMNS / columns) ** 0.5 + random.logistic(
        size=rows
    )
    mixing = (np.eye(columns) + 0.1 * fixed.normal(size=(columns, columns))) * np.geomspace(
        1, 3, columns
    )
    return np.c_[Z @ mixing, number, number > 0]
