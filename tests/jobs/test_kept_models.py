"""Model files from each released format still open, and still give the same answers.

Never change or remove a kept file. Running this module as a script adds those that are missing.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, is_classifier

import steepest as st
from steepest.storage.container import FORMAT_VERSION

KEPT = Path(__file__).parent / "kept"

# By formula, since a random generator's stream may change
STEP = np.arange(240)
X = np.column_stack([2 + np.sin(STEP * rate) + 3 * (STEP % 2) for rate in (1.0, 2.3, 3.7, 5.1)])
AMOUNT = np.exp(X[:, 0] / 3 + np.sin(2 * X[:, 1]) / 2 + np.sin(STEP * 7.9) / 10)
LABEL = np.array(["low", "mid", "high"])[np.digitize(AMOUNT, [2.5, 5])]
FRAME = pl.DataFrame(X, schema=list("abcd"), orient="row")
PAIRS = [(f"user {i % 15}", i * 7 % 16) for i in range(150)]
TABLE = FRAME.with_columns(
    kind=pl.Series(["oak", "elm", None] * 80),
    day=pl.date(2024, pl.Series(STEP * 5 % 12 + 1), pl.Series(STEP * 11 % 28 + 1)),
    note=pl.Series([f"the {i % 7}x fox saw {i % 11}y hens and {i % 13}z geese" for i in STEP]),
)
SYMBOLS = np.digitize(X[:, :1], [2.5, 4.5])
IMAGES = np.sin(np.arange(240 * 36).reshape(240, 6, 6) * (1 + STEP % 2)[:, None, None])
WORDS = [f"{i % 7}{i % 5}" for i in STEP]


def fitted(model):
    if isinstance(model, st.CollaborativeFilter):
        return model.fit(PAIRS, AMOUNT[:150])
    return model.fit(FRAME, LABEL if is_classifier(model) else AMOUNT)


def trained(target, **settings):
    return st.train(TABLE.with_columns(y=pl.Series(target)), "y", advice=False, **settings)


def rated():
    return pl.DataFrame(PAIRS, schema=["user", "item"], orient="row").with_columns(
        stars=AMOUNT[:150]
    )


ESTIMATORS = [
    public
    for public in (getattr(st, name) for name in st.__all__ if name[0].isupper())
    if issubclass(public, BaseEstimator)
]
MAKERS = {kind.__name__: lambda kind=kind: fitted(kind()) for kind in ESTIMATORS} | {
    "GLM-poisson": lambda: fitted(st.GLM("poisson")),
    "SVC-probability": lambda: fitted(st.SVC(probability=True)),
    "GaussianHMM": lambda: st.GaussianHMM(2).fit(X),
    "CategoricalHMM": lambda: st.CategoricalHMM(2).fit(SYMBOLS),
    "ConvNetClassifier": lambda: st.ConvNetClassifier(width=4, max_iter=2).fit(IMAGES, STEP % 2),
    "Seq2Seq": lambda: st.Seq2Seq(width=16, max_iter=30).fit(WORDS, [w[::-1] for w in WORDS]),
    "lqr": lambda: st.lqr([[1, 0.1], [0, 1]], [0.005, 0.1], 1, 1),
    "ilqr": lambda: st.ilqr(lambda x, u: x + u, lambda x, u: x @ x + u @ u, [1], 5),
    "lqg": lambda: st.lqg(st.KalmanFilter(1, 1, 1, 1, B=1), 1, 1),
    "KalmanFilter": lambda: st.KalmanFilter(1, 1, 1, 1),
    "smooth": lambda: st.KalmanFilter(1, 1, 1, 1).smooth([1, 2, 4]),
    "fit_dynamics": lambda: st.fit_dynamics([8, 4, 2, 1], offset=False),
    "value_iteration": lambda: st.value_iteration(st.grid_world([[0, 0, 1]], [(0, 2)])),
    "q_learning": lambda: st.q_learning("FrozenLake-v1", steps=5000),
    **{
        name: lambda name=name: getattr(st, name)("CartPole-v1", steps=1000)
        for name in ("reinforce", "fitted_value_iteration", "model_based_learning")
    },
    "train-regression": lambda: trained(AMOUNT),
    "train-count": lambda: trained(AMOUNT.round(), task="count", model="linear"),
    **{
        f"train-{family}": lambda family=family: trained(LABEL, model=family)
        for family in ("linear", "discriminant", "bayes", "svm", "network", "trees")
    },
    "cluster": lambda: st.cluster(TABLE.drop("note")),
    "reduce": lambda: st.reduce(FRAME),
    "anomalies": lambda: st.anomalies(TABLE.drop("note")),
    "recommend": lambda: st.recommend(rated(), user="user", item="item", rating="stars"),
}
POLES = np.sin(X[:12]) / 5
QUESTIONS = {
    "CategoricalHMM": lambda model: model.predict_proba(SYMBOLS[:5]),
    "GaussianHMM": lambda model: model.predict_proba(X[:5]),
    "ConvNetClassifier": lambda model: model.predict_proba(IMAGES[:5]),
    "Seq2Seq": lambda model: [ord(letter) for word in model.predict(WORDS[:5]) for letter in word],
    "lqr": lambda policy: policy([1, 0]),
    "ilqr": lambda plan: plan([0.9], 0),
    "lqg": lambda controller: controller(2.0),
    "KalmanFilter": lambda kalman: kalman.smooth([1, 2, 4]).means,
    "smooth": lambda estimates: estimates.means,
    "fit_dynamics": lambda dynamics: dynamics(10),
    "value_iteration": lambda plan: [*plan.values, *plan.policy],
    "q_learning": lambda agent: [agent.act(state) for state in range(16)],
    **dict.fromkeys(
        ("reinforce", "fitted_value_iteration", "model_based_learning"),
        lambda agent: [agent.act(pole) for pole in POLES],
    ),
}


def answers(model, name):
    if name in QUESTIONS:
        return np.asarray(QUESTIONS[name](model))
    if isinstance(model, st.CollaborativeFilter):
        return model.predict(PAIRS[:5])
    if isinstance(model, BaseEstimator):
        methods = ("predict_proba", "decision_function", "predict", "transform")
        return next(getattr(model, each)(FRAME[:5]) for each in methods if hasattr(model, each))
    predictions = model.predict_with_notes(rated().hstack(TABLE[:150])[:5])
    return predictions.table.select(predictions.added).select(pl.selectors.numeric()).to_numpy()


@pytest.mark.parametrize("path", sorted(KEPT.glob("*/*.safetensors")), ids=lambda path: path.stem)
def test_a_kept_file_gives_its_answers(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert np.size(expected)
    np.testing.assert_allclose(answers(st.load(path), path.stem), expected, rtol=1e-5, atol=1e-6)


def test_every_model_has_a_kept_file():
    assert set(MAKERS) <= {path.stem for path in KEPT.glob(f"{FORMAT_VERSION}/*.safetensors")}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, make in MAKERS.items():
        if not (path := KEPT / str(FORMAT_VERSION) / f"{name}.safetensors").exists():
            model = make()
            st.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(answers(model, name).tolist()) + "\n")
