"""What the commands that need no target share: their folder, and how they show what is in it."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from steepest.cli.console import show, show_json


def column_option(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=text, rich_help_panel="Columns")


Folder = Annotated[
    Path | None,
    typer.Option("--out", help="The folder for the results. By default, named after the file."),
]
Drop = Annotated[list[str] | None, column_option("Leave a column out. May be repeated.")]
Keep = Annotated[
    list[str] | None, column_option("Use a column that would be left out. May be repeated.")
]
Seed = Annotated[int, typer.Option(help="Decides every random choice.")]


def folder_for(file: Path, ending: str) -> Path:
    """For sales.csv and "clusters", sales-clusters."""
    return Path(f"{Path(Path(os.path.abspath(file)).name.removesuffix('.gz')).stem}-{ending}")


def show_result(model: Any, folder: Path, results: str, as_json: bool) -> None:
    """Print the report, and where the `results` are."""
    if as_json:
        show_json(model.report)
        return
    show(f"{model}\n\nSaved {results}, report.html and the model in {folder}.")
    show(f"To use it: steepest predict {shlex.quote(str(folder))} NEW_FILE --out results.csv")
