"""The report of `reduce`: how much is kept, and what each component measures."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from steepest.report.blocks import Bar, Bars, Chart, Point, Range, Ranges, Section, Table
from steepest.report.numbers import percent, plural, quoted, short, some
from steepest.report.scores import Report
from steepest.report.terminal import Fact
from steepest.report.unsupervised.page import Result, Verdict, render_page, render_text, scale_facts

_MOST_EXPLAINED = 6
_MOST_PRINTED = 8
_MOST_BARS = 4
_MOST_PLOTTED = 60


def describe(report: Report) -> str:
    noun, count = _noun(report), report["components"]
    result = f"{_subject(report)} {percent(report['variance_kept'])} {_object(report)}"
    parts: list[Fact] = [("Loadings", f"Each {noun}'s share of the variance, and its columns")]
    for place, share in enumerate(report["variance"][:_MOST_PRINTED]):
        leading = _leading(report["loadings"][place])[:3]
        listed = ", ".join(f"{short(e['column'], 22)} {e['loading']:+.2f}" for e in leading)
        parts.append(("Loadings", f"   {place + 1}  {percent(share):>4}  {listed}"))
    if count > _MOST_PRINTED:
        parts.append(("Loadings", f"   and {count - _MOST_PRINTED:,} more, in loadings.csv"))
    found = [("Result", result), ("Chosen", _choice(report))]
    return render_text(report, _scale(report), found, parts)


def _scale(report: Report) -> list[Fact]:
    kinds = {column["kind"] for column in report["columns"]}
    sampled = {
        "the number of factors": report["chosen_by"] == "bic",
        "the lists of levels": "category" in kinds,
        "the words and their weights": "text" in kinds,
        "the map of rows": True,
    }
    return scale_facts(
        report,
        f"Every row went into the {_noun(report)}s and their shares",
        some([what for what, was in sampled.items() if was], 4),
    )


def render(report: Report) -> str:
    noun, shares = _noun(report), report["variance"]
    bars = [
        Bar(f"{noun.title()} {place + 1}", share, percent(share))
        for place, share in enumerate(shares[:_MOST_BARS])
    ]
    if later := shares[_MOST_BARS:]:
        bars.append(Bar(f"The other {len(later):,}", sum(later), percent(sum(later))))
    lost = 1 - report["variance_kept"]
    rest = "Each column's own" if noun == "factor" else "Left out"
    result = Result(
        _subject(report),
        percent(report["variance_kept"]),
        _object(report),
        _choice(report),
        [*bars, Bar(rest, lost, percent(lost), "muted")],
    )
    first = report["loadings"][0]
    verdict = Verdict(
        f"The first {noun}",
        _meaning(first),
        f"It holds {percent(shares[0])} of the variance. Each row's score on every {noun} is in "
        "components.csv, and each column's loadings are in loadings.csv.",
    )
    sections = [
        Section("How much is kept", [*_amount(report), *_least_kept(report)]),
        Section(f"What the {noun}s measure", list(_meanings(report))),
        Section("The rows", list(_map(report))),
    ]
    title = "Hidden factors" if noun == "factor" else "Principal components"
    return render_page(report, title, result, sections, verdict=verdict, method=_method(report))


def _noun(report: Report) -> str:
    return "factor" if report["method"] == "factor" else "component"


def _subject(report: Report) -> str:
    count, verb = report["components"], "explain" if report["method"] == "factor" else "keep"
    return f"{plural(count, _noun(report))} {verb}{'s' * (count == 1)}"


def _object(report: Report) -> str:
    columns = len(report["columns"])
    spread = f" ({report['features']:,} features)" * (report["features"] != columns)
    return f"of the variance in {plural(columns, 'column')}{spread}."


def _choice(report: Report) -> str:
    return {
        "user": "That is the number you asked for.",
        "variance": f"That is the fewest that keep {100 * report['share_wanted']:g}%. "
        "--variance or --components sets another number.",
        "bic": "That number best balances fit against size (BIC). --components sets another.",
        "text": "That is the usual number for text. --components sets another.",
    }[report["chosen_by"]]


def _leading(loadings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those at least half as strong as the strongest."""
    return [e for e in loadings if abs(e["loading"]) >= 0.5 * abs(loadings[0]["loading"])]


def _meaning(loadings: list[dict[str, Any]]) -> str:
    if not loadings[0]["loading"]:
        return "Nothing: no variance is left for it"
    leading = _leading(loadings)[:4]
    sides = [
        f"{verb} with {some(names)}"
        for verb, sign in (("rises", 1), ("falls", -1))
        if (names := [quoted(e["column"]) for e in leading if sign * e["loading"] > 0])
    ]
    return f"It {', and '.join(sides)}"


def _meanings(report: Report) -> Iterator[Point]:
    for place, loadings in enumerate(report["loadings"][:_MOST_EXPLAINED]):
        ranges = []
        for entry in loadings:
            value, name = entry["loading"], short(entry["column"])
            ends = min(value, 0), max(value, 0)
            ranges.append(
                Range(name, value, *ends, f"{value:+.2f}", "accent" if value < 0 else "main")
            )
        share = percent(report["variance"][place])
        yield Point(
            f"{_noun(report).title()} {place + 1} holds {share} of the variance",
            [f"{_meaning(loadings)}."],
            [Ranges("Loading: its correlation with each column", ranges, -1, 1)],
        )


def _amount(report: Report) -> Iterator[Point]:
    if report.get("tried"):
        yield _counts_tried(report["tried"], report["components"])
    elif len(report.get("spectrum", ())) > 1:
        yield _curve(list(accumulate(report["spectrum"])), report["components"])


def _counts_tried(tried: list[dict[str, Any]], count: int) -> Point:
    first = max(0, count - 3)
    gaps = [round(entry["bic"] - tried[count]["bic"]) for entry in tried]
    rows = [(str(factors), f"{gap:+,}" if gap else "0") for factors, gap in enumerate(gaps)]
    notes = ["Set aside: a factor just copies a column" * entry["set_aside"] for entry in tried]
    header = ["Factors", "BIC, against the one chosen"]
    return Point(
        f"The rows support {count} factors" if count > 1 else "The rows support no second factor",
        [
            "Every added factor fits these rows a little better. BIC charges for the loadings "
            "that it takes; lower is better, and a gap above 10 is strong evidence."
        ],
        [Table(header, rows[first:], "lr", notes[first:], [count - first], "main")],
    )


def _curve(kept: list[float], count: int) -> Point:
    import numpy as np

    from steepest.report import charts

    shown = [0.0, *kept[: max(_MOST_PLOTTED, 2 * count)]]
    last = len(shown) - 1

    def draw(ax: Any) -> None:
        dots = charts.DOT if last <= 25 else {"clip_on": False}
        ax.plot(100 * np.array(shown), color=charts.BLUE, **dots)
        ax.plot(count, 100 * shown[count], color=charts.RED, **charts.DOT | {"markersize": 10})

    whole = [int(at) for at in charts.ticks(np.array([0.0, last]))[0] if at == int(at) <= last]
    across = (whole, [f"{at:,}" for at in whole])
    up = charts.ticks(np.array([0, min(100, 100 * shown[-1])]), "%")
    needed = {
        share: next(place + 1 for place, total in enumerate(kept) if total >= share - 1e-12)
        for share in (0.5, 0.8, 0.9, 0.95, 0.99)
        if kept[-1] >= share
    }
    steps = some(f"{share:.0%} takes {number:,}" for share, number in needed.items())
    return Point(
        f"The first component alone keeps {percent(kept[0])}",
        [f"To keep {steps}." if needed else "The variance is spread over very many directions."],
        [
            Chart(
                charts.svg("kept", draw, across, up, (0, last * 1.02)),
                "Components",
                "Variance kept",
                [("dot accent", f"The {count:,} kept")],
            )
        ],
    )


def _least_kept(report: Report) -> Iterator[Point]:
    least = report["least_kept"]
    if least[0]["share"] < 0.75 and report["features"] <= 200:
        bars = [Bar(short(e["column"]), e["share"], percent(e["share"])) for e in least]
        yield Point(
            f"Least is kept of {quoted(least[0]['column'])}",
            [
                "The scores say little about a column with a low share. If it matters "
                f"to you, use it beside the {_noun(report)}s."
            ],
            [Bars("Share of the column's variance that is kept", bars)],
        )


def _map(report: Report) -> Iterator[Point]:
    if len(report["map"]) < 2 or not report["variance"][1]:
        return
    import numpy as np

    from steepest.report import charts

    x, y = map(np.array, report["map"])

    def draw(ax: Any) -> None:
        ax.plot(x, y, "o", color=charts.BLUE, alpha=0.35, markersize=4.5, markeredgewidth=0)

    noun = _noun(report)
    which = "row" if len(x) == report["rows"] else f"of {len(x):,} rows drawn at random"
    picture = charts.svg("map", draw, charts.ticks(x), charts.ticks(y))
    yield Point(
        f"The first two {noun}s show {percent(sum(report['variance'][:2]))} of the variance",
        [f"The map has a dot for each {which}. Similar rows lie close together."],
        [Chart(picture, f"{noun.title()} 1", f"{noun.title()} 2")],
    )


def _method(report: Report) -> list[Fact]:
    if report["method"] == "factor":
        method = "Factor analysis by maximum likelihood, with a varimax rotation."
    else:
        units = "scaled to variance 1" if report["scaled"] else "left in their own units"
        method = f"Principal component analysis, with numbers {units}."
    gaps = "An empty number counts as its column's mean."
    return [("Method", method), ("Gaps", gaps), *_scale(report)]
