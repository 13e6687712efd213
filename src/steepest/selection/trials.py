"""What was tried, and what it predicted for rows that it had not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from steepest.selection.folds import Fold
from steepest.selection.predictor import Predictor
from steepest.selection.recipes import Recipe


@dataclass(frozen=True, eq=False)
class Trial:
    """One recipe, or a blend of several."""

    recipe: Recipe
    rows: np.ndarray  # All the held-out rows, or only some of them if it was dropped early
    predicted: np.ndarray
    fit: Callable[..., Predictor]  # Fits the same again, on these rows

    @property
    def model(self) -> str:
        return self.recipe.model

    @property
    def settings(self) -> dict[str, float]:
        return self.recipe.settings


def held_out_rows(folds: Sequence[Fold]) -> np.ndarray:
    return np.concatenate([fold.test for fold in folds])
