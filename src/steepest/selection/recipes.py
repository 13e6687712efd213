"""A model with all its settings: how to check one, fit one, and find its neighbours."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.errors import InputError, suggest
from steepest.selection.candidates.base import Candidate, Settings, Shape, Step
from steepest.selection.candidates.generative import Bayes, Discriminant
from steepest.selection.candidates.linear import Linear
from steepest.selection.candidates.network import Network
from steepest.selection.candidates.split import Split
from steepest.selection.candidates.svm import SupportVectors
from steepest.selection.candidates.trees import Trees
from steepest.selection.predictor import Predictor
from steepest.selection.problem import Problem, Task

CANDIDATES: dict[str, type[Candidate]] = {  # The simplest first
    candidate.name: candidate
    for candidate in (Linear, Discriminant, Bayes, SupportVectors, Network, Trees)
}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Recipe:
    model: str
    settings: Settings

    def complete(self, task: Task) -> "Recipe":
        """With every setting that the model has for this task."""
        known = CANDIDATES[self.model].settings_for(task)
        return Recipe(self.model, {k: self.settings.get(k, v.default) for k, v in known.items()})

    @property
    def title(self) -> str:
        """The model in a few words, such as "linear, splines, log target"."""
        settings = self.settings
        traits = {
            f"degree {settings.get('degree')}": settings.get("degree", 1) > 1,
            "splines": settings.get("knots") and settings.get("degree", 1) == 1,
            "lasso": settings.get("lasso"),
            "quadratic": settings.get("quadratic"),
            f"{settings.get('leaves')} leaves": "leaves" in settings,
            f"{settings.get('splits')} splits": settings.get("splits", "best") != "best",
            f"C {settings.get('C', 0):g}, gamma {settings.get('gamma', 0):g}": "C" in settings,
            f"penalty {settings.get('penalty', 0):g}": self.model == "network",
            "log target": settings.get("log_target"),
        }
        return ", ".join([self.model, *(trait for trait, holds in traits.items() if holds)])


class Fit:
    """A recipe on one split, which can be fitted at one value of its path after another."""

    def __init__(self, recipe: Recipe, split: Split, seed: int) -> None:
        self._recipe, self._split = recipe, split
        self._seed = seed + int(split.train.rows.sum())  # The folds' models differ, to be averaged
        self._candidate: Candidate | None = None

    def step(self, value: Any, deadline: float = math.inf) -> Step:
        split, recipe = self._split, self._recipe
        if not split.can_learn:
            step = Step(split.average.guess(len(split.test.rows)), lambda: None)
        else:
            if self._candidate is None:
                self._candidate = CANDIDATES[recipe.model](split, recipe.settings, self._seed)
            step = self._candidate.step(value, deadline)
        if split.exposure is None:
            return step
        return Step(step.predicted * split.exposure, step.member)


def fit_on(split: Split, recipe: Recipe, seed: int, deadline: float = math.inf) -> Step:
    recipe = recipe.complete(split.task)
    value = recipe.settings.get(CANDIDATES[recipe.model].path)
    return Fit(recipe, split, seed).step(value, deadline)


def fit_recipe(problem: Problem, recipe: Recipe, rows: np.ndarray, seed: int = 0) -> Predictor:
    """Fit on these rows, with no search."""
    split = Split(problem, rows)
    return split.average.blending([(1.0, fit_on(split, recipe, seed).member())])


def remedies(recipe: Recipe, problem: Problem) -> dict[str, Recipe]:
    """The neighbouring recipes, by the name of the remedy that leads to each."""
    candidate, settings = CANDIDATES[recipe.model], recipe.complete(problem.task).settings
    found = {}
    for remedy, change in candidate.remedies(settings, Shape.of(problem)).items():
        change = {k: float(f"{v:.3g}") if type(v) is float else v for k, v in change.items()}
        is_valid = all(candidate.known[name].rule.accepts(v) for name, v in change.items())
        if is_valid and settings | change != settings:
            found[remedy] = Recipe(recipe.model, settings | change)
    return found


def check_settings(model: str, given: Mapping[str, Any], problem: Problem) -> Settings:
    """Return the user's settings, with any text read as the number or flag that it stands for."""
    if model not in CANDIDATES:
        raise InputError("--set changes a setting of one model. Name that model with --model.")
    known, settings = CANDIDATES[model].settings_for(problem.task), {}
    for spelled, written in given.items():
        name = {key.lower(): key for key in known}.get(str(spelled).lower().replace("-", "_"))
        if name is None:
            raise InputError(
                f"For {problem.task}, the model {model!r} has no setting {spelled!r}."
                f"{suggest(str(spelled), known)} Choose from: {', '.join(known)}."
            )
        default, rule = known[name]
        settings[name] = value = _read(written, type(default))
        if not rule.accepts(value):
            raise InputError(f"The setting {name} must be {rule.words}, not {written!r}.")
    if settings.get("log_target") and problem.least <= 0:
        raise InputError(f"log_target needs a target above zero, but it goes to {problem.least:g}.")
    if settings.get("knots") and settings.get("degree", 1) > 1:
        raise InputError("A linear model takes either knots or a degree above 1, and not both.")
    return settings


def _read(written: Any, kind: type) -> Any:
    """The value as this kind, or None if it is not one."""
    if kind is bool:
        return _FLAGS.get(str(written).lower())
    if kind is str:
        return str(written).lower()
    try:
        number = float(str(written))
    except ValueError:
        return None
    return int(number) if kind is int and number.is_integer() else number
