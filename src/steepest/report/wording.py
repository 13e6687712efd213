"""Phrases that the page and the terminal share."""

import math
from collections import defaultdict

from steepest.report.numbers import (
    exact,
    percent,
    plural,
    quoted,
    rough,
    sentence,
    short,
    some,
    with_unit,
)
from steepest.report.scores import Report

_LINEAR_NAMES = {
    "regression": "linear regression",
    "count": "Poisson regression",
    "classification": "logistic regression",
}
_MODEL_NAMES = {
    "discriminant": "discriminant analysis",
    "bayes": "naive Bayes",
    "svm": "support vector machine",
    "network": "neural network",
    "trees": "boosted trees",
    "average": "always guessing the average",
}
# By a condition's keys: its words for numbers, and for labels or dates
_FORMS: dict[tuple[str, ...], tuple[str, ...]] = {
    (): ("not empty",),
    ("equals",): ("{}", "“{}”"),
    ("at_least",): ("{} or more", "{} or later"),
    ("at_most",): ("{} or less", "{} or earlier"),
    ("below",): ("under {}",),
    ("at_least", "at_most"): ("from {} to {}", "from {} to {}"),
    ("at_least", "below"): ("from {} to under {}",),
}


def model_name(model: str, task: str | None) -> str:
    if model == "linear":
        return _LINEAR_NAMES.get(task or "", "linear model")
    return _MODEL_NAMES.get(model, model)


def chosen_model(report: Report) -> str:
    blended = [entry["model"] for entry in report.get("candidates") or () if entry.get("chosen")]
    names = dict.fromkeys(model_name(model, report.get("task")) for model in blended)
    if report["model"] == "blend" and names:
        return f"a blend of {some(names)}" if len(names) > 1 else f"{some(names)}, blended"
    return model_name(report["model"], report.get("task"))


def settings(report: Report) -> list[str]:
    """A line for the model's settings, or for each part of a blend."""
    chosen = report.get("settings") or {}
    if report["model"] == "blend":
        return [f"{percent(share)}: {part}" for part, share in chosen.items()]
    values = (f"{v:.3g}" if isinstance(v, float) else str(v) for v in chosen.values())
    return [", ".join(map("{}={}".format, chosen, values))] if chosen else []


def size(report: Report) -> list[str]:
    """The rows and the columns, where the report has them."""
    rows = [plural(report["rows"], "row")] if "rows" in report else []
    return rows + ([plural(len(report["columns"]), "column")] if "columns" in report else [])


def task_name(report: Report) -> str:
    """As in "classification into no and yes"."""
    return report["task"] + (f" into {some(report['classes'])}" if report.get("classes") else "")


def rows_used(report: Report) -> str:
    left_out = report.get("rows_left_out", {})
    reasons = ", ".join(f"{count:,} with {reason}" for reason, count in left_out.items())
    return plural(report["rows"], "row") + (f" (left out: {reasons})" if reasons else "")


def left_out(report: Report) -> list[str]:
    """The columns that were left out, by reason, apart from leaks."""
    leaking = {name for leak in report.get("leaks") or () for name in leak["columns"]}
    names_of_reason = defaultdict(list)
    for entry in report.get("excluded", ()):
        if entry["column"] not in leaking:
            names_of_reason[entry["reason"]].append(entry["column"])
    return [f"{some(names)}: {reason}" for reason, names in names_of_reason.items()]


def tested_on(report: Report) -> str:
    """As in "tested on ..."."""
    split = report.get("split") or {}
    rows = plural(split["rows"], "row") if split.get("rows") else "rows"
    column = quoted(split["column"]) if split.get("column") else None
    if split.get("kind") == "time":
        return f"{rows} later than those it learned from" + (f", by {column}" if column else "")
    if split.get("kind") == "group":
        return f"{rows} whose {column or 'group'} it had not seen"
    return f"{rows} that it had not seen"


def streaming(report: Report) -> list[str]:
    """For a table larger than memory: which models and which checks used a sample."""
    if not (found := report.get("streaming")):
        return []
    sample = f"a sample of {found['sample_rows']:,}"

    def names(models: list[str]) -> str:
        return some(model_name(model, report["task"]) for model in models)

    lines = [
        f"The table is too large for {found['memory']} of memory, so it was read part by part."
    ]
    for models, rows in (("on_every_row", f"all {report['rows']:,}"), ("on_sample", sample)):
        if found[models]:
            lines.append(sentence(f"{names(found[models])} learned from {rows} rows"))
    rivals: dict[str, int] = {}
    for entry in report["candidates"]:
        if (
            entry["learned_from"]
            and entry["model"] not in found["on_every_row"] + found["on_sample"]
        ):
            rivals[entry["model"]] = max(entry["learned_from"], rivals.get(entry["model"], 0))
    if rivals:
        tried = (f"{names([model])} on {rows:,} rows" for model, rows in rivals.items())
        lines.append(f"Also tried: {some(tried, len(rivals))}.")
    return [*lines, f"The checks, the error analysis and the advice used {sample} rows."]


def amount(report: Report, value: float) -> str:
    """A size in the target's units."""
    return with_unit(rough(value), report.get("unit"))


def ranking_of_small_counts(errors: Report) -> str | None:
    """Single rows are then mostly luck, and the use of a model is to rank them."""
    if errors.get("top_tenth") is None or errors.get("agreement", {}).get("mean", math.inf) >= 2:
        return None
    return (
        f"The tenth of rows that it ranks highest hold {percent(errors['top_tenth'])} of the total"
    )


def columns_relied_on(report: Report) -> list[Report]:
    if report.get("verdict") == "no signal":
        return []
    importance = (report.get("errors") or {}).get("importance") or {}
    useful = [entry for entry in importance.get("columns", ()) if not entry["idle"]]
    return [entry for entry in useful if entry["shift"] > useful[0]["shift"] / 20]


def slice_name(found: Report) -> str:
    return " and ".join(map(_condition, found["conditions"]))


def slice_error(report: Report, found: Report) -> str:
    inside, outside = found["error"], found["error_elsewhere"]
    if report["task"] == "classification":
        return f"wrong on {percent(inside)}, against {percent(outside)} elsewhere"
    return f"off by {amount(report, inside)}, against {amount(report, outside)} elsewhere"


def _condition(condition: Report) -> str:
    name, part = quoted(condition["column"]), condition["part"]
    if condition.get("missing"):
        return f"{name} is empty"
    if part in ("weekday", "month"):
        return f"{name} is {'a' if part == 'weekday' else 'in'} {condition['equals']}"
    subject = name if part == "value" else f"the {part} of {name}"
    ends = {
        key: condition[key]
        for key in ("equals", "at_least", "at_most", "below")
        if key in condition
    }
    is_text = any(isinstance(end, str) for end in ends.values())
    form = _FORMS[tuple(ends)][is_text]
    shown = (short(end) if isinstance(end, str) else exact(end) for end in ends.values())
    return f"{subject} is {form.format(*shown)}"


def threshold_rule(threshold: Report) -> str:
    return (
        f"it says {quoted(threshold['positive'])} from a probability of "
        f"{percent(threshold['value'])}, since a miss costs "
        f"{threshold['cost_ratio']:g} times as much as a false alarm"
    )


def doubtful_answers(suspects: Report) -> str:
    return f"{plural(suspects['count'], 'answer')} that may be recorded wrongly"


def doubtful_rows(suspects: Report, most: int = 3) -> str:
    count = suspects["count"]
    return f"{'row' if count == 1 else 'rows'} {some(suspects['rows'][:most], most, count)}"
