"""`steepest demo`: `train`, on a real table that needs no download."""

from pathlib import Path
from typing import Annotated

import typer

from steepest.cli import options
from steepest.cli.console import show, show_json
from steepest.cli.train import describe_saved


def demo(
    out: Annotated[
        Path | None, typer.Option(help="A folder for the model. By default, nothing is written.")
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train on a real table that is already installed, and show the result."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.demo import ABOUT, TARGET, demo_table
    from steepest.jobs.training import train

    with show_progress() as progress:
        trained = train(demo_table(), TARGET, out=out, overwrite=overwrite, progress=progress)
    if as_json:
        show_json(trained.report)
        return
    show(f"{ABOUT}\n\n{trained}\n")
    if out is not None:
        show(describe_saved(out))
    show("Now try your own table: steepest train FILE --target COLUMN")
