import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

from steepest.advice.yardstick import HeldOut, Yardstick
from steepest.selection.metrics import METRICS


def held_out(y, cluster=None):
    return HeldOut(y, np.full(len(y), 1 / len(y)), np.arange(len(y)) * 5 // len(y), cluster)


@pytest.mark.parametrize("metric", METRICS)
def test_a_loss_turns_back_into_its_score(metric):
    stick = Yardstick.of(metric, np.arange(50.0))
    assert stick.value(stick.loss(0.3)) == pytest.approx(0.3)
    assert (stick.loss(0.4) < stick.loss(0.3)) == (METRICS[metric].range != "loss")


def test_the_brier_score_is_scikit_learns():
    random = np.random.default_rng(0)
    y, chance = random.integers(2, size=50), random.random(50)
    stick = Yardstick.of("brier", y)
    loss = held_out(y).loss(stick, np.c_[1 - chance, chance])
    assert stick.value(loss) == pytest.approx(brier_score_loss(y, chance))


@pytest.mark.parametrize("repeats", [1, 8])
def test_a_paired_interval_covers_the_true_gain(repeats):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        y, extra = random.standard_normal((2, 150)).repeat(repeats, axis=1)
        answers, stick = held_out(y, np.arange(len(y)) // repeats), Yardstick.of("rmse", y)
        gain = answers.gain(stick, 0.75 * extra, 0 * y)
        found = stick.in_metric(gain, answers.loss(stick, 0.75 * extra))
        covered.append(found["low"] < 0.25 < found["high"])  # From 1.25 to 1
    assert 0.93 < np.mean(covered) < 0.995
