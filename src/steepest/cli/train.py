"""`steepest train`: fit a model, score it, and save it."""

import shlex
from pathlib import Path
from time import monotonic
from typing import Annotated, Any, Literal

import typer

from steepest.cli import options
from steepest.cli.console import show, show_json
from steepest.cli.options import Drop, Keep, column_option
from steepest.cli.results import folder_for
from steepest.errors import InputError

_SECONDS_TO_START = 0.2  # Python's own start, before any clock of ours


@options.reads_a_table
def train(
    file: options.Data,
    target: Annotated[str, column_option("The column to predict.")],
    out: Annotated[
        Path | None,
        typer.Option(help="The folder for the model. For sales.csv, sales-model by default."),
    ] = None,
    overwrite: options.Overwrite = False,
    model: Annotated[
        str, typer.Option(help="auto, or one of: linear, discriminant, bayes, svm, network, trees.")
    ] = "auto",
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Fix a setting of --model. May be repeated."
        ),
    ] = None,
    task: Annotated[
        Literal["regression", "count", "classification"] | None,
        typer.Option(help="By default, inferred from the target."),
    ] = None,
    metric: options.Metric = None,
    drop: Drop = None,
    keep: Keep = None,
    group: Annotated[
        str | None,
        column_option("Test on people or things never seen, or none. By default, detected."),
    ] = None,
    time: Annotated[
        str | None, column_option("Test on later rows, or none. By default, detected.")
    ] = None,
    weight: Annotated[str | None, column_option("How much each row counts.")] = None,
    exposure: Annotated[
        str | None, column_option("For a count: the time or size that it was counted over.")
    ] = None,
    cost_ratio: Annotated[
        float | None,
        typer.Option(metavar="N", help="Missing the rarer class costs as much as N false alarms."),
    ] = None,
    good_enough: Annotated[
        float | None,
        typer.Option(metavar="SCORE", help="The score to aim for, such as an expert's."),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long the whole command may take.")
    ] = None,
    advice: Annotated[bool, typer.Option(help="Run the experiments on what to try next.")] = True,
    seed: Annotated[int, typer.Option(help="Decides which rows are held out.")] = 0,
    memory: options.MemoryOption = None,
    scheduler: options.SchedulerOption = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Learn to predict one column from the others, and score the model on held-out rows."""
    started = monotonic() - _SECONDS_TO_START
    from steepest.cli.progress import show_progress
    from steepest.jobs import training

    out = out or folder_for(file, "model")
    with show_progress() as progress:
        trained = training.train(
            file,
            target,
            out=out,
            overwrite=overwrite,
            model=model,
            settings=dict(map(_setting, settings or ())),
            task=task,
            metric=metric,
            drop=drop or (),
            keep=keep or (),
            group=group,
            time=time,
            weight=weight,
            exposure=exposure,
            cost_ratio=cost_ratio,
            good_enough=good_enough,
            budget=budget,
            seed=seed,
            memory=memory,
            scheduler=scheduler,
            advice=advice,
            started=started,
            progress=progress,
            **reading,
        )
    if as_json:
        show_json(trained.report)
    else:
        show(f"{trained}\n\n{describe_saved(out)}")


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, such as penalty=10, and not {text!r}.")
    return name.strip(), value.strip()


def describe_saved(folder: Path) -> str:
    command = f"steepest predict {shlex.quote(str(folder))} NEW_FILE --out predictions.csv"
    return f"The full report is {folder / 'report.html'}\nTo use the model: {command}"
