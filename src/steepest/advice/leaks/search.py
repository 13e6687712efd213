"""The search for one leak after another, and what tells a leak from a cause."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import chdtrc

from steepest.advice.arrays import ranks_of
from steepest.advice.leaks.formulas import find_formula
from steepest.advice.leaks.lookups import find_bands, find_class_rule, find_recoding
from steepest.advice.leaks.sample import Sample, Suspect, draw_sample
from steepest.advice.splits.choice import SplitPlan
from steepest.tables.table import Column

_FEWEST_ROWS = 20
_MOST_LEAKS = 20


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    reason: str
    left_out: tuple[str, ...]  # Empty if the user keeps them, or nothing else could be learned from


def find_leaks(
    frame: pl.DataFrame,
    columns: list[Column],
    y: np.ndarray,
    split: SplitPlan,
    *,
    is_class: bool,
    keep: Collection[str] = (),
    neighbours: np.ndarray | None = None,
) -> list[Leak]:
    """Return each column, or small set of columns, that all but reproduces the target.

    Where the rows are a sample, `neighbours` are targets that truly follow each other in time.
    """
    if len(y) < _FEWEST_ROWS or not columns:
        return []
    sample = draw_sample(frame, columns, y, split, is_class, neighbours)
    leaks: list[Leak] = []
    while sample.values and len(leaks) < _MOST_LEAKS and (suspect := _find_suspect(sample)):
        sample = sample.without(suspect.columns)
        # Where nothing else bears on the target, these columns are its causes: a law, not a leak.
        is_leak = bool(sample.values) and (suspect.is_plain or _any_signal(sample))
        left_out = tuple(name for name in suspect.columns if is_leak and name not in keep)
        leaks.append(Leak(suspect.columns, suspect.reason, left_out))
    return leaks


def _find_suspect(sample: Sample) -> Suspect | None:
    if sample.is_class:
        return find_class_rule(sample)
    return find_formula(sample) or find_recoding(sample) or find_bands(sample)


def _any_signal(sample: Sample) -> bool:
    """Whether any column is related to the target, by a chi-square test on coarse levels."""
    if sample.texts:
        return True
    outcome = _coarse(sample.y, sample.is_class)
    for name, values in sample.values.items():
        level = _coarse(values, name in sample.labels)
        counts = np.zeros((level.max() + 1, outcome.max() + 1))
        np.add.at(counts, (level, outcome), 1)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(level)
        freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
        chi_square = ((counts - expected) ** 2 / (expected + 1)).sum()
        if freedom and chdtrc(freedom, chi_square) < 0.005 / len(sample.values):
            return True
    return False


def _coarse(values: np.ndarray, is_label: bool) -> np.ndarray:
    """The commonest labels and the rest; or a number's thirds."""
    if is_label:
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        return np.argsort(np.argsort(-counts)).clip(max=11)[which]
    return np.unique((3 * ranks_of(values)).astype(int), return_inverse=True)[1]
