"""`steepest evaluate`: a model's score on new labelled rows."""

from steepest.cli import options
from steepest.cli.console import show, show_json
from steepest.report.summary import describe_evaluation


def evaluate(
    model: options.Model,
    file: options.Data,
    metric: options.Metric = None,
    memory: options.MemoryOption = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on new rows whose answers are known."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.model_file import load_for_tables

    with show_progress():
        report = load_for_tables(model, "evaluate").evaluate(
            file,
            metric=metric,
            memory=memory,
            sheet=sheet,
            encoding=encoding,
            decimal=decimal,
            date_order=date_order,
        )
    if as_json:
        show_json(report)
    else:
        show(describe_evaluation(report))
