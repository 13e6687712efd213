"""`predict` part by part, for any model that reads tables."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from steepest.jobs.predictions import PredictedParts, Predictions
from steepest.report.numbers import plural
from steepest.tables.memory import Memory
from steepest.tables.stream import TableStream, open_table
from steepest.tables.table import ReadOptions

_ROWS = re.compile(r"(\d[\d,]*) rows?\b")


def predict_in_parts(model: Any, file: Path, memory: str | None, **options: Any) -> PredictedParts:
    """What the model's `predict_with_notes` gives, in as many parts as the memory asks for."""
    if hasattr(model, "predict_in_parts"):
        return model.predict_in_parts(file, memory=memory, **options)
    limit = Memory.of(memory)
    from steepest.jobs.unsupervised.unmix import Unmixing

    if isinstance(model, Unmixing):  # It reads sound
        return PredictedParts([model.predict_with_notes(file, **options)])
    columns = getattr(model, "input_columns", None)
    wanted: dict[str, Any] = {"expect": columns} if columns else {"only": []}
    opened = open_table(file, ReadOptions(**options), limit, **wanted)
    if not isinstance(opened, TableStream):
        return PredictedParts([model.predict_with_notes(opened, **options)])
    notes: dict[str, str] = {}

    def parts() -> Iterator[Predictions]:
        for part in opened.parts():
            found = model.predict_with_notes(part, **options)
            for note in found.notes:
                _total(notes, note)
            yield Predictions(found.table, found.added, [])

    return PredictedParts(parts(), lambda: list(notes.values()))


def _total(notes: dict[str, str], note: str) -> None:
    """Notes that differ only in their count of rows, or in an example in brackets, are one."""
    kind = re.sub(r"\(.*\)", "", _ROWS.sub("", note, count=1))
    if kind in notes and (counts := [_ROWS.search(each) for each in (notes[kind], note)])[1]:
        total = sum(int(found[1].replace(",", "")) for found in counts if found)
        notes[kind] = _ROWS.sub(plural(total, "row"), notes[kind], count=1)
    notes.setdefault(kind, note)
