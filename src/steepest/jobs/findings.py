"""The facts of a training, as the plain data of report.json."""

import numpy as np

from steepest.jobs.preparation import Prepared
from steepest.report.scores import Report
from steepest.selection.folds import N_FOLDS
from steepest.selection.outcome import Outcome
from steepest.selection.predictor import Predictor
from steepest.tables.names import listed


def describe_findings(
    data: Prepared,
    outcome: Outcome,
    predictor: Predictor,
    scores: Report,
    seed: int,
    class_sizes: np.ndarray | None = None,
) -> Report:
    """The scores to compare with are filled in later. `class_sizes` are the whole table's."""
    target, split, used = data.target, data.split, predictor.encoder.columns
    excluded = data.require_a_column(used)
    return {
        "table": data.table.name,
        "target": target.column.name,
        "unit": target.column.unit,
        "task": target.task,
        "task_reason": data.task_reason,
        "classes": list(target.labels),
        "rows": len(data.answers.y),
        "rows_left_out": data.answers.left_out,
        "columns": [{"name": c.name, "kind": c.kind} for c in data.columns if c.name in used],
        "excluded": [{"column": name, "reason": why} for name, why in excluded.items()],
        "leaks": [
            {
                "columns": list(leak.left_out),
                "reason": leak.reason,
                "score_with": None,
                "score_without": scores["score"],
            }
            for leak in data.leaks
            if leak.left_out
        ],
        "weight": target.weight and target.weight.name,
        "exposure": target.exposure and target.exposure.name,
        "model": outcome.winner.model,
        "settings": outcome.winner.settings,
        "candidates": outcome.leaderboard,
        "split": {
            "kind": split.kind,
            "column": split.column,
            "reason": split.reason,
            "folds": outcome.n_folds,
            "rows": len(outcome.rows),
            "copied_rows": split.copied_rows,
            "random_score": None,
        },
        "seed": int(seed),
        **scores,
        "reading": list(data.table.notes),
        "notes": _notes(data, class_sizes),
    }


def _notes(data: Prepared, sizes: np.ndarray | None) -> list[str]:
    notes = [
        f"The score rests on {listed(leak.columns)}: {leak.reason}. It holds only if that is known "
        "before the target is."
        for leak in data.leaks
        if not leak.left_out
    ]
    if labels := data.target.labels:
        sizes = np.bincount(data.answers.y, minlength=len(labels)) if sizes is None else sizes
        if rare := listed(str(labels[k]) for k in np.flatnonzero(sizes < N_FOLDS)):
            notes.append(
                f"Classes with fewer than {N_FOLDS} rows can hardly be learned or tested: {rare}."
            )
    return notes
