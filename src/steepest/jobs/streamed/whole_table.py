"""A table larger than memory as `train` sees it: a sample to try things on, and all the rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.advice.arrays import as_numbers
from steepest.advice.splits.choice import count_copies
from steepest.jobs.calibration import Calibration
from steepest.jobs.findings import describe_findings
from steepest.jobs.preparation import ask, check_roles, prepare_for
from steepest.jobs.request import Request
from steepest.jobs.room import most_rows, room_beside
from steepest.jobs.scoring import ScoreSheet
from steepest.jobs.streamed.account import describe_streaming
from steepest.jobs.streamed.census import Census, UsableRows, usable_rows
from steepest.jobs.streamed.holdout import N_CLUSTERS, Sides, choose_holdout
from steepest.jobs.streamed.passes import Passes, SplitInPasses
from steepest.jobs.streamed.sample import draw_sample, luck_of
from steepest.report.scores import Report
from steepest.selection.folds import Fold
from steepest.selection.outcome import Outcome
from steepest.selection.predictor import Predictor
from steepest.selection.problem import Problem, Whole, take
from steepest.tables.encoding.features import Features, extract_features
from steepest.tables.memory import WIDE, Memory, row_bytes
from steepest.tables.stream import TableStream
from steepest.tables.table import ReadOptions

_MOST_SCORED = 500_000
_DRAWN_ROWS = (2000, 20_000)  # The fewest, and the most
_RARE = 0.01
_ON_CLUSTER = "The fits on every row ran on the cluster. The table was read on this machine."


class WholeTable:
    def __init__(
        self,
        stream: TableStream,
        request: Request,
        options: ReadOptions,
        memory: Memory,
        cluster: Any,
        progress: Callable[[str], None],
    ) -> None:
        self._stream, self._seed, self._memory = stream, request.seed, memory
        self._progress = progress
        check_roles(stream.sample, request)
        most = most_rows(stream.sample, request, memory)
        sample, target, reason = draw_sample(stream, request, most)
        self._question = question = ask(sample.table, request, options, (target, reason))
        progress(f"Checking all {stream.n_rows:,} rows")
        drawn = int(np.clip(memory.part_bytes / 4 / row_bytes(question.frame), *_DRAWN_ROWS))
        self._census = census = Census(question, stream.n_rows, drawn)
        for rows in usable_rows(stream, question, question.splitters):
            census.see(rows)

        progress("Looking for repeated entities, time order and leaks")
        answers, self._is_overdrawn = question.answers, sample.weights is not None
        if sample.weights is not None:
            weights = sample.weights[answers.rows] * (
                1 if answers.weights is None else answers.weights
            )
            question = replace(question, answers=replace(answers, weights=weights))
        data = prepare_for(question, request, census.survey, self._neighbours)
        self._sample = UsableRows(data.frame, answers, sample.positions[answers.rows])
        content = [c for c in question.content if c.name != data.split.column]
        copies = count_copies(census.survey, content)
        copied = [column.name for column in content if copies]
        self._holdout = choose_holdout(data.split, self._sample, copied, request.seed)
        self._wanted = [c for c in question.splitters if c.name == data.split.column]
        self._fold = Fold(*map(np.flatnonzero, self._holdout(self._sample)[:2]))

        average = census.predictor(data.problem)
        whole = Whole(census.rows, census.least, average.encoder.width)
        room = room_beside(memory, stream.sample, sample.table)
        problem = replace(data.problem, whole=whole, room=room)
        split = replace(data.split, folds=[self._fold], copied_rows=copies)
        self.data = replace(data, problem=problem, split=split)
        part_bytes = memory.part_bytes // (2 if data.frame.width > WIDE else 1)
        self._passes = Passes(self._parts, average, census.mean_weight, part_bytes, cluster)
        self._split: SplitInPasses | None = None

    def close(self) -> None:
        self._passes.close()

    def split(self, shaping: Fold) -> SplitInPasses:
        """The held-out rows of the sample, and every row of the table that may learn."""
        self._memory.give_back()
        self._split = SplitInPasses(self._passes, self.data.problem, self._fold, shaping)
        return self._split

    def every_row(self) -> SplitInPasses | None:
        """For the last fit, if any pass-based model was in the final."""
        self._memory.give_back()
        return self._split and self._split.with_every_row()

    def recall(self, used: Features, rows: np.ndarray, predicted: np.ndarray) -> None:
        """There is no room to remember every row."""

    def findings(
        self,
        outcome: Outcome,
        predicted: np.ndarray,
        predictor: Predictor,
        calibration: Calibration | None,
    ) -> Report:
        self._progress("Scoring the held-out rows")
        data, census = self.data, self._census
        tested, scores = self._score(outcome, predicted, predictor, calibration)
        report = describe_findings(data, outcome, predictor, scores, self._seed, census.class_sizes)
        report |= {"rows": census.rows, "rows_left_out": dict(census.left_out)}
        report["split"]["rows"] = tested
        report["streaming"] = describe_streaming(
            report, outcome, self._memory, len(data.problem.y), self._is_overdrawn
        )
        report["notes"] += self._passes.notes(_ON_CLUSTER)
        return report

    def _score(
        self,
        outcome: Outcome,
        predicted: np.ndarray,
        predictor: Predictor,
        calibration: Calibration | None,
    ) -> tuple[int, dict[str, Any]]:
        """Score the winner, as fitted without them, on held-out rows from all over the table.

        The sample's own helped to choose it, so they keep what `predicted` has for them.
        """
        self._memory.give_back()
        fitted, chose = outcome.fold_predictor()[0], self._sample.positions[outcome.rows]
        share = (
            _MOST_SCORED * len(self._sample.positions) / len(self._fold.test) / self._census.rows
        )
        sizes = self._census.class_sizes
        of_class = np.where(sizes < _RARE * self._census.rows, 1.0, min(1.0, share))
        with ScoreSheet(in_memory=False, n_clusters=N_CLUSTERS) as sheet:
            for rows, sides in self._rows():
                answers = rows.answers
                chance = of_class[answers.y] if len(sizes) else np.full(len(answers.y), share)
                luck = luck_of(rows.positions, self._seed, 2)
                if not len(kept := np.flatnonzero(sides.is_tested & (luck < chance))):
                    continue
                features = extract_features(rows.frame[kept], self.data.columns)
                exposure = take(answers.exposure, kept)
                found = fitted.predict(features, np.arange(len(kept)), exposure)
                found = calibration.apply(found) if calibration else found
                places = np.searchsorted(chose, rows.positions[kept]).clip(max=len(chose) - 1)
                is_known = chose[places] == rows.positions[kept]
                found[is_known] = predicted[places[is_known]]
                weights = (1 if answers.weights is None else answers.weights[kept]) / chance[kept]
                sheet.add(answers.y[kept], found, weights, exposure, take(sides.clusters, kept))
            return sheet.n_rows, sheet.scores(self.data.metric, predictor)

    def _rows(self) -> Iterator[tuple[UsableRows, Sides]]:
        for rows in usable_rows(self._stream, self._question, self._wanted):
            if len(rows.positions):
                yield rows, self._holdout(rows)

    def _parts(self) -> Iterator[tuple[Problem, np.ndarray]]:
        for rows, sides in self._rows():
            features = extract_features(rows.frame, self.data.columns)
            yield self._question.target.problem(features, rows.answers), sides.learns
            if rows.frame.width > WIDE:
                self._memory.give_back()

    def _neighbours(self, time: str) -> np.ndarray | None:
        """The targets of rows that follow each other in time, if the file has them together."""
        run = self._census.run
        if run is None or len(run.positions) < 2:
            return None
        steps = np.diff(as_numbers(run.frame[time]))
        return run.answers.y if min((steps > 0).mean(), (steps < 0).mean()) < 0.1 else None
