"""The folder that `train` writes: the model, and its report for programs and for people."""

import json
import os
from pathlib import Path
from typing import Any

from steepest.jobs.model_file import MODEL_NAME, save
from steepest.jobs.trained_model import TrainedModel
from steepest.storage.atomic import PathLike, atomic_write, check_destination

REPORT_NAME, PAGE_NAME = "report.json", "report.html"


def check_folder(out: PathLike | None, overwrite: bool, source: Any) -> Path | None:
    if out is None:
        return None
    folder, inputs = Path(out).expanduser(), [source] * isinstance(source, str | os.PathLike)
    for name in (MODEL_NAME, REPORT_NAME, PAGE_NAME):
        check_destination(folder / name, overwrite=overwrite, inputs=inputs)
    return folder


def write_folder(trained: TrainedModel, folder: Path, overwrite: bool) -> None:
    """Write every file before replacing any, so that a full disk leaves an old set as it was."""
    from steepest.report.page import render  # Matplotlib is slow to import

    html = render(trained.report)
    with (
        atomic_write(folder / REPORT_NAME, overwrite=overwrite) as report,
        atomic_write(folder / PAGE_NAME, overwrite=overwrite) as page,
    ):
        report.write_text(json.dumps(trained.report, indent=2) + "\n", encoding="utf-8")
        page.write_text(html, encoding="utf-8")
        save(trained, folder / MODEL_NAME, overwrite=overwrite)
