"""The report of `cluster`: each segment in plain words, and why there are that many."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from steepest.report.blocks import Bar, Chart, Exhibit, Point, Section, Table
from steepest.report.numbers import exact, percent, plural, sentence, short, some, with_unit
from steepest.report.scores import Report
from steepest.report.terminal import Fact
from steepest.report.unsupervised.page import Result, Verdict, render_page, render_text, scale_facts

Entry = dict[str, Any]

_MOST_PRINTED = 8
_MOST_DESCRIBED = 4
_MOST_ON_PAGE = 30
_MOST_ON_MAP = 30
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#7f7f7f")
_WORDS = {"number": ("high", "low"), "date": ("late", "early")}


class Map(NamedTuple):
    """Some rows and all the centres, in a plane."""

    points: np.ndarray
    labels: np.ndarray
    centres: np.ndarray


def names(clusters: list[Entry]) -> list[str]:
    """A few words for each cluster, and more for any that would otherwise share a name."""
    if len(clusters) == 1:
        return ["All rows"]
    found = [_name(cluster, 0) for cluster in clusters]
    for extra in range(1, 5):
        uses = Counter(found)
        found = [
            _name(c, extra) if uses[n] > 1 else n for c, n in zip(clusters, found, strict=True)
        ]
    return found


def _name(cluster: Entry, extra: int) -> str:
    groups: dict[str, list[str]] = {}
    for trait in cluster["traits"][: 3 + extra]:
        if trait["kind"] == "level":
            share = "" if trait["share"] > 0.75 else "often "
            groups[f"{share}{short(trait['column'])} = {short(trait['level'])}"] = []
        else:
            groups.setdefault(_WORDS[trait["kind"]][trait["effect"] < 0], []).append(
                trait["column"]
            )
    parts = [f"{word} {some(columns)}".strip() for word, columns in groups.items()]
    if cluster["terms"]:
        parts.append(", ".join(term["term"] for term in cluster["terms"][: 4 + extra]))
    return "; ".join(parts) or "about average"


def description(cluster: Entry) -> str:
    """The figures behind a name."""
    parts = []
    if traits := cluster["traits"][:4]:
        figures = ("{}: {} (overall {})".format(_label(t), *_figures(t)) for t in traits)
        parts.append(f"{'; '.join(figures)}.")
    if cluster["terms"]:
        parts.append(f"Top terms: {', '.join(term['term'] for term in cluster['terms'])}.")
    return " ".join(parts) or "No column sets it apart."


def _label(trait: Entry) -> str:
    column = short(trait["column"])
    return (
        f"{column} is {short(trait['level'])}" if trait["kind"] == "level" else f"median {column}"
    )


def _figures(trait: Entry) -> list[str]:
    """The cluster's, and the whole table's."""
    if trait["kind"] == "level":
        return [percent(trait["share"]), percent(trait["overall"])]
    values = [trait["median"], trait["overall"]]
    if trait["kind"] == "date":
        return values
    years = all(value.is_integer() and 1900 <= value < 2100 for value in values)

    def shown(value: float) -> str:
        size = min(filter(None, map(abs, (value, values[0] - values[1]))), default=1)
        return with_unit(exact(value, None if years else min(size / 20, 1)), trait["unit"])

    return list(map(shown, values))


def verdict(report: Report) -> tuple[str, str]:
    """A title, and the reason."""
    k, suggested, structure = report["k"], report["suggested_k"], report["structure"]
    own = next((option for option in report["choices"] if option["k"] == k), None)
    if report["clear"] and own:
        between = "no rows lie midway between any two"
        if own["valley"]:
            between = (
                f"midway between any two, rows are at most {percent(own['valley'])} as dense as "
                "at their centres"
            )
        more = "No larger count that was tried has such gaps."
        if suggested != k:
            more = f"Without --k, the choice is {suggested}."
        return f"{k} clear clusters", f"There are real gaps: {between}. {more}"
    if structure == "clear":
        return (
            f"The gaps in the data give {suggested} clusters, not {k}",
            f"With --k {suggested}, few rows lie midway between any two clusters. "
            f"The {plural(k, 'segment')} that you asked for can still be useful.",
        )
    slices = "Treat the segments as convenient slices, with many rows near a border."
    if structure == "overlapping":
        return (
            f"{k} overlapping groups" if k > 1 else "One group, as asked",
            "No count leaves a gap between every two groups. The rows do bunch more than in a "
            f"look-alike table with no groups, and {suggested} is the fewest that shows most of "
            f"that. {slices}",
        )
    return (
        "No clear clusters",
        "No count leaves a gap between every two groups, and the rows bunch hardly more than in "
        "a look-alike table with no groups. "
        + (slices if k > 1 else "To slice them anyway, give --k."),
    )


def describe(report: Report) -> str:
    title, reason = verdict(report)
    result: list[Fact] = [("Result", f"{title[0].lower()}{title[1:]}"), ("Why", reason)]
    if report["k"] == 1:
        return render_text(report, _scale(report), result)
    clusters, segments = report["clusters"], []
    for cluster in clusters[:_MOST_PRINTED]:
        label = f"Cluster {cluster['cluster']}"
        segments.append((label, f"{_size(cluster)}: {cluster['name']}"))
        if len(clusters) <= _MOST_DESCRIBED:
            segments.append(("", cluster["description"]))
    if len(clusters) > _MOST_PRINTED:
        segments.append(("", f"The report has {len(clusters) - _MOST_PRINTED} more."))
    return render_text(report, _scale(report), result, segments)


def _scale(report: Report) -> list[Fact]:
    return scale_facts(
        report,
        "Every row went into the centres and the sizes",
        "the scales, the comparison of counts, and the figures and typical rows that describe "
        "each cluster",
    )


def _size(cluster: Entry) -> str:
    return f"{plural(cluster['rows'], 'row')} ({percent(cluster['share'])})"


def render(report: Report, plane: Map | None) -> str:
    k, clusters = report["k"], report["clusters"]
    bars = [
        Bar(f"{c['cluster']}. {short(c['name'], 90)}", c["rows"], percent(c["share"]))
        for c in clusters[:_MOST_PRINTED]
    ]
    context = f"They account for {percent(report['explained'])} of the variation between rows."
    result = Result("The rows fall into", plural(k, "segment"), "", context, bars)
    if k == 1:
        result = Result("The rows form", "one group", "", "Every row has been given cluster 1.")
    segments = [
        _segment(cluster, "streaming" in report) for cluster in clusters[:_MOST_ON_PAGE] if k > 1
    ]
    if k > _MOST_ON_PAGE:
        segments.append(
            Point(f"And {k - _MOST_ON_PAGE} smaller ones", ["They are in report.json."])
        )
    evidence = [_map(plane)] if plane else []
    sections = [
        Section("The segments", segments),
        Section("How many there are", evidence + ([_counts(report)] if report["choices"] else [])),
    ]
    method = [
        ("Method", "k-means, the best of several starts"),
        ("Units", "Numbers are standardised and far values drawn in; a gap counts as the mean"),
        *_scale(report),
    ]
    if report["rows_surveyed"] < report["rows"]:
        rows = "of them" if "streaming" in report else "rows"
        method.append(("Sample", f"Counts were compared on {report['rows_surveyed']:,} {rows}."))
    card = Verdict("Are they real?" if k > 1 else "Verdict", *verdict(report))
    return render_page(report, "Clusters", result, sections, verdict=card, method=method)


def _segment(cluster: Entry, is_sampled: bool) -> Point:
    overall = "Whole sample" if is_sampled else "All rows"
    exhibits: list[Exhibit] = []
    if cluster["traits"]:
        rows = [[_label(trait), *_figures(trait)] for trait in cluster["traits"]]
        exhibits.append(Table(["What sets it apart", "Here", overall], rows, "lrr"))
    if cluster["terms"]:
        rows = [[t["term"], percent(t["share"]), percent(t["overall"])] for t in cluster["terms"]]
        exhibits.append(Table(["Rows with the word", "Here", overall], rows[:8], "lrr"))
    typical = sentence(f"{_size(cluster)}. Most typical: {some(cluster['examples'])}")
    return Point(f"{cluster['cluster']}. {cluster['name']}", [typical], exhibits)


def _map(plane: Map) -> Point:
    from steepest.report import charts

    def draw(ax: Any) -> None:
        colours = [_COLOURS[label % len(_COLOURS)] for label in plane.labels]
        ax.scatter(*plane.points.T, s=16, c=colours, alpha=0.5, linewidths=0)
        for g, centre in enumerate(plane.centres[:_MOST_ON_MAP] if len(plane.centres) > 1 else ()):
            edge = _COLOURS[g % len(_COLOURS)]
            ax.plot(*centre, "o", color="white", markeredgecolor=edge, markersize=20, mew=2)
            ax.text(*centre, str(g + 1), ha="center", va="center_baseline")

    across, up = map(charts.ticks, plane.points.T)
    svg = charts.svg("map", draw, across, up)
    text = (
        f"{plural(len(plane.points), 'row')}, seen from the angle that shows their differences "
        "best. Groups that overlap here may still differ in other directions."
    )
    return Point("A map of the rows", [text], [Chart(svg, "First direction", "Second direction")])


def _counts(report: Report) -> Point:
    k = report["k"]
    options = [o for o in report["choices"] if o["k"] <= 10 or o["clear"] or abs(o["k"] - k) <= 1]
    rows = [
        [
            str(option["k"]),
            ("yes" if option["clear"] else "no"),
            percent(option["valley"]),
            f"{option['silhouette']:.2f}",
            f"{option['look_alike']:.2f}",
            percent(option["explained"]),
        ]
        for option in options
    ]
    header = ["Count", "Gaps", "Midway", "Tight", "Look-alike", "Variation"]
    marked = [place for place, option in enumerate(options) if option["k"] == k]
    paragraphs = [
        "Midway is how dense the rows are between the two least parted clusters, against their "
        "centres. There are gaps if it is under 70%, by more than chance.",
        "Tight is the silhouette, from 0 for no grouping to 1. Look-alike is the same for a table "
        "with the same values and correlations, but no groups. Variation is the share that the "
        "clusters account for, which always grows with the count.",
    ]
    table = Table(header, rows, "llrrrr", marked=marked, tone="main")
    return Point(
        f"Counts from 2 to {report['choices'][-1]['k']} were compared", paragraphs, [table]
    )
