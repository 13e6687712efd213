"""`evaluate`: a trained model's score on labelled rows, however many."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from steepest.advice.drift import Watch
from steepest.errors import InputError
from steepest.jobs.predictions import parts_of
from steepest.jobs.scoring import ScoreSheet
from steepest.tables.names import listed
from steepest.tables.stream import TableStream
from steepest.tables.table import Table

if TYPE_CHECKING:
    from steepest.jobs.trained_model import TrainedModel

_MOST_UNMATCHED = 10_000  # Labels that are counted one by one, beyond those of the first part


def evaluate(model: "TrainedModel", read: Table | TableStream, metric: str) -> dict[str, Any]:
    target, is_whole = model.target, isinstance(read, Table)
    left_out, unmatched = Counter[str](), Counter[str]()
    watch, copies, has_weights = Watch(model.profile, 0 if is_whole else read.n_rows), 0, False
    with ScoreSheet(in_memory=is_whole) as sheet:
        for part in parts_of(read, raw=False):
            answers, is_full = target.answers(part), len(unmatched) > _MOST_UNMATCHED
            left_out.update(answers.left_out)
            unmatched.update(
                {k: n for k, n in answers.unmatched.items() if k in unmatched or not is_full}
            )
            if not len(answers.rows):
                continue
            frame = part.frame[answers.rows] if answers.left_out else part.frame
            predicted, features = model.predict_rows(frame, answers.exposure)
            sheet.add(answers.y, predicted, answers.weights, answers.exposure)
            watch.see(frame)
            copies += int(model.recall.find(features)[0].sum()) if model.recall else 0
            has_weights = answers.weights is not None
        labels = dict(unmatched.most_common())
        unknown = listed(labels)
        if not sheet.n_rows:
            cause = f"Its labels are {unknown}; the model knows {listed(map(str, target.labels))}."
            raise InputError(
                f"{read.name} has no row with a usable {target.column.name!r}. "
                f"{cause if unknown else ''}".strip()
            )
        scores = sheet.scores(metric, model.predictor)
    notes = watch.changes()
    if copies:
        notes.append(f"{copies:,} of these rows copy a training row, which flatters the score.")
    if unknown:
        notes.append(f"Not scored, since no class of the model matches them: {unknown}.")
    if target.weight and not has_weights:
        notes.append(f"There is no column {target.weight.name!r}, so all rows weigh the same.")
    if target.labels and not is_whole:
        notes.append(
            "The table was read part by part, so AUC counts the rows in fine bins of probability. "
            "The other scores are exact."
        )
    return {
        "table": read.name,
        "target": target.column.name,
        "task": target.task,
        "rows": sheet.n_rows,
        "rows_left_out": dict(left_out),
        "unmatched_labels": labels,
        **scores,
        "notes": notes,
    }
