"""Methods that answer for each row alone, such as `predict`, on inputs that are not in memory.

A model writes them for rows in memory. On other inputs they run a part at a time, where the parts
are, and the answers stay there too: lazy for Dask, and on the device for a device array.
"""

import contextvars
import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from narwhals.dependencies import is_polars_dataframe

from steepest.core.arrays import Array, beside, is_on_device, to_host
from steepest.core.engine.scratch import joined
from steepest.core.engine.spool import Stream
from steepest.core.frames import plain_names
from steepest.core.sources import dask_collections
from steepest.core.sources.opening import (
    is_in_parts,
    open_source,
    whole,
    whole_column,
    without_named_columns,
)
from steepest.core.sources.reading import first_row
from steepest.errors import InputError

ANSWERS = (
    *("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"),
    *("decision_function", "score_samples", "transform", "inverse_transform", "explain"),
)
_SUMMARIES = ("score", "aic", "bic", "choose_threshold")
_PER_ROW_ARGUMENTS = ("offset", "exposure")
_SLICE_CELLS, _FEWEST_ROWS_IN_A_SLICE = 1 << 20, 10_000
_scoring = contextvars.ContextVar("scoring", default=False)


def extend(cls: type, answers: tuple[str, ...]) -> None:
    """Make these methods of an estimator, and those that sum them up, take any input."""
    for name in answers and (*answers, *_SUMMARIES):
        method = inspect.getattr_static(cls, name, None)
        is_plain = inspect.isfunction(method) and not hasattr(method, "goes_anywhere")
        if is_plain and list(inspect.signature(method).parameters)[1:2] == ["X"]:
            extended: Any = (_answering if name in answers else _summing)(method)
            extended.goes_anywhere = True
            setattr(cls, name, extended)


@contextmanager
def answers_in_memory() -> Iterator[None]:
    """Meanwhile, estimators bring their answers here as NumPy arrays, to be scored."""
    token = _scoring.set(True)
    try:
        yield
    finally:
        _scoring.reset(token)


def _answering(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def anywhere(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray:
            return method(self, X, *args, **kwargs)
        if is_polars_dataframe(X):
            is_large = X.height * X.width > 4 * _SLICE_CELLS and not (args or kwargs)
            if is_large and plain_names(X):
                return _by_slices(functools.partial(method, self), X)
            return method(self, X, *args, **kwargs)
        if is_in_parts(X):
            self._require_fitted()
            answer = _by_parts(functools.partial(method, self._detached()), X, args, kwargs)
        elif is_on_device(X):
            answer = method(self, X, *args, **kwargs)
            answer = (
                tuple(_beside(X, a) for a in answer)
                if type(answer) is tuple
                else _beside(X, answer)
            )
        else:
            return method(self, X, *args, **kwargs)
        return _delivered(answer)

    return anywhere


def _summing(method: Callable[..., Any]) -> Callable[..., Any]:
    """For a method that sums up such answers. It gets them, and its own arguments, in memory."""

    @functools.wraps(method)
    def anywhere(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray or not (is_in_parts(X) or is_on_device(X)):
            return method(self, X, *args, **kwargs)
        X, given = without_named_columns(
            X, {f"argument {n + 1}": a for n, a in enumerate(args)} | kwargs
        )
        values = list(map(whole_column, given.values()))
        named = dict(zip(kwargs, values[len(args) :], strict=True))
        with answers_in_memory():
            return method(self, X, *values[: len(args)], **named)

    return anywhere


def _delivered(answer: Any) -> Any:
    return whole(answer) if _scoring.get() else answer


def _beside(X: Any, answer: Any) -> Any:
    is_numeric = isinstance(answer, np.ndarray) and answer.dtype.kind in "biuf"
    return beside(X, answer) if is_numeric else answer


def _by_slices(method: Callable[[Any], Any], frame: Any) -> Any:
    """A frame's columns lie apart, so its matrix is a copy. That of a slice stays in the cache."""
    with suppress(InputError):  # The whole frame will say it again, with the right row number
        slices = frame.iter_slices(max(_SLICE_CELLS // frame.width, _FEWEST_ROWS_IN_A_SLICE))
        if type(first := method(next(slices))) is np.ndarray:
            return np.concatenate([first, *map(method, slices)])
    return method(frame)


def _by_parts(method: Callable[..., Any], X: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    given = {name: kwargs.pop(name) for name in _PER_ROW_ARGUMENTS if kwargs.get(name) is not None}
    source = None if dask_collections.is_dask(X) and not given else open_source(X, given)
    row = dask_collections.made_up_row(X) if source is None else first_row(source)
    example = method(row, *args, **kwargs)

    def everywhere(pick: Callable[[Any], Any]) -> Any:
        def answer(matrix: Any, columns: dict[str, Any]) -> Array:
            return np.asarray(to_host(pick(method(matrix, *args, **kwargs, **columns))))

        like = np.asarray(to_host(pick(example)))[:0]
        if source is None:
            return dask_collections.mapped(X, lambda matrix: answer(matrix, {}), like)
        if isinstance(source, Stream):
            return joined(source.each(lambda part: answer(*part)))
        return source.join(lambda part: answer(*part), like)

    if type(example) is tuple:
        return tuple(everywhere(operator.itemgetter(k)) for k in range(len(example)))
    return everywhere(lambda answer: answer)
