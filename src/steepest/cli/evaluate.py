"""`steepest evaluate`: a model's score on new labelled rows."""

from typing import Any

from steepest.cli import options
from steepest.cli.console import show, show_json
from steepest.report.summary import describe_evaluation


@options.reads_a_table
def evaluate(
    model: options.Model,
    file: options.Data,
    metric: options.Metric = None,
    memory: options.MemoryOption = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Score a model on new rows whose answers are known."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.model_file import load_for_tables

    with show_progress():
        report = load_for_tables(model, "evaluate").evaluate(
            file, metric=metric, memory=memory, **reading
        )
    if as_json:
        show_json(report)
    else:
        show(describe_evaluation(report))
