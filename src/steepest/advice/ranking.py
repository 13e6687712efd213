"""The experiments and the forecast as advice: what helps, by how much, and what will not."""

import math
from dataclasses import dataclass
from typing import Any

from steepest.advice.bench import Bench, Run
from steepest.advice.experiments import CURES_FOR_VARIANCE, Experiment
from steepest.advice.forecast import Forecast, largest_fit
from steepest.advice.subject import Remedy
from steepest.advice.verdict import Verdict
from steepest.advice.yardstick import Yardstick

# By remedy: the advice, and its name as the subject of a sentence
_WORDS = {
    "more rows": ("Get more data (twice the rows)", "more rows"),
    "more regularisation": (
        "Use more regularisation, to hold the model back",
        "more regularisation",
    ),
    "less regularisation": ("Use less regularisation, to free the model", "less regularisation"),
    "polynomial features": ("Add polynomial features, to follow curves", "polynomial features"),
    "more features": ("Use more features", "more features"),
    "fewer features": ("Use fewer features", "fewer features"),
    "higher degree": ("Use a higher degree, to follow curves", "a higher degree"),
    "lower degree": ("Use a lower degree", "a lower degree"),
    "scaled features": ("Scale the features", "scaling the features"),
    "larger model": ("Use a larger model", "a larger model"),
    "smaller model": ("Use a smaller model", "a smaller model"),
    "more iterations": ("Train for more iterations", "more iterations"),
    "boosted trees": ("Switch to boosted trees", "boosted trees"),
    "linear model": ("Switch to a linear model", "a linear model"),
}
# As shares of the loss
_WORTH_A_CHANGE = 0.005
_WORTH_NEW_ROWS = 0.025
_NEGLIGIBLE = 0.02
_ALL_BUT_PERFECT = 1e-4  # Of the baseline's loss
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Entry:
    fields: dict[str, Any]
    most: float  # The share of the loss that it removes at best
    subject: str  # Its name in a sentence
    handle: Any = None


def rank_advice(
    bench: Bench,
    curve: list[Run],
    experiments: list[Experiment],
    forecast: Forecast,
    stick: Yardstick,
    verdict: Verdict,
) -> list[Entry]:
    """Each experiment, and getting more rows: the greatest gain first."""
    entries = [_entry(bench, curve, each, stick, each is verdict.rival) for each in experiments]
    entries.append(_more_rows(bench, forecast, stick, verdict.name))
    entries = [entry for entry in entries if math.isfinite(entry.fields["gain"])]
    return sorted(entries, key=lambda entry: -entry.fields["gain"])


def name_in_sentence(remedy: Remedy) -> str:
    return _WORDS[remedy.worded_as or remedy.name][1]


def _entry(
    bench: Bench, curve: list[Run], experiment: Experiment, stick: Yardstick, shows_bias: bool
) -> Entry:
    name, gain, best = experiment.name, experiment.gain, experiment.best
    now, full, in_use = (
        bench.held_out.loss(stick, predicted)
        for predicted in (largest_fit(curve).predicted, curve[0].predicted, bench.in_use(curve[0]))
    )
    # On a sample, a cure for variance must win more than the rows left out would have.
    # So must trees, if they are to take over from a model that learns from more rows than they can.
    gives_up_rows = name == "boosted trees" and bench.subject.whole_rows
    hurdle = max(0.0, math.log(now / full)) if name in CURES_FOR_VARIANCE or gives_up_rows else 0.0
    # Applying a remedy gives up the blend.
    net = gain._replace(value=gain.value - max(0.0, math.log(full / in_use)))
    helps = net.value - net.margin > hurdle and net.value > _WORTH_A_CHANGE
    fields = {
        "action": _WORDS[experiment.worded_as][0] + (f" ({best.change})" if best.change else ""),
        **stick.in_metric(net, now * bench.to_score(stick, curve[0])),
        "helps": helps and _is_material(bench, stick, now),
        "shows_bias": shows_bias,
        "apply": best.apply,
        "remedy": name,
    }
    return Entry(fields, gain.value + gain.margin, _WORDS[experiment.worded_as][1], best.handle)


def _more_rows(bench: Bench, forecast: Forecast, stick: Yardstick, verdict: str) -> Entry:
    gains, value = forecast.gain(2, on_average=True), bench.subject.score["value"]
    loss = math.nan if value is None else stick.loss(value)
    gain, low, high = (stick.improvement(loss, loss * math.exp(-each)) for each in gains)
    has_variance = verdict in ("variance", "both")
    is_sure = has_variance or (verdict != "no signal" and gains[1] > _WORTH_A_CHANGE)
    fields = {
        "action": _WORDS["more rows"][0],
        "gain": gain,
        "low": low,
        "high": high,
        "helps": is_sure and gains[0] > _WORTH_NEW_ROWS and _is_material(bench, stick, loss),
        "shows_bias": False,
        "apply": None,
        "remedy": "more rows",
    }
    return Entry(fields, math.inf if has_variance else gains[2], _WORDS["more rows"][1])


def _is_material(bench: Bench, stick: Yardstick, loss: float) -> bool:
    """Whether there are rows enough to judge by, and a loss left that is worth removing."""
    guessing = bench.held_out.loss(stick, bench.guesses)
    return len(bench.rows) >= _FEWEST_ROWS and loss > _ALL_BUT_PERFECT * guessing


def will_not_help(entries: list[Entry]) -> list[str]:
    useless = [e for e in entries if e.most < _NEGLIGIBLE and not e.fields["helps"]]
    sentences = []
    if any(entry.fields["remedy"] == "more rows" for entry in useless):
        sentences.append(
            "More rows will hardly help: twice as many would remove under 2% of the loss."
        )
    useless = [entry for entry in useless if entry.fields["remedy"] != "more rows"]
    for is_worse, ending in ((True, "made the score worse"), (False, "gained little or nothing")):
        names = [e.subject for e in useless if (e.most < 0) == is_worse]
        if names:
            sentences.append(f"{joined(names).capitalize()} {ending}.")
    return sentences


def joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
