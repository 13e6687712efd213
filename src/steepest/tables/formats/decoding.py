"""Bytes to UTF-8, with one question to chardet."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import chardet

from steepest.errors import InputError
from steepest.tables.formats.dialect import Bytes

_BLOCK = 1 << 18
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp932", "gb18030", "cp949", "big5", *(f"cp{page}" for page in range(1250, 1257))),
)
_FAVOUR: dict[str | None, float] = {"Windows-1252": 1.75}
_CELL_BEYOND_ASCII = re.compile(rb"(?<![^\n,;\t|])[^\n,;\t|\x80-\xff]*+[\x80-\xff][^\n,;\t]*")


def detect_encoding(name: str, file: BinaryIO) -> str:
    guesses = chardet.detect_all(
        _evidence(file), ignore_threshold=True, include_encodings=_ENCODINGS
    )
    # A few names, or a sign such as £, say little. Then the commonest code page is the best guess.
    best = max(guesses, key=lambda g: (g["confidence"] + 0.002) * _FAVOUR.get(g["encoding"], 1))
    if best["encoding"] is None:
        raise InputError(f"{name} is not text, nor a table in a format that Steepest reads.")
    return best["encoding"]


def _evidence(file: BinaryIO) -> bytes:
    """The cells that are not ASCII, from anywhere in the file. Among the rest they would drown."""
    file.seek(0)
    block = file.read(_BLOCK)
    if block.count(0) > max(2, len(block) // 500):  # Not text in lines of bytes
        return block
    cells: dict[bytes, None] = {}
    while block and len(cells) < 1000:
        if not block.isascii():
            cells |= dict.fromkeys(_CELL_BEYOND_ASCII.findall(block + file.readline(_BLOCK)))
            if file.tell() > 16 * _BLOCK:
                break
        block = file.read(_BLOCK)
    return b"\n".join(cells)


def as_utf8(name: str, data: Bytes, encoding: str) -> tuple[Bytes, list[str]]:
    """The text, and a note on its encoding."""
    if encoding in ("ascii", "utf-8") and data[:3] != b"\xef\xbb\xbf":
        return data, []
    with decoding(name, encoding):
        return str(data, encoding).lstrip("\ufeff").encode(), [f"Read the text as {encoding}."]


@contextmanager
def decoding(name: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except LookupError:
        raise InputError(f"{encoding!r} is not a known text encoding.") from None
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text ({error}). Give --encoding.") from None
