"""The result of `train`: a model that reads tables, predicts, and knows how well it does."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.advice.drift import TableProfile, Watch
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.calibration import Calibration
from steepest.jobs.cells import amounts_in
from steepest.jobs.evaluation import evaluate
from steepest.jobs.predictions import PredictedParts, Predictions, parts_of
from steepest.jobs.recall import Recall
from steepest.jobs.target import Target
from steepest.report.summary import describe_training
from steepest.selection.intervals import PredictionInterval
from steepest.selection.metrics import find_metric
from steepest.selection.predictor import Predictor, named_classes
from steepest.storage.atomic import PathLike, check_destination
from steepest.tables.encoding.features import Features, extract_features
from steepest.tables.memory import Memory
from steepest.tables.stream import TableStream, open_table
from steepest.tables.table import Column, ReadOptions, Table, blank_row
from steepest.tables.writer import check_output_format, write_table

_COPIES, _COPIES_OF_PREDICTIONS = 8, 6  # That are held on the way to a file or a score


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Stored):
    """What `train` returns. `report` has the contents of report.json.

    Each method takes a path, a pandas or Polars frame, or a lazy frame; the options of
    `read_table`; and `memory`, such as "2GB", beyond which the table is read part by part.
    """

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
        parts = self.predict_in_parts(table, **options)
        return Predictions(pl.concat(parts, how="vertical_relaxed"), parts.added, parts.notes)

    def predict_in_parts(self, table: Any, **options: Any) -> PredictedParts:
        """Like `predict_with_notes`, for a result that is too large to hold."""
        read = self._open(table, options)
        watch = Watch(self.profile, read.n_rows)
        parts = (self._beside(*found) for found in self._predict_parts(read, watch, raw=True))
        return PredictedParts(parts, watch.changes)

    def write_predictions(
        self, table: Any, out: PathLike, *, overwrite: bool = False, **options: Any
    ) -> None:
        """Write what `predict_table` gives to a file, part by part, as `steepest predict` does."""
        inputs = [table] if isinstance(table, str | os.PathLike) else []
        check_destination(out, overwrite=overwrite, inputs=inputs)
        check_output_format(out)
        parts = self.predict_in_parts(table, **options)
        write_table(parts, out, overwrite=overwrite)
        _warn(parts.notes, stacklevel=3)

    def _beside(self, part: Table, predicted: np.ndarray, features: Features) -> Predictions:
        if self.interval is None:
            added = {"prediction": pl.Series(self.target.labels).gather(self._choose(predicted))}
            for index, label in enumerate(self.target.labels):
                added[f"probability_{label}"] = pl.Series(predicted[:, index])
        else:
            ends = self.interval.around(predicted, features, self.predictor.never_negative)
            values = map(pl.Series, (predicted, *ends))
            added = dict(zip(("prediction", "lower", "upper"), values, strict=True))
        return Predictions.beside(part.raw, added, [])

    def evaluate(self, table: Any, *, metric: str | None = None, **options: Any) -> dict[str, Any]:
        """Score the model on labelled rows, beside always guessing the training average."""
        target = self.target
        metric = find_metric(metric or self.report["score"]["metric"], target.task)
        optional = [target.weight.name] if target.weight else []
        read = self._opened(
            table, options, expect=[*self.columns, *target.columns], optional=optional
        )
        return evaluate(self, read, metric)

    def _predict_source(self, source: Any, options: dict[str, Any]) -> np.ndarray:
        read = self._open(source, options)
        watch = Watch(self.profile, read.n_rows)
        found = [predicted for _, predicted, _ in self._predict_parts(read, watch, raw=False)]
        _warn(watch.changes(), stacklevel=4)
        return np.concatenate(found)

    def _open(self, source: Any, options: dict[str, Any]) -> Table | TableStream:
        extra, unused = self.target.exposure, [self.target.column.name]
        columns = [*self.columns, self.target.column, *([extra] if extra else [])]
        return self._opened(source, options, expect=columns, optional=unused, skip=unused)

    def _opened(self, source: Any, options: dict[str, Any], **wanted: Any) -> Table | TableStream:
        reading = dict(options)
        memory = Memory.of(reading.pop("memory", None))
        copies = _COPIES + _COPIES_OF_PREDICTIONS * len(self.target.labels) / len(self.columns)
        return open_table(source, ReadOptions(**reading), memory, copies=copies, **wanted)

    def _predict_parts(
        self, read: Table | TableStream, watch: Watch, *, raw: bool
    ) -> Iterator[tuple[Table, np.ndarray, Features]]:
        extra = self.target.exposure
        for part in parts_of(read, raw=raw):
            every_row = np.ones(part.frame.height, bool)
            exposure = amounts_in(part, extra.name, "an exposure", every_row) if extra else None
            watch.see(part.frame)
            yield part, *self.predict_rows(part.frame, exposure)

    def predict_rows(
        self, frame: pl.DataFrame, exposure: np.ndarray | None
    ) -> tuple[np.ndarray, Features]:
        """For rows that are already read as the model's `columns`. Their features come too."""
        features = extract_features(frame, self.columns)
        predicted = self.predictor.predict(features, np.arange(frame.height), exposure)
        predicted = self.calibration.apply(predicted) if self.calibration else predicted
        return self.recall.apply(features, predicted) if self.recall else predicted, features

    def _choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's likeliest class or, under a cost ratio, the one that is cheaper to name."""
        if not (threshold := self.report.get("errors", {}).get("threshold")):
            return named_classes(probabilities)
        positive = self.target.labels.index(threshold["positive"])
        return named_classes(probabilities, positive, threshold["value"])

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
        predicted, features = self.predict_rows(blank_row(self.columns), None)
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
