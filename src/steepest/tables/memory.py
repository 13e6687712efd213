"""How much memory a job may use, and how it is shared out."""

import ctypes
import gc
import re
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import polars as pl
import psutil

from steepest.errors import InputError

LEAST, _LEAST_IF_WIDE = 700 * 10**6, 10**9
WIDE = 100  # Columns. Reading a part of more takes many times its size
_PROGRAM = 400 * 10**6  # The libraries and the report, before any row is read
_PROGRAM_AT_MOST = 640 * 10**6  # With the compiler, in a first run
_SHARE_OF_AVAILABLE = 0.8
_LARGEST_PART = 24 * 10**6
_PARTS_IN_SPARE = 32  # A part is copied several times on its way, and allocators keep what is freed
_AMPLE = 4e9  # Spare bytes
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.I)
_CGROUPS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Memory:
    limit: int  # In bytes, for the whole process
    spare: int  # What is left of it for rows
    is_given: bool = True  # By the user. Otherwise some more is free

    @classmethod
    def of(cls, size: "str | float | Memory | None") -> "Memory":
        """From "1GB", "768MiB" or a number of bytes. None is most of the memory available."""
        if isinstance(size, Memory):
            return size
        limit = (
            max(LEAST, int(_SHARE_OF_AVAILABLE * _available())) if size is None else _bytes(size)
        )
        if limit < LEAST:
            raise InputError(
                f"--memory {size} is too little: the least that works is {in_words(LEAST)}."
            )
        # Some steps take the same whatever the table's size, which tells near the least.
        spare = min(limit - _PROGRAM, (limit - _PROGRAM_AT_MOST) * 5 // 3)
        return cls(limit, spare, is_given=size is not None)

    def check_width(self, name: str, columns: int) -> None:
        """Refuse a limit that learning from so many columns, in parts, would not keep to."""
        if self.is_given and columns > WIDE and self.limit < _LEAST_IF_WIDE:
            raise InputError(
                f"--memory {self} is too little for {name}: for a large table of more than {WIDE} "
                f"columns, the least that works is {in_words(_LEAST_IF_WIDE)}."
            )

    @property
    def part_bytes(self) -> int:
        return min(_LARGEST_PART, self.spare // _PARTS_IN_SPARE)

    def give_back(self) -> None:
        """Call it between steps. It costs nothing where there is room to spare."""
        if self.spare <= _AMPLE:
            return_freed_memory()

    def __str__(self) -> str:
        return in_words(self.limit)


def return_freed_memory() -> None:
    """glibc keeps it from the system, where Polars and files cannot use it."""
    gc.collect(1)
    with suppress(AttributeError, OSError, TypeError):  # Another C library
        ctypes.CDLL(None).malloc_trim(0)


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB".replace(".0", "") if size >= 1e9 else f"{size / 1e6:.0f} MB"


def row_bytes(rows: pl.DataFrame) -> float:
    """What a row takes up. Polars leaves out the 16 bytes that point to each string."""
    strings = sum(dtype == pl.String for dtype in rows.dtypes)
    return max(rows.estimated_size() / max(rows.height, 1) + 16 * strings, 8 * rows.width, 8)


def _bytes(size: object) -> int:
    if isinstance(size, Real) and not isinstance(size, bool) and abs(float(size)) < 1e30:
        return int(float(size))
    if not isinstance(size, str) or not (found := _SIZE.fullmatch(size)):
        raise InputError(f"--memory must be a size such as 2GB or 800MB, not {size!r}.")
    number, prefix, is_binary = found.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if is_binary else 1000) ** power)


def _available() -> int:
    """What this process could grow to, on the machine and in its container."""
    return min([psutil.virtual_memory().available + psutil.Process().memory_info().rss, *_quotas()])


def _quotas() -> list[int]:
    """The limits of this process's control groups, and of those above them."""
    files: list[Path] = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, place = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                group = Path(place.lstrip("/"))
                files += [_CGROUPS / controllers / each / name for each in (group, *group.parents)]
    quotas = []
    for file in files:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max"
            quotas.append(int(file.read_text()))
    return quotas
