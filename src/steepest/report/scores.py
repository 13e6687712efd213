"""The names of metrics, and their values and gains in words."""

from typing import Any

from steepest.report.numbers import number, percent

Report = dict[str, Any]

# The name, and what it means
_METRICS = {
    "rmse": ("RMSE", "The typical miss, with large misses counting for more"),
    "mae": ("mean absolute error", "The average miss"),
    "r2": ("R²", "The share of the variation that is explained"),
    "poisson_deviance": ("Poisson deviance", "The error in counts, allowing for their size"),
    "log_loss": ("log loss", "The error in probabilities, with sure mistakes counting most"),
    "accuracy": ("accuracy", "The share of rows that are right"),
    "auc": ("AUC", "How often a row of a class ranks above one outside it"),
    "balanced_accuracy": ("balanced accuracy", "Accuracy, with every class counting equally"),
    "f1": ("F1", "A balance of the rows found and the false alarms"),
}
_LOSSES = {"rmse", "mae", "poisson_deviance", "log_loss"}
_SHARES = {"accuracy", "balanced_accuracy"}


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, (metric.replace("_", " "),))[0]


def metric_meaning(metric: str) -> str:
    return _METRICS.get(metric, ("", ""))[1]


def is_loss(score: Report) -> bool:
    return bool(score.get("lower_is_better", score["metric"] in _LOSSES))


def direction(score: Report) -> str:
    return f"{'lower' if is_loss(score) else 'higher'} is better"


def value(score: Report, key: str = "value") -> str:
    found = score.get(key)
    if found is None or is_loss(score):
        return number(found, 4)
    decimals = 4 if 0.999 < found < 1 else 3
    return f"{round(found, decimals) + 0.0:.{decimals}f}"


def interval(score: Report) -> str:
    known = score.get("low") is not None
    return f"{value(score, 'low')} to {value(score, 'high')}" if known else "unknown"


def pairs(report: Report) -> dict[str, Report]:
    """By metric, the main one first: the model's `score`, and the `baseline` if there is one."""
    return {pair["score"]["metric"]: pair for pair in (report, *report.get("other_scores", ()))}


def beats_baseline(report: Report) -> bool | None:
    score, baseline = report["score"], (report.get("baseline") or {}).get("value")
    if score["value"] is None or baseline is None:
        return None
    return bool(score["value"] < baseline if is_loss(score) else score["value"] > baseline)


def gain_size(score: Report, gain: float) -> str:
    """A gain as a share of a loss, as points of accuracy, or as it is."""
    if is_loss(score) and score["value"]:
        share = gain / score["value"]
        return percent(share, int(abs(share) < 0.095)) if abs(share) >= 0.0005 else "0%"
    if score["metric"] in _SHARES:
        return f"{round(100 * gain, 1) + 0.0:.1f} points"
    return f"{round(gain, 3) + 0.0:.3f}"


def gain_in_words(score: Report, advice: Report) -> str:
    change = "cut the error" if is_loss(score) else f"raise {metric_name(score['metric'])}"
    gain = f"{change} by about {gain_size(score, advice['gain'])}"
    if advice["low"] is None or advice["high"] is None:
        return f"May {gain}."
    low, high = (gain_size(score, abs(advice[end])) for end in ("low", "high"))
    if advice["low"] <= 0:
        return f"May {gain} (up to {high}, or not at all)."
    return f"Should {gain} ({low.removesuffix(' points')} to {high})."
