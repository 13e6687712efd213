"""`steepest predict`: a model's predictions for each row of a table."""

import json
from pathlib import Path
from typing import Annotated

import typer

from steepest.cli import options
from steepest.cli.console import show, show_json, tell
from steepest.report.summary import plural


def predict(
    model: options.Model,
    file: options.Data,
    out: Annotated[
        Path | None,
        typer.Option(help="A .csv, .parquet or .xlsx file. By default, CSV is printed."),
    ] = None,
    overwrite: options.Overwrite = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    as_json: options.Json = False,
) -> None:
    """Add a prediction to each row, with its probabilities or its 90% interval."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.model_file import load_for_tables, model_path
    from steepest.storage.atomic import check_destination
    from steepest.tables.writer import check_output_format, print_csv, write_table

    if out is not None:
        check_destination(out, overwrite=overwrite, inputs=[file, model_path(model)])
        check_output_format(out)
    with show_progress() as progress:
        result = load_for_tables(model, "predict_with_notes").predict_with_notes(
            file, sheet=sheet, encoding=encoding, decimal=decimal, date_order=date_order
        )
        for note in result.notes:
            tell(note)
        if out is not None:
            progress(f"Writing {out}")
            write_table(result.table, out, overwrite=overwrite)

    summary = {"rows": result.table.height, "columns": result.added, "notes": result.notes}
    if as_json and out is not None:
        show_json(summary | {"out": str(out)})
    elif as_json:
        show_json(summary | {"predictions": json.loads(result.table[result.added].write_json())})
    elif out is not None:
        show(f"Wrote {plural(result.table.height, 'row')} with predictions to {out}.")
    else:
        print_csv(result.table)
