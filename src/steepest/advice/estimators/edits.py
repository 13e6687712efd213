"""A change to an estimator, both as the changed estimator and as the code that makes it."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

_LONGEST_LINE = 88


@dataclass(frozen=True)
class Name:
    """Something to import."""

    module: str
    name: str

    def __call__(self, *arguments: Any, **keywords: Any) -> "Call":
        return Call(self, arguments, keywords)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Call:
    """A call that can be made or written out. Its arguments may hold further names and calls."""

    function: Name
    arguments: tuple[Any, ...]
    keywords: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return (
            f"{self.function}({', '.join([*map(repr, self.arguments), *spelled(self.keywords)])})"
        )


@dataclass(frozen=True)
class Edit:
    estimator: Any  # Unchanged steps are the original's own objects
    code: str  # Takes the variable `model`, and leaves the changed one there


def spelled(keywords: dict[str, Any]) -> list[str]:
    return [f"{key}={value!r}" for key, value in keywords.items()]


def with_settings(estimator: Any, settings: dict[str, Any]) -> Edit:
    plain = all(key.isidentifier() for key in settings)
    code = f"model.set_params({', '.join(spelled(settings)) if plain else f'**{settings!r}'})"
    changed = clone(estimator).set_params(**settings)
    if type(estimator) is Pipeline:
        touched = {key.split("__")[0] for key in settings}
        changed.steps = [
            new if new[0] in touched else old
            for old, new in zip(estimator.steps, changed.steps, strict=True)
        ]
    return Edit(changed, code)


def with_steps(estimator: Any, added: Sequence[Call], last: Call | None = None) -> Edit:
    """Put steps before the estimator's last one, which `last` replaces if given."""
    is_pipeline = type(estimator) is Pipeline
    parts: list[tuple[Any, str]] = []
    if is_pipeline and len(estimator) > 1:
        parts.append((estimator[:-1], "model[:-1]"))
    parts += [(_made(step), repr(step)) for step in added]
    if last is not None:
        parts.append((_made(last), repr(last)))
    else:
        parts.append((estimator[-1], "model[-1]") if is_pipeline else (estimator, "model"))
    names = {Name("sklearn.pipeline", "make_pipeline"), *_names((*added, last))}
    imports = [
        f"from {module} import {', '.join(sorted(n.name for n in names if n.module == module))}"
        for module in sorted({name.module for name in names})
    ]
    line = f"model = make_pipeline({', '.join(code for _, code in parts)})"
    if len(line) > _LONGEST_LINE:
        line = "\n".join(["model = make_pipeline(", *(f"    {code}," for _, code in parts), ")"])
    return Edit(make_pipeline(*(step for step, _ in parts)), "\n".join([*imports, line]))


def _made(value: Any) -> Any:
    if isinstance(value, Name):
        return getattr(importlib.import_module(value.module), value.name)
    if isinstance(value, Call):
        keywords = {key: _made(each) for key, each in value.keywords.items()}
        return _made(value.function)(*_made(value.arguments), **keywords)
    return tuple(map(_made, value)) if isinstance(value, tuple) else value


def _names(value: Any) -> set[Name]:
    if isinstance(value, Call):
        return _names((value.function, value.arguments, *value.keywords.values()))
    if isinstance(value, tuple):
        return {name for each in value for name in _names(each)}
    return {value} if isinstance(value, Name) else set()
