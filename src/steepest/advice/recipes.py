"""The course's remedies as changes to `train`'s recipe, each with the command that applies it."""

import math
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from steepest.advice.experiments import PENALTY_REMEDIES
from steepest.advice.relevance import rank_columns
from steepest.advice.subject import Option, Remedy
from steepest.selection.candidates.base import Shape
from steepest.selection.candidates.split import Split
from steepest.selection.outcome import Outcome
from steepest.selection.problem import Problem
from steepest.selection.recipes import CANDIDATES, Recipe, fit_on, remedies

CHEAP_MODELS = ("linear", "discriminant", "bayes")
_RESET_FLAGS = ("--model", "--set")
_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)
_KEPT_SHARES = (2 / 3, 1 / 3, 1 / 6, 1 / 12, 1 / 30)
_MOST_NAMED = 3


class RecipeRemedies:
    def __init__(self, problem: Problem, outcome: Outcome, command: str, seed: int) -> None:
        self._problem, self._seed, self._words = problem, seed, _without_model(command)
        self.recipe = outcome.recipe.complete(problem.task)
        self._known = [
            (trial.recipe.complete(problem.task), trial.predicted)
            for trial in outcome.trials
            if len(trial.rows) == len(outcome.rows)
        ]
        self._raced = {trial.recipe.model for trial in outcome.trials}
        self._splits: dict[tuple[bytes, bytes], Split] = {}
        self._rankings: dict[bytes, list[str]] = {}
        self._neighbours = remedies(self.recipe, problem)
        self.penalty_name = None
        if stronger := self._neighbours.get("more regularisation"):
            self.penalty_name = next(iter(self._differences(stronger)))

    def all(self) -> list[Remedy]:
        is_cheap, found = self.recipe.model in CHEAP_MODELS, []
        # A model that has beaten the others is seldom far from its best settings.
        is_alone = len(self._raced) == 1
        for name, nearest in self._neighbours.items():
            if name in PENALTY_REMEDIES and is_cheap:
                found.append(Remedy(name, self._walk(name, nearest, 12), fewest=2))
            elif self.recipe.model == "linear" and is_alone and name != "smaller model":
                # A penalty that suits a line which finds nothing would smother the new features.
                doses = self._at_each_penalty(nearest, 10 * nearest.settings["penalty"])
                found.append(Remedy(name, doses, gradual=False))
            elif name == "more iterations" and not is_alone and (longer := self._raced_longer()):
                found.append(Remedy(name, [self.option(longer)]))
            else:
                found.append(Remedy(name, self._walk(name, nearest, 5 if is_alone else 1)))
        fewer = self._fewer_columns(_KEPT_SHARES if is_cheap or is_alone else _KEPT_SHARES[:1])
        found.append(Remedy("fewer features", fewer))
        if is_alone and "trees" not in self._raced:
            found.insert(0, Remedy("boosted trees", self._boosted_trees(), gradual=False))
        if is_alone and "linear" not in self._raced:
            linear = self._at_each_penalty(Recipe("linear", {}))
            found.append(Remedy("linear model", linear, gradual=False))
        return found

    def option(self, recipe: Recipe, *, on_curve: bool = False) -> Option:
        recipe = recipe.complete(self._problem.task)

        def fit(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
            if (key := (train.tobytes(), rows.tobytes())) not in self._splits:
                self._splits[key] = Split(self._problem, train, rows)
            return self._fit(self._splits[key], recipe)

        change = ", ".join(f"{k}={_spelled(v)}" for k, v in self._differences(recipe).items())
        penalty = recipe.settings.get(self.penalty_name or "") if on_curve else None
        known = next((predicted for other, predicted in self._known if other == recipe), None)
        return Option(fit, change, self._command(recipe), penalty or None, _keywords(recipe), known)

    def _fit(self, split: Split, recipe: Recipe) -> np.ndarray:
        return fit_on(split, recipe, self._seed + len(split.train.rows)).predicted  # As in the race

    def _walk(self, name: str, first: Recipe, most: int) -> Iterator[Option]:
        recipe: Recipe | None = first
        for step in range(most):
            if step and recipe:
                recipe = remedies(recipe, self._problem).get(name)
            if recipe is None:
                return
            yield self.option(recipe, on_curve=name in PENALTY_REMEDIES)

    def _raced_longer(self) -> Recipe | None:
        """The race has usually grown the trees past their best already."""
        rounds = self.recipe.settings.get("rounds", math.inf)
        changes = ((recipe, self._differences(recipe)) for recipe, _ in self._known)
        longer = [r for r, new in changes if set(new) == {"rounds"} and new["rounds"] > rounds]
        return longer[-1] if longer else None

    def _at_each_penalty(self, recipe: Recipe, most: float = math.inf) -> Iterator[Option]:
        for penalty in [p for p in _PENALTIES if p <= min(most, len(self._problem.y))] or [most]:
            yield self.option(Recipe(recipe.model, recipe.settings | {"penalty": penalty}))

    def _boosted_trees(self) -> Iterator[Option]:
        trees, shape = CANDIDATES["trees"], Shape.of(self._problem, np.arange(len(self._problem.y)))
        for settings in [] if trees.why_skipped(shape) else trees.entries(shape, alone=False)[:2]:
            settings = settings | {"learning_rate": 0.1, "rounds": 100 if shape.scores < 5 else 40}
            yield self.option(Recipe("trees", settings))

    def _fewer_columns(self, shares: Sequence[float]) -> Iterator[Option]:
        """Each fold picks its own columns. The command drops those that all the rows would."""
        width = len({name for name, _ in self._problem.features})
        for kept in sorted({math.ceil(share * width) for share in shares} - {width}, reverse=True):

            def fit(train: np.ndarray, rows: np.ndarray, kept: int = kept) -> np.ndarray:
                problem = self._problem.without(self._ranking(train)[kept:])
                return self._fit(Split(problem, train, rows), self.recipe)

            dropped = self._ranking(np.arange(len(self._problem.y)))[kept:]
            few = len(dropped) <= _MOST_NAMED
            change = (
                f"drop {', '.join(dropped) if few else f'the weakest {len(dropped):,} columns'}"
            )
            keywords = _keywords(self.recipe) | {"drop": dropped}
            yield Option(fit, change, self._command(self.recipe, dropped), handle=keywords)

    def _ranking(self, rows: np.ndarray) -> list[str]:
        if (key := rows.tobytes()) not in self._rankings:
            self._rankings[key] = rank_columns(self._problem, rows)
        return self._rankings[key]

    def _differences(self, recipe: Recipe) -> dict[str, Any]:
        if recipe.model != self.recipe.model:
            return {}
        return {k: v for k, v in recipe.settings.items() if v != self.recipe.settings[k]}

    def _command(self, recipe: Recipe, dropped: Sequence[str] = ()) -> str:
        """Every setting is given, or the search would pick others than those measured."""
        words = [*self._words, "--model", recipe.model]
        for name, value in recipe.settings.items():
            words += ["--set", f"{name}={_spelled(value)}"]
        return shlex.join([*words, *(word for name in dropped for word in ("--drop", name))])


def _keywords(recipe: Recipe) -> dict[str, Any]:
    return {"model": recipe.model, "settings": dict(recipe.settings)}


def _spelled(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def _without_model(command: str) -> list[str]:
    words, kept = iter(shlex.split(command)), []
    for word in words:
        if word in _RESET_FLAGS:
            next(words, None)
        elif word.partition("=")[0] not in _RESET_FLAGS:
            kept.append(word)
    return kept
