"""`steepest unmix`."""

from pathlib import Path
from typing import Annotated

import typer

from steepest.cli.options import Folder, Json, Overwrite, Seed
from steepest.cli.results import folder_for, show_result
from steepest.report.numbers import plural


def unmix(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="WAV...", help="One file with several channels, or several files."),
    ],
    sources: Annotated[
        int | None, typer.Option(help="How many to find. By default, as many as there are.")
    ] = None,
    out: Folder = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Separate the voices that several microphones heard, into a WAV file each."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.unsupervised import unmix as job

    folder = out or folder_for(files[0], "sources")
    with show_progress():
        model = job.unmix(files, sources, out=folder, overwrite=overwrite, seed=seed)
    show_result(model, folder, plural(len(model.report["sources"]), "WAV file"), as_json)
