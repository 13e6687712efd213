"""The facts of a training, as the plain data of report.json."""

from typing import Any

import numpy as np

from steepest.jobs.preparation import Prepared
from steepest.jobs.scoring import describe_scores
from steepest.selection.folds import N_FOLDS
from steepest.selection.outcome import Outcome
from steepest.selection.predictor import Predictor
from steepest.tables.names import listed

Report = dict[str, Any]


def describe_findings(
    data: Prepared, outcome: Outcome, predictor: Predictor, predicted: np.ndarray, seed: int
) -> Report:
    """`predicted` is for the held-out rows. The scores to compare with are filled in later."""
    target, split, used = data.target, data.split, predictor.encoder.columns
    excluded = data.require_a_column(used)
    scores = describe_scores(
        data.metric, predictor, data.answers, outcome.rows, predicted, outcome.widen, split.clusters
    )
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
        "notes": _notes(data),
    }


def _notes(data: Prepared) -> list[str]:
    notes = [
        f"The score rests on {listed(leak.columns)}: {leak.reason}. It holds only if that is known "
        "before the target is."
        for leak in data.leaks
        if not leak.left_out
    ]
    if labels := data.target.labels:
        sizes = np.bincount(data.answers.y, minlength=len(labels))
        if rare := listed(str(labels[k]) for k in np.flatnonzero(sizes < N_FOLDS)):
            notes.append(
                f"Classes with fewer than {N_FOLDS} rows can hardly be learned or tested: {rare}."
            )
    return notes
