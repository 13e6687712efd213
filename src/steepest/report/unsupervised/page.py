"""A short report, as terminal text and as a page in the frame and style of `train`'s."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from steepest.report import wording
from steepest.report.blocks import Bar, Bars, Facts, Point, Section
from steepest.report.numbers import plural, short, some
from steepest.report.scores import Report
from steepest.report.terminal import Fact, paragraphs


@dataclass(frozen=True)
class Result:
    """The first card: a sentence around one large figure."""

    before: str
    figure: str
    after: str
    context: str
    bars: Sequence[Bar] = ()
    small: str = ""


@dataclass(frozen=True)
class Verdict:
    """The card beside it."""

    heading: str
    title: str
    text: str


def render_page(
    report: Report,
    title: str,
    result: Result,
    sections: Sequence[Section],
    *,
    verdict: Verdict | None = None,
    method: Iterable[Fact] = (),
) -> str:
    """The report's `notes` follow the cards; what went in, and the `method`, end the page."""
    from steepest.report.templating import fill

    facts = [*data_facts(report), *(("Reading", note) for note in report.get("reading", ()))]
    lines: dict[str, list[str]] = {}
    for name, text in (*facts, *method):
        lines.setdefault(name, []).append(text)
    made = Section("How it was made", [Point("What went in", [], [Facts(list(lines.items()))])])
    about = [*([short(report["table"], 80)] if report.get("table") else []), *wording.size(report)]
    about += ["read in parts, with some figures from a sample"] * ("streaming" in report)
    return fill(
        "unsupervised.html",
        title=title,
        about=about,
        sections=[section for section in (*sections, made) if section.points],
        result=result,
        comparison=Bars("", result.bars),
        verdict=verdict,
        cautions=report.get("notes", ()),
    )


def render_text(report: Report, *groups: Iterable[Fact]) -> str:
    """What went in, then each group of facts, then the report's `notes`.

    Text that starts with three spaces is not wrapped, and so can be a row of a table.
    """
    notes = [("Note", note) for note in report.get("notes", ())]
    return paragraphs(data_facts(report), *groups, notes)


def data_facts(report: Report) -> list[Fact]:
    facts = [("Data", ", ".join(size))] if (size := wording.size(report)) else []
    if left_out := wording.left_out(report):
        facts.append(("Left out", "; ".join(left_out)))
    if report.get("unskewed"):
        facts.append(("Log scale", f"{some(report['unskewed'])}: skewed"))
    return facts


def scale_facts(report: Report, on_every_row: str, on_sample: str) -> list[Fact]:
    """What used every row of a streamed table, what used a sample, and where the fit ran."""
    facts = []
    if streaming := report.get("streaming"):
        sample = plural(streaming["sample_rows"], "row")
        facts += [
            ("Streamed", f"Read in parts, to stay within {streaming['memory']}. {on_every_row}."),
            ("Sample", f"A random {sample} from all over the table gave {on_sample}."),
        ]
    if report.get("on_cluster"):
        facts.append(("Dask", "The last fit ran on the cluster. The table was read here."))
    return facts
