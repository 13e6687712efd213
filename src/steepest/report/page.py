"""The report as one HTML file that has no script and loads nothing."""

from markupsafe import escape

from steepest.report import findings, scores, wording
from steepest.report.blocks import Bar, Bars, Section
from steepest.report.numbers import quoted, short
from steepest.report.scores import Report
from steepest.report.sections import columns, improving, method, quality, weaknesses
from steepest.report.templating import fill

_SECTIONS = {
    "How good it is": quality,
    "What it relies on": columns,
    "Where it fails": weaknesses,
    "What would improve it": improving,
    "How it was tested": method,
}
_MOST_LEAKS = 3
_UNNAMED = "The table"  # What messages call a data frame


def render(report: Report) -> str:
    """Show the report of `train` or `diagnose`. Only its `score` is required."""
    headline, score = findings.headline(report), report["score"]
    sections = [Section(title, list(part.points(report))) for title, part in _SECTIONS.items()]
    about = [short(report["table"], 80)] if report.get("table", _UNNAMED) != _UNNAMED else []
    about += wording.size(report)
    about += [wording.chosen_model(report)] if "model" in report else []
    bars = [Bar(*bar, "muted" if k else "main") for k, bar in enumerate(headline.bars)]
    leaks = findings.leaks(report)
    return fill(
        "training.html",
        title=f"Predicting {quoted(report['target'])}" if report.get("target") else "Diagnosis",
        about=about,
        sections=[section for section in sections if section.points],
        leaks=leaks[:_MOST_LEAKS],
        more_leaks=len(leaks[_MOST_LEAKS:]),
        cautions=findings.cautions(report),
        streaming=" ".join(wording.streaming(report)),
        headline=headline,
        comparison=Bars("", bars),
        score=f"{scores.metric_name(score['metric'])} {scores.value(score)}",
        interval=scores.interval(score),
        tested_on=wording.tested_on(report),
        split_note=findings.split_note(report),
        verdict=report.get("verdict"),
        verdict_title=findings.verdict_title(report) if report.get("verdict") else "",
        verdict_reason=report.get("verdict_reason", ""),
        steps=findings.steps(report),
    )


def embed(report: Report) -> str:
    """The page in a frame, so that its style and a notebook's leave each other alone."""
    style = "width: 100%; height: 680px; border: 1px solid #e3e6ea; border-radius: 8px"
    page = escape(render(report))
    return f'<iframe title="Steepest report" sandbox style="{style}" srcdoc="{page}"></iframe>'
