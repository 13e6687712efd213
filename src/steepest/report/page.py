"""The report as one HTML file that has no script and loads nothing."""

import functools
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from steepest.report import findings, scores, wording
from steepest.report.blocks import Bar, Bars, Section
from steepest.report.numbers import plural, quoted, short
from steepest.report.scores import Report
from steepest.report.sections import columns, improving, method, quality, weaknesses
from steepest.report.text import safe

_SECTIONS = {
    "How good it is": quality,
    "What it relies on": columns,
    "Where it fails": weaknesses,
    "What would improve it": improving,
    "How it was tested": method,
}
_MOST_LEAKS = 3
_LONG_WORD = 12  # Only longer ones may break inside a table
_UNNAMED = "The table"  # What messages call a data frame
_FLAG = re.compile(r"(?<![^\s(])--[a-z][a-z-]{0,14}\b( \d\b)?")
_RANGE = re.compile(r"\([-\d.,%]{1,12} to [-\d.,%]{1,12}\)")


def render(report: Report) -> str:
    """Show the report of `train` or `diagnose`. Only its `score` is required."""
    headline, score = findings.headline(report), report["score"]
    sections = [Section(title, list(part.points(report))) for title, part in _SECTIONS.items()]
    about = [short(report["table"], 80)] if report.get("table", _UNNAMED) != _UNNAMED else []
    about += [plural(report["rows"], "row")] if "rows" in report else []
    about += [plural(len(report["columns"]), "column")] if "columns" in report else []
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


def fill(template: str, **values: Any) -> str:
    """Fill a template. `frame.html` needs a `title`, a list of facts `about` it, and `sections`."""
    return _template(template).render(values)


@functools.cache
def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("steepest.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else safe(value),
    )
    environment.filters["with_flags"] = _with_flags
    environment.filters["with_detail"] = _with_detail
    environment.tests["long"] = lambda text: any(len(word) > _LONG_WORD for word in text.split())
    return environment.get_template(name)


def _with_detail(text: str) -> Markup:
    """Set a closing parenthesis, such as an action's settings, in smaller type."""
    main, bracket, detail = safe(text).partition(" (")
    if not (bracket and detail.endswith(")")):
        return escape(safe(text))
    return Markup('{} <span class="detail">({}</span>').format(main, detail)


def _with_flags(text: str) -> Markup:
    """Set command-line flags as code, and keep them and short ranges on one line."""
    marked = _FLAG.sub(r"<code>\g<0></code>", str(escape(safe(text))))
    return Markup(_RANGE.sub(r'<span class="whole">\g<0></span>', marked))
