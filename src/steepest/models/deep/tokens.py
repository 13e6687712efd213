"""Strings and token lists as codes, and back."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core import frames
from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError

PADDING, START, END, UNKNOWN = range(4)
RESERVED = 4

Tokens = str | list[Any]


def as_sequences(given: Any, name: str) -> list[Tokens]:
    """Rows that are all strings, or all lists of strings and whole numbers."""
    if (frame := frames.as_frame(given)) is not None:
        if frame.shape[1] != 1:
            raise InputError(f"{name} must be one column, but it has {frame.shape[1]}.")
        given = frame[:, 0].to_list()
    if not _is_ordered(given):
        hint = " Put a single string in a list." * isinstance(given, str)
        raise InputError(
            f"{name} must be a list of strings or of token lists, not {given!r:.60}.{hint}"
        )
    rows = [_as_tokens(row, f"Row {k} (counting from 0) of {name}") for k, row in enumerate(given)]
    for number, row in enumerate(rows):
        if type(row) is not type(rows[0]):
            raise InputError(
                f"{name} mixes strings and token lists: row 0 is {rows[0]!r:.40} and row {number} "
                f"is {row!r:.40}."
            )
    return rows


def as_pairs(X: Any, y: Any) -> tuple[list[Tokens], list[Tokens]]:
    sources, targets = as_sequences(X, "X"), as_sequences(y, "y")
    if len(sources) != len(targets) or not sources:
        raise InputError(
            f"X has {len(sources)} rows and y has {len(targets)}. Give one or more pairs."
        )
    return sources, targets


def _is_ordered(value: Any) -> bool:
    is_other = isinstance(value, str | bytes | Mapping | Set) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_other


def _as_tokens(row: Any, where: str) -> Tokens:
    if isinstance(row, str):
        return str(row)
    if not _is_ordered(row):
        raise InputError(f"{where} must be a string or a list of tokens, not {row!r:.60}.")
    tokens = [token.item() if isinstance(token, np.generic) else token for token in row]
    for token in tokens:
        if type(token) not in (str, int):
            raise InputError(f"{where} holds {token!r:.60}. A token is a string or an integer.")
    return tokens


@dataclass(frozen=True)
class TokenVocabulary(Stored):
    """The tokens of one side of the pairs. The tokens of a string are its characters."""

    tokens: tuple[str | int, ...]
    is_text: bool
    longest: int  # Tokens in a training row

    @classmethod
    def of(cls, rows: Sequence[Tokens]) -> "TokenVocabulary":
        tokens = sorted(set().union(*rows), key=lambda token: (isinstance(token, str), token))
        return cls(tuple(tokens), isinstance(rows[0], str), max(map(len, rows)))

    @property
    def n_codes(self) -> int:
        """Rounded up, so that fits on slightly different rows share their compiled code."""
        return 16 * -(-(RESERVED + len(self.tokens)) // 16)

    def encode(self, rows: Sequence[Tokens], name: str) -> list[list[int]]:
        """Each row's codes, between a start and an end."""
        if rows and isinstance(rows[0], str) != self.is_text:
            kind = "strings" if self.is_text else "token lists"
            raise InputError(f"This model was fitted on {kind}, but {name} holds {rows[0]!r:.60}.")
        code_of = {token: code for code, token in enumerate(self.tokens, RESERVED)}
        return [[START, *(code_of.get(token, UNKNOWN) for token in row), END] for row in rows]

    def decode(self, codes: Array) -> Tokens:
        tokens: list[Any] = [self.tokens[code - RESERVED] for code in codes.tolist()]
        return "".join(tokens) if self.is_text else tokens

    def _check_state(self) -> None:
        if self.longest < 0 or (self.is_text and set(map(type, self.tokens)) - {str}):
            raise InputError("a vocabulary holds the wrong kind of token")


def padded(encoded: Sequence[list[int]], rows: Array, length: int) -> Array:
    batch = np.full((len(rows), length), PADDING, np.int32)
    for line, row in zip(batch, rows.tolist(), strict=True):
        line[: len(encoded[row])] = encoded[row]
    return batch
