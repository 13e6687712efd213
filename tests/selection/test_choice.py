import numpy as np
import pytest

from steepest.selection.choice import Judge, choose, choose_without
from steepest.selection.metrics import score
from steepest.selection.problem import Problem


def judge_of(y, task="regression", metric=None):
    return Judge.of(Problem(task, {}, y), np.arange(len(y)), metric)


def test_the_luckiest_of_many_guesses_is_not_scored_as_skill():
    random, fold_of = np.random.default_rng(0), np.arange(50) % 5
    winners, honest = [], []
    for _ in range(20):
        judge, guesses = judge_of(random.normal(size=50)), random.normal(size=(100, 50))
        ((_, place),) = choose(judge, [guesses], may_blend=False)
        winners.append(judge.loss(guesses[place]))
        for fold in range(5):
            ((_, place),) = choose_without(judge, [guesses], fold_of == fold, may_blend=False)
            honest.append(judge.losses(guesses[place])[fold_of == fold].mean())
    assert np.mean(winners) < 1.4
    assert np.mean(honest) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_independent_errors_are_blended_by_their_precisions(unit):
    random = np.random.default_rng(0)
    y = random.normal(5, 1, 30_000)
    values = y + random.normal(size=(3, len(y))) * [[1], [2], [30]]
    assert judge_of(unit * y).blend(unit * values) == pytest.approx([0.8, 0.2, 0], abs=0.01)


def test_a_mixture_of_probabilities_is_recovered():
    random = np.random.default_rng(0)
    chances = random.random((2, 40_000))
    y = 1 * (random.random(40_000) < [0.3, 0.7] @ chances)
    shares = judge_of(y, "classification").blend(np.where(y, chances, 1 - chances))
    assert shares == pytest.approx([0.3, 0.7], abs=0.02)


@pytest.mark.parametrize(("missed", "winner"), [(0.01, 0), (0.5, 1)])
def test_the_simpler_wins_a_tie_and_only_a_tie(missed, winner):
    signal, noise = np.random.default_rng(0).normal(size=(2, 2000))
    noise -= signal * (signal @ noise) / (signal @ signal)
    paths = [(1 - missed) * signal[None], signal[None]]
    assert choose(judge_of(signal + noise), paths, may_blend=True) == {(winner, 0): 1}


@pytest.mark.parametrize("metric", ["rmse", "mae", "poisson_deviance"])
def test_the_judge_measures_the_metric_and_knows_its_slope(metric):
    random = np.random.default_rng(0)
    y, values = 1.0 * random.poisson(2, 50), random.uniform(0.5, 4, 50)
    judge = judge_of(y, "count", metric)
    assert judge.in_units(judge.loss(values)) == pytest.approx(score(metric, y, values)["value"])
    rise = judge.losses(values + 1e-6) - judge.losses(values - 1e-6)
    np.testing.assert_allclose(judge.slopes(values), rise / 2e-6, atol=1e-6)


def test_copies_in_one_cluster_do_not_narrow_the_interval():
    y, predicted = np.random.default_rng(0).normal(size=(2, 40))
    copies = np.repeat(np.arange(40), 9)
    clustered = score("rmse", y[copies], predicted[copies], clusters=copies)
    assert clustered == pytest.approx(score("rmse", y, predicted))
