"""Running a remedy: its doses in turn on the shared folds, and the gain of the best."""

import math
import time
from dataclasses import dataclass

from steepest.advice.bench import Bench, ExperimentError, Run
from steepest.advice.subject import Option, Remedy
from steepest.advice.yardstick import Gain, Yardstick

PENALTY_REMEDIES = ("less regularisation", "more regularisation")
CURES_FOR_VARIANCE = ("more regularisation", "fewer features", "smaller model", "linear model")
_CLEARLY_WORSE = 1.005
_ERRATIC_BELOW = 60  # Rows. With fewer, one worse dose says nothing of the next


@dataclass(frozen=True)
class Experiment:
    name: str
    best: Option
    gain: Gain
    doses: list[tuple[Option, Run]]
    worded_as: str


def run_remedy(
    bench: Bench, remedy: Remedy, stick: Yardstick, now: Run, deadline: float
) -> Experiment | None:
    """None if the remedy has no dose to try. Fails only if every dose does."""
    held_out, doses, failure = bench.held_out, [], None
    is_penalty = remedy.name in PENALTY_REMEDIES
    least = last = held_out.loss(stick, now.predicted) if remedy.gradual else math.inf
    guessing = held_out.loss(stick, bench.guesses)
    for option in remedy.options:
        try:
            run = bench.run(option, seen=is_penalty and option.penalty is not None)
        except ExperimentError as error:
            failure = error
            continue
        doses.append((option, run))
        loss = held_out.loss(stick, run.predicted)
        # A score also stands still under a penalty so heavy that the model learns nothing.
        spent = remedy.name not in CURES_FOR_VARIANCE and 0.999 * last < loss < 0.9 * guessing
        may_stop = len(doses) >= remedy.fewest and len(bench.rows) >= _ERRATIC_BELOW
        if may_stop and (spent or loss > _CLEARLY_WORSE * least):
            break
        if time.monotonic() > deadline:
            break
        least, last = min(least, loss), loss
    if not doses:
        if failure:
            raise failure
        return None
    best, predicted = bench.choose(stick, [run for _, run in doses])
    gain = held_out.gain(stick, now.predicted, predicted)
    return Experiment(remedy.name, doses[best][0], gain, doses, remedy.worded_as or remedy.name)
