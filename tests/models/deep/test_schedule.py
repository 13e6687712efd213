import itertools

import numpy as np
import pytest
import scipy.stats

from steepest.models.deep.schedule import Checkpoint, Schedule, to_keep

# Held-out Brier scores of a fit to digits, whose test score rose from 96.5% to 98% after the fourth
LUCKY_FOURTH = [0.0655, 0.0477, 0.0323, 0.0241, 0.0300, 0.0264, 0.0329, 0.0270, 0.0274, 0.0268]


def followed(losses, max_iter=100, tol=0.0005):
    """The share of the rate at the start and the middle of each epoch, and whether it settled."""
    schedule, shares = Schedule(max_iter, tol, 4), []
    for epoch, loss in enumerate(itertools.chain(losses, itertools.repeat(losses[-1])), 1):
        shares += schedule.shares(epoch, 2).tolist()
        schedule.watch(epoch, loss)
        if epoch == schedule.last:
            break
    return shares, schedule.settled


@pytest.mark.parametrize(
    ("losses", "settings", "full", "falling", "settled"),
    [
        (LUCKY_FOURTH, {}, 8, 8, True),
        (LUCKY_FOURTH, {"max_iter": 11}, 8, 3, True),
        (LUCKY_FOURTH, {"max_iter": 8}, 8, 0, True),
        (LUCKY_FOURTH, {"max_iter": 7}, 7, 0, False),
        (LUCKY_FOURTH, {"max_iter": 30, "tol": 0}, 20, 10, False),
        ([0.5, 0.1, 0.0001], {}, 3, 1, True),
        (100 * 0.9 ** np.arange(56), {}, 60, 15, True),
    ],
)
def test_the_rate_falls_to_zero_before_the_end(losses, settings, full, falling, settled):
    expected = [1] * 2 * full + list(np.linspace(1, 0, 2 * falling, endpoint=False))
    assert followed(losses, **settings) == (pytest.approx(expected), settled)


def kept_epoch(last, best, weight):
    return to_keep(Checkpoint(10, None, last), Checkpoint(4, None, best), weight).epoch


@pytest.mark.parametrize(("newly_wrong", "epoch"), [(3, 10), (5, 10), (10, 4), (40, 4)])
def test_earlier_weights_must_pass_a_paired_t_test(newly_wrong, epoch):
    best, last = np.zeros((2, 400))
    best[:6], last[2 : 6 + newly_wrong] = 2, 2
    assert (scipy.stats.ttest_rel(last, best).statistic > 2) == (epoch == 4)
    assert kept_epoch(last, best, np.ones(400)) == epoch


def test_light_rows_are_little_evidence():
    last = np.r_[np.ones(100), 1, -1, 1, -1] + 1
    assert kept_epoch(last, np.ones(104), np.ones(104)) == 4
    assert kept_epoch(last, np.ones(104), np.r_[np.full(100, 0.001), np.ones(4)]) == 10
