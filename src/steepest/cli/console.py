"""All that the commands print. Users' text is shown as text: never markup or an escape code."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from steepest.report.text import safe, safe_lines


def show(text: str = "") -> None:
    """Print a result on standard output."""
    print(safe_lines(text))


def tell(text: str) -> None:
    """Print progress, a warning or an error on standard error."""
    print(safe_lines(text), file=sys.stderr, flush=True)


def show_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, folded to the terminal's width."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(Text(safe(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(safe(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
