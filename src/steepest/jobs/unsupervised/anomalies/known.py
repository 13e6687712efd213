"""Rows known to be anomalies or normal: they choose the model and its threshold, and test both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from steepest.errors import InputError
from steepest.jobs.unsupervised.anomalies.normality import Cells, Normality, Place
from steepest.jobs.unsupervised.layout import Layout
from steepest.models.anomaly.thresholds import cut_at_best_f1
from steepest.tables.kinds import as_strings
from steepest.tables.names import listed
from steepest.tables.table import Table

Candidate = tuple[Layout, Cells, str]  # The last is the covariance type

FOLDS = 5
_FEWEST_NORMAL = 5
_SAYS_YES = {"1", "true", "yes", "y", "anomaly", "outlier", "fraud", "fault", "bad"}


@dataclass(frozen=True)
class Labels:
    column: str
    value: str  # That of an anomaly
    is_anomaly: np.ndarray
    is_known: np.ndarray
    gap_is_normal: bool

    @classmethod
    def read(cls, table: Table, name: str, anomaly: object) -> "Labels":
        """An empty cell is unknown; but in a column with one value, it is normal."""
        name = table.column(name).name
        cells = as_strings(table.frame[name])
        counts = dict(
            cells.drop_nulls().alias("label").value_counts().sort("count", "label").rows()
        )
        is_partial = 2 * cells.null_count() > len(cells)
        if anomaly is not None:
            matches = [value for value in counts if _plain(value) == _plain(anomaly)]
            if not matches:
                raise InputError(f"{name!r} has no value {anomaly!r}. It has {listed(counts)}.")
        elif len(counts) not in (1, 2):
            raise InputError(
                f"{name!r} has {len(counts):,} values, and --label takes two: normal and anomaly."
                + (" Or name the one that marks an anomaly with --anomaly." if counts else "")
            )
        elif len(counts) == 2 and (is_partial or len(set(counts.values())) == 1):
            # Rows picked for checking are often mostly anomalies, so rarity says nothing
            matches = [value for value in counts if _plain(value) in _SAYS_YES]
            if len(matches) != 1:
                raise InputError(f"Which of {listed(counts)} is an anomaly? Say with --anomaly.")
        else:
            matches = list(counts)
        is_anomaly, is_known = _marks(cells, matches[0], len(counts) == 1)
        if (~is_anomaly).sum() < _FEWEST_NORMAL:
            raise InputError(
                f"{table.name} needs at least {_FEWEST_NORMAL} rows whose {name!r} is not "
                f"{matches[0]!r}, to learn what is normal."
            )
        return cls(name, matches[0], is_anomaly, is_known, len(counts) == 1)

    def marks(self, frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """`is_anomaly` and `is_known` for other rows of the table."""
        return _marks(as_strings(frame[self.column]), self.value, self.gap_is_normal)


def _marks(cells: pl.Series, anomaly: str, gap_is_normal: bool) -> tuple[np.ndarray, np.ndarray]:
    is_anomaly = (cells == anomaly).fill_null(False).to_numpy()
    return is_anomaly, cells.is_not_null().to_numpy() | gap_is_normal


def _plain(value: object) -> str:
    return str(value).strip("'\" ").casefold()


def choose(
    candidates: Sequence[Candidate], labels: Labels, rows: np.ndarray, place: Place = np.asarray
) -> tuple[Normality, np.ndarray, float]:
    """From these rows: the model that ranks their anomalies best, all its scores, and its cut."""
    normal, known = rows[~labels.is_anomaly[rows]], rows[labels.is_known[rows]]
    truth, best = labels.is_anomaly[known], []
    for layout, cells, form in candidates:
        model = Normality.learn(layout, cells.take(normal), form, place)
        scores = model.scores(cells)
        best.append((average_precision_score(truth, scores[known]), model, scores))
    _, model, scores = max(best, key=lambda entry: entry[0])
    return model, scores, -cut_at_best_f1(-scores[known], truth)[0]


def score_held_out(
    candidates: Sequence[Candidate], labels: Labels, seed: int
) -> dict[str, Any] | None:
    """Flag each labelled row by a model and a cut chosen without it. One anomaly is too few."""
    truth, count = labels.is_anomaly, len(labels.is_anomaly)
    if truth.sum() < 2:
        return None
    order = np.lexsort((np.random.default_rng(seed).random(count), truth, labels.is_known))
    folds, flagged = np.empty(count, int), np.zeros(count, bool)
    folds[order] = np.arange(count) % FOLDS
    for fold in range(FOLDS):
        _, scores, cut = choose(candidates, labels, np.flatnonzero(folds != fold))
        flagged |= (folds == fold) & (scores > cut)
    flagged &= labels.is_known
    caught, alarms, total = (int(marks.sum()) for marks in (flagged & truth, flagged, truth))
    return describe_test(caught, alarms, total, int(labels.is_known.sum()))


def describe_test(caught: int, alarms: int, total: int, known: int) -> dict[str, Any]:
    """`total` counts the anomalies, and `known` all the labelled rows."""
    return {
        "caught": caught,
        "missed": total - caught,
        "false_alarms": alarms - caught,
        "precision": caught / alarms if alarms else None,
        "recall": caught / total,
        "f1": 2 * caught / (alarms + total),
        "baseline_f1": 2 * total / (known + total),  # Of flagging every row
    }
