"""Open a file and hand it to the reader of its format, which its first bytes give away."""

import gzip
import io
import mmap
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import polars as pl

from steepest.errors import InputError, suggest
from steepest.tables.formats.decoding import as_utf8, detect_encoding
from steepest.tables.formats.delimited import read_delimited
from steepest.tables.formats.dialect import Bytes
from steepest.tables.formats.json_lines import read_json_lines
from steepest.tables.formats.matrices import read_matrices
from steepest.tables.formats.parquet import collect, count_rows, scan_parquet
from steepest.tables.formats.workbook import read_workbook
from steepest.tables.limits import check_shape, check_unpacked
from steepest.tables.table import Column, ReadOptions, Source, StartAgain

_BLOCK = 1 << 16
GZIP = b"\x1f\x8b"
_JSON_START = re.compile(rb'\s*((//|```).*\s+)*(\[\s*)?\{\s*["}]')


def read_file(path: Path, options: ReadOptions, expect: Sequence[Column], verbatim: bool) -> Source:
    with reading(path):
        return _read(path, options, expect, verbatim)


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Tell whatever goes wrong as a fault of this file."""
    try:
        yield
    except FileNotFoundError:
        beside = [entry.name for entry in Path(path).parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggest(Path(path).name, beside)}") from None
    except (InputError, MemoryError, StartAgain):
        raise
    except pl.exceptions.PanicException as error:
        raise InputError(f"Cannot read {path}: it is damaged.") from error
    except Exception as error:
        # Each format's library has errors of its own for a damaged file, and lists none of them.
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {path}: {reason or 'it is damaged'}.") from error


def _read(path: Path, options: ReadOptions, expect: Sequence[Column], verbatim: bool) -> Source:
    name = path.name
    with path.open("rb") as file:
        can_map = path.is_file() and path.stat().st_size > _BLOCK
        data: Bytes = (
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if can_map else file.read()
        )
    if data[:2] == GZIP:
        data = _unpacked(name, data)
    found = format_of(path, data, options)
    if found == "workbook":
        return read_workbook(name, data[:], options.sheet, expect)
    if found == "matrices":
        return read_matrices(name, data[:], options.sheet)
    if found == "parquet":
        rows = scan_parquet(data if isinstance(data, bytes) else path)
        check_shape(name, count_rows(rows), rows.collect_schema().len())
        return Source.of(collect(rows, "auto"))

    with io.BytesIO(data) if isinstance(data, bytes) else path.open("rb") as file:
        data, notes = as_utf8(name, data, options.encoding or detect_encoding(name, file))
    if is_json(path, data):
        return read_json_lines(name, data[:], notes)
    return read_delimited(path, data, notes, expect, verbatim)


def format_of(
    path: Path, data: Bytes, options: ReadOptions
) -> Literal["workbook", "matrices", "parquet", "text"]:
    """`data` is the file's unpacked bytes, or the first of them."""
    if data[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return "workbook"
    if data[:7] == b"MATLAB " and data[126:128] in (b"IM", b"MI"):
        return "matrices"
    if options.sheet is not None:
        raise InputError(f"{path.name} is not a workbook, so it has no sheet {options.sheet!r}.")
    if data[:4] == b"PAR1" and (data[-4:] == b"PAR1" or b"\0" in data[:_BLOCK]):
        return "parquet"
    if path.suffix.lower() in (".parquet", ".xlsx") and len(data):
        raise InputError(f"{path.name} is damaged, or is not a {path.suffix} file.")
    return "text"


def is_json(path: Path, text: Bytes) -> bool:
    is_named_so = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return is_named_so or _JSON_START.match(text[:_BLOCK]) is not None


def _unpacked(name: str, packed: Bytes) -> bytes:
    unpacked = io.BytesIO()
    with gzip.open(io.BytesIO(packed)) as file:
        while block := file.read(16 * _BLOCK):
            unpacked.write(block)
            check_unpacked(name, len(packed), unpacked.tell())
    return unpacked.getvalue()
