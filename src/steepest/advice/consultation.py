"""The whole of the advice for one model: curves, experiments, the verdict and the forecast."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.advice.bench import Bench, ExperimentError, Run
from steepest.advice.experiments import PENALTY_REMEDIES, Experiment, run_remedy
from steepest.advice.forecast import (
    FACTORS,
    Forecast,
    describe_curve,
    largest_fit,
    measure_curve,
    scores_with_more_rows,
    training_score,
)
from steepest.advice.ranking import joined, name_in_sentence, rank_advice, will_not_help
from steepest.advice.subject import Remedy, Subject
from steepest.advice.verdict import judge
from steepest.advice.yardstick import Yardstick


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
    entries = rank_advice(bench, curve, experiments, forecast, stick, verdict)
    refitted, *more_data = (
        _finite(scores_with_more_rows(bench, forecast, stick, k)) for k in (1, *FACTORS)
    )
    findings = {
        "verdict": verdict.name,
        "verdict_reason": verdict.reason,
        "more_data": more_data,
        "advice": [entry.fields for entry in entries],
        "will_not_help": [*will_not_help(entries), *subject.ruled_out],
        "learning_curve": describe_curve(bench, curve, stick),
        "penalty_curve": _penalty_curve(bench, experiments, stick, curve),
        "advice_notes": [*_sampling(bench), *notes],
    }
    score = subject.score | {end: refitted[end] for end in ("low", "high")}
    return Consultation(_finite(findings), [entry.handle for entry in entries], score)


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
    names = map(name_in_sentence, remedies)
    ends = list(zip(names, bench.each(run, remedies), strict=True))
    experiments = [end for _, end in ends if isinstance(end, Experiment)]
    notes = [
        f"Trying {name} failed ({str(end).splitlines()[0][:160]})."
        for name, end in ends
        if isinstance(end, ExperimentError)
    ]
    late = [name for name, end in ends if isinstance(end, TimeoutError)]
    if late:
        notes.append(f"The budget left no time to try {joined(late)}, so the verdict is less sure.")
    return experiments, notes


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


def _finite(data: Any) -> Any:
    """JSON has no NaN: a figure that the rows cannot give is None."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
