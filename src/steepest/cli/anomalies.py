"""`steepest anomalies`: rank the rows by how odd they are."""

from typing import Annotated, Any

import typer

from steepest.cli import options, results


@options.reads_a_table
def anomalies(
    file: options.Data,
    label: Annotated[
        str | None, options.column_option("Marks known anomalies, which then set the threshold.")
    ] = None,
    anomaly: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="The label of an anomaly. By default, the rarer one."),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Without labels, the share to flag. By default 0.01."),
    ] = None,
    out: options.Folder = None,
    overwrite: options.Overwrite = False,
    drop: options.Drop = None,
    keep: options.Keep = None,
    seed: options.Seed = 0,
    memory: options.MemoryOption = None,
    scheduler: options.SchedulerOption = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Find the odd rows, and say which columns make each one odd."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.unsupervised import anomalies as job

    out = out or results.folder_for(file, "anomalies")
    with show_progress() as progress:
        model = job.anomalies(
            file,
            label=label,
            anomaly=anomaly,
            rate=rate,
            out=out,
            overwrite=overwrite,
            drop=drop or (),
            keep=keep or (),
            seed=seed,
            memory=memory,
            scheduler=scheduler,
            progress=progress,
            **reading,
        )
    results.show_result(model, out, job.RESULTS, as_json)
