"""Steps of a fit, reported to scikit-learn's callbacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Call it after each step, with a function that gives the fitted attributes so far where that is
# possible. It returns True if a callback asks for the fit to stop.
OnStep = Callable[[Callable[[], dict[str, Any]] | None], bool]


def unwatched(_: object = None) -> bool:
    return False


@contextmanager
def reported(estimator: Any, X: Any, y: Any) -> Iterator[OnStep]:
    """Open the task of a whole fit, and give the function that reports each step of it."""
    fit = estimator._init_callback_context(max_subtasks=None)
    given = {"estimator": estimator, "X": X, "y": y}

    def on_step(attributes: Callable[[], dict[str, Any]] | None) -> bool:
        step = fit.subcontext(task_name="step").call_on_fit_task_begin(**given)
        return step.call_on_fit_task_end(**given, reconstruction_attributes=attributes)

    fit.call_on_fit_task_begin(**given)
    yield on_step
    fit.call_on_fit_task_end(**given, reconstruction_attributes={})
