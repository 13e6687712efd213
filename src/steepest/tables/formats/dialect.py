"""Find what separates the cells of a text file."""

import mmap
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from steepest.tables import kinds

Bytes = bytes | mmap.mmap

NO_SEPARATOR = "\x1f"
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}  # By who wins a tie
_SAMPLE_BYTES = 1 << 18
_SAMPLE_LINES = 200
_ONE_NUMBER = re.compile(r"\s*-?(\d+(,\d{3})*(\.\d+)?|\d+(\.\d{3})*,\d+|NA|\?|)\s*")


@dataclass(frozen=True)
class Dialect:
    text: Bytes  # With "\n" ending each line, and the separator alone between cells
    separator: str
    note: str
    favours_point: bool = False
    width: int = 1
    is_padded: bool = False  # Whether a space follows each separator
    rewrites: tuple[Callable[[bytes], bytes], ...] = ()  # What makes later lines as `text` is


def has_old_line_ends(text: Bytes) -> bool:
    start = text[:_SAMPLE_BYTES]
    return start.count(b"\r") > 2 * start.count(b"\n")


def find_dialect(text: Bytes, *, is_csv: bool) -> Dialect:
    rewrites = (_with_new_line_ends,) if has_old_line_ends(text) else ()
    if rewrites:
        text = _with_new_line_ends(text[:])
    found = _by_mark(text) or _by_spaces(text, is_csv) or Dialect(text, NO_SEPARATOR, "", True)
    text, separator = found.text, found.separator

    lines = _sample_lines(text, separator) or [""]
    counts = [line.count(separator) + 1 for line in lines]
    usual = _commonest([count for count in counts if count > 1] or [1])
    # Titles are shorter than the table, and a header may be longer than rows that end in gaps.
    width = max(counts[: counts.index(usual) + 1])
    if counts[0] == usual - 1 > 1 and re.match(rb'.*\n"?1"?[,; \t]', text[:_SAMPLE_BYTES]):
        text = separator.encode() + text[:]  # R gives its row names no heading
    later = "\n".join(lines[len(lines) // 2 :])
    is_padded = later.count(f"{separator} ") > 0.7 * later.count(separator)
    return replace(
        found, text=text, width=width, is_padded=is_padded, rewrites=rewrites + found.rewrites
    )


def _with_new_line_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _by_mark(text: Bytes) -> Dialect | None:
    if told := re.match(rb'"?sep=([,;|:~^\t])"?\r?(?=\n)', text[:16]):
        text, best = text[told.end() :], told[1].decode()
    else:
        lines = _sample_lines(text, "".join(_SEPARATORS))
        support = {mark: _support([line.count(mark) for line in lines]) for mark in _SEPARATORS}
        best = max(support, key=support.__getitem__)
        if not support[best]:
            return None
        # One word above 1,5 or 1,200 heads one column of numbers.
        is_one_name = best == "," and re.fullmatch(r"[^,\s]+", lines[0])
        if is_one_name and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
            return Dialect(text, NO_SEPARATOR, "")
    return Dialect(
        text, best, f"Cells are separated by {_SEPARATORS.get(best, best)}.", best == ","
    )


def _by_spaces(text: Bytes, is_csv: bool) -> Dialect | None:
    """Spaces separate numbers. Words and dates have spaces of their own."""
    lines = [line.strip() for line in _sample_lines(text, " ") if not line.startswith(("#", "%"))]
    rows = [line.split() for line in lines]
    numbers = [[kinds.shape(word) == "number" for word in row[:50]] for row in rows]
    if not rows or kinds.resembles(lines) == "date" or (len(rows[0]) == 1 and not numbers[0][0]):
        return None
    if is_csv and sum(map(sum, numbers)) < 0.6 * sum(map(len, numbers)):
        return None
    is_steady = _support([len(row) - 1 for row in rows]) > 0.6 * len(rows)
    if is_steady and sum(map(any, numbers)) >= len(rows) / 2:
        rewrite, note, favours_point = _spaces_as_tabs, "Cells are separated by spaces.", True
    elif len(lines) > 2 and all(re.match(r"\d+ +\S", line) for line in lines):
        rewrite, favours_point = _first_space_as_tab, False
        note = "Read each line as a number and the text after it."
    else:
        return None
    return Dialect(rewrite(text[:]), "\t", note, favours_point, rewrites=(rewrite,))


def _spaces_as_tabs(text: bytes) -> bytes:
    words = re.compile(rb'"[^"]*"|\S+').findall if b'"' in text else bytes.split
    return b"".join(_joined(words(line)) + b"\n" for line in text.splitlines())


def _first_space_as_tab(text: bytes) -> bytes:
    return re.sub(rb"(?m)^(\d+) +", b"\\1\t", text)


def _joined(words: list[bytes]) -> bytes:
    """A comment is empty if it is Octave's, and else a header as NumPy writes it, or a title."""
    if words[:1] not in ([b"#"], [b"%"]):
        return b"\t".join(words)
    is_octaves = words[1:2] == [b"Created"] or any(word.endswith(b":") for word in words)
    return b"" if is_octaves else b"\t".join(words[1:])


def _support(counts: list[int]) -> int:
    """How many lines agree on the number of a mark, or 0 if that looks like chance."""
    present = [count for count in counts if count]
    if not present:
        return 0
    agreeing = counts.count(_commonest(present))
    below_title = len(counts) - counts.index(present[0])
    is_steady = agreeing >= max(0.6 * below_title, len(counts) / 3, 2)
    heads_the_rest = counts[0] > 0 and (len(counts) <= 3 or counts[0] == max(counts))
    return agreeing if is_steady or (heads_the_rest and 2 * len(present) >= len(counts)) else 0


def _commonest(counts: list[int]) -> int:
    return Counter(counts).most_common(1)[0][0]


def _sample_lines(text: Bytes, separators: str) -> list[str]:
    """The first records that are not blank, with quoted cells reduced to `""`."""
    end = 0
    for count in range(5 * _SAMPLE_LINES):
        end = text.find(b"\n", end) + 1 or len(text)
        if end == len(text) or (end > _SAMPLE_BYTES and count >= 10):
            break
    marks = re.escape(separators)
    cell = rf'(?<![^{marks}\n])( *+)"(?:[^"]++|"")*+"(?= *+(?:[{marks}\r\n]|\Z))'
    lines = re.sub(cell, r'\1""', text[:end].decode(errors="replace")).split("\n")
    if end < len(text):  # The sample may end inside a quoted cell
        lines = lines[: max(1, len(lines) * 3 // 4)]
    return [line.rstrip("\r") for line in lines if line.strip()][:_SAMPLE_LINES]
