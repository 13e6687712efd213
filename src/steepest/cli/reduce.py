"""`steepest reduce`."""

from typing import Annotated, Any, Literal

import typer

from steepest.cli import options, results


@options.reads_a_table
def reduce(
    file: options.Data,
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
    out: options.Folder = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    seed: options.Seed = 0,
    memory: options.MemoryOption = None,
    scheduler: options.SchedulerOption = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Summarise many columns by a few, and show what each of those measures."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.unsupervised import reduce as job

    folder = out or results.folder_for(file, "reduced")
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
    results.show_result(model, folder, f"{job.RESULTS}, {job.LOADINGS}", as_json)
