"""A table that fits in memory, as `train` sees it. `WholeTable` offers the same of a larger one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.jobs.calibration import Calibration
from steepest.jobs.findings import describe_findings
from steepest.jobs.preparation import prepare
from steepest.jobs.recall import Recall
from steepest.jobs.request import Request
from steepest.jobs.room import room_beside
from steepest.jobs.scoring import ScoreSheet
from steepest.jobs.streamed.passes import Passes, SplitInPasses, split_on_cluster
from steepest.report.scores import Report
from steepest.selection.outcome import Outcome
from steepest.selection.predictor import Predictor
from steepest.selection.problem import take
from steepest.tables.encoding.features import Features
from steepest.tables.memory import Memory
from steepest.tables.table import ReadOptions, Table

_ON_CLUSTER = "The table fits in memory, so only the last fit ran on the cluster."


class HeldTable:
    split = None  # The race has all the rows already

    def __init__(
        self,
        table: Table,
        request: Request,
        options: ReadOptions,
        memory: Memory,
        cluster: Any,
        progress: Callable[[str], None],
    ) -> None:
        self._seed, self._memory, self._cluster = request.seed, memory, cluster
        self._passes: Passes | None = None
        progress("Looking for repeated entities, time order and leaks")
        data = prepare(table, request, options)
        self.data = replace(data, problem=replace(data.problem, room=room_beside(memory, table)))

    def close(self) -> None:
        if self._passes:
            self._passes.close()

    def every_row(self) -> SplitInPasses | None:
        """For the last fit, if it is to run on a cluster."""
        if self._cluster is None:
            return None
        problem, order = self.data.problem, self.data.split.order
        self._passes, split = split_on_cluster(problem, order, self._memory, self._cluster)
        return split

    def recall(self, used: Features, rows: np.ndarray, predicted: np.ndarray) -> Recall | None:
        problem = self.data.problem
        if not self.data.split.copied_rows or problem.exposure is not None:
            return None
        return Recall.learn(problem, used, rows, predicted)

    def findings(
        self,
        outcome: Outcome,
        predicted: np.ndarray,
        predictor: Predictor,
        calibration: Calibration | None,
    ) -> Report:
        """`predicted` is for the outcome's held-out rows, and is calibrated already."""
        data, rows, sheet = self.data, outcome.rows, ScoreSheet(in_memory=True)
        amounts = data.answers.weights, data.answers.exposure, data.split.clusters
        sheet.add(data.answers.y[rows], predicted, *(take(values, rows) for values in amounts))
        scores = sheet.scores(data.metric, predictor, outcome.widen)
        report = describe_findings(data, outcome, predictor, scores, self._seed)
        if self._passes:
            report["notes"] += self._passes.notes(_ON_CLUSTER)
        return report
