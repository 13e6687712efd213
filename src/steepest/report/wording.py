"""Phrases that the page and the terminal share."""

from collections import defaultdict
from typing import Any

from steepest.report.numbers import exact, number, percent, plural, quoted, rough, some, with_unit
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


def model_name(model: str, task: str | None) -> str:
    if model == "linear":
        return _LINEAR_NAMES.get(task or "", "linear model")
    return _MODEL_NAMES.get(model, model)


def chosen_model(report: Report) -> str:
    blended = [entry["model"] for entry in report.get("candidates") or () if entry.get("chosen")]
    names = dict.fromkeys(model_name(model, report.get("task")) for model in blended)
    if report["model"] == "blend" and names:
        return f"a blend of {some(names)}" + " models" * (len(names) == 1)
    return model_name(report["model"], report.get("task"))


def settings(chosen: dict[str, Any] | None) -> str:
    def show(value: Any) -> str:
        return number(value, 2) if isinstance(value, float) else str(value)

    return ", ".join(f"{name} {show(value)}" for name, value in (chosen or {}).items())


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


def amount(report: Report, value: float) -> str:
    """A size in the target's units."""
    return with_unit(rough(value), report.get("unit"))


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
    equals, low, high = (condition.get(key) for key in ("equals", "at_least", "below"))
    if part in ("weekday", "month"):
        return f"{name} is {'a' if part == 'weekday' else 'in'} {equals}"
    subject = name if part == "value" else f"the {part} of {name}"
    if equals is not None:
        return f"{subject} is {quoted(equals) if isinstance(equals, str) else exact(equals)}"
    if isinstance(low or high, str):
        ends = [f"{low} or later"] * bool(low) + [f"before {high}"] * bool(high)
        return f"{subject} is {' but '.join(ends)}"
    if low is None or high is None:
        return f"{subject} is " + (
            f"under {exact(high)}" if low is None else f"{exact(low)} or more"
        )
    return f"{subject} is from {exact(low)} to under {exact(high)}"


def threshold_rule(threshold: Report) -> str:
    return (
        f"it says {quoted(threshold['positive'])} from a probability of "
        f"{percent(threshold['value'], 1)}, since a miss costs "
        f"{threshold['cost_ratio']:g} times as much as a false alarm"
    )


def doubtful_answers(suspects: Report) -> str:
    return f"{plural(suspects['count'], 'answer')} that may be recorded wrongly"


def doubtful_rows(suspects: Report, most: int = 3) -> str:
    count = suspects["count"]
    return f"{'row' if count == 1 else 'rows'} {some(suspects['rows'][:most], most, count)}"
