"""The words of a text column that go with each prediction."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steepest.advice.errors.held_out import HeldOut
from steepest.tables.encoding.features import WordCounts

_MOST_CLASSES = 8
_MOST_WORDS = 8
_FEWEST_ROWS = 5
_DOUBT = 30  # A word's effect is shrunk as if this many average rows also held it


def telling_words(held: HeldOut, text: WordCounts, labels: Sequence[Any]) -> list[dict[str, Any]]:
    """For each of the largest classes, or for "high" and "low" predictions, its words."""
    if held.task == "classification":
        sizes = np.bincount(held.y, minlength=len(labels))
        largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
        outputs, names = held.predicted[:, largest], [labels[k] for k in largest.tolist()]
    else:
        outputs, names = np.c_[held.predicted, -held.predicted], ["high", "low"]
    holds = (text.counts[held.rows] > 0).astype(float)
    rows = holds.sum(axis=0) * ~text.words.str.contains(r"^\d{5,}$").to_numpy()  # Not real words
    totals = holds.T @ (outputs - outputs.mean(axis=0))
    found = []
    for name, total, spread in zip(names, totals.T, outputs.std(axis=0), strict=True):
        clear = np.flatnonzero((rows >= _FEWEST_ROWS) & (total > 4 * spread * np.sqrt(rows)))
        best = clear[np.argsort(-total[clear] / (rows[clear] + _DOUBT), kind="stable")]
        if len(best):
            found.append({"toward": name, "words": text.words.gather(best[:_MOST_WORDS]).to_list()})
    return found
