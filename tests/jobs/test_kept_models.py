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


def answers(model):
    if isinstance(model, st.CollaborativeFilter):
        return model.predict(PAIRS[:5])
    if isinstance(model, BaseEstimator):
        methods = ("predict_proba", "decision_function", "predict", "transform")
        return next(getattr(model, name)(FRAME[:5]) for name in methods if hasattr(model, name))
    predictions = model.predict_with_notes(rated().hstack(TABLE[:150])[:5])
    return predictions.table.select(predictions.added).select(pl.selectors.numeric()).to_numpy()


@pytest.mark.parametrize("path", sorted(KEPT.glob("*/*.safetensors")), ids=lambda path: path.stem)
def test_a_kept_file_gives_its_answers(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert np.size(expected)
    np.testing.assert_allclose(answers(st.load(path)), expected, rtol=1e-5, atol=1e-6)


def test_every_model_has_a_kept_file():
    assert set(MAKERS) <= {path.stem for path in KEPT.glob(f"{FORMAT_VERSION}/*.safetensors")}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, make in MAKERS.items():
        if not (path := KEPT / str(FORMAT_VERSION) / f"{name}.safetensors").exists():
            model = make()
            st.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(answers(model).tolist()) + "\n")
