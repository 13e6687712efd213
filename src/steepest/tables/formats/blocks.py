"""A text file of any size as blocks of whole lines in UTF-8."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from steepest.errors import InputError
from steepest.tables.formats.decoding import as_utf8, decoding, detect_encoding
from steepest.tables.formats.dialect import has_old_line_ends
from steepest.tables.formats.files import GZIP
from steepest.tables.limits import MOST_LINE_BYTES, check_unpacked

_START_BYTES = 1 << 18


@contextmanager
def unpacked(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        if file.peek(2)[:2] != GZIP:
            yield file
            return
        with gzip.open(file) as inner:
            yield cast(BinaryIO, inner)


class Blocks:
    """May be read many times. `notes` is complete once it has been read to the end."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self._encoding = path, encoding
        self.notes: list[str] = []

    def of(self, size: int) -> Iterator[bytes]:
        """Each has `size` bytes or letters, and then the rest of a line."""
        packed, total = self.path.stat().st_size, 0
        with unpacked(self.path) as file:
            start = file.read(_START_BYTES)
            file.seek(0)
            ends_are_bytes = b"\0" not in start and not has_old_line_ends(start)
            for block in (self._by_bytes if ends_are_bytes else self._by_letters)(file, size):
                total += len(block)
                check_unpacked(self.path.name, packed, total, held=False)
                yield block

    def _by_bytes(self, file: BinaryIO, size: int) -> Iterator[bytes]:
        while block := file.read(size):
            block += self._within_limit(file.readline(MOST_LINE_BYTES))
            # Finding the encoding of ASCII would take a reading of the whole file.
            if self._encoding or not block.isascii():
                text, notes = as_utf8(self.path.name, block, self._detected())
                block, self.notes = text[:], notes or self.notes
            yield block

    def _by_letters(self, file: BinaryIO, size: int) -> Iterator[bytes]:
        encoding = self._detected()
        self.notes = as_utf8(self.path.name, b"", encoding)[1]
        with (
            decoding(self.path.name, encoding),
            io.TextIOWrapper(file, encoding, newline="") as text,
        ):
            while block := text.read(size):
                rest = self._within_limit(text.readline(MOST_LINE_BYTES).encode())
                yield block.lstrip("\ufeff").encode() + rest

    def _detected(self) -> str:
        if not self._encoding:
            with unpacked(self.path) as file:
                self._encoding = detect_encoding(self.path.name, file)
        return self._encoding

    def _within_limit(self, line: bytes) -> bytes:
        if len(line) >= MOST_LINE_BYTES:
            raise InputError(
                f"{self.path.name} has a line of more than {MOST_LINE_BYTES // 10**6} MB, the "
                "limit for a file that is read in parts."
            )
        return line
