"""What more rows would buy, and what each change to the model did."""

from collections.abc import Iterator

from steepest.report import charts, findings, scores
from steepest.report.blocks import Chart, Point, Range, Ranges, Table, Tone
from steepest.report.numbers import capitalised, number
from steepest.report.scores import Report

_AS_GOOD = 0.005  # Of the loss
_LEGEND = (("line main", "New rows"), ("line muted", "Rows it learned from"))


def points(report: Report) -> Iterator[Point]:
    if len((report.get("learning_curve") or {}).get("rows", ())) > 1:
        yield _more_rows(report)
    if changes := [each for each in report.get("advice", ()) if each.get("gain") is not None]:
        yield _changes(report, changes)
    if report.get("penalty_curve"):
        yield _penalty(report)


def _axis_title(score: Report) -> str:
    return capitalised(f"{scores.metric_name(score['metric'])} ({scores.direction(score)})")


def _more_rows(report: Report) -> Point:
    curve, score, forecasts = report["learning_curve"], report["score"], report.get("more_data", [])
    today = report.get("rows") or curve["rows"][-1]
    today = report["streaming"]["sample_rows"] if findings.lacks_memory(report) else today
    ahead = [score | {"factor": 1}, *(score | each for each in forecasts)]
    names = {"rows": "factor", "held_out": "value", "low": "low", "high": "high"}
    svg = charts.learning_curve(
        curve | {"rows": [rows / today for rows in curve["rows"]]},
        {key: [each.get(name) for each in ahead] for key, name in names.items()},
    )
    legend = (*_LEGEND, ("band", "Forecast, with its range"))
    x_title = f"Rows to learn from, against today's {today:,}"
    rows = [
        (
            f"{round(today * each['factor']):,}"
            + (f" ({each['factor']}\u00d7)" if each["factor"] > 1 else " (now)"),
            scores.value(each),
            scores.interval(each),
        )
        for each in ahead
    ]
    header = ("Rows", capitalised(scores.metric_name(score["metric"])), "Likely range")
    title, text = "More rows would help little" if "advice" in report else "The effect of rows", []
    if more := findings.promising_rows(report):
        title = f"More rows {'would' if more['helps'] else 'may'} help"
        gain = scores.gain_in_words(score, more)
        text = [f"Twice as many {gain[0].lower()}{gain[1:]}"]
    text.append(
        "The model was trained again on fewer rows, and the trend carried forward. "
        "The flatter the blue line, the less there is to gain."
    )
    if findings.lacks_memory(report):
        text.append(
            f"It learned from a sample of {today:,}. You have {report['rows']:,} rows, and more "
            "--memory makes the sample larger."
        )
    if report.get("advice_notes") and forecasts:
        text.append("The curve may rest on part of the test rows; the forecast starts from all.")
    return Point(
        title, text, [Chart(svg, x_title, _axis_title(score), legend), Table(header, rows, "lrr")]
    )


def _changes(report: Report, changes: list[Report]) -> Point:
    score, ranges = report["score"], []
    for each in changes:
        gain = each["gain"]
        size = scores.gain_size(score, abs(gain))
        same = not size.strip("0.% points")
        change = "no change" if same else f"{size} {'better' if gain > 0 else 'worse'}"
        low, high = (gain if each.get(end) is None else each[end] for end in ("low", "high"))
        tone: Tone = "main" if each.get("helps") else "accent" if high < 0 and not same else "muted"
        ranges.append(Range(each["action"], gain, low, high, change, tone))
    # One disastrous change must not flatten the others.
    best = max(0.0, *(each.high for each in ranges))
    usual = sorted(abs(each.low) for each in ranges)[len(ranges) // 2]
    worst = max(min(0.0, *(each.low for each in ranges)), -2 * max(best, usual))
    margin = (best - worst) / 25
    helping = sum(bool(each.get("helps")) for each in changes)
    title = f"{helping} of {len(changes)} possible changes {'helps' if helping == 1 else 'help'}"
    text = [
        "Each change to the model was run on the same rows; more data is a forecast. "
        "The line is the 95% range: where it crosses zero, the gain may be luck.",
        " ".join(report.get("will_not_help", ())),
    ]
    caption = f"Change in {scores.metric_name(score['metric'])}; further right is better"
    return Point(
        title if helping else "No change clearly helps",
        text,
        [Ranges(caption, ranges, worst - margin, best + margin)],
    )


def _penalty(report: Report) -> Point:
    curve, score = report["penalty_curve"], report["score"]
    labels = [f"{value:.2g}" if abs(value) < 10 else number(value, 2) for value in curve["values"]]
    known = {label: v for label, v in zip(labels, curve["held_out"], strict=True) if v is not None}
    best = (min if scores.is_loss(score) else max)(known.values(), default=0)
    loss = abs(best if scores.is_loss(score) else 1 - best)
    good = [label for label, value in known.items() if abs(value - best) <= _AS_GOOD * loss]
    where = f"from {good[0]} to {good[-1]}" if len(good) > 1 else f"near {''.join(good)}"
    svg = charts.penalty_curve(labels, curve["train"], curve["held_out"])
    text = (
        "Regularisation holds a model back from fitting noise. With too little, the two lines "
        "part; with too much, both get worse."
    )
    return Point(
        f"Regularisation: “{curve['name']}” does best {where}" if good else "Regularisation",
        [text],
        [Chart(svg, f"The setting “{curve['name']}”", _axis_title(score), _LEGEND)],
    )
