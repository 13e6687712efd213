"""`diagnose`: the verdict, the remedies and the forecast, for a user's own estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from steepest.advice.bench import ExperimentError
from steepest.advice.consultation import consult
from steepest.advice.estimators.deep import few_folds, is_deep
from steepest.advice.estimators.examples import Examples, seeded, steps_of
from steepest.advice.estimators.pairs import PairExamples, writes_sequences
from steepest.advice.estimators.subject import subject_of
from steepest.advice.subject import Subject
from steepest.advice.yardstick import check_level
from steepest.core.arguments import as_whole
from steepest.errors import InputError
from steepest.selection.folds import held_out_rows
from steepest.selection.metrics import score_rows

_FEWEST_ROWS = 20


class Finding(dict[str, Any]):
    """Part of a report, whose keys are also attributes."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Advice(Finding):
    """`action`, `gain`, `low`, `high`, `helps`, `remedy`, and in `apply` the code that does it."""

    _changed: Any = None

    @property
    def estimator(self) -> Any:
        """The changed estimator, unfitted; or None, if the advice is to get more rows."""
        return None if self._changed is None else clone(self._changed)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The result of `diagnose`. `report` is plain data, with the keys of `train`'s report."""

    verdict: str
    score: Finding
    advice: list[Advice]
    more_data: list[Finding]
    report: dict[str, Any]

    def __repr__(self) -> str:
        from steepest.report.summary import describe_training

        return describe_training(self.report)

    def to_html(self) -> str:
        """The report as one page that needs no other file."""
        from steepest.report.page import render

        return render(self.report)

    def _repr_html_(self) -> str:
        from steepest.report.page import embed

        return embed(self.report)


def diagnose(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    metric: str | None = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    good_enough: float | None = None,
    max_rows: int = 20_000,
    random_state: int = 0,
    progress: Callable[[str], None] = lambda step: None,
) -> Diagnosis:
    """Find what limits a classifier or regressor, by running each remedy on the same folds.

    `estimator` is any scikit-learn estimator or pipeline, and is left as it is. `X` is whatever it
    takes: an array, a sparse matrix, a frame, a list of texts or images. For `Seq2Seq`, `X` and
    `y` are the sources and the targets.

    Parameters
    ----------
    metric : str, optional
        One of `train`'s. By default "rmse" or "log_loss"; or "accuracy" for a classifier that gives
        no probabilities, or gives a right answer none.
    cv, groups, sample_weight : optional
        As for `tune`.
    good_enough : float, optional
        A score in that metric. The verdict then says why the model falls short of it.
    max_rows : int
        The remedies train on no more rows than this.
    """
    max_rows = as_whole(max_rows, "max_rows", _FEWEST_ROWS)
    estimator = seeded(estimator, random_state)
    kind = PairExamples if writes_sequences(estimator) else Examples
    examples = kind(estimator, X, y, sample_weight, metric, groups)
    folds, deep = examples.folds(cv, random_state), is_deep(estimator)
    progress("Scoring the estimator")
    subject = subject_of(examples, few_folds(folds) if deep and cv is None else folds, max_rows)
    check_level(good_enough, subject.metric)
    try:
        result = consult(subject, good_enough=good_enough, seed=random_state, progress=progress)
    except ExperimentError as error:
        raise InputError(f"{type(estimator).__name__} cannot be diagnosed: {error}") from error
    report = {
        "target": examples.target,
        "task": examples.task,
        "classes": [str(label) for label in examples.classes],
        "rows": len(examples.y),
        "model": type(steps_of(estimator)[-1]).__name__,
        "score": result.score,
        **_baseline_and_split(subject, by_group=groups is not None),
        **result.findings,
    }
    if deep or len(getattr(examples.X, "shape", ())) != 2:  # Images, texts or sequences
        report["has_columns"] = False
        report["verdict_reason"] = report["verdict_reason"].replace("columns", "inputs")
    advice = [Advice(entry) for entry in report["advice"]]
    for entry, changed in zip(advice, result.handles, strict=True):
        entry._changed = changed
    more_data = [Finding(entry) for entry in report["more_data"]]
    return Diagnosis(report["verdict"], Finding(result.score), advice, more_data, report)


def _baseline_and_split(subject: Subject, *, by_group: bool) -> dict[str, Any]:
    problem, folds = subject.problem, subject.folds
    rows = held_out_rows(folds)
    average = problem.average(np.arange(len(problem.y)))
    guessed = np.tile(average, (len(rows), 1) if problem.n_classes else len(rows))
    kind = "group" if by_group else "random" if subject.times is None else "time"
    return {
        "baseline": score_rows(subject.metric, problem, rows, guessed),
        "split": {"kind": kind, "column": None, "folds": len(folds), "rows": len(rows)},
    }
