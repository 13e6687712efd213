"""Delimited text. Polars parses it; what Polars would refuse or misread is first put in order."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from steepest.errors import InputError
from steepest.tables.formats import quotes
from steepest.tables.formats.dialect import Bytes, Dialect, find_dialect
from steepest.tables.formats.layout import Layout, Top, find_layout, find_top
from steepest.tables.limits import check_shape
from steepest.tables.table import Column, EmptyFileError, Source

LARGE_BYTES = 1 << 22
_HEAD_ROWS = 2000
_HEAD_CELLS = 100_000
_UNPARSED = (pl.exceptions.ComputeError, pl.exceptions.SchemaError)
_PLAIN_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_PLAIN_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def read_delimited(
    path: Path, data: Bytes, notes: list[str], expect: Sequence[Column], verbatim: bool
) -> Source:
    dialect = find_dialect(data, is_csv=".csv" in path.name.lower())
    text = Text(path, dialect.text, dialect.separator, dialect.width)
    text, top, body = text.split(expect, with_numbers=not verbatim and len(text.data) > LARGE_BYTES)
    layout = find_layout(body, top, expect)
    text.check_header(top, top.height, body, layout, text)
    short = text.short_rows(top.height, body, layout)
    notes = [*notes, dialect.note, *layout.notes, short.note(path.name)]
    return as_source(body, top, layout, dialect, notes)


def as_source(
    body: pl.DataFrame, top: Top, layout: Layout, dialect: Dialect, notes: Sequence[str]
) -> Source:
    raw = layout.cut(body)
    if dialect.is_padded and dialect.separator != "\t":
        raw = raw.with_columns(pl.col(pl.String).str.strip_chars_start(" ").replace("", None))
    file_rows, has_header = layout.rows + top.height + 1, top.header is not None
    return Source(raw, file_rows, tuple(filter(None, notes)), has_header, dialect.favours_point)


@dataclass(frozen=True)
class ShortRows:
    """Some programs leave out the gaps that end a row. In just a row or two, it is a loss."""

    count: int = 0
    first: str = ""

    def __add__(self, later: "ShortRows") -> "ShortRows":
        return ShortRows(self.count + later.count, self.first or later.first)

    def note(self, name: str) -> str:
        if 0 < self.count <= 2:
            raise InputError(f"{name}, {self.first}. Add the missing ones, or remove the row.")
        return f"Read the missing ends of short rows ({self.count:,}) as gaps." * bool(self.count)


@dataclass(frozen=True)
class Text:
    """The records of a file, or some of them."""

    path: Path
    data: Bytes
    separator: str
    width: int
    records_before: int = 0
    lines_before: int = 0

    @property
    def _source(self) -> Path | bytes:
        return self.data if isinstance(self.data, bytes) else self.path.absolute()

    def _parse(self, dtypes: Sequence[Any] = (), **options: Any) -> pl.DataFrame:
        dtypes = dtypes or [pl.String] * self.width
        return pl.read_csv(
            self._source,
            has_header=False,
            separator=self.separator,
            schema={str(place): dtype for place, dtype in enumerate(dtypes)},
            missing_columns="insert",
            glob=False,
            **options,
        )

    def split(
        self, expect: Sequence[Column], *, with_numbers: bool = False
    ) -> tuple["Text", Top, pl.DataFrame]:
        """The text as it was parsed, what stands above the data, and the grid below that."""
        if not re.search(rb"\S", self.data):
            raise EmptyFileError(f"{self.path.name} is empty.")
        self.check_size()
        is_orderly = quotes.are_orderly(self.data, self.separator)
        if is_orderly and with_numbers:
            with suppress(*_UNPARSED):  # A later cell is not what the first rows promised
                start = self._parse(n_rows=max(100, min(_HEAD_ROWS, _HEAD_CELLS // self.width)))
                if top := find_top(start, expect):
                    dtypes = self.plain_dtypes(start.slice(top.height))
                    return self, top, self._parse(dtypes, skip_rows=top.height)
        text, grid = self.below(0, is_orderly)
        if not (top := find_top(grid, expect)):
            raise EmptyFileError(f"{self.path.name} is empty.")
        return text, top, grid.slice(top.height)

    def below(
        self, skip: int, is_orderly: bool, dtypes: Sequence[Any] = ()
    ) -> tuple["Text", pl.DataFrame]:
        """The text as it was parsed, and its grid less `skip` rows. `dtypes` are only tried."""
        if is_orderly and dtypes:
            with suppress(*_UNPARSED):
                return self, self._parse(dtypes, skip_rows=skip)
        if is_orderly:
            with suppress(*_UNPARSED):  # A stray quote or a long row further down
                return self, self._parse().slice(skip)
        text = self._in_order()
        return text, text._parse(truncate_ragged_lines=True, extra_columns="ignore").slice(skip)

    def check_size(self) -> None:
        """Short lines are filled up with gaps, so a small file can ask for a huge grid."""
        most_cells = 50_000_000 + 10 * len(self.data)
        check_shape(self.path.name, 1, self.width)
        if self.width > 100 and self.width * len(self.data) > most_cells:
            lines = pl.scan_lines(self._source, glob=False).select(pl.len()).collect().item()
            check_shape(self.path.name, lines, self.width, most_cells)

    def plain_dtypes(self, body: pl.DataFrame) -> list[Any]:
        """To parse plain numbers at once, which takes half the time of text and then a cast."""
        # With commas between cells, only a quoted number can show that a point marks thousands.
        point = self.separator == "," and not re.search(
            rb'"[-\d.]+,\d+"', self.data[: LARGE_BYTES // 16]
        )
        samples = (cells[:200].drop_nulls().to_list() for cells in body)
        return [_plain_dtype(cells, trusts_point=point) for cells in samples]

    def _in_order(self) -> "Text":
        """The text with its quotes in order, and with no cells beyond the table's width."""
        try:
            decoded = str(self.data, "utf-8")
        except UnicodeDecodeError as error:
            line = self.lines_before + self.data[: error.start].count(b"\n") + 1
            raise InputError(
                f"{self.path.name}, line {line}, is not UTF-8 text. Give --encoding."
            ) from None
        text = replace(self, data=quotes.put_in_order(decoded, self.separator).encode())
        records = text._records()
        beyond = records.str.splitn(self.separator, self.width + 1).struct[self.width]
        for row in beyond.str.strip_chars(f"{self.separator} \r").ne("").arg_true():
            raise self._too_long(row, records[row].count(self.separator) + 1, self.width)
        return text

    def check_header(
        self, top: Top, skip: int, body: pl.DataFrame, layout: Layout, head: "Text"
    ) -> None:
        """Refuse a value beyond the last cell of the header, which is in the text `head`."""
        width = max(layout.columns.values(), default=0) + 1
        if top.header and not top.header[width - 1] and not layout.rows.is_empty():
            records = skip + body.height if head is self else None
            named = head._cell_counts(pl.Series([top.height - 1]), records)[0]
            if named < width and len(rows := body.to_series(width - 1).is_not_null().arg_true()):
                raise self._too_long(skip + rows[0], width, named)

    def short_rows(self, skip: int, body: pl.DataFrame, layout: Layout) -> ShortRows:
        width = max(layout.columns.values(), default=0) + 1
        last = body.to_series(width - 1)
        if layout.rows.is_empty() or not last[: layout.rows[-1] + 1].has_nulls():
            return ShortRows()
        rows = layout.rows.filter(last.is_null().gather(layout.rows)) + skip
        counts = self._cell_counts(rows, skip + body.height)
        if (short := (counts < width).arg_true()).is_empty():
            return ShortRows()
        row, count = self.records_before + rows[short[0]] + 1, counts[short[0]]
        return ShortRows(len(short), f"row {row}, has {count} of the table's {width} cells")

    def _too_long(self, row: int, count: int, width: int) -> InputError:
        return InputError(
            f"{self.path.name}, row {self.records_before + row + 1}, has {count} cells where the "
            f"table has {width}. Put quotes around a cell that holds the separator."
        )

    def _cell_counts(self, rows: pl.Series, records: int | None) -> pl.Series:
        bare = self._records(records).gather(rows).str.replace_all('"[^"]*"', "")
        return bare.str.count_matches(self.separator, literal=True) + 1

    def _records(self, count: int | None = None) -> pl.Series:
        """One line for each record: as it is if there are `count`, else without quoted text."""
        if count and len(lines := pl.read_lines(self._source, glob=False).to_series()) == count:
            return lines
        return pl.read_lines(re.sub(rb'"[^"]*"', b"text", self.data)).to_series()


def _plain_dtype(cells: list[str], *, trusts_point: bool) -> Any:
    """Text is kept where it could matter: codes have one length, and 1.200 may be a thousand."""
    if all(map(_PLAIN_WHOLE.fullmatch, cells)):
        lengths = set(map(len, cells))
        return pl.Int64 if len(lengths) > 1 or lengths == {1} else pl.String
    no_thousands = r"^-?(0|\d{4,})\.|\.(\d\d?|\d{4,})(e|$)" + r"|\.\d\d[1-9]" * trusts_point
    shows_a_point = any(re.search(no_thousands, cell) for cell in cells)
    return pl.Float64 if shows_a_point and all(map(_PLAIN_FRACTION.fullmatch, cells)) else pl.String
