"""The parts that a page is made of. Every string in them is plain text, and is escaped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from markupsafe import Markup

Tone = Literal["main", "accent", "muted"]


@dataclass(frozen=True)
class Chart:
    """Titles and legend are set by the page: they wrap, and use the reader's fonts."""

    kind: ClassVar[str] = "chart"
    svg: Markup
    x_title: str
    y_title: str
    legend: Sequence[tuple[str, str]] = ()  # The mark's CSS classes, and its meaning


@dataclass(frozen=True)
class Bar:
    label: str
    size: float
    text: str
    tone: Tone = "main"
    note: str = ""
    against: tuple[float, str] | None = None  # A second, muted bar


@dataclass(frozen=True)
class Bars:
    kind: ClassVar[str] = "bars"
    title: str
    bars: Sequence[Bar]

    def width(self, size: float) -> float:
        """As a percentage of the longest."""
        sizes = (max(bar.size, bar.against[0] if bar.against else 0) for bar in self.bars)
        return round(100 * max(0, size) / max(*sizes, 1e-300), 1)


@dataclass(frozen=True)
class Range:
    label: str
    value: float
    low: float
    high: float
    text: str
    tone: Tone = "main"


@dataclass(frozen=True)
class Ranges:
    """Estimates with their intervals, on a line from `start` to `end` that is marked at zero."""

    kind: ClassVar[str] = "ranges"
    title: str
    ranges: Sequence[Range]
    start: float
    end: float

    def place(self, value: float) -> float:
        share = (value - self.start) / (self.end - self.start or 1)
        return round(100 * min(1, max(0, share)), 1)


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # For each column: "l", or "r" for numbers
    notes: Sequence[str] = ()  # For each row, beneath its first cell
    marked: Sequence[int] = ()
    tone: Tone = "accent"  # Of the marked rows


@dataclass(frozen=True)
class Matrix:
    kind: ClassVar[str] = "matrix"
    labels: Sequence[str]
    counts: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Facts:
    kind: ClassVar[str] = "facts"
    facts: Sequence[tuple[str, Sequence[str]]]


Exhibit = Chart | Bars | Ranges | Table | Matrix | Facts


@dataclass(frozen=True)
class Point:
    """One finding: its title says it, its exhibits show it."""

    title: str
    paragraphs: Sequence[str]
    exhibits: Sequence[Exhibit] = ()


@dataclass(frozen=True)
class Section:
    title: str
    points: Sequence[Point]
