"""What a model must say and do to take part in the race."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from steepest.core import parameters as rule
from steepest.selection.candidates.split import Split
from steepest.selection.predictor import Member, Scale
from steepest.selection.problem import Problem, Task, thinned
from steepest.tables.encoding.encoder import Encoder, Matrix
from steepest.tables.encoding.forms import Form, added_features, extended_cells

Settings = dict[str, Any]  # Numbers, words and flags

_SAMPLE_ROWS = 20_000
_SKEWED = 0.75
_CLOSE_FIT = 0.3  # The deviation of the errors, as a share of that of the target


class Setting(NamedTuple):
    default: Any
    rule: rule.Rule


def between(least: float, most: float) -> rule.Rule:
    return rule.number(lambda value: least <= value <= most, f"a number from {least:g} to {most:g}")


LOG_TARGET = Setting(False, rule.FLAG)
SHARPNESS = Setting(1.0, between(1e-4, 100))


@dataclass(frozen=True)
class Shape:
    """What sets the effort, and which settings are worth a try."""

    task: Task
    rows: int
    numbers: int  # Columns
    categories: int
    words: int  # Features
    width: int
    classes: int
    is_skewed: bool  # Whether the target is positive, and nearer to symmetric as a logarithm
    effort: float = 1.0
    room: float = math.inf  # As the problem's
    row_bytes: float = 0.0  # In the encoder's own matrix

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray | None = None, effort: float = 1.0) -> "Shape":
        """Of the whole table, as far as these rows of it tell."""
        rows = np.arange(len(problem.y)) if rows is None else rows
        y, encoder = problem.y[rows], Encoder.learn(problem.features, thinned(rows, _SAMPLE_ROWS))
        is_skewed = problem.task == "regression" and problem.least > 0
        is_skewed = bool(is_skewed and _skew(y) > max(_SKEWED, abs(_skew(np.log(y)))))
        counts = len(encoder.numbers), len(encoder.categories), encoder.word_width, encoder.width
        facts = problem.n_classes, is_skewed, effort, problem.room
        row_bytes = encoder.row_bytes(problem.features, len(rows))
        return cls(problem.task, len(problem.y), *counts, *facts, row_bytes)

    def cells_a_row(self, most: float) -> float:
        """For one entry's matrix of at most so many cells. It may have a third of the room."""
        return min(most, self.room / 24) / self.rows

    def added_bytes(self, settings: Settings) -> float:
        """For a row of the matrix with the splines or products of these settings, if any."""
        added = added_features(
            self.numbers, self.width, settings["knots"], settings.get("degree", 1)
        )
        return 8 * extended_cells(self.width, self.row_bytes / 8, added) if added else 0

    @property
    def is_text(self) -> bool:
        """Whether words make up most of a wide matrix."""
        return self.words > max(1000, self.width / 2)

    @property
    def scores(self) -> int:
        """How many numbers a model works out for each row."""
        return self.classes if self.classes > 2 else 1


def _skew(y: np.ndarray) -> float:
    centred = (y - y.mean()) / (np.ptp(y) or 1)
    return float(np.mean(centred**3) / (centred.std() ** 3 or 1))


class Step(NamedTuple):
    predicted: np.ndarray  # For the held-out rows
    member: Callable[[], Member | None]


class Candidate(ABC):
    """A model with all its settings but one, on one split.

    The one left open is its `path`, along which each further fit costs little.
    """

    name: ClassVar[str]
    known: ClassVar[dict[str, Setting]]
    path: ClassVar[str]
    only_rises: ClassVar[bool] = False  # Whether the path can be walked one way only
    in_passes: ClassVar[bool] = False  # Whether it fits by `Split.fit`, and so on rows anywhere

    @classmethod
    def settings_for(cls, task: Task) -> dict[str, Setting]:
        foreign = {"log_target": task != "regression", "sharpness": task != "classification"}
        return {name: setting for name, setting in cls.known.items() if not foreign.get(name)}

    @classmethod
    def why_not(cls, shape: Shape) -> str | None:
        """Why it cannot be fitted at all."""
        return None

    @classmethod
    def why_skipped(cls, shape: Shape) -> str | None:
        """Why it is not worth its time, unless it is asked for."""
        return None

    @classmethod
    @abstractmethod
    def entries(cls, shape: Shape, *, alone: bool) -> list[Settings]:
        """Settings to try, the simplest first. More of them if it races `alone`."""

    @classmethod
    def stops(cls, shape: Shape, settings: Settings) -> tuple[Sequence[Any], int]:
        """The values along the path, the simplest first, and the place to start among them."""
        return [float(f"{2 ** (third / 3):.3g}") for third in range(-24, 10)], 24

    @classmethod
    def for_sample(cls, settings: Settings, share: float) -> Settings:
        """The changes that give it a fair trial on this share of the rows."""
        return {}

    @classmethod
    def row_bytes(cls, shape: Shape, settings: Settings) -> float:
        """What it holds for each row of a fold, beyond the encoder's matrix and its predictions."""
        return 0.0

    @classmethod
    def is_settled(cls, shape: Shape, value: Any) -> bool:
        """Whether this value of its path is as good as any, given how many rows there are."""
        return False

    @classmethod
    def most_finalists(cls, shape: Shape) -> int:
        return 3 if shape.rows < 8000 else 2 if shape.rows < 100_000 else 1

    @classmethod
    def remedies(cls, settings: Settings, shape: Shape) -> dict[str, Settings]:
        """The changes that each of the course's remedies means for this model."""
        return {}

    def __init__(self, split: Split, settings: Settings, seed: int) -> None:
        self.split, self.settings, self.seed = split, settings, seed
        self.y, self.scale = split.y, Scale()
        if split.task == "regression":
            self.y, self.scale = split.standard_target(log=settings["log_target"])

    @abstractmethod
    def step(self, value: Any, deadline: float = math.inf) -> Step:
        """Fit with this value of the path. Raise `TimeoutError` if the deadline cuts that short."""

    def member(self, form: Form, estimator: Any, X: Matrix) -> Member:
        """The estimator as it is now, having been fitted on `X`."""
        split = self.split
        member = Member(split.train.encoder, form, copy.copy(estimator), split.classes, self.scale)
        return self.unbiased(member, member.estimate(X)) if self.scale.is_log else member

    def unbiased(self, member: Member, fitted: np.ndarray) -> Member:
        """The exponential of a mean logarithm is too low: raise it to the training rows' mean."""
        split, scale = self.split, member.scale
        # An exponential soon runs far beyond every row that was seen. Only a close fit may.
        reach = max(0.0, _CLOSE_FIT - float(np.std(self.y - fitted))) * np.ptp(self.y)
        scale = replace(scale, high=float(scale.centre + scale.spread * (self.y.max() + reach)))
        means = [np.average(y, weights=split.weights) for y in (split.y, scale.restore(fitted))]
        centre = scale.centre + math.log(means[0] / means[1])
        return replace(member, scale=replace(scale, centre=centre))

    def finish(self, member: Member, estimate: np.ndarray | None) -> Step:
        if estimate is None:
            return Step(np.empty(0), lambda: member)
        return Step(self.split.average.interpret(member, estimate), lambda: member)


class FittedOnce(Candidate):
    """A model whose path, if it classifies, is only the calibration of its probabilities."""

    path = "sharpness"
    _fitted: tuple[Member, np.ndarray | None] | None = None

    @abstractmethod
    def form(self) -> Form: ...

    @abstractmethod
    def fit(self, X: Matrix) -> Any:
        """Return the estimator, fitted on the training rows in its form."""

    def step(self, value: Any, deadline: float = math.inf) -> Step:
        if self._fitted is None:
            form = self.form()
            X = form.matrix(self.split.train)
            member = self.member(form, self.fit(X), X)
            self._fitted = member, self.split.tester(form)(member)
        member, estimate = self._fitted
        return self.finish(replace(member, sharpness=value), estimate)


def with_logs(shape: Shape, entries: list[Settings]) -> list[Settings]:
    """Each entry, and then each again on the target's logarithm if that may help."""
    return entries + [entry | {"log_target": True} for entry in entries if shape.is_skewed]
