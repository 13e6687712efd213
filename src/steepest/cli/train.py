"""`steepest train`: fit a model, score it, and save it."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from steepest.cli import options
from steepest.cli.console import show, show_json


def _column(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=text, rich_help_panel="Columns")


def train(
    file: options.Data,
    target: Annotated[str, _column("The column to predict.")],
    out: Annotated[
        Path | None,
        typer.Option(help="The folder for the model. For sales.csv, sales-model by default."),
    ] = None,
    overwrite: options.Overwrite = False,
    model: Annotated[str, typer.Option(help="The kind of model: auto or linear.")] = "auto",
    task: Annotated[
        Literal["regression", "count", "classification"] | None,
        typer.Option(help="By default, inferred from the target."),
    ] = None,
    metric: options.Metric = None,
    drop: Annotated[list[str] | None, _column("Leave a column out. May be repeated.")] = None,
    keep: Annotated[
        list[str] | None, _column("Use a column that would be left out. May be repeated.")
    ] = None,
    weight: Annotated[str | None, _column("How much each row counts.")] = None,
    exposure: Annotated[
        str | None, _column("For a count: the time or size that it was counted over.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides which rows are held out.")] = 0,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    as_json: options.Json = False,
) -> None:
    """Learn to predict one column from the others, and score the model on held-out rows."""
    from steepest.cli.progress import show_progress
    from steepest.jobs import training

    out = out or Path(f"{Path(file.absolute().name.removesuffix('.gz')).stem}-model")
    with show_progress() as progress:
        trained = training.train(
            file,
            target,
            out=out,
            overwrite=overwrite,
            model=model,
            task=task,
            metric=metric,
            drop=drop or (),
            keep=keep or (),
            weight=weight,
            exposure=exposure,
            seed=seed,
            progress=progress,
            sheet=sheet,
            encoding=encoding,
            decimal=decimal,
            date_order=date_order,
        )
    if as_json:
        show_json(trained.report)
    else:
        show(f"{trained}\n\n{describe_saved(out)}")


def describe_saved(folder: Path) -> str:
    command = f"steepest predict {shlex.quote(str(folder))} NEW_FILE --out predictions.csv"
    return f"Saved in {folder}. To use it: {command}"
