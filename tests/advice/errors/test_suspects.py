import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def suspects(analyse, y, predicted, **options):
    found = analyse({"x": np.arange(len(y)) % 7}, y, predicted, **options)
    return {row - 2 for row in found["suspected_labels"]["rows"]}


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model", [LogisticRegression(), HistGradientBoostingClassifier(max_iter=40, max_depth=2)]
)
def test_flipped_labels_are_found_by_their_file_row(analyse, model, n_classes):
    r = np.random.default_rng(0)
    y = r.integers(0, n_classes, 1500)
    X = r.normal(size=(1500, n_classes)) + 3.5 * np.eye(n_classes)[y]
    flipped = r.choice(1500, 45, replace=False)
    y[flipped] = (y[flipped] + 1) % n_classes
    found = suspects(analyse, y, cross_val_predict(model, X, y, cv=3, method="predict_proba"))
    assert len(found & set(flipped)) >= 0.8 * max(len(flipped), len(found))


@pytest.mark.parametrize("strength", [0, 1, 4])
@pytest.mark.parametrize("offset", [0, -4])
def test_labels_drawn_from_the_true_probabilities_raise_no_suspicion(analyse, strength, offset):
    for seed in range(8):
        r = np.random.default_rng(seed)
        chance = expit(offset + strength * r.normal(size=3000))
        y = (r.random(3000) < chance).astype(int)
        assert suspects(analyse, y, np.c_[1 - chance, chance]) == set()


def test_a_model_that_is_sure_and_knows_nothing_accuses_no_row(analyse):
    r = np.random.default_rng(0)
    predicted = softmax(5 * r.normal(size=(2000, 3)), axis=1)
    assert suspects(analyse, r.integers(0, 3, 2000), predicted) == set()


def test_slipped_decimal_points_are_found(analyse):
    r = np.random.default_rng(0)
    truth = r.uniform(100, 500, 1000)
    y = truth + r.normal(0, 8, 1000)
    y[[5, 77]] *= 10
    y[300] /= 100
    assert suspects(analyse, y, truth) == {5, 77, 300}
    worst = analyse({"x": truth}, y, truth)["worst_rows"]
    assert [entry["row"] - 2 for entry in worst] == np.argsort(-abs(y - truth))[:10].tolist()
    assert [entry["suspected"] for entry in worst] == [True] * 3 + [False] * 7


@pytest.mark.parametrize("noise", ["normal", "lognormal", "growing", "counts"])
def test_ordinary_noise_raises_no_suspicion(analyse, noise):
    for seed in range(8):
        r = np.random.default_rng(seed)
        truth = r.lognormal(size=2000)
        y = {
            "normal": truth + r.normal(size=2000),
            "lognormal": truth + r.lognormal(size=2000) - 1.65,
            "growing": truth * r.normal(1, 0.2, 2000),
            "counts": r.poisson(truth).astype(float),
        }[noise]
        task = "count" if noise == "counts" else None
        assert suspects(analyse, y, truth, task=task) == set()


@pytest.mark.parametrize("count", [0, 8, 25])
def test_labels_flipped_in_a_real_table_are_found(analyse, count):
    X, y = load_breast_cancer(return_X_y=True)
    flipped = np.random.default_rng(0).choice(len(y), count, replace=False)
    y[flipped] = 1 - y[flipped]
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
    found = suspects(analyse, y, cross_val_predict(model, X, y, method="predict_proba"))
    # The table has a few hard rows of its own. A row is named where a slip is the likelier cause.
    assert len(found & set(flipped)) >= max(0.7 * count, 0.5 * len(found))
