"""The report of `unmix`: the sources that were found, and where each was heard."""

from typing import Any

from steepest.report.blocks import Bar, Chart, Point, Section, Table
from steepest.report.numbers import percent, plural, short, some
from steepest.report.scores import Report
from steepest.report.terminal import Fact
from steepest.report.unsupervised.page import Result, Verdict, render_page, render_text

_MOST_SHOWN = 12
_MOST_BARS = 6
_SHAPES = {
    "peaked": "peaked, like speech",
    "flat": "flat, like a tone",
    "gaussian": "bell-shaped, like noise or dense music",
}


def describe(report: Report) -> str:
    sources = report["sources"]
    lines = [
        ("Sources", f"   {s['file']}  {percent(s['share']):>4} of the sound, {_SHAPES[s['shape']]}")
        for s in sources[:_MOST_SHOWN]
    ]
    if len(sources) > _MOST_SHOWN:
        lines.append(("Sources", f"   and {len(sources) - _MOST_SHOWN} more"))
    result = f"Found {plural(len(sources), 'source')}. {_verdict(report).title}."
    return render_text(report, [_recording(report), ("Result", result)], lines)


def render(report: Report) -> str:
    sources = report["sources"]
    result = Result(
        "Found",
        plural(len(sources), "source"),
        f"in {plural(len(report['channels']), 'channel')}.",
        "Each is in a WAV file of its own, loudest first. Their shares of the sound:",
        [Bar(s["file"], s["share"], percent(s["share"])) for s in sources[:_MOST_BARS]],
        "A mixture does not show how loud a source was, so every file is set to the same peak.",
    )
    method = [
        _recording(report),
        ("Channels", some(report["channels"], _MOST_SHOWN)),
        (
            "Method",
            "Independent component analysis: each channel is a weighted sum of the sources.",
        ),
    ]
    sections = [Section("The sources", [_outlines(report), _places(report)])]
    return render_page(
        report, "Separated sources", result, sections, verdict=_verdict(report), method=method
    )


def _recording(report: Report) -> Fact:
    seconds, channels = report["samples"] / report["rate"], len(report["channels"])
    return "Recording", f"{plural(channels, 'channel')}, {seconds:,.2f} s at {report['rate']:,} Hz"


def _verdict(report: Report) -> Verdict:
    if len(report["sources"]) == 1:
        title, text = "There is nothing to tell apart", "Separation takes two signals or more."
    elif report["echo"]["is_high"]:
        title = "They are probably still mixed"
        text = "One source resembles another after a delay, as it would with echoes."
    elif sum(source["shape"] == "gaussian" for source in report["sources"]) > 1:
        title = "Some may still be mixed"
        text = "Two or more are bell-shaped, and only a source's shape sets it apart."
    else:
        title = "None echoes another"
        text = (
            "No source resembles another, at once or after a delay. Listen to be sure: with more "
            "voices than channels, some files still hold several."
        )
    return Verdict("Are they separate?", title, text)


def _outlines(report: Report) -> Point:
    import numpy as np

    from steepest.report import charts

    sources, seconds = report["sources"][:_MOST_SHOWN], report["samples"] / report["rate"]
    levels = [-float(place) for place in range(len(sources))]

    def draw(ax: Any) -> None:
        for level, source in zip(levels, sources, strict=True):
            size = 0.44 * np.array(source["outline"])
            times = np.linspace(0, seconds, len(size))
            ax.fill_between(
                times, level - size, level + size, color=charts.BLUE, linewidth=0, clip_on=False
            )

    at, labels = charts.ticks(np.array([0, seconds]))
    count = sum(tick <= seconds for tick in at)
    numbers = [str(place) for place in range(len(sources), 0, -1)]
    up = ([levels[-1] - 0.5, *levels[::-1], 0.5], ["", *numbers, ""])
    picture = charts.svg("outlines", draw, (at[:count], labels[:count]), up, (0, seconds))
    return Point(
        "When each source is heard",
        ["Voices show as bursts between pauses. A steady band is a tone, music or noise."],
        [Chart(picture, "Seconds", "Source")],
    )


def _places(report: Report) -> Point:
    rows = []
    for source in report["sources"][:_MOST_SHOWN]:
        share, channel = max(zip(source["share_of_channels"], report["channels"], strict=True))
        rows.append((source["file"], short(channel), percent(share)))
    shapes = [_SHAPES[source["shape"]].capitalize() for source in report["sources"][:_MOST_SHOWN]]
    return Point(
        "Where each source is clearest",
        ["The channel in which a source makes up most of the sound is usually the nearest to it."],
        [Table(["Source", "Clearest in", "Its share there"], rows, "llr", notes=shapes)],
    )
