"""The optional parts of the install."""

import importlib.util

from steepest.errors import MissingExtraError

_MODULES = {
    "dask": ("dask", "distributed"),
    "deep": ("jax", "optax", "equinox"),
    "gym": ("gymnasium",),
}


def require_extra(extra: str, purpose: str) -> None:
    """Raise the error that gives the install command, unless the extra is there."""
    if missing := [name for name in _MODULES[extra] if importlib.util.find_spec(name) is None]:
        raise MissingExtraError(
            f"{purpose} needs Steepest's extra {extra!r}, and {missing[0]} is not installed. "
            f'In a clone of Steepest, run: pip install ".[{extra}]"'
        )
