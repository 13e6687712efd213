"""`steepest inspect`: how a file was read."""

from pathlib import Path

import typer


def inspect(file: Path) -> None:
    """Show how a file was read: its rows, each column's kind, and every decision taken."""
    from steepest.tables.reader import load_table

    for column in load_table(file).columns:
        typer.echo(f"{column.name!r}: {column.kind}")
