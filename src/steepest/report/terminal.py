"""Facts set beside their labels, for a terminal."""

import shutil
import textwrap
from collections.abc import Iterable

from steepest.report.text import safe

Fact = tuple[str, str]  # A label of at most 10 letters, and its text

_NARROWEST, _WIDEST = 60, 120
_MARGIN = 11
CODE = "   "  # Starts a line that must stay whole, to be copied


def paragraphs(*groups: Iterable[Fact]) -> str:
    """A paragraph for each group that has any facts."""
    return "\n\n".join(filter(None, map(fact_lines, groups)))


def fact_lines(facts: Iterable[Fact]) -> str:
    """Set each text beside its label, wrapped to the terminal."""
    width = max(_NARROWEST, min(_WIDEST, shutil.get_terminal_size((_WIDEST, 0)).columns))
    lines, last = [], ""
    for name, text in facts:
        margin, last = (name if name != last else "").ljust(_MARGIN), name
        if text.startswith(CODE):
            lines.append(margin + safe(text))
            continue
        lines += textwrap.wrap(
            safe(text),
            width,
            initial_indent=margin,
            subsequent_indent=" " * _MARGIN + CODE * (name == "Next"),
            break_long_words=False,
            break_on_hyphens=False,
        )
    return "\n".join(lines)
