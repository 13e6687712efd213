"""What `anomalies` saves: it scores new rows, and says why the odd ones are odd."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.core.stored import Stored
from steepest.jobs.predictions import Predictions, beside
from steepest.jobs.unsupervised.anomalies.culprits import Culprit, find_culprits
from steepest.jobs.unsupervised.anomalies.normality import Cells, Normality
from steepest.report.unsupervised.anomalies import describe, why
from steepest.tables.table import Column, Table, blank_row


@dataclass(frozen=True, eq=False, repr=False)
class AnomalyModel(Stored):
    """What `anomalies` returns. `report` has the contents of report.json.

    Each method takes a path or a pandas or Polars frame, and the options of `read_table`.
    """

    normality: Normality
    threshold: float  # A row with a higher score is an anomaly
    report: dict[str, Any]  # As in report.json

    def __repr__(self) -> str:
        return describe(self.report)

    @property
    def input_columns(self) -> tuple[Column, ...]:
        return self.normality.layout.columns

    def predict(self, table: Any, **options: Any) -> np.ndarray:
        """Return whether each row is an anomaly."""
        return self._score(table, options)[1] > self.threshold

    def predict_table(self, table: Any, **options: Any) -> pl.DataFrame:
        """Return the rows as they were, with `anomaly_score`, `anomaly` and `reason`."""
        return self.predict_with_notes(table, **options).table

    def predict_with_notes(self, table: Any, **options: Any) -> Predictions:
        read, scores = self._score(table, options)
        flagged = np.flatnonzero(scores > self.threshold)
        culprits = find_culprits(self.normality, read.frame[flagged]) if len(flagged) else []
        notes = []
        usual = self.report["flagged"] / self.report["rows"]
        if len(flagged) > max(10, (0.2 + 2 * usual) * len(scores)):
            column = Counter(row[0]["column"] for row in culprits if row).most_common(1)[0][0]
            notes.append(
                f"Far more rows are odd than before, most for {column!r}. Check its units."
            )
        return beside(read, added_columns(scores, self.threshold, flagged, culprits), notes)

    def _score(self, source: Any, options: dict[str, Any]) -> tuple[Table, np.ndarray]:
        layout = self.normality.layout
        table = layout.read(source, options)
        return table, self.normality.scores(Cells.of(layout, table.frame))

    def _check_state(self) -> None:
        find_culprits(self.normality, blank_row(self.input_columns))
        describe(self.report)


def added_columns(
    scores: np.ndarray, threshold: float, rows: np.ndarray, culprits: list[list[Culprit]]
) -> dict[str, Any]:
    reasons = pl.repeat(None, len(scores), dtype=pl.String, eager=True)
    if len(rows):
        reasons = reasons.scatter(rows, [why(entries) for entries in culprits])
    return {"anomaly_score": scores, "anomaly": scores > threshold, "reason": reasons}
