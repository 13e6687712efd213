import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as peer

from steepest.errors import InputError
from steepest.selection.metrics import (
    METRICS,
    METRICS_OF_TASK,
    Part,
    Scored,
    find_metric,
    score,
    score_parts,
)


def sample(name, random, n, n_classes=2):
    if name in ("rmse", "mae", "r2", "poisson_deviance"):
        mean = random.uniform(1, 9, n)
        return random.poisson(mean).astype(float), mean
    logits = random.normal(size=(n, n_classes)).round(1) - 0.7 * np.arange(n_classes)
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1), softmax(logits, axis=1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", METRICS)
def test_weighted_values_agree_with_scikit_learn(name, n_classes):
    random = np.random.default_rng(0)
    y, predicted = sample(name, random, 300, n_classes)
    w = {"sample_weight": random.uniform(0.1, 3, 300)}
    binary = n_classes == 2
    expected = {
        "rmse": lambda p: peer.root_mean_squared_error(y, p, **w),
        "mae": lambda p: peer.mean_absolute_error(y, p, **w),
        "r2": lambda p: peer.r2_score(y, p, **w),
        "poisson_deviance": lambda p: peer.mean_poisson_deviance(y, p, **w),
        "log_loss": lambda p: peer.log_loss(y, p, **w),
        "accuracy": lambda p: peer.accuracy_score(y, p.argmax(1), **w),
        "balanced_accuracy": lambda p: peer.balanced_accuracy_score(y, p.argmax(1), **w),
        "f1": lambda p: peer.f1_score(y, p.argmax(1), average="binary" if binary else "macro", **w),
        "auc": lambda p: peer.roc_auc_score(y, p[:, 1] if binary else p, multi_class="ovr", **w),
    }[name](predicted)
    assert score(name, y, predicted, w["sample_weight"])["value"] == pytest.approx(expected)


@pytest.mark.parametrize("name", METRICS)
def test_intervals_cover_the_truth_about_95_times_in_100(name):
    random = np.random.default_rng(0)
    truth = score(name, *sample(name, random, 300_000))["value"]
    scores = [score(name, *sample(name, random, 100)) for _ in range(600)]
    assert 0.92 < np.mean([found["low"] <= truth <= found["high"] for found in scores]) < 0.98


def test_a_perfect_few_rows_do_not_prove_perfection():
    found = score("accuracy", np.arange(10) % 2, np.eye(2)[np.arange(10) % 2])
    assert found["low"] == pytest.approx(0.7225, abs=1e-4)  # Wilson, 10 of 10


def test_what_the_rows_cannot_tell_is_none():
    assert score("auc", np.zeros(3, int), np.full((3, 2), 0.5))["value"] is None
    assert score("rmse", np.ones(1), np.zeros(1)) == {
        "metric": "rmse",
        "value": 1,
        "low": None,
        "high": None,
    }


def test_a_metric_must_suit_the_task():
    assert find_metric("ROC-AUC", "classification") == "auc"
    with pytest.raises(InputError, match="Choose from: rmse"):
        find_metric("accuracy", "regression")


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, 0) for name in METRICS_OF_TASK["count"]]
    + [(name, count) for name in METRICS_OF_TASK["classification"] for count in (2, 5)],
)
def test_rows_in_sorted_uneven_parts_score_as_one(name, classes, clustered):
    random = np.random.default_rng(0)
    y = np.sort(random.integers(classes or 30, size=3000))
    predicted = y + random.uniform(0, 5, len(y))
    if classes:
        predicted = random.random((len(y), classes)) + 0.4 * np.eye(classes)[y]
        predicted /= predicted.sum(axis=1, keepdims=True)
    weights = random.uniform(0.1, 3, len(y))
    clusters = random.integers(40, size=len(y)) if clustered else None
    whole = Part(y, predicted, weights / weights.sum(), clusters)
    spans = slice(1), slice(1, 700), slice(700, None)
    parts = [Part(*(each if each is None else each[span] for each in whole)) for span in spans]
    found = score_parts(name, Scored(lambda: parts, 64 * clustered))
    expected = score(name, y, predicted, weights, 1.0, clusters)
    assert found.pop("metric") == expected.pop("metric")
    assert found == pytest.approx(expected, rel=1e-5 if name == "auc" else 1e-11)
