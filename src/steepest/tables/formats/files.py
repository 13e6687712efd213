"""Open a file and hand it to the reader of its format, which its first bytes give away."""

import gzip
import io
import mmap
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from steepest.errors import InputError, suggest
from steepest.tables.formats.decoding import as_utf8, detect_encoding
from steepest.tables.formats.delimited import read_delimited
from steepest.tables.formats.dialect import Bytes
from steepest.tables.formats.json_lines import read_json_lines
from steepest.tables.formats.matrices import read_matrices
from steepest.tables.formats.workbook import read_workbook
from steepest.tables.limits import check_shape, check_unpacked
from steepest.tables.names import distinct_names
from steepest.tables.table import Column, ReadOptions, Source

_BLOCK = 1 << 16
_JSON_START = re.compile(rb'\s*((//|```).*\s+)*(\[\s*)?\{\s*["}]')


def read_file(path: Path, options: ReadOptions, expect: Sequence[Column], verbatim: bool) -> Source:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a table.")
    try:
        return _read(path, options, expect, verbatim)
    except FileNotFoundError:
        beside = [entry.name for entry in path.parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggest(path.name, beside)}") from None
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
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
    if data[:2] == b"\x1f\x8b":
        data = _unpacked(name, data)
    if data[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return read_workbook(name, data[:], options.sheet, expect)
    if data[:7] == b"MATLAB " and data[126:128] in (b"IM", b"MI"):
        return read_matrices(name, data[:], options.sheet)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {options.sheet!r}.")
    if data[:4] == b"PAR1" and (data[-4:] == b"PAR1" or b"\0" in data[:_BLOCK]):
        return _read_parquet(name, data if isinstance(data, bytes) else path)
    if path.suffix.lower() in (".parquet", ".xlsx") and len(data):
        raise InputError(f"{name} is damaged, or is not a {path.suffix} file.")

    with io.BytesIO(data) if isinstance(data, bytes) else path.open("rb") as file:
        data, notes = as_utf8(name, data, options.encoding or detect_encoding(name, file))
    if _JSON_START.match(data[:_BLOCK]) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return read_json_lines(name, data[:], notes)
    return read_delimited(path, data, notes, expect, verbatim)


def _unpacked(name: str, packed: Bytes) -> bytes:
    unpacked = io.BytesIO()
    with gzip.open(io.BytesIO(packed)) as file:
        while block := file.read(16 * _BLOCK):
            unpacked.write(block)
            check_unpacked(name, len(packed), unpacked.tell())
    return unpacked.getvalue()


def _read_parquet(name: str, source: bytes | Path) -> Source:
    rows = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    check_shape(name, rows.select(pl.len()).collect().item(), rows.collect_schema().len())
    raw = rows.collect()
    raw.columns = distinct_names(raw.columns)
    return Source.of(raw)
