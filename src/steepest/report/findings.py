"""What a reader is told first: the result, any leak, the verdict, and what to do next."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from steepest.report import scores, wording
from steepest.report.numbers import number, percent, quoted, sentence, some
from steepest.report.scores import Report

STUDY_SLICE = "Look into its weakest rows"
_STEPS = 3
_SKEWED = 0.2  # Below this share for the rarer class, accuracy flatters any model
_FEW_FOUND = 0.3
_ONE, _SEVERAL = ("gives", "it", "it was", "it is"), ("give", "them", "they were", "they are")
_WORTH_ROWS = 0.025  # Of the loss
_FEWEST_SUSPECTS = 3
_VERDICTS = {
    "bias": "It misses part of the pattern",
    "variance": "It learns some noise with the pattern",
    "both": "It misses some pattern, and learns some noise",
    "balanced": "It is well matched to the data",
    "no signal": "These columns do not predict it",
}


@dataclass(frozen=True)
class Headline:
    """Reads as one sentence, `before figure after`. Then the `context`."""

    before: str
    figure: str
    after: str
    context: str = ""
    bars: tuple[tuple[str, float, str], ...] = ()  # The model and the baseline: name, size, text

    def __str__(self) -> str:
        return sentence(" ".join(filter(None, (self.before, self.figure, self.after))))


@dataclass(frozen=True)
class Step:
    action: str
    why: str
    apply: str | None = None
    measured: bool = False


@dataclass(frozen=True)
class Caution:
    title: str
    text: str


def headline(report: Report) -> Headline:
    """The score in plain terms, or else in its metric."""
    score = report["score"]
    name, direction = f"Scores {scores.metric_name(score['metric'])}", scores.direction(score)
    return plain_headline(report) or _compared(report, name, f"({direction})", number)


def plain_headline(report: Report) -> Headline | None:
    """The score as a share of the rows or in the target's own units, if the report has that."""
    errors, pairs = report.get("errors") or {}, scores.pairs(report)
    known = {name: pair for name, pair in pairs.items() if pair["score"]["value"] is not None}
    has_signal = report.get("verdict") != "no signal"
    if has_signal and "positive" in errors and (found := _rare_class(errors)):
        return found
    if "accuracy" in known:
        return _compared(known["accuracy"], "Right on", "of new rows", lambda v: percent(v, 1))
    for metric, before, after in (
        ("mae", "Off by", "on average"),
        ("rmse", "Typically off by", ""),
    ):
        if metric in known:
            found = _compared(known[metric], before, after, lambda v: wording.amount(report, v))
            if has_signal and (ranking := wording.ranking_of_small_counts(errors)):
                return replace(found, context=f"{found.context} {ranking}.")
            return found
    return None


def _compared(pair: Report, before: str, after: str, show: Callable[[float], str]) -> Headline:
    score, guess = pair["score"], (pair.get("baseline") or {}).get("value")
    if score["value"] is None:
        return Headline("The score is", "unknown", "")
    figure, context = show(score["value"]), ""
    if score.get("low") is not None and score["low"] < score["high"]:
        context = f"Likely between {show(score['low'])} and {show(score['high'])}."
    if guess is None or min(guess, score["value"]) < 0:
        return Headline(before, figure, after, context)
    usual = "the usual class" if score["metric"] == "accuracy" else "the average"
    bars = (("This model", score["value"], figure), (f"Guessing {usual}", guess, show(guess)))
    return Headline(before, figure, after, context, bars)


def _rare_class(errors: Report) -> Headline | None:
    rare = next(entry for entry in errors["classes"] if entry["label"] == errors["positive"])
    has_threshold, name = "threshold" in errors, quoted(rare["label"])
    if rare["recall"] is None or not (has_threshold or rare["share"] < _SKEWED):
        return None
    if rare["precision"] is not None and (has_threshold or rare["recall"] >= _FEW_FOUND):
        precision, share = percent(rare["precision"]), percent(rare["share"])
        return Headline(
            "Finds",
            percent(rare["recall"]),
            f"of the {name} rows",
            f"When it says {name}, it is right {precision} of the time.",
            (
                ("Right when it says so", rare["precision"], precision),
                ("Right if picked at random", rare["share"], share),
            ),
        )
    found = percent(errors["top_tenth"])
    return Headline(
        "Finds",
        found,
        f"of the {name} rows in its top tenth",
        f"It is seldom sure of {name}, so use its probabilities to rank the rows.",
        (("This model", errors["top_tenth"], found), ("Picking at random", 0.1, "10%")),
    )


def verdict_title(report: Report) -> str:
    if report["verdict"] == "variance" and promising_rows(report):
        return "It is short of memory" if lacks_memory(report) else "It is short of data"
    verdict: str = report["verdict"]
    return _VERDICTS.get(verdict, verdict).replace("columns", _inputs(report))


def lacks_memory(report: Report) -> bool:
    """Whether the model learned from a sample, for want of room for all the rows."""
    return bool((report.get("streaming") or {}).get("lacks_memory"))


def promising_rows(report: Report) -> Report | None:
    """The advice to get more rows, if it helps, or is unsure but likely to."""
    more = next((e for e in report.get("advice", ()) if e.get("remedy") == "more rows"), None)
    score = report["score"]
    if more is None or more["helps"]:
        return more
    if report.get("verdict") not in ("variance", "both") or score["value"] is None:
        return None
    loss = score["value"] if scores.is_loss(score) else 1 - score["value"]
    return more if more["gain"] > _WORTH_ROWS * abs(loss) else None


def leaks(report: Report) -> list[Caution]:
    excluded = {entry["column"] for entry in report.get("excluded", ())}
    found = []
    for leak in report.get("leaks") or ():
        names = some(map(quoted, leak["columns"]))
        gives, it, was, is_ = _ONE if len(leak["columns"]) == 1 else _SEVERAL
        text = sentence(leak["reason"])
        if excluded.issuperset(leak["columns"]):
            text = f"{text[:-1]}, so {was} left out (--keep restores {it})."
        else:
            text += f" The score holds only if {is_} known before the answer is."
        with_it, without = leak.get("score_with"), leak.get("score_without")
        if with_it and without:
            text += (
                f" With {it} the score is {scores.value(with_it)}, and without, "
                f"{scores.value(without)} ({scores.metric_name(with_it['metric'])})."
            )
        found.append(Caution(f"{names} {gives} the answer away", text))
    return found


def split_note(report: Report) -> str | None:
    """Why the test was not on random rows, and what random rows would have shown."""
    split = report.get("split") or {}
    if not split.get("random_score"):
        return None
    random, score = split["random_score"], report["score"]
    return (
        f"A random split gives {scores.metric_name(score['metric'])} {scores.value(random)} "
        f"in place of {scores.value(score)}."
    )


def cautions(report: Report) -> list[str]:
    worse = scores.beats_baseline(report) is False and report.get("verdict") != "no signal"
    return ["The model does no better than the baseline."] * worse + list(report.get("notes", ()))


def steps(report: Report) -> list[Step]:
    """The remedies that measurably help, and then what the errors suggest."""
    if "advice" not in report:
        return []
    advised = [each for each in report["advice"] if each.get("helps")]
    if (more := promising_rows(report)) and more not in advised:
        advised.append(more)
    measured = [
        Step(each["action"], scores.gain_in_words(report["score"], each), each.get("apply"), True)
        for each in advised
    ]
    if all(each.get("remedy") == "more rows" for each in advised):
        measured += [_rival(report, each) for each in report["advice"] if each.get("shows_bias")]
    return (measured + _suggestions(report))[:_STEPS]


def _rival(report: Report, advice: Report) -> Step:
    """The other model of a verdict of bias, where the user's metric is too noisy to confirm it."""
    score = report["score"]
    gain = f"It gains nothing in {scores.metric_name(score['metric'])} on these rows."
    gain = scores.gain_in_words(score, advice) if advice["gain"] > 0 else gain
    why = f"This is the model that finds more of the pattern. {gain}"
    return Step(advice["action"], why, advice.get("apply"), True)


def _suggestions(report: Report) -> list[Step]:
    errors, found = report.get("errors") or {}, []
    if report.get("verdict") == "no signal":
        return [
            Step("Do not base decisions on this model", "It does about as well as guessing."),
            Step(
                f"Look for other {_inputs(report)}",
                "Ask what someone who knows the field would look at.",
            ),
            Step(
                "Check how the table was put together",
                "A bad join, or one column sorted alone, parts the answers from their rows.",
            ),
        ]
    if lacks_memory(report) and not promising_rows(report):
        share = percent(report["streaming"]["sample_rows"] / report["rows"], 1)
        why = f"It learned from {share} of your rows. A larger --memory lets it use more of them."
        found.append(Step("Give it more memory", why))
    if errors.get("slices"):
        worst = errors["slices"][0]
        why = f"Where {wording.slice_name(worst)}, it is {wording.slice_error(report, worst)}."
        found.append(Step(STUDY_SLICE, why))
    if (suspects := errors.get("suspected_labels")) and suspects["count"]:
        why = f"The other columns strongly disagree in {wording.doubtful_rows(suspects)}."
        step = Step(f"Check {wording.doubtful_answers(suspects)}", why)
        # One wild number can spoil a model, but one wrong class or count seldom does.
        found[:0] = [step] * (
            suspects["count"] >= _FEWEST_SUSPECTS or report["task"] == "regression"
        )
    if "positive" in errors and "threshold" not in errors:
        why = "If it is as bad as five false alarms, train with --cost-ratio 5."
        found.append(Step(f"Decide what a missed {quoted(errors['positive'])} costs", why))
    if report.get("has_columns", True):
        found.append(Step("Add new columns", "New facts about each row often beat more tuning."))
    else:
        why = "Their commonest kind shows what to collect or to relabel next."
        found.append(Step("Sort some of its mistakes by hand", why))
    why = "Once their answers are known, see whether the score holds."
    return [*found, Step("Try it on fresh rows", why)]


def _inputs(report: Report) -> str:
    return "columns" if report.get("has_columns", True) else "inputs"
