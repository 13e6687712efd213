"""`steepest cluster`."""

from typing import Annotated

import typer

from steepest.cli.options import (
    Data,
    DateOrder,
    Decimal,
    Encoding,
    Json,
    MemoryOption,
    Overwrite,
    SchedulerOption,
    Sheet,
)
from steepest.cli.results import Drop, Folder, Keep, Seed, folder_for, show_result


def cluster(
    file: Data,
    k: Annotated[
        int | None, typer.Option("--k", help="How many clusters. By default, it is chosen.")
    ] = None,
    out: Folder = None,
    drop: Drop = None,
    keep: Keep = None,
    seed: Seed = 0,
    memory: MemoryOption = None,
    scheduler: SchedulerOption = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Group similar rows into segments, and describe each."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.unsupervised import cluster as job

    folder = out or folder_for(file, "clusters")
    with show_progress() as progress:
        model = job.cluster(
            file,
            k,
            drop=drop or (),
            keep=keep or (),
            out=folder,
            overwrite=overwrite,
            seed=seed,
            memory=memory,
            scheduler=scheduler,
            progress=progress,
            sheet=sheet,
            encoding=encoding,
            decimal=decimal,
            date_order=date_order,
        )
    show_result(model, folder, job.RESULTS, as_json)
