"""The columns that the model relies on."""

from collections.abc import Iterator

from steepest.report import scores
from steepest.report.blocks import Bar, Bars, Point
from steepest.report.numbers import percent, plural, quoted, short, some
from steepest.report.scores import Report

_MOST_SHOWN = 8


def points(report: Report) -> Iterator[Point]:
    errors = report.get("errors") or {}
    if not (importance := errors.get("importance")):
        return
    tested, error = importance["columns"], importance["error"]
    clear = [entry for entry in tested if entry["clear"]]
    if not clear or report.get("verdict") == "no signal":
        text = "Shuffling any one column leaves the error about the same."
        yield Point("No single column stands out", [text])
        return
    shown = [e for k, e in enumerate(tested) if e["clear"] or (k < 5 and e["error"] > 1.01 * error)]
    bars = [
        Bar(
            short(entry["column"], 80),
            entry["error"] - error,
            _rise(entry["error"], error),
            "main" if entry["clear"] else "muted",
            _effect(entry, errors) if entry["clear"] else "Could be chance",
        )
        for entry in shown[:_MOST_SHOWN]
    ]
    leaders = [e for e in clear[:2] if e["error"] - error > (clear[0]["error"] - error) / 2]
    names = some(quoted(entry["column"]) for entry in leaders)
    text = [
        "Each column was shuffled in turn, to see how much the error rises without it. Columns "
        "that say the same thing cover for one another.",
        "This shows what the model uses, not what causes what.",
    ]
    if len(tested) < len(report.get("columns", ())):
        text.append(f"The {len(tested)} columns closest to the predictions were tested.")
    metric, rows = scores.metric_name(importance["metric"]), plural(importance["rows"], "row")
    yield Point(
        f"{names} {'matters' if len(leaders) == 1 else 'matter'} most",
        text,
        [Bars(f"Rise in {metric} when the column is shuffled, on {rows}", bars)],
    )


def _rise(worse: float, error: float) -> str:
    if worse > 1000 * error:
        return "over 1,000\u00d7"
    return f"{worse / error:,.0f}\u00d7" if worse > 11 * error else f"+{percent(worse / error - 1)}"


def _effect(entry: Report, errors: Report) -> str:
    rare = quoted(errors["positive"]) if "positive" in errors else None
    if "direction" in entry:
        up = entry["direction"] == "up"
        if rare:
            return f"{'Higher' if up else 'Lower'} values point to {rare}"
        return f"Higher values {'raise' if up else 'lower'} the prediction"
    if "highest" in entry:
        level = quoted(entry["highest"]) if entry["highest"] else "An empty cell"
        return f"{level} points most to {rare}" if rare else f"{level} raises the prediction most"
    return ""
