"""Quotes as people type them: `5" nail`, `"Hello" she said`, or one that is never closed."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from steepest.tables.formats.dialect import NO_SEPARATOR, Bytes
from steepest.tables.limits import MOST_CELL_BYTES

_CHECKED_BYTES = 1 << 23
_STRETCH = 1 << 21
_MOST_STEPS_BACK = 1000


def are_orderly(text: Bytes, separator: str) -> bool:
    """Whether the first megabytes follow RFC 4180, and no quote further down is inside a word.

    Of other faults further down, Polars raises if rows are at risk.
    """
    if _has_quote_mid_cell(text, separator, _CHECKED_BYTES):
        return False
    if text.find(b'"', 0, _CHECKED_BYTES) < 0:
        return True
    mark = f"\\x{ord(separator):02x}"
    cell = rf'(?:"(?:{_inside(separator)})"\r?|[^"{mark}\n]*)'
    last = cell if len(text) <= _CHECKED_BYTES else rf'(?:{cell}|"(?:[^"]|"")*)'
    start = pl.Series([text[:_CHECKED_BYTES].decode(errors="replace")])
    return start.str.contains(rf"\A(?:{cell}[{mark}\n])*{last}\z").item()


def _has_quote_mid_cell(text: Bytes, separator: str, start: int) -> bool:
    """An orderly quote touches the edge of its cell, or another quote. Polars drops the others."""
    is_edge = np.zeros(256, bool)
    is_edge[[ord(separator), *b'"\r\n']] = True

    def is_stray_from(first: int) -> bool:
        part = np.frombuffer(text, np.uint8, min(_STRETCH + 2, len(text) - first + 1), first - 1)
        before = np.flatnonzero(part[1:-1] == ord('"'))
        return not (is_edge[part[before]] | is_edge[part[before + 2]]).all()

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return any(pool.map(is_stray_from, range(start, len(text), _STRETCH)))


def whole_records(lines: bytes, separator: str) -> tuple[bytes, bool]:
    """The lines less any record that ends inside quotes, and whether their quotes are orderly."""
    if b'"' not in lines:
        return lines, True
    end, count = len(lines), lines.count(b'"')
    for _ in range(_MOST_STEPS_BACK):
        if count % 2 == 0:
            if end and are_orderly(records := lines[:end], separator):
                return records, True
            break
        start = lines.rfind(b"\n", 0, lines.rfind(b'"', 0, end)) + 1
        end, count = start, count - lines.count(b'"', start, end)

    text, record, after = lines.decode("latin-1"), 0, 0
    for cell in _quoted_cells(separator, may_be_cut=True).finditer(text):
        record, after = text.rfind("\n", after, cell.start()) + 1 or record, cell.end()
        if cell["cut"] is not None and len(cell["cut"]) <= MOST_CELL_BYTES:
            return lines[:record], False
    return lines, False


def put_in_order(text: str, separator: str) -> str:
    """Rewrite each cell that has a quote as RFC 4180 would. A stray quote is part of the text."""

    def rewritten(cell: re.Match[str]) -> str:
        proper, careless, bare = cell.groups()
        if proper is not None:
            return f'"{proper}"'
        if bare and (code := re.fullmatch(r'=("\d+")\r*', bare)):
            return code[1]  # How an export keeps a spreadsheet from dropping leading zeros
        content = bare.rstrip("\r") if bare else careless.replace('\\"', '"')
        return '"' + content.replace('"', '""') + '"'

    return _quoted_cells(separator).sub(rewritten, text) if '"' in text else text


def _quoted_cells(separator: str, *, may_be_cut: bool = False) -> re.Pattern[str]:
    mark = re.escape(separator)
    end = rf'"[ \r]*+(?=[{mark}\n]|\Z)'
    proper = _inside(separator, repeat="*+")
    # Quotes around a cell, with undoubled ones inside it: "a "b", c" or "a \"b\", c"
    careless = rf'(?:\\"|[^"\n]|(?<!{mark})"(?! *[{mark}\r\n]|\Z))*+'
    if separator in ("\t", NO_SEPARATOR):
        careless = "(?!)"
    bare = rf'[^{mark}\n"]*+"[^{mark}\n]*'
    cut = rf' *+"(?P<cut>{proper})\Z|' * may_be_cut
    return re.compile(
        rf'(?<![^{mark}\n])(?: *+"({proper}){end}|{cut} *+"({careless}){end}|({bare}))'
    )


def _inside(separator: str, repeat: str = "*") -> str:
    """What quotes may enclose. Tabbed text is seldom quoted, so they join no lines with tabs."""
    excluded = [r"\t", r"\n"] if separator == "\t" else [""]
    return "|".join(f'(?:[^"{letter}]|""){repeat}' for letter in excluded)
