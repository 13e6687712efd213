"""`steepest reduce`."""

from typing import Annotated, Literal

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


def reduce(
    file: Data,
    method: Annotated[
        Literal["pca", "factor"],
        typer.Option(help="pca compresses the columns; factor explains what they share."),
    ] = "pca",
    components: Annotated[
        int | None, typer.Option(help="How many to keep. By default, it is chosen.")
    ] = None,
    variance: Annotated[
        float | None, typer.Option(help="The share of the variance to keep. By default, 0.95.")
    ] = None,
    scale: Annotated[
        bool, typer.Option(help="Give every number column the same weight, whatever its units.")
    ] = True,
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
    """Summarise many columns by a few, and show what each of those measures."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.unsupervised import reduce as job

    folder = out or folder_for(file, "reduced")
    reading = {"sheet": sheet, "encoding": encoding, "decimal": decimal, "date_order": date_order}
    with show_progress() as progress:
        model = job.reduce(
            file,
            method,
            components,
            variance=variance,
            scale=scale,
            drop=drop or (),
            keep=keep or (),
            out=folder,
            overwrite=overwrite,
            seed=seed,
            memory=memory,
            scheduler=scheduler,
            progress=progress,
            **reading,
        )
    show_result(model, folder, f"{job.RESULTS}, {job.LOADINGS}", as_json)
