"""Delimited text too long to hold, read a stretch at a time by the rules for a whole file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from steepest.tables.formats import quotes
from steepest.tables.formats.blocks import Blocks
from steepest.tables.formats.delimited import LARGE_BYTES, ShortRows, Text, as_source
from steepest.tables.formats.dialect import find_dialect
from steepest.tables.formats.grid import filled_rows
from steepest.tables.formats.layout import Above, Layout, find_layout
from steepest.tables.table import Column, Source, StartAgain

_HEAD_BYTES, _HEAD_LINES = 1 << 20, 16
_LAST_LINES = 64  # The last stretch has room for a footer, and for rows to compare it with


@dataclass(frozen=True)
class _Stretch:
    text: Text
    skip: int  # The records of `text` above the body
    body: pl.DataFrame

    @property
    def start(self) -> int:
        return self.text.records_before + self.skip


class LongText:
    """`used` gathers the places of the columns that have a value. Keep it for a new start."""

    def __init__(
        self, blocks: Blocks, size: int, expect: Sequence[Column], verbatim: bool, used: set[int]
    ) -> None:
        self._blocks, self._size, self._expect, self._used = blocks, size, expect, used
        start = b""
        for block in blocks.of(_HEAD_BYTES):
            start += block
            if start.count(b"\n") + start.count(b"\r") > _HEAD_LINES:
                break
        path = blocks.path
        self._dialect = dialect = find_dialect(start, is_csv=".csv" in path.name.lower())
        self._start_length = len(start)
        head = dialect.text[:]
        if len(start) >= _HEAD_BYTES:
            head = quotes.whole_records(head, dialect.separator)[0] or head
        text = Text(path, head, dialect.separator, dialect.width)
        self._head, self._top, body = text.split(expect)
        is_large = path.stat().st_size > LARGE_BYTES
        self._dtypes = self._head.plain_dtypes(body) if is_large and not verbatim else []

    def __iter__(self) -> Iterator[Source]:
        """The last piece has the notes."""
        above, short, end, count = Above(used=self._used), ShortRows(), self._top.height, 0
        for stretch, is_last in self._filled_stretches():
            above = replace(above, empty=above.empty + stretch.start - end)
            if is_last and count:
                above = replace(above, bodies=lambda count=count: self._bodies(count))  # type: ignore[misc]
            layout = self._layout(stretch, above, is_last)
            if not self._used.issuperset(layout.columns.values()):
                self._used.update(layout.columns.values())
                if count:
                    raise StartAgain  # The pieces so far lack a column that seemed empty
            text, skip, body = stretch.text, stretch.skip, stretch.body
            text.check_header(self._top, skip, body, layout, self._head)
            short += text.short_rows(skip, body, layout)
            notes = [*self._blocks.notes, self._dialect.note, *layout.notes] if is_last else []
            notes += [short.note(text.path.name)] if is_last else []
            top = replace(self._top, height=stretch.start)
            yield as_source(body, top, layout, self._dialect, notes)

            above = above.after(layout, body.height)
            end, count = stretch.start + body.height, count + 1

    def _layout(self, stretch: _Stretch, above: Above, is_last: bool) -> Layout:
        top = replace(self._top, height=stretch.start)
        return find_layout(stretch.body, top, self._expect, above, is_last=is_last)

    def _bodies(self, count: int) -> Iterator[pl.DataFrame]:
        above = Above()
        for stretch, _ in islice(self._filled_stretches(), count):
            layout = self._layout(stretch, above, is_last=False)
            above = above.after(layout, stretch.body.height)
            yield stretch.body[layout.rows]

    def _filled_stretches(self) -> Iterator[tuple[_Stretch, bool]]:
        """Each with whether it is the last. Any number of empty rows may follow that one."""
        held: _Stretch | None = None
        for stretch in self._stretches():
            filled = len(filled_rows(stretch.body))
            if held and not filled:
                continue
            if held and filled < _LAST_LINES and (both := self._joined(held, stretch)):
                stretch = both
            elif held and held.body.height:
                yield held, False
            held = stretch
        if held:
            yield held, True

    def _joined(self, first: _Stretch, second: _Stretch) -> _Stretch | None:
        if first.start + first.body.height != second.start or not first.body.height:
            return None
        if len(first.text.data) > 3 * self._size and first.body.height > _LAST_LINES:
            return None
        data = first.text.data[:] + second.text.data[len(self._lead) :]
        text = replace(first.text, data=data)
        text, body = text.below(first.skip, quotes.are_orderly(data, text.separator), self._dtypes)
        return _Stretch(text, first.skip, body)

    @property
    def _lead(self) -> bytes:
        """A row put before each block, since Polars has its own ideas about a text's start."""
        return f"0{self._dialect.separator * (self._dialect.width - 1)}\n".encode()

    def _stretches(self) -> Iterator[_Stretch]:
        records = lines = 0
        for data, is_orderly in self._records():
            text = replace(
                self._head,
                data=self._lead + data,
                records_before=records - 1,
                lines_before=lines - 1,
            )
            text.check_size()
            skip = 1 + max(0, self._top.height - records)
            if skip > 1 and data.count(b"\n") < 2 * skip + _HEAD_LINES:  # It may end above the data
                text, grid = text.below(1, is_orderly)
                body, count = grid.slice(skip - 1), grid.height
            else:
                text, body = text.below(skip, is_orderly, self._dtypes)
                count = skip - 1 + body.height
            yield _Stretch(text, skip, body)
            records += count
            lines += data.count(b"\n") if b'"' in data else count

    def _records(self) -> Iterator[tuple[bytes, bool]]:
        """Blocks of whole records, each with whether its quotes are orderly."""
        rest = b""
        for block in self._lines():
            lines = rest + block
            records, is_orderly = quotes.whole_records(lines, self._dialect.separator)
            rest = lines[len(records) :]
            if records:
                yield records, is_orderly
        if rest:
            yield rest, False

    def _lines(self) -> Iterator[bytes]:
        """The start has been rewritten already, and its first line in ways of its own."""
        start, at = self._dialect.text[:], 0
        while at < len(start):
            end = start.find(b"\n", at + self._size) + 1 or len(start)
            yield start[at:end]
            at = end
        skip = self._start_length
        for block in self._blocks.of(self._size):
            block, skip = block[skip:], max(0, skip - len(block))
            for rewrite in self._dialect.rewrites:
                block = rewrite(block)
            if block:
                yield block
