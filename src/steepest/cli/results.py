"""The folder that a command writes, and how it shows what is there."""

import os
import shlex
from pathlib import Path
from typing import Any

from steepest.cli.console import show, show_json


def folder_for(file: Path, ending: str) -> Path:
    """For sales.csv and "clusters", sales-clusters."""
    return Path(f"{Path(Path(os.path.abspath(file)).name.removesuffix('.gz')).stem}-{ending}")


def show_result(model: Any, folder: Path, results: str, as_json: bool) -> None:
    """Print the report, and where the `results` are."""
    if as_json:
        show_json(model.report)
        return
    show(f"{model}\n\nSaved {results}, report.html and the model in {folder}.")
    show(f"To use it: steepest predict {shlex.quote(str(folder))} NEW_FILE --out results.csv")
