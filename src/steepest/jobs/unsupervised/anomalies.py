"""`anomalies`: rank a table's rows by how odd they are, and say why."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtri

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.outputs import Folder, beside, check_whole
from steepest.jobs.predictions import Predictions
from steepest.jobs.unsupervised.columns import Choice, Layout, name_rows, read_columns
from steepest.jobs.unsupervised.culprits import Culprit, find_culprits
from steepest.jobs.unsupervised.known_anomalies import Candidate, Labels, choose, score_held_out
from steepest.jobs.unsupervised.normality import Cells, Normality, in_own_units
from steepest.models.anomaly.thresholds import cut_at_rate
from steepest.report.unsupervised.anomalies import describe, render, why
from steepest.storage.atomic import PathLike
from steepest.tables.table import Table

RESULTS = "anomalies.csv"

_RATE = 0.01
_FEWEST_ROWS = 5
_ROWS_A_COLUMN_FOR_FULL = 10
_MOST_COLUMNS_FOR_FULL = 500
_MOST_LEVELS = 1000
_LISTED = 20
_CURVE_POINTS = 150


@dataclass(frozen=True, eq=False, repr=False)
class AnomalyModel(Stored):
    """Each method takes a path or a pandas or Polars frame, and the options of `read_table`."""

    normality: Normality
    threshold: float  # A row with a higher score is an anomaly
    report: dict[str, Any]  # As in report.json

    def __repr__(self) -> str:
        return describe(self.report)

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
        return beside(read, _columns(scores, self.threshold, flagged, culprits), notes)

    def _score(self, source: Any, options: dict[str, Any]) -> tuple[Table, np.ndarray]:
        layout = self.normality.layout
        table = layout.read(source, options)
        return table, self.normality.scores(Cells.of(layout, table.frame))

    def _check_state(self) -> None:
        find_culprits(self.normality, self.normality.layout.blank_row())
        describe(self.report)


def anomalies(
    table: Any,
    *,
    label: str | None = None,
    anomaly: object = None,
    rate: float | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    seed: int = 0,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> AnomalyModel:
    """Find the odd rows of a file, or of a pandas or Polars frame.

    The keywords are the flags of `steepest anomalies`, and `options` are those of `read_table`.
    Nothing is written unless `out` names a folder.
    """
    seed = check_whole(seed, "The seed", 0)
    _check_threshold_flags(label, anomaly, rate)
    folder = Folder.checked(out, overwrite, [RESULTS], [table])
    progress("Reading the table")
    choice = _flags_as_categories(
        read_columns(table, options, drop=drop, keep=keep, reserved={"label": label})
    )
    read, count = choice.table, choice.table.frame.height
    if count < _FEWEST_ROWS:
        raise InputError(
            f"Telling odd from normal takes {_FEWEST_ROWS} rows; {read.name} has {count}."
        )

    progress("Learning what is normal")
    if label is None:
        layout, cells, form = _candidates(choice, count, [True])[0]
        normality = Normality.learn(layout, cells, form)
        scores, rate = normality.scores(cells), float(rate or _RATE)
        threshold, known = -cut_at_rate(-scores, None, rate), None
    else:
        labels = Labels.read(read, label, anomaly)
        candidates = _candidates(choice, int((~labels.is_anomaly).sum()), [True, False])
        normality, scores, threshold = choose(candidates, labels, np.arange(count))
        progress("Testing on held-out rows")
        known = {
            "column": labels.column,
            "anomaly": labels.value,
            "rows": int(labels.is_known.sum()),
            "anomalies": int(labels.is_anomaly.sum()),
            "held_out": score_held_out(candidates, labels, seed),
        }

    order, n_flagged = np.argsort(-scores, kind="stable"), int((scores > threshold).sum())
    explained = order[: max(n_flagged, _LISTED)]
    culprits = find_culprits(normality, read.frame[explained])
    report = {
        **normality.layout.describe(choice),
        "model": "joint" if hasattr(normality.gaussian, "covariance_") else "per column",
        "flagged": n_flagged,
        "threshold": threshold,
        "rate": rate,
        "labels": known,
        **_findings(normality, read, scores, order, culprits, n_flagged),
        "seed": seed,
        "notes": [],
    }
    model = AnomalyModel(normality, threshold, report)
    if folder is not None:
        progress("Writing the results")
        added = {"rank": order.argsort() + 1, "file_row": read.file_rows}
        ranked = beside(read, added | _columns(scores, threshold, explained, culprits)).table[order]
        # Users' rows belong in the report, and not in a model that may be passed on
        saved = replace(model, report=report | {"oddest": []})
        folder.write(saved, report, render(report), {RESULTS: ranked})
    return model


def _check_threshold_flags(label: str | None, anomaly: object, rate: object) -> None:
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) <= 0.5):
        raise InputError(f"--rate is a share above 0 and up to 0.5, such as 0.02, not {rate!r}.")
    if rate is not None and label is not None:
        raise InputError("--rate and --label both set the threshold. Give one of them.")
    if anomaly is not None and label is None:
        raise InputError("--anomaly names a value of the --label column, so it needs --label.")


def _flags_as_categories(choice: Choice) -> Choice:
    """A bell would make the rarer of two values, as in a column of 0 and 1, far too surprising."""
    frame = choice.table.frame
    columns = tuple(
        replace(column, kind="category")
        if frame[column.name].dtype.is_integer()
        and frame[column.name].drop_nulls().is_between(0, 1).all()
        else column
        for column in choice.columns
    )
    return replace(choice, columns=columns)


def _candidates(choice: Choice, n_normal: int, unskews: list[bool]) -> list[Candidate]:
    """The first is the one to use when no labels can choose."""
    candidates: list[Candidate] = []
    for unskew in unskews:
        layout = in_own_units(Layout.learn(choice, unskew=unskew, most_levels=_MOST_LEVELS))
        width, cells = len(layout.numbers), Cells.of(layout, choice.table.frame)
        if 1 < width <= min(_MOST_COLUMNS_FOR_FULL, n_normal / _ROWS_A_COLUMN_FOR_FULL):
            candidates.append((layout, cells, "full"))
        candidates.append((layout, cells, "diag"))
        if not any(scale.is_bent for scale in layout.numbers.values()):
            break
    return candidates


def _columns(
    scores: np.ndarray, threshold: float, rows: np.ndarray, culprits: list[list[Culprit]]
) -> dict[str, Any]:
    reasons = pl.repeat(None, len(scores), dtype=pl.String, eager=True)
    if len(rows):
        reasons = reasons.scatter(rows, [why(entries) for entries in culprits])
    return {"anomaly_score": scores, "anomaly": scores > threshold, "reason": reasons}


def _findings(
    normality: Normality,
    table: Table,
    scores: np.ndarray,
    order: np.ndarray,
    culprits: list[list[Culprit]],
    n_flagged: int,
) -> dict[str, Any]:
    listed, count = order[:_LISTED], len(scores)
    ranks = np.unique(np.geomspace(1, count, _CURVE_POINTS).round().astype(int))
    blamed = Counter(entries[0]["column"] for entries in culprits[:n_flagged] if entries)
    # No row of a clean table passes this, 19 times in 20, if its numbers are bells
    by_chance = chdtri(max(1, len(normality.layout.numbers)), 0.05 / count) / 2
    by_chance += sum(s @ normality.layout.shares[name] for name, s in normality.surprise.items())
    return {
        "typical_score": float(np.median(scores)),
        "beyond_chance": int((scores > by_chance).sum()),
        "oddest": [
            {
                "name": name,
                "row": table.file_rows[int(row)],
                "score": float(scores[row]),
                "why": why,
            }
            for name, row, why in zip(name_rows(table, listed), listed, culprits, strict=False)
        ],
        "blamed": [{"column": name, "rows": rows} for name, rows in blamed.most_common()],
        "curve": {"rank": ranks.tolist(), "score": scores[order[ranks - 1]].tolist()},
    }
