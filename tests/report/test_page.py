import json
import re
import subprocess
import sys
from html import unescape

import matplotlib
import numpy as np
import pytest

from steepest.report import charts
from steepest.report.numbers import rough
from steepest.report.page import render
from steepest.report.summary import describe_training

OPTIONAL = (
    "errors advice more_data learning_curve penalty_curve candidates leaks split baseline "
    "other_scores verdict excluded columns model notes"
)


def words(html):
    body = re.sub(r"<(style|svg).*?</\1>", "", html, flags=re.DOTALL)
    return " ".join(unescape(re.sub("<[^>]+>", " ", body)).split())


def test_the_page_is_small_plain_and_the_same_from_json(report):
    html = render(report)
    assert html == render(json.loads(json.dumps(report)))
    assert len(html.encode()) < 200_000
    assert not re.search(r"<script|<img|https?:|url\((?!#)|@import|\x07|\u202e", html)
    assert not re.search(r"\b(None|nan|inf)\b|<code>", words(html))
    ids = re.findall(r' id="([^"]+)"', html)
    assert len(ids) == len(set(ids))


def test_the_terminal_says_the_same_in_about_twenty_lines(report):
    text, page = describe_training(report), words(render(report))
    assert len(text.splitlines()) <= 25
    assert not {"\x07", "\u202e"} & set(text)
    for shown in (" ".join(text.split()), page):
        assert report["verdict_reason"] in shown
        assert all(each["action"] in shown for each in report["advice"][:3] if each["helps"])


def test_a_number_is_scored_in_its_own_units(report_of):
    report = report_of("houses") | {"unit": "$"}
    miss = next(p["score"] for p in report["other_scores"] if p["score"]["metric"] == "mae")
    for shown in (describe_training(report), words(render(report))):
        assert f"Off by ${rough(miss['value'])} on average" in shown
        assert "“town” is “Cork”" in shown


def test_a_rare_class_is_scored_by_what_is_found_and_not_by_accuracy(report_of):
    report = report_of("fraud")
    _, (missed, found) = report["errors"]["confusion"]
    for shown in (describe_training(report), words(render(report))):
        assert f"Finds {found / (found + missed):.0%} of the “fraud” rows" in shown
        assert "from a probability of 10%" in shown


def test_a_model_without_signal_is_not_recommended(report_of):
    page = words(render(report_of("noise")))
    assert "Do not base decisions on this model" in page
    assert "relies most" not in page


def test_a_leak_that_was_kept_is_not_said_to_be_left_out(report_of):
    report = report_of("houses")
    assert "they were left out" in words(render(report))
    assert "they were left out" not in words(render(report | {"excluded": []}))


@pytest.mark.parametrize("absent", OPTIONAL.split())
def test_any_section_may_be_absent(report_of, absent):
    report = report_of("fraud")
    del report[absent]
    assert "log loss" in words(render(report))
    assert "log loss" in describe_training(report)


@pytest.mark.parametrize(("value", "shown"), [(-3.25, "-3.25"), (None, "unknown")])
def test_a_score_alone_is_enough(value, shown):
    report = {"score": {"metric": "my_scorer", "value": value, "low": None, "high": None}}
    assert shown in words(render(report))
    assert shown in describe_training(report)


def test_the_users_matplotlib_settings_neither_matter_nor_change(report_of):
    report = report_of("houses")
    plain = render(report)
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.size": 30}):
        assert render(report) == plain
        assert matplotlib.rcParams["text.usetex"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([3e4, 4.7e5], ["$0", "$100k", "$200k", "$300k", "$400k", "$500k"]),
        ([-0.11, 0.19], ["-$0.2", "-$0.1", "$0", "$0.1", "$0.2"]),
        ([1e6 + 1, 1e6 + 2], [f"$1,000,00{k}" for k in ("1", "1.2", "1.4", "1.6", "1.8", "2")]),
    ],
)
def test_an_axis_has_round_numbers_that_differ(values, labels):
    assert charts.ticks(np.array(values), "$")[1] == labels


def test_the_terminal_summary_does_not_wait_for_matplotlib():
    code = "import sys, steepest.report.summary; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
