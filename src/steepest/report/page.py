"""The report as one HTML page."""

from html import escape
from typing import Any

from steepest.report.summary import describe_training


def render(report: dict[str, Any]) -> str:
    return f'<!doctype html><meta charset="utf-8"><pre>{escape(describe_training(report))}</pre>'
