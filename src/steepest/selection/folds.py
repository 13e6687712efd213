"""Which rows a model learns from, and which it is then tested on."""

from typing import NamedTuple

import numpy as np

N_FOLDS = 5


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def random_folds(n_rows: int, seed: int, classes: np.ndarray | None = None) -> list[Fold]:
    """Deal the shuffled rows out in turn. Each class is spread evenly, however rare it is."""
    order = np.random.default_rng(seed).permutation(n_rows)
    if classes is not None:
        order = order[np.argsort(classes[order].astype(np.uint16), kind="stable")]
    fold_of_row = np.empty(n_rows, np.int8)
    fold_of_row[order] = np.arange(n_rows) % N_FOLDS
    return [
        Fold(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(min(N_FOLDS, n_rows))
    ]
