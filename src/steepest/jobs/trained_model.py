"""The result of `train`: a model that reads tables, predicts, and knows how well it does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.cells import amounts_in
from steepest.jobs.model_file import load
from steepest.jobs.scoring import describe_scores
from steepest.jobs.target import Target
from steepest.report.summary import describe_training, plural
from steepest.selection.intervals import PredictionInterval
from steepest.selection.metrics import find_metric
from steepest.selection.predictor import Predictor
from steepest.storage.atomic import PathLike
from steepest.tables.encoding.features import extract_features
from steepest.tables.names import listed
from steepest.tables.reader import load_table
from steepest.tables.table import Column, ReadOptions, Table


@dataclass(frozen=True)
class Predictions:
    table: pl.DataFrame  # The input's columns as they were, and then the predictions
    added: list[str]
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Stored):
    """Each method takes a path or a pandas or Polars frame, and the options of `read_table`."""

    columns: tuple[Column, ...]  # Those that it predicts from
    target: Target
    predictor: Predictor
    interval: PredictionInterval | None
    report: dict[str, Any]  # As in report.json

    def __repr__(self) -> str:
        return describe_training(self.report)

    @property
    def classes_(self) -> np.ndarray:
        """The classes, in the order of the columns of `predict_proba`."""
        return np.array(self.target.labels)

    def predict(self, table: Any, **options: Any) -> np.ndarray:
        """Return the predicted number or class of each row."""
        predicted = self._predict_source(table, options)[1]
        return self.classes_[predicted.argmax(axis=1)] if self.target.labels else predicted

    def predict_proba(self, table: Any, **options: Any) -> np.ndarray:
        """Return the probability of each class for each row."""
        if not self.target.labels:
            raise InputError("This model predicts numbers. predict_table gives their intervals.")
        return self._predict_source(table, options)[1]

    def predict_table(self, table: Any, **options: Any) -> pl.DataFrame:
        """Return the rows as they were, with `prediction` and its probabilities or interval."""
        return self.predict_with_notes(table, **options).table

    def predict_with_notes(self, table: Any, **options: Any) -> Predictions:
        """Like `predict_table`, with whatever the user should know about these rows."""
        read, predicted, notes = self._predict_source(table, options)
        if self.interval is None:
            added = {"prediction": pl.Series(self.target.labels).gather(predicted.argmax(axis=1))}
            for index, label in enumerate(self.target.labels):
                added[f"probability_{label}"] = pl.Series(predicted[:, index])
        else:
            ends = self.interval.around(predicted, self.predictor.never_negative)
            values = map(pl.Series, (predicted, *ends))
            added = dict(zip(("prediction", "lower", "upper"), values, strict=True))
        rows = read.raw
        for name in added:
            if name in rows:
                new_name = name
                while new_name in rows:
                    new_name = f"input_{new_name}"
                rows = rows.rename({name: new_name})
                notes.append(f"The input's column {name!r} is kept as {new_name!r}.")
        return Predictions(rows.with_columns(**added), list(added), notes)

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
        predicted, notes = self._predict_rows(read.frame[answers.rows], answers.exposure)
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

    def _predict_source(
        self, source: Any, options: dict[str, Any]
    ) -> tuple[Table, np.ndarray, list[str]]:
        extra = self.target.exposure
        columns = [*self.columns, extra] if extra else self.columns
        table = load_table(source, ReadOptions(**options), expect=columns)
        every_row = np.ones(table.frame.height, bool)
        exposure = amounts_in(table, extra.name, "an exposure", every_row) if extra else None
        return table, *self._predict_rows(table.frame, exposure)

    def _predict_rows(
        self, frame: pl.DataFrame, exposure: np.ndarray | None
    ) -> tuple[np.ndarray, list[str]]:
        features = extract_features(frame, self.columns)
        far, unseen = self.predictor.encoder.count_unfamiliar(features)
        notes = [
            f"{name!r} is far outside its training range in {plural(count, 'row')}, whose "
            "predictions are unreliable. Check its units."
            for name, count in far.items()
        ] + [
            f"{name!r} has a value that training saw rarely or never in {plural(count, 'row')}. "
            "Such values are read as one category, 'other'."
            for name, count in unseen.items()
        ]
        return self.predictor.predict(features, np.arange(frame.height), exposure), notes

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
        predicted, _ = self._predict_rows(pl.DataFrame(blank), None)
        if predicted.shape != ((1, len(labels)) if labels else (1,)):
            raise InputError("the estimator does not fit the target")
        find_metric(self.report["score"]["metric"], self.target.task)
        describe_training(self.report)


def load_trained(path: PathLike) -> TrainedModel:
    model = load(path)
    if not isinstance(model, TrainedModel):
        raise InputError(
            f"{path} holds a {type(model).__name__}, which knows nothing of a table's columns. "
            "Use it from Python with steepest.load, or make a model with steepest train."
        )
    return model
