"""The results of `train` and `evaluate` as text for a terminal or a notebook."""

import math
from collections import Counter
from typing import Any

from steepest.report.text import safe

Report = dict[str, Any]

_METRIC_NAMES = {
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "r2": "R2",
    "poisson_deviance": "Poisson deviance",
    "auc": "AUC",
    "f1": "F1",
}
_LOWER_IS_BETTER = {"rmse", "mae", "poisson_deviance", "log_loss"}
_LINEAR_NAMES = {
    "regression": "ridge regression",
    "count": "Poisson regression",
    "classification": "logistic regression",
}
_MOST_LISTED = 6


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_training(report: Report) -> str:
    task, split = report["task"], report["split"]
    classes = f" into {_some(report['classes'])}" if report["classes"] else ""
    kinds = Counter(column["kind"] for column in report["columns"])
    kinds_text = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    settings = ", ".join(
        f"{name} {_number(value, 2)}" for name, value in report["settings"].items()
    )
    model = _LINEAR_NAMES[task] if report["model"] == "linear" else report["model"]
    facts = [
        ("Target", report["target"]),
        ("Task", f"{task}{classes} ({report['task_reason']}; --task changes this)"),
        ("Rows", _rows(report)),
        ("Columns", f"{len(report['columns']):,} ({kinds_text})"),
        *[(role.title(), report[role]) for role in ("weight", "exposure") if report[role]],
        *_excluded(report["excluded"]),
        ("Model", f"{model} ({settings})"),
        (
            "Tested on",
            f"{split['rows']:,} held-out rows, in {plural(split['folds'], 'random fold')}",
        ),
    ]
    return _page(facts, report)


def describe_evaluation(report: Report) -> str:
    return _page([("Target", report["target"]), ("Rows", _rows(report))], report)


def _page(facts: list[tuple[str, str]], report: Report) -> str:
    lines = [f"{name:<11}{text}" for name, text in facts]
    lines += ["", *_scores(report)]
    notes = [*_no_better(report), *report["notes"]]
    lines += ["", *notes] if notes else []
    return "\n".join(map(safe, lines))


def _rows(report: Report) -> str:
    reasons = [f"{count:,} with {reason}" for reason, count in report["rows_left_out"].items()]
    return f"{report['rows']:,}" + (f" (left out: {', '.join(reasons)})" if reasons else "")


def _excluded(excluded: list[dict[str, str]]) -> list[tuple[str, str]]:
    names_of_reason: dict[str, list[str]] = {}
    for entry in excluded:
        names_of_reason.setdefault(entry["reason"], []).append(entry["column"])
    return [("Left out", f"{_some(names)}: {why}") for why, names in names_of_reason.items()]


def _some(items: list[Any]) -> str:
    shown = ", ".join(f"{item!s:.40}" for item in items[:_MOST_LISTED])
    return f"{shown} and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else shown


def _scores(report: Report) -> list[str]:
    rows = [("", "Score", "95% interval", "Baseline", "")]
    for pair in (report, *report["other_scores"]):
        score, metric = pair["score"], pair["score"]["metric"]
        value, low, high = (_score(metric, score[key]) for key in ("value", "low", "high"))
        rows.append(
            (
                _METRIC_NAMES.get(metric, metric.replace("_", " ")),
                value,
                "unknown" if score["low"] is None else f"{low} to {high}",
                _score(metric, pair["baseline"]["value"]),
                f"{'lower' if metric in _LOWER_IS_BETTER else 'higher'} is better",
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [*lines, "The baseline always guesses the average."]


def _no_better(report: Report) -> list[str]:
    score, baseline = report["score"], report["baseline"]["value"]
    if None in (score["value"], baseline):
        return []
    gain = score["value"] - baseline
    worse = gain >= 0 if score["metric"] in _LOWER_IS_BETTER else gain <= 0
    return ["The model does no better than the baseline."] if worse else []


def _score(metric: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    return _number(value, 4) if metric in _LOWER_IS_BETTER else f"{round(value, 3) + 0.0:.3f}"


def _number(value: float, digits: int) -> str:
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
