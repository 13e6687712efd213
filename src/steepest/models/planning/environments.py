"""Gymnasium environments, given as an id or as an instance."""

import contextlib
from collections.abc import Iterator
from typing import Any

from steepest.core.extras import require_extra
from steepest.errors import InputError


@contextlib.contextmanager
def opened(env: Any, purpose: str, **options: Any) -> Iterator[Any]:
    """The environment. One made here from its id, with these options, is closed afterwards."""
    require_extra("gym", purpose)
    import gymnasium

    if isinstance(env, gymnasium.Env):
        yield env
        return
    if not isinstance(env, str):
        raise InputError(
            f"{purpose} takes one Gymnasium environment or its id, not a {type(env).__name__}."
        )
    try:
        instance = gymnasium.make(env, **options)
    except gymnasium.error.Error as error:
        raise InputError(f"Gymnasium cannot make {env!r}: {error}") from None
    with instance:
        yield instance
