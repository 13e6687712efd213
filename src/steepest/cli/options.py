"""Flags that mean the same in every command."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])

_READING, _LARGE = "Reading the table", "Large tables"

Data = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="A table: CSV, Excel, Parquet, JSON Lines or Octave."),
]
Sheet = Annotated[
    str | None,
    typer.Option(
        "--sheet",
        help="The Excel sheet. By default, the one with the data.",
        rich_help_panel=_READING,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", help="The text encoding, such as cp1252.", rich_help_panel=_READING),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    typer.Option("--decimal", help="The decimal mark in numbers.", rich_help_panel=_READING),
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None,
    typer.Option(
        "--date-order", help="Whether the day or the month comes first.", rich_help_panel=_READING
    ),
]
_READING_FLAGS = {"sheet": Sheet, "encoding": Encoding, "decimal": Decimal, "date_order": DateOrder}


def reads_a_table(command: Command) -> Command:
    """Give a command the flags of `read_table`, which it receives as `**reading`."""
    *own, _ = (signature := inspect.signature(command)).parameters.values()
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in _READING_FLAGS.items()
    ]
    vars(command)["__signature__"] = signature.replace(parameters=[*own, *flags])
    return command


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
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="The folder that train wrote, or its model file.")
]
Metric = Annotated[
    str | None,
    typer.Option(
        "--metric",
        help="The score to report. For numbers: rmse, mae, r2, poisson_deviance. "
        "For classes: log_loss, accuracy, auc, balanced_accuracy, f1.",
    ),
]
MemoryOption = Annotated[
    str | None,
    typer.Option(
        "--memory",
        metavar="SIZE",
        help="The most memory to use, such as 2GB. A larger table is read part by part. "
        "By default, from the memory that is free.",
        rich_help_panel=_LARGE,
    ),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Fit on a Dask cluster: its scheduler's address, or local to start one here.",
        rich_help_panel=_LARGE,
    ),
]
