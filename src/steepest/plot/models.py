"""Finding the model inside what the user passed."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from steepest.core import parameters as rule
from steepest.errors import InputError, suggest


def innermost(model: Any, X: Any = None) -> tuple[Any, Any]:
    """The last step of a fitted pipeline or search, and X as that step sees it."""
    check_is_fitted(model)
    while True:
        if isinstance(model, Pipeline):
            if X is not None and len(model) > 1:
                X = model[:-1].transform(X)
            model = model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return model, X


def pick_two(wanted: Any, names: Sequence[str], argument: str) -> list[int]:
    """The places of two different things, each given by its name or its number."""
    places = []
    for one in wanted if isinstance(wanted, tuple | list) else ():
        if isinstance(one, str) and one in names:
            places.append(names.index(one))
        elif rule.whole_number(0).accepts(one) and one < len(names):
            places.append(int(one))
        else:
            hint = suggest(str(one), names) or f" Give a name, or a number below {len(names)}."
            raise InputError(f"{argument} holds {one!r}, which is not one of them.{hint}")
    if len(places) != 2 or places[0] == places[1]:
        raise InputError(f"{argument} must be a pair of different names or numbers: {wanted!r}.")
    return places
