"""The base of every class that may appear in a model file."""

from typing import Any, ClassVar

import numpy as np

from steepest.errors import InputError


class Stored:
    """An object that is saved as its class name and its attributes, `vars(self)`.

    The name and the attributes are therefore part of the file format: changing either needs a
    migration.
    """

    classes: ClassVar[dict[str, type["Stored"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("steepest."):
            if Stored.classes.get(cls.__name__, cls).__module__ != cls.__module__:
                raise TypeError(f"Another stored class is named {cls.__name__}")
            Stored.classes[cls.__name__] = cls

    def _check_state(self) -> None:
        """Raise `InputError` unless the attributes just read from a file fit together.

        A file is untrusted, and compiled loops do not check bounds.
        """

    def _expect(self, name: str, *shapes: tuple[int, ...], kind: str = "f") -> None:
        """Require an attribute to be an array of this dtype kind with one of these shapes."""
        value = np.asarray(getattr(self, name, None))
        if value.dtype.kind not in kind or value.shape not in shapes:
            raise InputError(f"{type(self).__name__}.{name} has the wrong type or shape")
