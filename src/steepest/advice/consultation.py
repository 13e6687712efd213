"""The whole of the advice for one model: curves, experiments, the verdict and the forecast."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.advice.bench import Bench, ExperimentError, Run
from steepest.advice.experiments import CURES_FOR_VARIANCE, PENALTY_REMEDIES, Experiment, run_remedy
from steepest.advice.forecast import (
    FACTORS,
    Forecast,
    describe_curve,
    largest_fit,
    measure_curve,
    scores_with_more_rows,
    training_score,
)
from steepest.advice.subject import Remedy, Subject
from steepest.advice.verdict import judge
from steepest.advice.yardstick import Yardstick
from steepest.errors import InputError
from steepest.selection.metrics import METRICS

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
class Consultation:
    findings: dict[str, Any]  # Plain data, for a report
    handles: list[Any]  # Of the option behind each piece of advice; None for more rows
    score: dict[str, Any]  # With its interval stretched to cover a fit on all the rows


def consult(
    subject: Subject,
    *,
    good_enough: float | None,
    seed: int,
    progress: Callable[[str], None],
    seconds: float | None = None,
) -> Consultation:
    """After `seconds`, no further remedy is started."""
    deadline = math.inf if seconds is None else time.monotonic() + seconds
    bench = Bench(subject, seed)
    stick = Yardstick.of(subject.metric, bench.held_out.y)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # They are about models that the user did not ask for
        progress("Measuring the learning curve")
        curve = measure_curve(bench)
        progress("Trying the remedies")
        experiments, notes = _run_remedies(bench, stick, largest_fit(curve), deadline)
    verdict = judge(bench, curve, experiments, good_enough)
    forecast = Forecast.of(bench, curve, stick)
    entries = [_entry(bench, curve, experiment, stick) for experiment in experiments]
    entries.append(_more_rows(bench, forecast, stick, verdict.name))
    entries = [entry for entry in entries if math.isfinite(entry.fields["gain"])]
    entries.sort(key=lambda entry: -entry.fields["gain"])
    refitted, *more_data = (
        _finite(scores_with_more_rows(bench, forecast, stick, k)) for k in (1, *FACTORS)
    )
    findings = {
        "verdict": verdict.name,
        "verdict_reason": verdict.reason,
        "more_data": more_data,
        "advice": [entry.fields for entry in entries],
        "will_not_help": [*_will_not_help(entries), *subject.ruled_out],
        "learning_curve": describe_curve(bench, curve, stick),
        "penalty_curve": _penalty_curve(bench, experiments, stick, curve),
        "advice_notes": [*_sampling(bench), *notes],
    }
    score = subject.score | {end: refitted[end] for end in ("low", "high")}
    return Consultation(_finite(findings), [entry.handle for entry in entries], score)


def check_level(level: Any, metric: str) -> None:
    if level is None:
        return
    ranges = {"loss": (0, math.inf), "share": (0, 1), "up to one": (-math.inf, 1)}
    low, high = ranges[METRICS[metric].range]
    if not (isinstance(level, int | float) and math.isfinite(level) and low <= level <= high):
        raise InputError(f"A good enough {metric} must be from {low} to {high}, and not {level!r}.")


def _run_remedies(
    bench: Bench, stick: Yardstick, now: Run, deadline: float
) -> tuple[list[Experiment], list[str]]:
    def run(remedy: Remedy) -> Experiment | Exception | None:
        if time.monotonic() > deadline:
            return TimeoutError()
        try:
            return run_remedy(bench, remedy, stick, now, deadline)
        except ExperimentError as error:
            return error

    remedies = bench.subject.remedies
    names = (_WORDS[remedy.worded_as or remedy.name][1] for remedy in remedies)
    ends = list(zip(names, bench.each(run, remedies), strict=True))
    experiments = [end for _, end in ends if isinstance(end, Experiment)]
    notes = [
        f"Trying {name} failed ({str(end).splitlines()[0][:160]})."
        for name, end in ends
        if isinstance(end, ExperimentError)
    ]
    late = [name for name, end in ends if isinstance(end, TimeoutError)]
    if late:
        notes.append(
            f"The budget left no time to try {_joined(late)}, so the verdict is less sure."
        )
    return experiments, notes


@dataclass(frozen=True)
class _Entry:
    fields: dict[str, Any]
    most: float  # The share of the loss that it removes at best
    subject: str  # Its name in a sentence
    handle: Any = None


def _entry(bench: Bench, curve: list[Run], experiment: Experiment, stick: Yardstick) -> _Entry:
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
        "apply": best.apply,
        "remedy": name,
    }
    return _Entry(fields, gain.value + gain.margin, _WORDS[experiment.worded_as][1], best.handle)


def _more_rows(bench: Bench, forecast: Forecast, stick: Yardstick, verdict: str) -> _Entry:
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
        "apply": None,
        "remedy": "more rows",
    }
    return _Entry(fields, math.inf if has_variance else gains[2], _WORDS["more rows"][1])


def _is_material(bench: Bench, stick: Yardstick, loss: float) -> bool:
    """Whether there are rows enough to judge by, and a loss left that is worth removing."""
    guessing = bench.held_out.loss(stick, bench.guesses)
    return len(bench.rows) >= _FEWEST_ROWS and loss > _ALL_BUT_PERFECT * guessing


def _will_not_help(entries: list[_Entry]) -> list[str]:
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
            sentences.append(f"{_joined(names).capitalize()} {ending}.")
    return sentences


def _penalty_curve(
    bench: Bench, experiments: list[Experiment], stick: Yardstick, curve: list[Run]
) -> dict[str, Any] | None:
    subject, now, scale = bench.subject, largest_fit(curve), bench.to_score(stick, curve[0])
    doses = [dose for e in experiments if e.name in PENALTY_REMEDIES for dose in e.doses]
    runs = {o.penalty: run for o, run in [*doses, (subject.model, now)] if o.penalty is not None}
    if subject.penalty_name is None or len(runs) < 2:
        return None
    values = sorted(runs)
    return {
        "name": subject.penalty_name,
        "values": values,
        "train": [training_score(runs[value], stick) for value in values],
        "held_out": [
            stick.value(scale * bench.held_out.loss(stick, runs[v].predicted)) for v in values
        ],
    }


def _sampling(bench: Bench) -> list[str]:
    folds = len(bench.subject.folds)
    if bench.share_used == 1 and bench.n_folds == folds:
        return []
    trained = round(bench.share_used * bench.full_rows)
    sample = f"a sample of {trained:,}" if bench.share_used < 1 else f"{trained:,}"
    used = f"used {bench.n_folds} of {folds} folds: they " * (folds > 1)
    return [
        f"To save time, the experiments {used}trained on "
        f"{sample} rows and were tested on {len(bench.rows):,}."
    ]


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _finite(data: Any) -> Any:
    """JSON has no NaN: a figure that the rows cannot give is None."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
