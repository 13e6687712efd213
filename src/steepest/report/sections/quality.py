"""How the predictions compare with the answers: numbers, classes and probabilities."""

from collections.abc import Iterator

from steepest.report import charts, wording
from steepest.report.blocks import Bar, Bars, Chart, Exhibit, Matrix, Point, Table
from steepest.report.numbers import number, percent, plural, quoted, sentence, short
from steepest.report.scores import Report

_LARGEST_MATRIX = 10
_MOST_CLASSES = 10


def points(report: Report) -> Iterator[Point]:
    errors = report.get("errors") or {}
    if "agreement" in errors:
        yield _agreement(report, errors)
    if "classes" in errors:
        yield _classes(errors, (report.get("streaming") or {}).get("rare_classes_overdrawn", False))
    if errors.get("trade_off"):
        yield _trade_off(errors)
    if "calibration" in errors:
        yield _calibration(errors)


def _agreement(report: Report, errors: Report) -> Point:
    found, target = errors["agreement"], short(report["target"])
    half, most = (wording.amount(report, found[k]) for k in ("half_within", "nine_tenths_within"))
    title, sample = f"Nine in ten predictions are within {most}", found["sample"]
    text = [
        f"Half are within {half}. The average {quoted(target)} is "
        f"{wording.amount(report, found['mean'])}.",
        "Dots above the dashed line were predicted too low, and dots below it too high.",
    ]
    legend = [("dot faint", "One row"), ("dot accent", "Average of similar predictions")]
    if ranking := wording.ranking_of_small_counts(errors):
        title = ranking
        text[0] = "Counts this small are mostly luck in any one row, so groups of rows are shown."
        sample, legend = {}, legend[1:]
    svg = charts.agreement(sample, found["groups"], report.get("unit"))
    legend.append(("dashes", "Exactly right"))
    return Point(title, text, [Chart(svg, f"Predicted {target}", f"Actual {target}", legend)])


def _classes(errors: Report, is_overdrawn: bool) -> Point:
    classes, mix_ups = errors["classes"], errors["mix_ups"]
    title, text = "It made no mistake on the rows tested", []
    exhibits: list[Exhibit] = []
    if "positive" in errors and mix_ups:
        rare = [entry["label"] for entry in classes].index(errors["positive"])
        missed, alarms = errors["confusion"][rare][1 - rare], errors["confusion"][1 - rare][rare]
        title = (
            f"It missed {missed:,} of {classes[rare]['rows']:,} {quoted(errors['positive'])} rows, "
            f"and raised {plural(alarms, 'false alarm')}"
        )
    elif mix_ups:
        actual, predicted = (quoted(mix_ups[0][key]) for key in ("actual", "predicted"))
        title = f"Its commonest mistake is taking {actual} for {predicted}"
    if len(classes) <= _LARGEST_MATRIX:
        exhibits.append(Matrix([short(e["label"], 24) for e in classes], errors["confusion"]))
    elif mix_ups:
        bars = [
            Bar(
                f"{quoted(e['actual'])} taken for {quoted(e['predicted'])}",
                e["rows"],
                f"{e['rows']:,}",
                "accent",
            )
            for e in mix_ups
        ]
        exhibits.append(Bars("The commonest mistakes, in rows", bars))
    text.append(
        "Recall is the share of a class that the model finds. Precision is how often it is right "
        "when it names that class. F1 balances the two."
    )
    if is_overdrawn:
        text.append(
            "The sample took extra rows of the rare classes. The counts include them; the "
            "percentages are weighted to be those of the whole table."
        )
    if len(classes) > _MOST_CLASSES:
        text.append(
            f"Of {len(classes):,} classes, the table has the {_MOST_CLASSES} most often missed."
        )
        classes = sorted(classes, key=lambda e: e["share"] * ((e["recall"] or 0) - 1))[
            :_MOST_CLASSES
        ]
    rows = [
        (
            short(e["label"]),
            f"{e['rows']:,}",
            *(percent(e[key], 1) for key in ("recall", "precision", "f1")),
        )
        for e in classes
    ]
    exhibits.append(Table(("Class", "Rows", "Recall", "Precision", "F1"), rows, "lrrrr"))
    return Point(title, text, exhibits)


def _trade_off(errors: Report) -> Point:
    curve, name = errors["trade_off"], quoted(errors["positive"])
    rare = next(entry for entry in errors["classes"] if entry["label"] == errors["positive"])
    now = None if rare["precision"] is None else (rare["recall"], rare["precision"])
    legend = [("line main", "Possible settings"), ("dashes", "Picking at random")]
    legend += [("dot accent", "This model")] * (now is not None)
    svg = charts.trade_off(curve, now, rare["share"])
    x_title, y_title = (
        f"Share of {name} rows found (recall)",
        f"Right when it says {name} (precision)",
    )
    exhibits: list[Exhibit] = [Chart(svg, x_title, y_title, legend)]
    if threshold := errors.get("threshold"):
        costs = (
            ("This model", threshold["cost"]),
            ("Naming the likelier class", threshold["cost_at_half"]),
            ("Giving all rows the same answer", threshold["cost_without_model"]),
        )
        bars = [
            Bar(label, cost, number(100 * cost), "muted" if k else "main")
            for k, (label, cost) in enumerate(costs)
        ]
        exhibits.append(Bars("Cost of mistakes per 100 rows, counted in false alarms", bars))
        title = f"Your costs put the line at {percent(threshold['value'])}"
        return Point(title, [sentence(wording.threshold_rule(threshold))], exhibits)
    text = [f"The model says {name} when that is the likelier class."]
    goal = next((share for share in (0.5, 0.8, 0.9, 0.98) if share > rare["recall"] + 0.02), None)
    if goal is not None:
        k = next(k for k, recall in enumerate(curve["recall"]) if recall >= goal)
        text[0] += (
            f" Saying it from a probability of {percent(curve['threshold'][k])} would find "
            f"{percent(curve['recall'][k])} of them, and be right {percent(curve['precision'][k])} "
            "of the time."
        )
    text.append("--cost-ratio sets this line from what a miss and a false alarm cost you.")
    return Point(f"Finding more {name} rows costs false alarms", text, exhibits)


def _calibration(errors: Report) -> Point:
    bins = errors["calibration"]
    what = quoted(errors["positive"]) if "positive" in errors else None
    text = [
        "Rows are grouped by the probability that the model gave. Where it says 30%, about 3 rows "
        "in 10 should turn out that way, which puts the dot on the dashed line.",
        f"On average the two differ by {100 * bins['gap']:.1f} percentage points.",
    ]
    chart = Chart(
        charts.calibration(bins),
        f"Probability given to {what or 'the predicted class'}",
        f"Share that were {what or 'right'}",
        [("dot main", "A group of rows, with its 95% range"), ("dashes", "Exactly right")],
    )
    title = "match what happened" if bins["sound"] else "should not be taken at face value"
    return Point(f"Its probabilities {title}", text, [chart])
