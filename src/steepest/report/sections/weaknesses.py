"""The slices and the single rows where the model fails."""

from collections.abc import Iterator

from steepest.report import wording
from steepest.report.blocks import Bar, Bars, Point, Table
from steepest.report.numbers import capitalised, exact, percent, plural, short, with_unit
from steepest.report.scores import Report

_MOST_SUSPECTS = 30
_FORESEEN = 1.25  # An error within this factor of the expected one is no surprise to the model


def points(report: Report) -> Iterator[Point]:
    errors = report.get("errors") or {}
    if "slices" in errors:
        yield _slices(report, errors)
    if errors.get("worst_rows"):
        yield _worst_rows(report, errors)


def _slices(report: Report, errors: Report) -> Point:
    slices, is_class = errors["slices"], report["task"] == "classification"
    method = "The rows were sliced by every column, and by pairs."
    if errors["slice_rows"] < errors["rows"]:
        method = f"A sample of {errors['slice_rows']:,} rows was sliced by every column and pair."
    if not slices:
        text = f"{method} No slice does clearly worse than chance would explain."
        return Point("No kind of row stands out as weak", [text])

    def show(error: float) -> str:
        return percent(error) if is_class else wording.amount(report, error)

    bars = [
        Bar(
            capitalised(wording.slice_name(found)),
            found["error"],
            show(found["error"]),
            "accent",
            f"{plural(found['rows'], 'row')}. {_explanation(report, found)}",
            (found["error_elsewhere"], f"{show(found['error_elsewhere'])} elsewhere"),
        )
        for found in slices
    ]
    worst = slices[0]
    return Point(
        f"{percent(worst['share_of_rows'])} of the rows hold "
        f"{percent(worst['share_of_error'])} of the {'mistakes' if is_class else 'error'}",
        [
            f"{method} Only slices that chance cannot explain are shown.",
            "Trust the model less there. A column that tells these rows apart would help most.",
        ],
        [Bars("Share of rows that are wrong" if is_class else "Average miss", bars)],
    )


def _explanation(report: Report, found: Report) -> str:
    if lean := found["lean"]:
        side = "high" if lean > 0 else "low"
        return f"Predictions run {wording.amount(report, abs(lean))} too {side}."
    if found["error_expected"] is None:
        return ""
    foreseen = found["error"] <= _FORESEEN * found["error_expected"]
    return "Its probabilities show the doubt." if foreseen else "It is too sure of itself here."


def _miss(entry: Report, step: float, unit: str | None) -> tuple[str, ...]:
    """The recorded value keeps its digits, so that it can be found in the file."""
    actual, predicted = entry["actual"], entry["predicted"]
    recorded = exact(actual, None if len(exact(actual)) < 14 else step / 100)
    cells = (recorded, exact(predicted, step), exact(predicted - actual, step))
    return tuple(with_unit(cell, unit) for cell in cells)


def _worst_rows(report: Report, errors: Report) -> Point:
    worst, suspects = errors["worst_rows"], errors["suspected_labels"]
    rows: list[tuple[str, ...]]
    if report["task"] == "classification":
        last = "How sure" if "positive" in errors else "Chance it gave the recorded"
        chances = [entry["probability_of_actual"] for entry in worst]
        rows = [
            (
                short(e["actual"]),
                short(e["predicted"]),
                percent(1 - p if "positive" in errors else p, 1),
            )
            for e, p in zip(worst, chances, strict=True)
        ]
    else:
        last, step = "Miss", abs(worst[-1]["predicted"] - worst[-1]["actual"]) / 100
        rows = [_miss(entry, step, report.get("unit")) for entry in worst]
    table = Table(
        ("Row", "Recorded", "Predicted", last),
        [(str(entry["row"]), *row) for entry, row in zip(worst, rows, strict=True)],
        "lllr" if report["task"] == "classification" else "lrrr",
        marked=[k for k, entry in enumerate(worst) if entry["suspected"]],
    )
    advice = "Rows are numbered as in your file. Reading them may show what the model is missing."
    if report["task"] == "count":
        advice += " Each miss is judged against the size of the count."
    if not suspects["count"]:
        text = "There is no clear sign that their answers were recorded wrongly."
        return Point("The rows that it got most wrong", [advice, text], [table])
    text = f"Check {wording.doubtful_rows(suspects, _MOST_SUSPECTS)}."
    if suspects["count"] > _MOST_SUSPECTS:
        text += " The file report.json lists more."
    reason = (
        "The other columns disagree far more than the model's usual errors would explain. "
        "That means a slip in the records, or a true exception."
    )
    title = f"{plural(suspects['count'], 'answer')} may be recorded wrongly"
    return Point(title, [f"{reason} Rows are numbered as in your file.", text], [table])
