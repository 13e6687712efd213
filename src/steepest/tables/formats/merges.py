"""A cell merged down several rows is shown beside them all, but stored only in the first."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import polars as pl

Spans = list[tuple[int, int]]  # Each merged cell's first and last row, counted from 1

_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")


def column_number(letters: bytes) -> int:
    """A is 1."""
    return sum(26**power * (letter - 64) for power, letter in enumerate(letters[::-1]))


def find_merges(data: bytes, title: str) -> dict[int, Spans]:
    """By column, from 0, the cells of an .xlsx sheet that span rows. fastexcel does not tell."""
    merges: dict[int, Spans] = defaultdict(list)
    for letters, first, last in _MERGE.findall(_sheet_xml(data, title)):
        if int(first) < int(last):
            merges[column_number(letters) - 1].append((int(first), int(last)))
    return merges


def fill_down(cells: pl.Series, file_rows: pl.Series, spans: Spans) -> pl.Series:
    """Give each row its merged cell's value, unless that starts in a row outside the data."""
    if not spans:
        return cells
    rows, (firsts, lasts) = file_rows.to_numpy(), np.array(sorted(spans)).T
    span = (np.searchsorted(firsts, rows, side="right") - 1).clip(0)
    source = np.searchsorted(rows, firsts[span]).clip(max=np.arange(len(rows)))
    is_covered = (rows[source] == firsts[span]) & (rows <= lasts[span])
    return cells.zip_with(cells.is_not_null() | pl.Series(~is_covered), cells.gather(source))


def _sheet_xml(data: bytes, title: str) -> bytes:
    """Empty for the other kinds of workbook."""
    if not data.startswith(b"PK"):
        return b""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = set(archive.namelist())
        index, links = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
        if not {index, links} <= parts:
            return b""
        sheets = ElementTree.fromstring(archive.read(index)).iterfind("{*}sheets/{*}sheet")
        ids = {
            value
            for sheet in sheets
            for key, value in sheet.items()
            if sheet.get("name") == title and key.endswith("}id")
        }
        for link in ElementTree.fromstring(archive.read(links)):
            part = posixpath.join("/xl", link.get("Target", ""))[1:]
            if link.get("Id") in ids and part in parts:
                return archive.read(part)
    return b""
