"""The report of `anomalies`."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from steepest.report.blocks import Bar, Bars, Chart, Point, Section, Table
from steepest.report.numbers import exact, percent, plural, quoted, rough, short, some
from steepest.report.scores import Report
from steepest.report.terminal import Fact
from steepest.report.unsupervised.page import Result, Verdict, render_page, render_text, scale_facts

_IN_TERMINAL, _IN_PAGE = 6, 12
_MODELS = {
    "joint": "One Gaussian over all the numbers, so that odd combinations count too",
    "per column": "Each column judged alone",
}


def why(culprits: Sequence[dict[str, Any]]) -> str:
    """As in "cpu 98 is high (usually 10 to 30)"."""
    return "; ".join(map(_culprit, culprits))


def _culprit(entry: dict[str, Any]) -> str:
    name, value = short(entry["column"]), entry["value"]
    if entry["kind"] == "rare":
        share = "hardly seen" if entry["share"] is None else f"{percent(entry['share'])} of rows"
        if value is None:
            return f"{name} is empty, which is rare ({share})"
        return f"{name} {quoted(value)} is rare ({share})"
    if "usual" in entry:
        low, high = entry["usual"]
        step = None if isinstance(low, str) else (high - low or abs(value - low)) / 30
        normal = "usually " + " to ".join(dict.fromkeys(_value(end, step) for end in (low, high)))
    else:
        step = None if isinstance(value, str) else abs(value - entry["expected"]) / 10
        normal = f"expected about {_value(entry['expected'], step)}"
    return f"{name} {_value(value, step and step / 10)} is {entry['kind']} ({normal})"


def _value(value: float | str, step: float | None) -> str:
    if isinstance(value, str):
        return value
    return exact(value) if isinstance(value, int) else exact(value, step)


def describe(report: Report) -> str:
    verdict = _verdict(report)
    result = [
        ("Model", _MODELS[report["model"]]),
        ("Flagged", f"{_share_flagged(report)}. {_threshold(report)}"),
        (verdict.heading, f"{verdict.title}. {verdict.text}"),
    ]
    oddest = [
        ("Oddest", f"{entry['name']} (score {rough(entry['score'])}): {why(entry['why'][:2])}")
        for entry in report["oddest"][:_IN_TERMINAL]
    ]
    blamed = [f"{entry['column']} ({entry['rows']:,})" for entry in report["blamed"]]
    causes = [("Mostly for", some(blamed))] if blamed else []
    return render_text(report, _scale(report), result, oddest, causes)


def _scale(report: Report) -> list[Fact]:
    return scale_facts(
        report,
        "Every row was learned from and scored, and anomalies.csv is in the table's order",
        "the kind of model, the scales, the usual ranges and the typical score",
    )


def render(report: Report) -> str:
    top = report["oddest"][0]
    result = Result(
        "",
        f"{report['flagged']:,}",
        f"of {plural(report['rows'], 'row')} {'is' if report['flagged'] == 1 else 'are'} flagged",
        _threshold(report),
        small=f"The oddest is {top['name']}: {why(top['why'][:1])}.",
    )
    sections = [
        Section("What is odd", list(_oddities(report))),
        Section("Where the line is drawn", [_curve(report)]),
    ]
    verdict = _verdict(report)
    return render_page(
        report, "Odd rows", result, sections, verdict=verdict, method=_method(report)
    )


def _share_flagged(report: Report) -> str:
    return f"{plural(report['flagged'], 'row')} ({percent(report['flagged'] / report['rows'], 1)})"


def _threshold(report: Report) -> str:
    if labels := report["labels"]:
        return (
            f"The line is drawn where it best picks out the {plural(labels['anomalies'], 'row')} "
            f"whose {quoted(labels['column'])} is {quoted(labels['anomaly'])}."
        )
    return (
        f"The line is drawn to flag the oddest {100 * report['rate']:.3g}%. Move it with --rate, "
        "or let known cases place it with --label."
    )


def _verdict(report: Report) -> Verdict:
    if (labels := report["labels"]) and (test := labels["held_out"]):
        useless = " The odd rows are not the labelled ones: try steepest train."
        apart = "a line" if "streaming" in report else "a model and a line"
        return Verdict(
            "Tested",
            f"It catches {test['caught']:,} of the {labels['anomalies']:,} known anomalies",
            f"It raises {plural(test['false_alarms'], 'false alarm')}. F1 is {test['f1']:.2f}, "
            f"where flagging every row gives {test['baseline_f1']:.2f}. Each row was judged by "
            f"{apart} chosen without it." + useless * (test["f1"] < 1.5 * test["baseline_f1"]),
        )
    if count := report["beyond_chance"]:
        return Verdict(
            "Verdict",
            f"{plural(count, 'row')} {'is' if count == 1 else 'are'} odder than chance explains",
            "Bell-shaped columns would hardly give one such row in a table of this size. Odd does "
            "not mean wrong: check the first few.",
        )
    return Verdict(
        "Verdict",
        "No row is odder than chance explains",
        "Some rows must come first in any ranking, but a clean table has such rows too.",
    )


def _oddities(report: Report) -> Iterator[Point]:
    listed = report["oddest"][:_IN_PAGE]
    yield Point(
        f"The {len(listed)} oddest rows",
        [
            f"A typical row scores {rough(report['typical_score'], 2)}. Every 2.3 points more make "
            "a row ten times less likely.",
            "anomalies.csv scores every row, with a rank and a reason for each one flagged."
            if "streaming" in report
            else "anomalies.csv ranks every row, with a reason for each one flagged.",
        ],
        [
            Table(
                ("Row, and what makes it odd", "Score"),
                [
                    (
                        entry["name"] + " (not flagged)" * (rank >= report["flagged"]),
                        rough(entry["score"]),
                    )
                    for rank, entry in enumerate(listed)
                ],
                "lr",
                [why(entry["why"]) for entry in listed],
            )
        ],
    )
    if blamed := report["blamed"][:8]:
        bars = [
            Bar(short(entry["column"]), entry["rows"], f"{entry['rows']:,}") for entry in blamed
        ]
        is_even = len(blamed) > 2 and blamed[0]["rows"] < 1.2 * blamed[2]["rows"]
        leader = (
            "No one column is the main"
            if is_even
            else f"{quoted(blamed[0]['column'])} is the commonest"
        )
        yield Point(
            f"{leader} cause",
            ["If a column's odd values do not matter to you, leave it out with --drop."],
            [Bars("Flagged rows, by their oddest column", bars)],
        )


def _curve(report: Report) -> Point:
    import numpy as np

    from steepest.plot.canvas import BLUE, RED
    from steepest.report import charts

    ranks, scores = (np.array(report["curve"][key], float) for key in ("rank", "score"))
    floor = max(report["typical_score"], 1.0) / 10
    x, y = np.log10(ranks), np.log10(scores.clip(floor))
    line, flagged = math.log10(max(report["threshold"], floor)), ranks <= report["flagged"]

    def powers(low: float, high: float) -> tuple[list[float], list[str]]:
        step = 1 + int(high - low) // 6
        at = range(math.floor(low), max(math.ceil(high), math.floor(low) + 1) + step, step)
        return list(at), [f"{10.0**k:,.{max(0, -k)}f}" if k < 7 else f"1e{k}" for k in at]

    def draw(ax: Any) -> None:
        ax.axhline(line, color=charts.GREY, dashes=(3, 3), linewidth=1.2)
        for chosen, colour in ((~flagged, BLUE), (flagged, RED)):
            ax.plot(x[chosen], y[chosen], color=colour, linestyle="none", **charts.DOT)

    across = powers(0, max(1, math.floor(x[-1])))
    span = (-0.08, max(1, x[-1]) + 0.08)
    chart = Chart(
        charts.svg("scores", draw, across, powers(y.min(), max(y.max(), line)), span),
        "Rank, from the oddest row",
        "Score",
        [("dot accent", "Flagged"), ("dot main", "Not flagged"), ("dashes", "The line")],
    )
    return Point(
        f"Rows that score above {rough(report['threshold'])} are flagged",
        ["A sharp drop marks rows that stand apart. A smooth slope means that no line is natural."],
        [chart],
    )


def _method(report: Report) -> Iterator[Fact]:
    yield "Model", _MODELS[report["model"]]
    if report["labels"]:
        yield "Model", "Fitted without the known anomalies, and chosen for ranking them best"
    if any(column["kind"] == "category" for column in report["columns"]):
        yield "Model", "A category counts by how rare its value is"
    if any(column["missing"] for column in report["columns"] if column["kind"] != "category"):
        yield "Gaps", "A missing number adds nothing to a row's score"
    yield from _scale(report)
