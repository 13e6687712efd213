"""Frames put aside on disk. The file has no name, so it is gone however the process ends."""

import io
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from steepest.errors import InputError

Fetch = Callable[[], pl.DataFrame]


class Shelf:
    """Its space is freed once it, and every function that `put` gave, has been dropped."""

    def __init__(self) -> None:
        self._file: io.FileIO | None = None
        self._size = 0
        self._turn = threading.Lock()

    def put(self, frame: pl.DataFrame) -> Fetch:
        """Store a frame, and return a function that reads it back."""
        if not frame.width:
            return pl.DataFrame
        packed = io.BytesIO()
        frame.write_ipc(packed)
        data, size = memoryview(packed.getvalue()), packed.tell()
        with self._turn, _scratch_faults():
            start = self._size
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(start)
            while len(data):
                data = data[self._file.write(data) :]
            self._size += size
        return lambda: self._get(start, size)

    def _get(self, start: int, size: int) -> pl.DataFrame:
        assert self._file
        with self._turn, _scratch_faults():  # Mapped pages would count as the process's memory
            self._file.seek(start)
            data = self._file.read(size)
        return pl.read_ipc(data)


@contextmanager
def _scratch_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot keep scratch files in {tempfile.tempdir or 'any usual folder'}: "
            f"{error.strerror or error}. Free some space there, or set TMPDIR to a folder that "
            "has room for the table."
        ) from None
