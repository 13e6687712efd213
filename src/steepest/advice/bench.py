"""The folds that every experiment shares, cut down to what the effort allows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from steepest.advice.subject import Fit, Option, Subject
from steepest.advice.yardstick import HeldOut, Yardstick
from steepest.core.engine.threads import run_tasks
from steepest.selection.folds import N_FOLDS, held_out_rows
from steepest.selection.problem import shares_of, take, thinned

T = TypeVar("T")

_MOST_TESTED = 20_000  # Rows a fold
_MOST_RETESTED = 3_000  # Training rows a fold, for the training score
_TIME_BLOCKS = 40


class ExperimentError(Exception):
    """A model could not be fitted, or gave predictions that are not numbers."""


@dataclass(frozen=True)
class Run:
    """What one model predicted for the held-out rows and, if asked, for its own training rows."""

    rows: float  # Trained on, as a mean over the folds
    predicted: np.ndarray
    seen: tuple[HeldOut, np.ndarray] | None = None
    before_calibration: "Run | None" = None

    @property
    def raw(self) -> "Run":
        return self.before_calibration or self

    def training_loss(self, stick: Yardstick) -> float | None:
        return None if self.seen is None else self.seen[0].loss(stick, self.seen[1])


class Bench:
    def __init__(self, subject: Subject, seed: int) -> None:
        self.subject, self.problem = subject, subject.problem
        random, folds = np.random.default_rng(seed), subject.folds
        starts = np.cumsum([0] + [len(fold.test) for fold in folds])
        used = range(min(len(folds), subject.most_folds))
        places = [_some(np.arange(starts[k], starts[k + 1]), _MOST_TESTED, random) for k in used]
        held_out = held_out_rows(folds)
        self._places, self._tests = np.concatenate(places), [held_out[each] for each in places]
        self._trains = [self._in_order_of_use(folds[k].train, random) for k in used]
        self.rows = held_out[self._places]
        self.full_rows = float(np.mean([len(train) for train in self._trains]))
        share = subject.most_rows / self.full_rows
        self.share_used = 1.0 if share > 0.8 else share
        if subject.whole_rows:  # A share of one then stands for the whole table
            self.share_used = min(share, 0.8)
        self.n_folds = len(places)
        part = np.repeat(np.arange(len(places)), [len(each) for each in places])
        self.held_out = self._answers(self.rows, part, self._clusters())

    def run(self, option: Option, share: float | None = None, *, seen: bool = False) -> Run:
        """Fit on this share of each fold's training rows; by default, on as many as allowed."""
        run = self._run(option, self.share_used if share is None else share, seen)
        calibrate, weights = self.subject.calibrate, take(self.problem.weights, self.rows)
        if not (calibrate and (found := calibrate(self.held_out.y, run.predicted, weights))):
            return run
        own = run.seen and (run.seen[0], found.apply(run.seen[1]))
        return Run(run.rows, found.apply(run.predicted), own, run)

    def _run(self, option: Option, share: float, seen: bool) -> Run:
        if option.predicted is not None and share == 1 and not seen:
            learned_from = self.full_rows * self.subject.rows / len(self.problem.y)
            return Run(learned_from, option.predicted[self._places])
        trains = [train[: max(1, round(share * len(train)))] for train in self._trains]
        retested = [thinned(t, _MOST_RETESTED) if seen else t[:0] for t in trains]
        fits = self.each(
            lambda k: _predict(option.fit, np.sort(trains[k]), np.r_[self._tests[k], retested[k]]),
            range(self.n_folds),
        )
        size = float(np.mean(list(map(len, trains))))
        pairs = list(zip(fits, self._tests, strict=True))
        predicted = np.concatenate([fit[: len(test)] for fit, test in pairs])
        if not seen:
            return Run(size, predicted)
        rows, own = np.concatenate(retested), [fit[len(test) :] for fit, test in pairs]
        answers = self._answers(rows, np.zeros(len(rows), np.intp), None)
        return Run(size, predicted, (answers, np.concatenate(own)))

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        if not self.subject.side_by_side:
            return [work(item) for item in items]
        results: dict[int, T] = {}
        run_tasks(lambda k: results.update({k: work(items[k])}), len(items))
        return [results[k] for k in range(len(items))]

    def in_use(self, model: Run) -> np.ndarray:
        """The held-out predictions that the user has today, given the model's at full size."""
        return model.predicted if self.subject.blend is None else self.subject.blend[self._places]

    def to_score(self, stick: Yardstick, model: Run) -> float:
        """The factor from a loss here to one on all the held-out rows, which may be harder."""
        value = self.subject.score["value"]
        here = self.held_out.loss(stick, self.in_use(model))
        return stick.loss(value) / here if value is not None and math.isfinite(here) else 1.0

    @cached_property
    def guesses(self) -> np.ndarray:
        """The held-out predictions of always guessing the training average."""
        problem = self.problem
        averages = np.array([problem.average(train) for train in self._trains])[self.held_out.part]
        if problem.task == "classification":
            return averages
        return averages[:, 0] * (1 if problem.exposure is None else problem.exposure[self.rows])

    def choose(self, stick: Yardstick, runs: list[Run]) -> tuple[int, np.ndarray]:
        """The best run's number, and each row as predicted by the run that is best on other folds.

        The winner's own predictions would flatter it.
        """
        held_out = self.held_out
        best = int(np.argmin([held_out.loss(stick, run.predicted) for run in runs]))
        predicted = runs[best].predicted.copy()
        part = (held_out.part if self.n_folds > 1 else self.rows) % N_FOLDS
        for number in np.unique(part) if len(runs) > 1 else ():
            others = part != number
            rest = HeldOut(held_out.y[others], shares_of(held_out.share, others.nonzero()[0]), part)
            winner = np.argmin([rest.loss(stick, run.predicted[others]) for run in runs])
            predicted[~others] = runs[winner].predicted[~others]
        return best, predicted

    def _answers(self, rows: np.ndarray, part: np.ndarray, cluster: np.ndarray | None) -> HeldOut:
        return HeldOut(self.problem.y[rows], shares_of(self.problem.weights, rows), part, cluster)

    def _clusters(self) -> np.ndarray | None:
        groups, times = self.subject.groups, self.subject.times
        if groups is None and times is not None:
            rank = times[self.rows].argsort(kind="stable").argsort()
            return rank * min(_TIME_BLOCKS, len(rank)) // len(rank)
        # A splitter may test one row several times.
        units = self.rows if groups is None else groups[self.rows]
        codes = np.unique(units, return_inverse=True)[1]
        return None if codes.max() + 1 == len(codes) else codes

    def _in_order_of_use(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A smaller training set is the first so many: the newest, whole groups, or a fair draw."""
        subject, rows = self.subject, random.permutation(rows)
        if subject.times is not None:
            return rows[np.argsort(subject.times[rows], kind="stable")[::-1]]
        if subject.groups is not None:
            codes = np.unique(subject.groups[rows], return_inverse=True)[1]
            return rows[np.argsort(random.permutation(codes.max() + 1)[codes], kind="stable")]
        if self.problem.task != "classification":
            return rows
        rows = rows[np.argsort(self.problem.y[rows].astype(np.uint16), kind="stable")]
        place = [np.arange(count) / count for count in np.bincount(self.problem.y[rows]) if count]
        return rows[np.argsort(np.concatenate(place), kind="stable")]


def _predict(fit: Fit, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    try:
        predicted = fit(train, rows)
    except Exception as error:  # Estimators raise whatever they like
        raise ExperimentError(f"{type(error).__name__}: {error}") from error
    if not np.abs(predicted).max() < 1e140:
        raise ExperimentError("its predictions are not finite")
    return predicted


def _some(rows: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))
