"""What `cluster` saves: it puts new rows in the nearest segment."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.core.engine.memory import MemoryRows
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.predictions import Predictions, beside
from steepest.jobs.unsupervised.cluster.space import Space
from steepest.jobs.unsupervised.columns import name_rows
from steepest.models.cluster.centres import Centres
from steepest.report.numbers import plural
from steepest.report.unsupervised import cluster as shown
from steepest.tables.table import Column, Table

_MUCH_FARTHER = 1.5


@dataclass(frozen=True, eq=False, repr=False)
class Segments(Stored):
    """What `cluster` found. `labels` has each row's cluster, numbered from 1 for the largest.

    It is empty if a streamed table has too many rows for that. The results file has them all.
    """

    space: Space
    centres: np.ndarray
    names: list[str]
    farthest: float  # Of any row from its centre
    labels: np.ndarray
    report: dict[str, Any]

    @property
    def input_columns(self) -> tuple[Column, ...]:
        return self.space.layout.columns

    def predict(self, table: Any, **options: Any) -> pl.DataFrame:
        """The rows of a file or frame, each with its nearest `cluster` and `cluster_name`."""
        return self.predict_with_notes(table, **options).table

    def predict_with_notes(self, table: Any, **options: Any) -> Predictions:
        rows = self.space.layout.read(table, options)
        labels, distances = nearest(self.space.points(rows.frame), self.centres)
        far, notes = np.flatnonzero(distances > _MUCH_FARTHER * self.farthest + 1e-6), []
        if len(far):
            notes.append(
                f"{plural(len(far), 'row')} (the first is {name_rows(rows, far[:1])[0]}) got the "
                "nearest cluster, but lay much farther from it than any row that was clustered."
            )
        return self.labelled(rows, labels, notes)

    def labelled(self, table: Table, labels: np.ndarray, notes: Iterable[str] = ()) -> Predictions:
        names = pl.Series(self.names).gather(labels)
        return beside(table, {"cluster": labels + 1, "cluster_name": names}, notes)

    def __repr__(self) -> str:
        return shown.describe(self.report)

    def _check_state(self) -> None:
        self._expect("centres", (max(len(self.names), 1), self.space.width))
        self._expect("farthest", ())
        if not self.names or not all(isinstance(name, str) for name in self.names):
            raise InputError("the model's clusters have no names")


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and how far it is."""
    rows, measured = MemoryRows(points), Centres(np.ascontiguousarray(centres), sparse=False)
    labels = rows.map(measured.nearest)
    return labels, np.sqrt(measured.errors(rows.gather().X, labels))
