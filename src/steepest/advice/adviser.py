"""The verdict, the remedies and the forecast, for the model that `train` chose."""

from collections.abc import Callable
from typing import Any

from steepest.advice.consultation import consult
from steepest.advice.recipes import CHEAP_MODELS, RecipeRemedies
from steepest.advice.splits.choice import SplitPlan
from steepest.advice.subject import Calibrate, Subject
from steepest.selection.folds import folds_holding
from steepest.selection.outcome import Outcome
from steepest.selection.problem import Problem
from steepest.selection.recipes import CANDIDATES

_MOST_ROWS = 30_000
_MOST_CELLS = 1_000_000
_FEWEST_ROWS = 2_000
_ROWS_A_SECOND = 10_000


def advise(
    problem: Problem,
    split: SplitPlan,
    outcome: Outcome,
    score: dict[str, Any],
    *,
    command: str,
    good_enough: float | None,
    seed: int,
    progress: Callable[[str], None],
    budget: float | None,
    calibrate: Calibrate,
) -> dict[str, Any]:
    """Return the report's advice. `command` is the user's, to which a remedy adds flags.

    `score` is the reported one, from which the forecast starts. `calibrate` is what `train` does to
    a classifier.
    """
    remedies = RecipeRemedies(problem, outcome, command, seed)
    most_rows = min(_MOST_ROWS, _MOST_CELLS // max(1, len(problem.features) + problem.n_classes))
    most_rows = min(most_rows, problem.rows_to_try)
    whole = problem.whole if CANDIDATES[remedies.recipe.model].in_passes else None
    to_hold_out = 3000 if remedies.recipe.model in CHEAP_MODELS else 600
    if budget is not None:
        most_rows = min(most_rows, int(budget * _ROWS_A_SECOND))
        to_hold_out = min(to_hold_out, max(100, int(budget * 400)))
    is_blend = outcome.winner.model == "blend"
    subject = Subject(
        problem,
        outcome.folds,
        score["metric"],
        remedies.option(remedies.recipe, on_curve=True),
        score,
        remedies.all(),
        max(_FEWEST_ROWS, most_rows),
        folds_holding(to_hold_out, outcome.folds),
        remedies.penalty_name,
        groups=split.clusters if split.kind == "group" else None,
        times=split.times,
        blend=outcome.predicted if is_blend else None,
        calibrate=calibrate if problem.n_classes else None,
        grows=remedies.recipe.model in ("trees", "svm"),
        rivals=len(outcome.trials),
        side_by_side=True,
        whole_rows=whole.rows if whole else None,
    )
    result = consult(subject, good_enough=good_enough, seed=seed, progress=progress, seconds=budget)
    findings = result.findings
    for entry, keywords in zip(findings["advice"], result.handles, strict=True):
        entry["keywords"] = keywords
    if is_blend:
        findings["advice_notes"].append(
            f"The curves and remedies are those of the best model in the blend "
            f"({remedies.recipe.title}). A remedy's gain is over the whole blend."
        )
    return findings
