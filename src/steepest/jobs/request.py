"""What a user asks of `train`, checked before any work starts."""

import math
import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any, get_args

from steepest.core.arguments import as_whole
from steepest.errors import InputError, suggest
from steepest.jobs.usable import one_role_each
from steepest.selection.problem import Task
from steepest.selection.race import MODELS
from steepest.tables.table import ReadOptions


@dataclass(frozen=True)
class Request:
    """The fields are the flags of `steepest train`."""

    target: str
    model: str = "auto"
    settings: Mapping[str, Any] | None = None
    task: Task | None = None
    metric: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    exposure: str | None = None
    cost_ratio: float | None = None
    good_enough: float | None = None
    budget: float | None = None
    seed: int = 0
    memory: str | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        _check_choice("model", self.model, MODELS)
        if self.task is not None:
            _check_choice("task", self.task, get_args(Task))
        as_whole(self.seed, "The seed", 0)
        _check_number("--budget", self.budget, above_zero=True)
        _check_number("--cost-ratio", self.cost_ratio, above_zero=True)
        _check_number("--good-enough", self.good_enough, above_zero=False)
        if not isinstance(self.settings, Mapping | None):
            raise InputError(f"settings must be a dictionary, and not {self.settings!r}.")
        if names_a_column(self.group) and names_a_column(self.time):
            raise InputError(
                "Give a column to --group or to --time, not both: --group if the model will meet "
                "new people or things, and --time if it will meet the same ones later."
            )
        self.check_roles(str)

    def check_roles(self, resolve: Callable[[str], str]) -> None:
        """Refuse a column with two roles. `resolve` gives the column that a name means."""
        roles = {role: [getattr(self, role)] for role in ("target", "weight", "exposure")}
        splitters = {role: [getattr(self, role)] for role in ("group", "time")}
        splitters = {role: names for role, names in splitters.items() if names_a_column(*names)}
        uses = {"keep": list(self.keep), "drop": list(self.drop)}
        for exclusive in (roles | uses, {"target": [self.target]} | splitters):
            given = ((role, name) for role, names in exclusive.items() for name in names if name)
            one_role_each((role, resolve(name)) for role, name in given)

    def command(self, source: Any, options: ReadOptions, out: Path | None) -> str:
        """The command that repeats this training, into a folder that does not exist yet."""
        file = os.fspath(source) if isinstance(source, str | os.PathLike) else "TABLE.csv"
        words = ["steepest", "train", f"./{file}" if file.startswith("-") else file]
        for owner in (self, options):
            for field in fields(owner):
                flag, value = field.name.replace("_", "-"), getattr(owner, field.name)
                if field.name == "settings":
                    flag, value = "set", tuple(f"{k}={v}" for k, v in (value or {}).items())
                if value != field.default:
                    for each in value if isinstance(value, tuple) else [value]:
                        words += [f"--{flag}", f"{each:g}" if type(each) is float else str(each)]
        out = out or Path("model")
        stem, number = f"{out.absolute() if out.name in ('', '..') else out}-next", 1
        while Path(folder := f"{stem}{number if number > 1 else ''}").exists():
            number += 1
        return shlex.join([*words, "--out", folder])


def names_a_column(choice: str | None) -> bool:
    """Whether --group or --time was given a column, as against nothing or "none"."""
    return choice is not None and str(choice).lower() != "none"


def _check_choice(what: str, name: str, known: tuple[str, ...]) -> None:
    if name not in known:
        hint = suggest(str(name), known)
        raise InputError(f"There is no {what} {name!r}.{hint} Choose from: {', '.join(known)}.")


def _check_number(flag: str, value: Any, *, above_zero: bool) -> None:
    is_number = isinstance(value, Real) and math.isfinite(value)
    if value is not None and not (is_number and (value > 0 or not above_zero)):
        raise InputError(f"{flag} must be a number{' above zero' * above_zero}, not {value!r}.")
