"""The columns that the model relies on."""

from collections.abc import Iterator

from steepest.report import wording
from steepest.report.blocks import Bar, Bars, Facts, Point
from steepest.report.numbers import plural, quoted, rough, short, some
from steepest.report.scores import Report

_MOST_SHOWN = 8
_MOST_TEXTS = 2


def points(report: Report) -> Iterator[Point]:
    errors = report.get("errors") or {}
    yield from _columns(report, errors)
    texts = [(name, found) for name, found in errors.get("words", {}).items() if found]
    for name, found in texts[:_MOST_TEXTS] if report.get("verdict") != "no signal" else ():
        facts = [
            (quoted(entry["toward"]), [", ".join(map(short, entry["words"]))]) for entry in found
        ]
        text = "These words go with each prediction more than chance would explain."
        yield Point(f"The telling words in {quoted(name)}", [text], [Facts(facts)])


def _columns(report: Report, errors: Report) -> Iterator[Point]:
    if not (importance := errors.get("importance")) or len(importance["columns"]) < 2:
        return
    if not (shown := wording.columns_relied_on(report)[:_MOST_SHOWN]):
        yield Point("No column clearly helps", ["Shuffling any one hardly changes the error."])
        return
    is_class = report["task"] == "classification"
    bars = [
        Bar(
            short(entry["column"], 80),
            entry["shift"],
            rough(100 * entry["shift"], 2) if is_class else wording.amount(report, entry["shift"]),
            note=_effect(entry, errors),
        )
        for entry in shown
    ]
    leaders = [entry["column"] for entry in shown[:2] if entry["shift"] > 0.7 * shown[0]["shift"]]
    text = [
        f"Each column was shuffled in turn among {plural(importance['rows'], 'test row')}, to see "
        "how far the predictions move. Columns that say the same thing share the credit.",
        "This shows what the model uses, not what causes what.",
    ]
    if (tested := len(importance["columns"])) < len(report.get("columns", ())):
        text[0] += f" Only the {tested} columns closest to the predictions were tried."
    moved = "probability, in percentage points" if is_class else "the prediction"
    title = f"It relies most on {some(map(quoted, leaders))}"
    yield Point(title, text, [Bars(f"Average change in {moved}", bars)])


def _effect(entry: Report, errors: Report) -> str:
    effect = (
        f"{quoted(errors['positive'])} is likelier" if "positive" in errors else "Predicts more"
    )
    if "direction" in entry:
        return f"{effect} when {'high' if entry['direction'] == 'up' else 'low'}"
    if "raised_by" in entry:
        level = entry["raised_by"]
        return f"{effect} for {quoted(level)}" if level else f"{effect} when empty"
    return ""
