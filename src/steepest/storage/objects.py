"""A `Stored` object as its attributes, and the checks that attributes from a file must pass."""

import dataclasses
import inspect
import numbers
import types
import typing
from functools import cache, cached_property, lru_cache
from typing import Any

from steepest.core.sources.opening import whole
from steepest.core.stored import Stored
from steepest.errors import InputError

_PLAIN = (int, float, str, type(None))


def attributes_of(stored: Stored) -> dict[str, Any]:
    """Return the attributes to save: all but caches and scikit-learn's callbacks."""
    cls: type = type(stored)
    state = {
        # The labels of a fit on Dask or on a GPU are still there
        name: value if isinstance(value, _PLAIN) else whole(value)
        for name, value in vars(stored).items()
        if not isinstance(_inherited(cls, name), cached_property)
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
    for name, default in _parameters(typing.cast(type, cls)).items():
        if name not in state and default is inspect.Parameter.empty:
            raise InputError(f"{cls.__name__}.{name} is missing")
        state.setdefault(name, default)  # It was added after the file was written
    if dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            if not _has_type(state[field.name], field.type):
                raise InputError(f"{cls.__name__}.{field.name} has the wrong type")
    stored = object.__new__(cls)
    vars(stored).update(state)
    stored._check_state()
    return stored


@cache
def _parameters(cls: type) -> dict[str, Any]:
    """The constructor's parameters that are also attributes, with their defaults."""
    if not (dataclasses.is_dataclass(cls) or hasattr(cls, "get_params")):
        return {}
    return {name: each.default for name, each in inspect.signature(cls).parameters.items()}


@lru_cache(maxsize=4096)  # Looking up took most of the time to load a small model
def _inherited(cls: type, name: str) -> Any:
    return inspect.getattr_static(cls, name, None)


def _is_data(cls: type, name: str) -> bool:
    inherited = _inherited(cls, name)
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
