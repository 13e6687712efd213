"""Quotes as people type them: `5" nail`, `"Hello" she said`, or one that is never closed."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from steepest.tables.formats.dialect import NO_SEPARATOR, Bytes

_CHECKED_BYTES = 1 << 23
_STRETCH = 1 << 21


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


def put_in_order(text: str, separator: str) -> str:
    """Rewrite each cell that has a quote as RFC 4180 would. A stray quote is part of the text."""
    if '"' not in text:
        return text
    mark = re.escape(separator)
    end = rf'"[ \r]*+(?=[{mark}\n]|\Z)'
    proper = _inside(separator, repeat="*+")
    # Quotes around a cell, with undoubled ones inside it: "a "b", c" or "a \"b\", c"
    careless = rf'(?:\\"|[^"\n]|(?<!{mark})"(?! *[{mark}\r\n]|\Z))*+'
    if separator in ("\t", NO_SEPARATOR):
        careless = "(?!)"
    bare = rf'[^{mark}\n"]*+"[^{mark}\n]*'

    def rewritten(cell: re.Match[str]) -> str:
        if cell[1] is not None:
            return f'"{cell[1]}"'
        if cell[3] and (code := re.fullmatch(r'=("\d+")\r*', cell[3])):
            return code[1]  # How an export keeps a spreadsheet from dropping leading zeros
        content = cell[3].rstrip("\r") if cell[3] else cell[2].replace('\\"', '"')
        return '"' + content.replace('"', '""') + '"'

    cells = rf'(?<![^{mark}\n])(?: *+"({proper}){end}| *+"({careless}){end}|({bare}))'
    return re.sub(cells, rewritten, text)


def _inside(separator: str, repeat: str = "*") -> str:
    """What quotes may enclose. Tabbed text is seldom quoted, so they join no lines with tabs."""
    excluded = [r"\t", r"\n"] if separator == "\t" else [""]
    return "|".join(f'(?:[^"{letter}]|""){repeat}' for letter in excluded)
