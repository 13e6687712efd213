"""Finding the model inside what the user passed."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from steepest.errors import InputError


def innermost(model: Any, X: Any = None) -> tuple[Any, Any]:
    """The last step of a fitted pipeline or search, and X as that step sees it."""
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(f"Give a fitted estimator or pipeline, not {model!r:.60}.")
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
