"""Numbers and lists as a person would write them."""

import math
from collections.abc import Iterable
from typing import Any

_MOST_LISTED = 6
_LONGEST_NAME = 48


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float | None, digits: int = 3) -> str:
    """Show at least this many significant digits, and every digit before the point."""
    if value is None:
        return "unknown"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def rough(value: float, digits: int = 3) -> str:
    """Round to this many significant digits, as in 15,200."""
    return number(float(f"{value:.{digits}g}"), digits)


def exact(value: float, step: float | None = None) -> str:
    """Write a cell's value as it would stand in the table, or to the nearest `step` or finer."""
    if step and math.isfinite(step):
        value = round(value, -math.floor(math.log10(step)))
    is_plain = abs(value) < 10_000 and not step  # As a year is
    return f"{value + 0.0:{'' if is_plain else ','}.15g}"


def percent(share: float | None, decimals: int = 0) -> str:
    """Add decimals where rounding would turn a few into none, or nearly all into all."""
    if share is None:
        return "-"
    edge = min(abs(share), abs(1 - share))
    while 1e-9 < edge * 10**decimals < 0.02 and decimals < 2:
        decimals += 1
    if 1e-9 < edge < 0.00005:
        return "under 0.01%" if share < 0.5 else "over 99.99%"
    return f"{round(100 * share, decimals) + 0.0:,.{decimals if edge > 1e-9 else 0}f}%"


def with_unit(text: str, unit: str | None) -> str:
    if not unit:
        return text
    if unit in "$£€¥₹":
        return f"-{unit}{text[1:]}" if text.startswith("-") else unit + text
    return text + unit if unit == "%" else f"{text} {unit}"


def short(name: object, most: int = _LONGEST_NAME) -> str:
    """Cut a long name in the middle, since names often differ only at their ends."""
    text = str(name)
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[1 - most // 3 :]}"


def quoted(name: object) -> str:
    text = short(name)
    has_quotes = len(text) > 2 and text[0] == text[-1] and text[0] in "'\""
    return text if has_quotes else f"“{text}”"


def some(items: Iterable[Any], most: int = _MOST_LISTED, total: int | None = None) -> str:
    """List a few, as in "a, b and c" or "a, b and 7 more"."""
    names = [short(item, 80) for item in items]
    rest = (total or len(names)) - len(names[:most])
    *first, last = names[:most] + [f"{rest:,} more"] * (rest > 0) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    return capitalised(text) + "." * (not text.endswith((".", "?")))
