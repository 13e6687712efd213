"""`steepest predict`: a model's predictions for each row of a table."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steepest.cli import options
from steepest.cli.console import show, show_json, tell
from steepest.report.numbers import plural

if TYPE_CHECKING:
    from steepest.jobs.predictions import PredictedParts


@options.reads_a_table
def predict(
    model: options.Model,
    file: options.Data,
    out: Annotated[
        Path | None,
        typer.Option(help="A .csv, .parquet or .xlsx file. By default, CSV is printed."),
    ] = None,
    overwrite: options.Overwrite = False,
    memory: options.MemoryOption = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Add a prediction to each row, with its probabilities or its 90% interval."""
    from steepest.cli.progress import show_progress
    from steepest.jobs.model_file import load_for_tables, model_path
    from steepest.jobs.streamed.predicting import predict_in_parts
    from steepest.storage.atomic import check_destination
    from steepest.tables.writer import check_output_format, print_csv, write_table

    if out is not None:
        check_destination(out, overwrite=overwrite, inputs=[file, model_path(model)])
        check_output_format(out)
    with show_progress() as progress:
        result = predict_in_parts(
            load_for_tables(model, "predict_with_notes"), file, memory, **reading
        )
        if out is not None:
            progress(f"Writing {out}")
            write_table(result, out, overwrite=overwrite)
        elif as_json:
            _print_json(result)
        else:
            print_csv(result)
    for note in result.notes:
        tell(note)
    if as_json and out is not None:
        show_json(_summary(result) | {"out": str(out)})
    elif out is not None:
        show(f"Wrote {plural(result.rows, 'row')} with predictions to {out}.")


def _summary(result: "PredictedParts") -> dict[str, object]:
    return {"rows": result.rows, "columns": result.added, "notes": result.notes}


def _print_json(result: "PredictedParts") -> None:
    """One object, whose predictions are printed as they come, a row on each line."""
    before = '{\n  "predictions": [\n    '
    for part in result:
        for rows in part[result.added].iter_slices():
            lines = map(json.dumps, json.loads(rows.write_json()))
            print(before + ",\n    ".join(lines), end="")
            before = ",\n    "
    print("\n  ]," + json.dumps(_summary(result), indent=2).removeprefix("{"))
