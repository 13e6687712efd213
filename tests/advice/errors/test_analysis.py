import json

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import (
    confusion_matrix,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)


def skewed(n=20_000, seed=0):
    r = np.random.default_rng(seed)
    x = r.normal(size=n)
    chance = expit(2 * x - 3)
    return {"x": x}, (r.random(n) < chance).astype(int), np.c_[1 - chance, chance]


def test_confusion_precision_recall_and_f1_are_those_of_scikit_learn(analyse):
    r = np.random.default_rng(0)
    y, weights = r.integers(0, 4, 500), r.uniform(0.1, 3, 500)
    predicted = softmax(r.normal(size=(500, 4)) + np.eye(4)[y], axis=1)
    found = analyse({"x": r.normal(size=500)}, y, predicted, weights=weights)
    matrix = confusion_matrix(y, predicted.argmax(1))
    assert found["confusion"] == matrix.tolist()
    assert found["mix_ups"][0]["rows"] == (matrix * (1 - np.eye(4))).max()
    truth = precision_recall_fscore_support(
        y, predicted.argmax(1), sample_weight=weights, average=None
    )
    for name, values in zip(("precision", "recall", "f1"), truth, strict=False):
        assert [entry[name] for entry in found["classes"]] == pytest.approx(values)


def test_the_trade_off_holds_at_each_threshold(analyse):
    table, y, predicted = skewed(2000)
    predicted = predicted.round(2)
    curve = analyse(table, y, predicted)["trade_off"]
    assert curve["recall"][-1] == 1
    for threshold, precision, recall in zip(*curve.values(), strict=True):
        named = predicted[:, 1] >= threshold
        assert (precision, recall) == pytest.approx(
            (precision_score(y, named), recall_score(y, named))
        )


@pytest.mark.parametrize("rare", [0, 1])
def test_the_threshold_is_the_cheapest_and_decides_the_confusion(analyse, rare):
    table, hits, predicted = skewed()
    y, chance = (hits if rare else 1 - hits), predicted[:, 1]
    found = analyse(table, y, predicted if rare else predicted[:, ::-1], cost_ratio=9)
    threshold = found["threshold"]
    costs = {
        t: np.where(chance >= t, 1 - hits, 9 * hits).mean() for t in (0.03, 0.05, 0.1, 0.2, 0.5)
    }
    assert (threshold["positive"], threshold["value"]) == (f"c{rare}", min(costs, key=costs.get))
    assert (threshold["cost"], threshold["cost_at_half"]) == pytest.approx((costs[0.1], costs[0.5]))
    assert found["confusion"][rare][rare] == (hits & (chance >= 0.1)).sum()


def test_true_probabilities_are_sound_and_exaggerated_ones_are_not(analyse):
    table, y, predicted = skewed()
    true, bold = (
        analyse(table, y, p)["calibration"] for p in (predicted, softmax(3 * np.log(predicted), 1))
    )
    assert (true["sound"], bold["sound"]) == (True, False)
    assert true["gap"] < 0.01 < bold["gap"]
    assert sum(true["rows"]) == len(y)
    assert np.average(true["observed"], weights=true["rows"]) == pytest.approx(y.mean())


def test_the_top_tenth_of_a_blind_ranking_holds_a_tenth(analyse):
    table, y, predicted = skewed(2000)
    top = y[np.argsort(-predicted[:, 1])[:200]].sum() / y.sum()
    assert analyse(table, y, predicted)["top_tenth"] == pytest.approx(top)
    assert analyse(table, y, np.tile([0.9, 0.1], (2000, 1)))["top_tenth"] == pytest.approx(0.1)


@pytest.mark.parametrize("n_idle", [1, 90])
def test_shuffling_a_column_costs_what_the_algebra_says(analyse, n_idle):
    r = np.random.default_rng(0)
    table = {f"idle{k}": r.normal(size=3000) for k in range(n_idle)}
    table |= {"a": r.normal(size=3000), "b": r.normal(size=3000), "k": r.choice(["p", "q"], 3000)}

    def formula(features):
        return (
            3 * features["a", "value"]
            - 2 * features["b", "value"]
            + 2 * features["k", "level"].codes
        )

    truth = 3 * table["a"] - 2 * table["b"] + 2 * (table["k"] == "q")
    found = analyse(table, truth + r.normal(size=3000), truth, formula=formula)["importance"]
    (a, b, k, *idle), noise = found["columns"], 3 / np.sqrt(found["rows"])
    assert [entry["column"] for entry in (a, b, k)] == ["a", "b", "k"]
    # The squared error rises by twice the variance of the column's term.
    assert [e["error"] for e in (a, b, k)] == pytest.approx(np.sqrt([19, 9, 3]), rel=noise)
    assert (a["direction"], b["direction"], k["raised_by"]) == ("up", "down", "q")
    assert [entry["idle"] for entry in found["columns"]] == [False] * 3 + [True] * len(idle)
    # Two standard normal draws differ by 2 / sqrt(pi) on average.
    shifts = [6 / np.sqrt(np.pi), 4 / np.sqrt(np.pi), 1]
    assert [e["shift"] for e in (a, b, k)] == pytest.approx(shifts, rel=noise)


@pytest.mark.parametrize("n", [1, 2, 5, 40])
@pytest.mark.parametrize("n_classes", [0, 2, 50])
def test_tiny_and_perfect_problems_give_plain_finite_data(analyse, people, n, n_classes):
    r = np.random.default_rng(0)
    table = people(r, n) | {"note": ["a word"] * n, "none": np.full(n, np.nan)}
    y = r.integers(0, n_classes, n) if n_classes else np.ones(n)
    predicted = np.eye(n_classes)[y] if n_classes else y
    formula = lambda features: np.resize(predicted, (2000, *predicted.shape[1:]))  # noqa: E731
    found = analyse(table, y, predicted, formula=formula, cost_ratio=3)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert (found["error"], found["slices"], found["worst_rows"]) == (0, [], [])


def test_the_words_that_go_with_a_class_are_named_and_no_others(analyse):
    r = np.random.default_rng(0)
    y = r.integers(0, 2, 600)
    filler = r.choice([f"w{k}" for k in range(50)], (600, 6))
    notes = [
        " ".join([*words, "the", ("thanks", "refund")[k]])
        for words, k in zip(filler, y, strict=True)
    ]
    found = analyse({"note": notes}, y, 0.1 + 0.8 * np.eye(2)[y])["words"]["note"]
    assert found == [{"toward": "c0", "words": ["thanks"]}, {"toward": "c1", "words": ["refund"]}]
