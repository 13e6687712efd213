"""What kind of question a numeric target asks, when the user has not said."""

import re

import numpy as np

from steepest.selection.problem import Task
from steepest.tables.names import words_in

_COUNT_WORDS = {"count", "counts", "cnt", "n", "num", "claims", "visits"}
_CLASS_WORDS = {"class", "label", "category", "type", "code", "group", "cluster", "segment"}
_FEW_VALUES = 10
_LARGEST_LIKELY_COUNT = 5000


def infer_task(name: str, y: np.ndarray) -> tuple[Task, str]:
    """Return the task, and the reason for it in plain words."""
    values, rows = np.unique(y, return_counts=True)
    words = set(re.findall(r"[a-z]+", words_in(name)))
    if len(values) == 2:
        return "classification", "it has two values"
    if (values != values.round()).any():
        return "regression", "it holds numbers"
    if values[0] >= 0 and words & _COUNT_WORDS:
        return "count", "it holds whole numbers and is named as a count"
    if len(y) >= 3 * len(values):
        if words & _CLASS_WORDS:
            return "classification", "it holds whole numbers and is named as a class"
        if len(values) <= _FEW_VALUES and not _tapers(rows):
            return "classification", f"its {len(values)} whole values look like codes"
    if _starts_low_and_trails_off(y, values, rows):
        return "count", "it holds whole numbers, most of them small"
    return "regression", "it holds numbers"


def _tapers(rows: np.ndarray) -> bool:
    """Whether the frequencies rise to one peak and thin out, as those of scores and counts do."""
    peak = int(rows.argmax())
    steps, noise = np.diff(rows), 2 * np.sqrt(rows[1:] + rows[:-1])
    one_peak = (steps[:peak] > -noise[:peak]).all() and (steps[peak:] < noise[peak:]).all()
    return bool(len(rows) > 3 and one_peak and min(rows[0], rows[-1]) < rows[peak] / 4)


def _starts_low_and_trails_off(y: np.ndarray, values: np.ndarray, rows: np.ndarray) -> bool:
    if values[0] not in (0, 1) or values[-1] > _LARGEST_LIKELY_COUNT or rows.max() == 1:
        return False
    if values[0] == 1 and values[-1] <= _FEW_VALUES:  # A rating
        return False
    return bool(np.mean((y - y.mean()) ** 3) > 0.3 * y.std() ** 3)
