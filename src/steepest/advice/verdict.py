"""Bias, variance, both, neither, or nothing to learn."""

import math
from dataclasses import dataclass

import numpy as np

from steepest.advice.bench import Bench, Run
from steepest.advice.experiments import Experiment
from steepest.advice.forecast import Forecast, largest_fit, reducible_share
from steepest.advice.yardstick import Yardstick
from steepest.selection.metrics import row_losses

# Shares of the loss that are worth a name. Bias is only ever seen in part, so it needs less.
_MUCH_BIAS = 0.05
_MUCH_VARIANCE = 0.07
_MINOR = 0.3  # A cause below this share of the other is not named beside it
_NEARLY_CURED = 0.15
_SIGNAL = 8.0  # Twice the log-likelihood ratio that one model needs over the average


@dataclass(frozen=True)
class Verdict:
    name: str
    reason: str
    rival: Experiment | None = None  # The one that showed the bias


def has_signal(bench: Bench, predictions: list[np.ndarray]) -> bool:
    """Whether any of these held-out predictions beats the average by more than chance would."""
    held_out, task, guesses = bench.held_out, bench.problem.task, bench.guesses
    share = held_out.share
    guessing = row_losses(task, held_out.y, guesses)
    rows = 1 / float(share @ share)
    # The more models have been tried, the better the luckiest of them looks.
    needed = _SIGNAL + 2 * math.log(len(predictions) + bench.subject.rivals)
    # An overconfident model shows what it knows once it is pulled towards the average.
    for predicted in (
        p * trust + guesses * (1 - trust) for p in predictions for trust in (0.98, 0.4)
    ):
        losses = row_losses(task, held_out.y, predicted)
        before, after = float(share @ guessing), float(share @ losses)
        if not after < before:
            continue
        if task == "classification":
            evidence = 2 * rows * (before - after)
        else:
            evidence = rows * math.log(before / max(after, 1e-300))
        # Where rows err together, or their spread varies, they count for fewer.
        errors = share * (guessing - losses - (before - after)) / before
        if held_out.cluster is not None and errors.any():
            together = np.bincount(held_out.cluster, errors)
            evidence /= max(1.0, float(together @ together / (errors @ errors)))
        if evidence > needed and 1 - after / before > held_out.spread(errors)[0]:
            return True
    return False


def judge(
    bench: Bench, curve: list[Run], experiments: list[Experiment], good_enough: float | None
) -> Verdict:
    subject, held_out = bench.subject, bench.held_out
    tried = [run.raw.predicted for experiment in experiments for _, run in experiment.doses]
    if not has_signal(bench, [bench.in_use(curve[0].raw), *tried]):
        return Verdict(
            "no signal",
            "No model that was tried beats guessing the average by more than chance would. "
            "Look for columns that say more about the target"
            + (", or for many more rows." if len(bench.rows) < 1000 else "."),
        )
    if good_enough is not None:
        return _against_level(bench, largest_fit(curve), good_enough)
    # Calibration hides a model's overconfidence, and with it the cause.
    curve, stick = [run.raw for run in curve], Yardstick.of(_steady_metric(bench), held_out.y)
    now, in_use = largest_fit(curve), bench.in_use(curve[0])
    remedied = [bench.choose(stick, [run.raw for _, run in each.doses])[1] for each in experiments]
    loss, at_full = (held_out.loss(stick, each) for each in (now.predicted, in_use))
    gains = [held_out.gain(stick, now.predicted, each) for each in remedied]
    # The best of several is flattered by luck, so an unproven gain is marked down.
    trusted = [gain.value - gain.error * (gain.value < gain.margin) for gain in gains]
    best = loss * math.exp(-max([0.0, *trusted]))
    lasting = min(at_full, loss * (1 - reducible_share(now, loss, stick)))
    forecast = Forecast.of(bench, curve, stick).gain(10)[0]
    bias = max(0.0, lasting - best) / at_full
    # Rows can also cure bias, by outweighing a penalty: variance must show as a gap.
    variance = min(1 - lasting / at_full, max(1 - best / at_full - bias, -math.expm1(-forecast)))
    # Where little can be explained, a small share of the loss is a large share of that little.
    explained = held_out.loss(stick, bench.guesses) / min(best, at_full) - 1
    worth = min(1.0, max(0.25, 4 * explained)) * max(1.0, 0.01 * explained * best / at_full)
    # Variance grows with the misfit, so where nearly all is misfit, it goes with the bias.
    if best < _NEARLY_CURED * lasting and variance < 2 * bias:
        variance = 0.0
    name = _name(bias, variance, worth * _MUCH_BIAS, worth * _MUCH_VARIANCE)
    if name == "balanced" and 1 - best / at_full > worth * _MUCH_VARIANCE:
        name = "bias" if bias > variance else "variance"
    rival = experiments[int(np.argmax(trusted))] if name in ("bias", "both") else None
    return Verdict(name, _REASONS[name].format(rows=subject.rows), rival)


def _steady_metric(bench: Bench) -> str:
    """Not the user's metric, which may be coarse, or unbounded on one confident mistake."""
    classes = "brier" if bench.subject.probabilities else "accuracy"
    return {"regression": "rmse", "count": "poisson_deviance"}.get(bench.problem.task, classes)


def _name(bias: float, variance: float, much_bias: float, much_variance: float) -> str:
    has_bias, has_variance = bias > much_bias, variance > much_variance
    if has_bias and has_variance and min(bias, variance) > _MINOR * max(bias, variance):
        return "both"
    if has_bias and not (has_variance and variance > bias):
        return "bias"
    return "variance" if has_variance else "balanced"


def _against_level(bench: Bench, now: Run, level: float) -> Verdict:
    """Split the shortfall from the user's level into what more rows could close, and the rest."""
    subject, held_out = bench.subject, bench.held_out
    stick = Yardstick.of(subject.metric, held_out.y)
    loss, goal = stick.loss(subject.score["value"]), stick.loss(level)
    if not loss > goal:
        return Verdict("balanced", f"The score already reaches your level of {level:g}.")
    measured = held_out.loss(stick, now.predicted)
    lasting = min(loss, measured * (1 - reducible_share(now, measured, stick)))
    name = _name(max(0.0, lasting - goal), loss - max(lasting, goal), 0.0, 0.0)
    return Verdict(name, _SHORT_OF_LEVEL[name].format(level=level))


_REASONS = {
    "bias": "The model is too simple for the pattern: another one does clearly better, "
    "and more rows would not close that gap.",
    "variance": "The model does much better on the rows that it learned from than on new ones: "
    "it has more freedom than {rows:,} rows can pin down.",
    "both": "The model misses a pattern that another one finds, and also does much better on "
    "the rows that it learned from than on new ones.",
    "balanced": "No change that was tried does much better, and the learning curve has nearly "
    "flattened. A large gain would take new columns.",
}
_SHORT_OF_LEVEL = {
    "bias": "The model falls short of your level of {level:g} mostly because it cannot fit the "
    "pattern closely enough. It needs better columns or a richer model.",
    "variance": "The model reaches your level of {level:g}, or comes near it, on the rows that it "
    "learned from, but not on new ones.",
    "both": "The model falls short of your level of {level:g} partly because it cannot fit the "
    "pattern closely enough, and partly because it does worse on new rows than on its own.",
}
