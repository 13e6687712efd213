"""The report of `recommend`."""

from collections.abc import Iterator
from typing import Any

from steepest.report import wording
from steepest.report.blocks import Bar, Bars, Point, Section, Table
from steepest.report.numbers import exact, number, percent, plural, quoted, short, some
from steepest.report.scores import Report
from steepest.report.terminal import Fact
from steepest.report.unsupervised.page import Result, Verdict, render_page, render_text

_MEASURES = {
    "precision": ("Precision", "The share of a list that is among its user's hidden {noun}"),
    "recall": ("Recall", "The share of a user's hidden {noun} that is on the list"),
    "hit_rate": ("Hit rate", "The share of users with at least one such item on their list"),
    "ndcg": ("NDCG", "Like recall, but a higher place counts for more"),
}
_GUESSES = {
    "score": "This model",
    "item_average": "The item's average rating",
    "baseline": "The overall average",
}


def describe(report: Report) -> str:
    result: list[Fact] = [("Pairs", _pairs(report))]
    if ranking := report["ranking"]:
        result.append(("Lists", f"{_hits(ranking['model'], report)}, {_versus(report)}"))
        for key, (name, _) in _MEASURES.items():
            ours, popular = ranking["model"][key], ranking["popularity"][key]["value"]
            figures = f"{ours['value']:.3f} ({_interval(ours)})   popularity {popular:.3f}"
            result.append(("Lists", f"   {name:<11}{figures}"))
    if "item_average" in report:
        errors = (number(report[key]["value"]) for key in _GUESSES)
        text = "RMSE {} on held-out ratings. The item's average gives {}, and the overall one {}."
        result.append(("Ratings", text.format(*errors)))
    verdict = _verdict(report)
    result.append(("Verdict", f"{verdict.title}. {verdict.text}"))
    examples = [
        ("Examples", f"{report['user']} {short(e['user'])}: {some(e['recommended']) or 'has all'}")
        for e in report["examples"][:3]
    ]
    return render_text(report, result, examples)


def render(report: Report) -> str:
    if ranking := report["ranking"]:
        ours, popular = (ranking[name]["hit_rate"]["value"] for name in ("model", "popularity"))
        result = Result(
            "",
            percent(ours),
            f"of users {_verb(report)} an item in their top {ranking['top']}",
            "Judged by pairs that were hidden from the model while it made the lists.",
            [
                Bar("Personal lists", ours, percent(ours)),
                Bar("The most popular items", popular, percent(popular), "muted"),
            ],
            f"Tested on {plural(ranking['users'], 'user')}. {_pairs(report)}",
        )
    else:
        result = Result("Lists for", f"{report['users']:,}", "users", _pairs(report))
    sections = [
        Section("How good it is", list(_quality(report))),
        Section("What it recommends", list(_examples(report))),
    ]
    title = f"Recommending {quoted(report['item'])} to {quoted(report['user'])}"
    verdict = _verdict(report)
    return render_page(report, title, result, sections, verdict=verdict, method=_method(report))


def _verb(report: Report) -> str:
    return "choose" if report["kind"] == "clicks" else "like"


def _pairs(report: Report) -> str:
    counts = f"{plural(report['users'], 'user')} and {plural(report['items'], 'item')}"
    noun = "rating" if report["kind"] == "ratings" else "pair"
    lost = f" Rows: {wording.rows_used(report)}." if report["rows_left_out"] else ""
    return f"{plural(report['pairs'], noun)} of {counts}.{lost}"


def _hits(scores: dict[str, Any], report: Report) -> str:
    share, top = percent(scores["hit_rate"]["value"]), report["ranking"]["top"]
    return f"{share} of users find a held-out item that they {_verb(report)} in their top {top}"


def _versus(report: Report) -> str:
    popular = report["ranking"]["popularity"]["hit_rate"]["value"]
    return f"against {percent(popular)} for a list of the most popular."


def _interval(score: dict[str, Any]) -> str:
    return f"{score['low']:.3f} to {score['high']:.3f}"


def _verdict(report: Report) -> Verdict:
    if not (ranking := report["ranking"]):
        text = "There are too few pairs to hold any out, so nothing is known of the lists' quality."
        return Verdict("Verdict", "Not tested", text)
    gain, popular = ranking["gain"], ranking["popularity"]["ndcg"]["value"]
    if gain["low"] > 0:
        size = f"{percent(gain['value'] / popular)} " if popular else ""
        text = f"They rank {size}better (by NDCG), which is more than chance explains."
        return Verdict("Verdict", "Personal lists beat the most popular items", text)
    title = "do worse than" if gain["high"] < 0 else "are not clearly better than"
    text = "The data show too little of each user's taste. More items a user would help most."
    return Verdict("Verdict", f"Personal lists {title} the most popular items", text)


def _quality(report: Report) -> Iterator[Point]:
    if ranking := report["ranking"]:
        rows = [
            (
                name,
                f"{ranking['model'][key]['value']:.3f}",
                _interval(ranking["model"][key]),
                f"{ranking['popularity'][key]['value']:.3f}",
            )
            for key, (name, _) in _MEASURES.items()
        ]
        noun = "choices" if report["kind"] == "clicks" else "likes"
        notes = [meaning.format(noun=noun) for _, meaning in _MEASURES.values()]
        liked = report["liked_from"]
        yield Point(
            f"The top {ranking['top']}, beside the most popular items",
            [
                f"{plural(report['split']['rows'], 'pair')} were hidden at random. Neither "
                "kind of list holds an item that its user already had. Higher is better.",
                "" if liked is None else f"A rating of {exact(liked)} or more counts as liked.",
            ],
            [Table(("Measure", "Score", "95% range", "Popular"), rows, "lrrr", notes)],
        )
    if "item_average" in report:
        errors = {name: report[key]["value"] for key, name in _GUESSES.items()}
        bars = [
            Bar(name, error, number(error), "muted" if place else "main")
            for place, (name, error) in enumerate(errors.items())
        ]
        score = report["score"]
        yield Point(
            f"A predicted rating is typically off by {number(score['value'], 2)}",
            [f"The 95% range is {number(score['low'])} to {number(score['high'])}."],
            [Bars("Error on the hidden ratings (RMSE); lower is better", bars)],
        )


def _examples(report: Report) -> Iterator[Point]:
    users = [
        (short(e["user"]), f"{e['items']:,}", _ids(e["favourites"]), _ids(e["recommended"]))
        for e in report["examples"]
    ]
    yield Point(
        "A few users' lists",
        ["recommendations.csv has a list for every user. A new user gets the most popular items."],
        [Table(("User", "Items", "Favourites", "Recommended"), users, "lrll")],
    )
    items = [(short(e["item"]), f"{e['users']:,}", _ids(e["similar"])) for e in report["popular"]]
    yield Point(
        "The most popular items, and those most like them",
        ["Two items are alike when the same users choose them."],
        [Table(("Item", "Users", "Similar items"), items, "lrl")],
    )


def _ids(values: list[str]) -> str:
    return ", ".join(map(short, values)) or "-"


def _method(report: Report) -> Iterator[Fact]:
    settings = report["settings"]
    yield "Pairs", _pairs(report)
    lean = ", leaning to well-rated items" if settings["lean"] and "item_average" in report else ""
    yield "Lists", f"From who chose what, with {settings['choices']['n_factors']} factors{lean}"
    if report["kind"] == "ratings":
        factors = settings["ratings"]["n_factors"]
        yield "Ratings", f"From each user's and item's bias, and up to {factors} factors"
    if report["split"]:
        yield "Tuning", "On other hidden pairs than those tested. The saved model saw all the pairs"
    yield "Seed", str(report["seed"])
