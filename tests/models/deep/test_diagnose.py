import random

import numpy as np
import pytest

from steepest import ConvNetClassifier, InputError, Seq2Seq, diagnose
from steepest.advice.estimators.deep import DeepRemedies
from steepest.advice.estimators.examples import Examples
from steepest.advice.estimators.pairs import PairExamples

draw = random.Random(0)
SOURCES = ["".join(draw.choices("abcde", k=draw.randint(3, 6))) for _ in range(600)]


@pytest.fixture
def few_doses(monkeypatch):
    """Leave out the doses that only add compiling or epochs, after checking what they are."""
    settings, offered = DeepRemedies._settings, {}

    def fewer(self, knob, values):
        offered.setdefault(knob.name, []).extend(values)
        instead = {"width": [], "augment": [], "max_iter": [4]}
        return settings(self, knob, instead.get(knob.name, values))

    monkeypatch.setattr(DeepRemedies, "_settings", fewer)
    return offered


def test_images_under_a_crushing_penalty(few_doses):
    kinds = np.arange(500) % 3
    images = np.random.default_rng(0).normal(0, 0.5, (500, 7, 9))
    images[np.arange(500), 2 * kinds] += 1
    model = ConvNetClassifier(width=8, depth=1, alpha=100, tol=10)
    result = diagnose(model, images, kinds)
    best = result.advice[0]
    assert result.verdict == "bias" and best.helps and best.apply == "model.set_params(alpha=0.1)"
    assert result.report["split"]["folds"] == 1
    assert few_doses == {"alpha": [0.1, 1000], "augment": [False], "width": [16, 4]}


def test_a_translator_that_stops_too_soon(few_doses):
    model = Seq2Seq(width=32, max_iter=1, tol=0, learning_rate_init=0.002)
    result = diagnose(model, SOURCES, [text[::-1] for text in SOURCES])
    assert result.advice[0].remedy == "more iterations" and result.advice[0].helps
    assert result.score.metric == "log_loss" and result.verdict in ("bias", "both")
    assert "sequence to sequence" in str(result) and result.to_html()


def test_the_scores_of_pairs_are_the_models_own():
    targets = [list(text[::-1]) if k % 4 else ["same"] for k, text in enumerate(SOURCES)]
    model, train, rows = Seq2Seq(width=32, max_iter=3, tol=0), np.arange(400), np.arange(400, 600)
    examples = PairExamples(model, SOURCES, targets, None, None)
    named, problem = examples.fitted(model, train)(rows).argmax(axis=1), examples.problem
    exact = examples.last_fitted.score(SOURCES[400:], targets[400:])
    assert 0.2 < np.mean(named == problem.y[rows]) == exact < 0.9
    assert np.mean(problem.average(train).argmax() == problem.y) == 0.25
    unique = PairExamples(model, SOURCES, list(map(str, range(600))), None, None).problem
    assert not (unique.average(train).argmax() == unique.y).any()


def test_copies_of_an_image_stay_in_one_fold():
    images = np.random.default_rng(0).random((50, 4, 4))
    examples = Examples(ConvNetClassifier(), np.r_[images, images], np.arange(100) % 2, None, None)
    assert not any(set(f.train % 50) & set(f.test % 50) for f in examples.folds(None, 0))


def test_bad_input():
    with pytest.raises(InputError, match="'accuracy' or 'log_loss'"):
        diagnose(Seq2Seq(), SOURCES, SOURCES, metric="rmse")
    with pytest.raises(InputError, match="nothing to learn"):
        diagnose(Seq2Seq(), SOURCES, ["a"] * 600)
    with pytest.raises(InputError, match="one shape"):
        diagnose(ConvNetClassifier(), [np.eye(k) for k in range(2, 12)], np.arange(10) % 2)
