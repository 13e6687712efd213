"""The result of `train`: a model that reads tables, predicts, and knows how well it does."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.advice.drift import TableProfile
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.calibration import Calibration
from steepest.jobs.cells import amounts_in
from steepest.jobs.predictions import Predictions
from steepest.jobs.recall import Recall
from steepest.jobs.scoring import describe_scores
from steepest.jobs.target import Target
from steepest.report.summary import describe_training
from steepest.selection.intervals import PredictionInterval
from steepest.selection.metrics import find_metric
from steepest.selection.predictor import Predictor
from steepest.tables.encoding.features import Features, extract_features
from steepest.tables.names import listed
from steepest.tables.reader import load_table
from steepest.tables.table import Column, ReadOptions, Table


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Stored):
    """Each method takes a path or a pandas or Polars frame, and the options of `read_table`."""

    columns: tuple[Column, ...]  # Those that it predicts from
    target: Target
    predictor: Predictor
    interval: PredictionInterval | None
    report: dict[str, Any]  # As in report.json
    calibration: Calibration | None = None
    profile: TableProfile | None = None
    recall: Recall | None = None

    def __repr__(self) -> str:
        return describe_training(self.report)

    def _repr_html_(self) -> str:
        from steepest.report.page import embed

        return embed(self.report)

    @property
    def classes_(self) -> np.ndarray:
        """The classes, in the order of the columns of `predict_proba`."""
        return np.array(self.target.labels)

    def predict(self, table: Any, **options: Any) -> np.ndarray:
        """Return the predicted number or class of each row."""
        predicted = self._predict_source(table, options)
        return self.classes_[self._choose(predicted)] if self.target.labels else predicted

    def predict_proba(self, table: Any, **options: Any) -> np.ndarray:
        """Return the probability of each class for each row."""
        if not self.target.labels:
            raise InputError("This model predicts numbers. predict_table gives their intervals.")
        return self._predict_source(table, options)

    def predict_table(self, table: Any, **options: Any) -> pl.DataFrame:
        """Return the rows as they were, with `prediction` and its probabilities or interval."""
        result = self.predict_with_notes(table, **options)
        _warn(result.notes, stacklevel=3)
        return result.table

    def predict_with_notes(self, table: Any, **options: Any) -> Predictions:
        """Like `predict_table`, with what to know about these rows as notes and not as warnings."""
        read, exposure = self._read(table, options)
        predicted, features = self._predict_rows(read.frame, exposure)
        if self.interval is None:
            added = {"prediction": pl.Series(self.target.labels).gather(self._choose(predicted))}
            for index, label in enumerate(self.target.labels):
                added[f"probability_{label}"] = pl.Series(predicted[:, index])
        else:
            ends = self.interval.around(predicted, features, self.predictor.never_negative)
            values = map(pl.Series, (predicted, *ends))
            added = dict(zip(("prediction", "lower", "upper"), values, strict=True))
        return Predictions.beside(read.raw, added, self._drift(read.frame))

    def evaluate(self, table: Any, *, metric: str | None = None, **options: Any) -> dict[str, Any]:
        """Score the model on labelled rows, beside always guessing the training average."""
        target = self.target
        metric = find_metric(metric or self.report["score"]["metric"], target.task)
        read = load_table(
            table,
            ReadOptions(**options),
            expect=[*self.columns, *target.columns],
            optional=[target.weight.name] if target.weight else [],
        )
        answers = target.answers(read)
        unknown = listed(answers.unmatched)
        if not len(answers.rows):
            cause = f"Its labels are {unknown}; the model knows {listed(map(str, target.labels))}."
            raise InputError(
                f"{read.name} has no row with a usable {target.column.name!r}. "
                f"{cause if unknown else ''}".strip()
            )
        frame = read.frame[answers.rows]
        predicted, features = self._predict_rows(frame, answers.exposure)
        notes = self._drift(frame)
        if self.recall and (copies := int(self.recall.find(features)[0].sum())):
            notes.append(f"{copies:,} of these rows copy a training row, which flatters the score.")
        if unknown:
            notes.append(f"Not scored, since no class of the model matches them: {unknown}.")
        if target.weight and answers.weights is None:
            notes.append(f"There is no column {target.weight.name!r}, so all rows weigh the same.")
        every_row = np.arange(len(predicted))
        return {
            "table": read.name,
            "target": target.column.name,
            "task": target.task,
            "rows": len(predicted),
            "rows_left_out": answers.left_out,
            "unmatched_labels": answers.unmatched,
            **describe_scores(metric, self.predictor, answers, every_row, predicted),
            "notes": notes,
        }

    def _predict_source(self, source: Any, options: dict[str, Any]) -> np.ndarray:
        read, exposure = self._read(source, options)
        _warn(self._drift(read.frame), stacklevel=4)
        return self._predict_rows(read.frame, exposure)[0]

    def _read(self, source: Any, options: dict[str, Any]) -> tuple[Table, np.ndarray | None]:
        extra, unused = self.target.exposure, [self.target.column.name]
        columns = [*self.columns, self.target.column, *([extra] if extra else [])]
        table = load_table(
            source, ReadOptions(**options), expect=columns, optional=unused, skip=unused
        )
        every_row = np.ones(table.frame.height, bool)
        exposure = amounts_in(table, extra.name, "an exposure", every_row) if extra else None
        return table, exposure

    def _predict_rows(
        self, frame: pl.DataFrame, exposure: np.ndarray | None
    ) -> tuple[np.ndarray, Features]:
        features = extract_features(frame, self.columns)
        predicted = self.predictor.predict(features, np.arange(frame.height), exposure)
        predicted = self.calibration.apply(predicted) if self.calibration else predicted
        return self.recall.apply(features, predicted) if self.recall else predicted, features

    def _choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's likeliest class or, under a cost ratio, the one that is cheaper to name."""
        if not (threshold := self.report.get("errors", {}).get("threshold")):
            return probabilities.argmax(axis=1)
        positive = self.target.labels.index(threshold["positive"])
        return np.where(probabilities[:, positive] >= threshold["value"], positive, 1 - positive)

    def _drift(self, frame: pl.DataFrame) -> list[str]:
        return self.profile.changes(frame) if self.profile else []

    def _check_state(self) -> None:
        predictor, labels = self.predictor, self.target.labels
        if (
            predictor.task != self.target.task
            or len(predictor.average) != max(1, len(labels))
            or (self.interval is None) != bool(labels)
        ):
            raise InputError("the model does not fit its target")
        wanted = [*self.columns, *self.target.columns]
        if not self.columns or len({column.name for column in wanted}) < len(wanted):
            raise InputError("the model's columns are missing or repeated")
        # Whatever else does not fit shows in a trial on one empty row.
        dtypes = {"number": pl.Float64, "date": pl.Datetime}
        blank = [pl.Series(c.name, [None], dtypes.get(c.kind, pl.String)) for c in self.columns]
        predicted, features = self._predict_rows(pl.DataFrame(blank), None)
        if predicted.shape != ((1, len(labels)) if labels else (1,)):
            raise InputError("the estimator does not fit the target")
        if self.interval is None:
            self._choose(predicted)
        else:
            self.interval.around(predicted, features, predictor.never_negative)
        kinds = {column.name: column.kind for column in self.columns}
        if self.profile and not self.profile.kinds.items() <= kinds.items():
            raise InputError("the profile does not fit the columns")
        find_metric(self.report["score"]["metric"], self.target.task)
        describe_training(self.report)


def _warn(notes: list[str], stacklevel: int) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=stacklevel)
