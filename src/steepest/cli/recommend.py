"""`steepest recommend`: a list of items for each user."""

from typing import Annotated, Any

import typer

from steepest.cli import options, results


@options.reads_a_table
def recommend(
    file: options.Data,
    user: Annotated[str, options.column_option("The user's id.")],
    item: Annotated[str, options.column_option("The item's id.")],
    rating: Annotated[
        str | None, options.column_option("The rating. Without it, each row is a click or a sale.")
    ] = None,
    implicit: Annotated[
        bool, typer.Option("--implicit", help="--rating holds counts, such as plays or quantities.")
    ] = False,
    top: Annotated[int, typer.Option(metavar="N", help="The length of each list.")] = 10,
    out: options.Folder = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Recommend items to each user, and test the lists against the most popular items."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.unsupervised import recommend as job

    out = out or results.folder_for(file, "recommendations")
    with show_progress() as progress:
        model = job.recommend(
            file,
            user,
            item,
            rating,
            top=top,
            implicit=implicit,
            out=out,
            overwrite=overwrite,
            seed=seed,
            progress=progress,
            **reading,
        )
    results.show_result(model, out, job.RESULTS, as_json)
