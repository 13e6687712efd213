"""One pass over every row, for the facts that a sample cannot give."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steepest.advice.splits.entities import thinned_labels
from steepest.advice.splits.survey import Draw, Survey, hash_of
from steepest.jobs.predictions import parts_of
from steepest.jobs.preparation import Question, dropped_cells
from steepest.jobs.target import Answers
from steepest.selection.predictor import Predictor
from steepest.selection.problem import Problem
from steepest.tables.cells.spelling import detached
from steepest.tables.encoding.categories import MOST_LEVELS, CategoryEncoding
from steepest.tables.encoding.encoder import Encoder
from steepest.tables.encoding.numbers import NumberEncoding
from steepest.tables.stream import TableStream
from steepest.tables.table import Column

_MOST_DRAWS, _MOST_HASHED = 8, 4  # Columns
_RUN_ROWS = 2000


@dataclass(frozen=True)
class UsableRows:
    """The usable rows of one part."""

    frame: pl.DataFrame
    answers: Answers
    positions: np.ndarray


def usable_rows(
    stream: TableStream, question: Question, wanted: Sequence[Column]
) -> Iterator[UsableRows]:
    """Every part, with these columns even if they are dropped. A bad target stops it."""
    start, typed = 0, {column.name for column in stream.columns}
    dropped = [column for column in wanted if column.name not in typed]
    types = question.frame.schema
    for part in parts_of(stream, raw=bool(dropped)):
        answers = question.target.answers(part)
        # Equal cells hash alike only if they have one type
        added = (dropped_cells(part, c).cast(types[c.name], strict=False) for c in dropped)
        frame = part.frame.hstack(list(added))
        yield UsableRows(
            frame[answers.rows] if answers.left_out else frame, answers, start + answers.rows
        )
        start += frame.height


class Census:
    """Totals of the target, each number's range, each category's levels, and the `survey`."""

    def __init__(self, question: Question, n_rows: int, drawn_rows: int) -> None:
        self._question, frame = question, question.frame
        self.rows, self.left_out = 0, Counter[str]()
        self.class_sizes = np.zeros(len(question.target.labels), np.int64)
        self.least = self._least_rate = math.inf
        self._most_rate, self._weight = -math.inf, 0.0
        self._totals: np.ndarray | float = 0.0
        self._numbers = [c.name for c in question.columns if c.kind == "number"]
        self._ends = np.full((2, len(self._numbers)), np.nan)
        self._gaps = np.zeros(len(self._numbers), bool)
        empty = pl.DataFrame(schema={"level": pl.String, "count": pl.Int64})
        self._levels = {c.name: empty for c in question.columns if c.kind == "category"}
        self.run: UsableRows | None = None  # Rows that are neighbours in the file

        thinned = thinned_labels(frame, question.splitters, n_rows, drawn_rows)[:_MOST_DRAWS]
        self._by_value = {name: Draw(drawn_rows, n_rows) for name in thinned}
        self._by_content = Draw(drawn_rows, n_rows)
        # Copies agree in any few columns. One that may name an entity could part them.
        head = frame.head(_RUN_ROWS)
        names = sorted((c.name for c in question.content), key=lambda n: -head[n].n_unique())
        self._hashed = [name for name in names if name not in thinned][:_MOST_HASHED]
        if not self._hashed or 2 * head.select(self._hashed).n_unique() < head.height:
            self._hashed = names

    def see(self, rows: UsableRows) -> None:
        self.left_out.update(rows.answers.left_out)
        frame, y = rows.frame, rows.answers.y
        if not len(y):
            return
        self.rows += len(y)
        self._see_answers(rows.answers)
        if self._numbers:
            numbers = frame.select(self._numbers)
            low, high = (
                ends.cast(pl.Float64).to_numpy()[0] for ends in (numbers.min(), numbers.max())
            )
            self._ends = np.array([np.fmin(self._ends[0], low), np.fmax(self._ends[1], high)])
            self._gaps |= numbers.null_count().to_numpy()[0] > 0
        for name, known in self._levels.items():
            found = frame[name].cast(pl.String).fill_null("").alias("level").value_counts()
            known = pl.concat([known, found], how="vertical_relaxed").group_by("level").sum()
            if known.height > 3 * MOST_LEVELS:
                known = known.top_k(2 * MOST_LEVELS, by=["count", "level"])
            self._levels[name] = known.with_columns(detached(known["level"]))
        for name, draw in self._by_value.items():
            is_gap = frame[name].is_null().to_numpy()
            draw.see(frame, y, np.where(is_gap, 1.0, hash_of(frame[[name]])))
        self._by_content.see(frame, y, content_hash(frame, self._hashed, y))
        if self.run is None or len(self.run.positions) < min(len(y), _RUN_ROWS):
            answers = replace(rows.answers, y=y[:_RUN_ROWS].copy())
            self.run = UsableRows(
                frame[np.arange(len(answers.y))], answers, rows.positions[:_RUN_ROWS]
            )

    def _see_answers(self, answers: Answers) -> None:
        target, y = self._question.target, answers.y
        part = target.problem({}, answers)
        rates, weights = part.rates(slice(None)), part.fit_weights(slice(None))
        self.least = min(self.least, float(y.min()))
        self._least_rate = min(self._least_rate, float(rates.min()))
        self._most_rate = max(self._most_rate, float(rates.max()))
        weight = len(y) if weights is None else float(weights.sum())
        self._totals = self._totals + weight * part.average(slice(None))
        self._weight += weight
        if target.labels:
            self.class_sizes += np.bincount(y, minlength=len(target.labels))

    @property
    def mean_weight(self) -> float:
        return self._weight / self.rows

    @property
    def survey(self) -> Survey:
        return Survey(self.rows, self._by_value, self._by_content)

    def predictor(self, problem: Problem) -> Predictor:
        """As `Predictor.of_average` of all the rows. `problem` is their sample."""
        limits = Predictor.limits(problem.task, self._least_rate, self._most_rate)
        average = np.asarray(self._totals) / self._weight
        encoder = self._encoder(problem)
        return Predictor(problem.task, encoder, (), np.empty(0), average, *limits, self.rows)

    def _encoder(self, problem: Problem) -> Encoder:
        """Scales and words are the sample's. Ranges, gaps and levels are those of every row."""
        features = problem.features
        learned = Encoder.learn(features, np.arange(len(problem.y)))
        numbers, categories = dict(learned.numbers), dict(learned.categories)
        for name, ends, has_gaps in zip(self._numbers, self._ends.T, self._gaps, strict=True):
            if isinstance(values := features.get((name, "value")), np.ndarray):
                values = np.concatenate([values, ends, [np.nan] * bool(has_gaps)])
                if found := NumberEncoding.learn(values, np.arange(len(values))):
                    numbers[name, "value"] = found
        for name, counted in self._levels.items():
            levels, counts = counted.sort("level")
            coded = CategoryEncoding.of_counts(levels, counts.to_numpy(), self.rows)
            if coded and (name, "level") in features:
                categories[name, "level"] = coded
        return Encoder(numbers, categories, learned.texts)


def content_hash(
    frame: pl.DataFrame, names: Sequence[str], y: np.ndarray, seed: int = 0
) -> np.ndarray:
    cells = [*(frame[name] for name in names), pl.Series(y)]
    return hash_of(pl.DataFrame({str(place): each for place, each in enumerate(cells)}), seed)
