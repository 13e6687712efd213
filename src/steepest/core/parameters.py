"""Rules for estimators' parameters. They are checked at every fit, so they are cheap."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    """A test, and the words for what passes it. `a | b` accepts what either does."""

    accepts: Callable[[Any], bool]
    words: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.words} or {other.words}",
        )


def number(test: Callable[[Any], bool], words: str) -> Rule:
    return Rule(lambda value: isinstance(value, float | int | Real) and test(value), words)


def whole_number(least: int, most: float = math.inf) -> Rule:
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    return Rule(
        lambda value: isinstance(value, int | Integral) and least <= int(value) <= most,
        f"a whole number {span}",
    )


def one_of(*options: str) -> Rule:
    return Rule(
        lambda value: isinstance(value, str) and value in options,
        ", ".join(map(repr, options)),
    )


def instance_of(kind: Any, words: str) -> Rule:
    return Rule(lambda value: isinstance(value, kind), words)


NONE = Rule(lambda value: value is None, "None")
FLAG = instance_of(bool | np.bool_, "True or False")
POSITIVE = number(lambda value: 0 < value < math.inf, "a positive number")
NOT_NEGATIVE = number(lambda value: 0 <= value < math.inf, "a number of at least 0")
FRACTION = number(lambda value: 0 <= value <= 1, "a number from 0 to 1")
POSITIVE_FRACTION = number(lambda value: 0 < value <= 1, "a number above 0 and at most 1")
COUNT = whole_number(1)
SEED = (
    NONE | whole_number(0) | instance_of(np.random.RandomState | np.random.Generator, "a generator")
)
CLASS_WEIGHT = NONE | one_of("balanced") | instance_of(dict, "a dict from class to weight")


def generator(random_state: Any) -> np.random.Generator:
    """The generator for a `random_state`. None is a fixed seed: a fit can always be repeated."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(0 if random_state is None else random_state)
