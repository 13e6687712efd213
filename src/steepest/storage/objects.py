"""A `Stored` object as its attributes, and the checks that attributes from a file must pass."""

import dataclasses
import inspect
import numbers
import types
import typing
from functools import cached_property
from typing import Any

from steepest.core.sources.opening import whole
from steepest.core.stored import Stored
from steepest.errors import InputError


def attributes_of(stored: Stored) -> dict[str, Any]:
    """Return the attributes to save: all but caches and scikit-learn's callbacks."""
    cls = type(stored)
    state = {
        name: whole(value)  # The labels of a fit on Dask or on a GPU are still there
        for name, value in vars(stored).items()
        if not isinstance(inspect.getattr_static(cls, name, None), cached_property)
        and not name.startswith("_skl_callbacks")
    }
    for name in state:
        if not _is_data(cls, name):
            raise InputError(f"Cannot save {cls.__name__}: its method {name!r} has been replaced.")
    return state


def rebuild(cls: type[Stored], state: dict[str, Any]) -> Stored:
    """Make an object from its attributes, without calling its constructor."""
    for name in state:
        if not _is_data(cls, name):
            raise InputError(f"it tries to replace {cls.__name__}.{name}")
    if dataclasses.is_dataclass(cls) or hasattr(cls, "get_params"):
        # A parameter added since the file was written takes its default.
        for name, parameter in inspect.signature(cls).parameters.items():
            if name not in state and parameter.default is parameter.empty:
                raise InputError(f"{cls.__name__}.{name} is missing")
            state.setdefault(name, parameter.default)
    if dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            if not _has_type(state[field.name], field.type):
                raise InputError(f"{cls.__name__}.{field.name} has the wrong type")
    stored = object.__new__(cls)
    vars(stored).update(state)
    stored._check_state()
    return stored


def _is_data(cls: type, name: str) -> bool:
    inherited = inspect.getattr_static(cls, name, None)
    is_code = callable(inherited) or hasattr(inherited, "__get__")
    return name.isidentifier() and not name.startswith("__") and not is_code


def _has_type(value: object, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(_has_type(value, option) for option in arguments)
    if origin is typing.Literal:
        return any(type(value) is type(option) and value == option for option in arguments)
    if origin is tuple and arguments[-1] is Ellipsis:
        return isinstance(value, tuple) and all(_has_type(item, arguments[0]) for item in value)
    cls = {int: numbers.Integral, float: numbers.Real}.get(hint, origin or hint)
    return cls is Any or not isinstance(cls, type) or isinstance(value, cls)
