"""`steepest cluster`."""

from typing import Annotated, Any

import typer

from steepest.cli import options, results


@options.reads_a_table
def cluster(
    file: options.Data,
    k: Annotated[
        int | None, typer.Option("--k", help="How many clusters. By default, it is chosen.")
    ] = None,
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
    """Group similar rows into segments, and describe each."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.unsupervised import cluster as job

    folder = out or results.folder_for(file, "clusters")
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
            **reading,
        )
    results.show_result(model, folder, job.RESULTS, as_json)
