"""Which rows a model learns from, and which it is then tested on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

N_FOLDS = 5
# The factor on a score's standard error, for held-out rows that also trained the other folds.
# In simulations of 40 to 1,000 rows, plain 95% intervals covered about 92%.
SHARED_TRAINING = 1.2
_FIRST_TESTED = 0.5  # The share of a table's time that only ever trains


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def random_folds(
    n_rows: int, seed: int, classes: np.ndarray | None = None, units: np.ndarray | None = None
) -> list[Fold]:
    """Deal the shuffled rows out in turn. Each class is spread evenly, however rare it is.

    Rows with the same number in `units`, counted from 0, are dealt as one.
    """
    units = np.arange(n_rows) if units is None else units
    sizes = np.bincount(units)
    order = np.random.default_rng(seed).permutation(len(sizes))
    if sizes.max() > 1:  # Units of like size follow each other, so the folds are of like size
        order = order[np.argsort(np.frexp(sizes[order])[1], kind="stable")]
    if classes is not None:
        rarity = np.argsort(np.argsort(-np.bincount(classes), kind="stable")).astype(np.uint16)
        rarest = np.zeros(len(sizes), np.uint16)
        np.maximum.at(rarest, units, rarity[classes])
        order = order[np.argsort(rarest[order], kind="stable")]
    fold_of_unit = np.empty(len(sizes), np.int8)
    fold_of_unit[order] = np.arange(len(sizes)) % N_FOLDS
    fold_of_row = fold_of_unit[units]
    return [
        Fold(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(min(N_FOLDS, len(sizes)))
    ]


def time_folds(times: np.ndarray) -> list[Fold]:
    """Test each stretch of the later half on a model of all that came before it, the latest first.

    A fold's rows are in time order. Rows of one time stay together, and those with none (NaN) only
    train. There are no folds unless there are two different times.
    """
    undated = np.isnan(times)
    order = np.argsort(np.where(undated, -np.inf, times), kind="stable")
    starts = np.flatnonzero(np.diff(times[order]) > 0) + 1
    if not len(starts):
        return []
    wanted = np.linspace(_FIRST_TESTED, 1, N_FOLDS, endpoint=False) * (~undated).sum()
    cuts = np.unique([starts[np.abs(starts - row).argmin()] for row in wanted + undated.sum()])
    return [Fold(order[:a], order[a:b]) for a, b in pairwise([*cuts, len(times)])][::-1]


def held_out_rows(folds: Sequence[Fold]) -> np.ndarray:
    return np.concatenate([fold.test for fold in folds])


def fold_numbers(folds: Sequence[Fold]) -> np.ndarray:
    """The fold that each of `held_out_rows` is held out from."""
    return np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])


def folds_holding(rows: float, folds: Sequence[Fold]) -> int:
    """How many of the first folds it takes to hold out so many rows."""
    return 1 + int(np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), rows))


def runs_forward(folds: Sequence[Fold]) -> bool:
    """Whether the folds follow time: the earliest then learns from none of the latest's rows."""
    earliest, *later = sorted(folds, key=lambda fold: len(fold.train))
    return bool(later) and not np.isin(later[-1].test, earliest.train, kind="table").any()
