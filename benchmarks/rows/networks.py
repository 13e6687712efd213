"""Networks at equal epochs, and the perceptron at equal passes."""

from typing import Any

import numpy as np
from sklearn import linear_model, neural_network
from sklearn.metrics import log_loss

import steepest
from benchmarks.data import documents, table
from benchmarks.race import Race, row

# Two seeds of the same network differ by about this much
_SEED_NOISE = 0.03


def _curved(rows: int, columns: int, outputs: int) -> tuple[Any, Any]:
    """Standard columns, which suit the peer best, and a signal that needs a hidden layer."""
    X, hidden = table(rows, columns, 16, raw=False)
    signal = np.tanh(2 * hidden) @ np.random.default_rng(1).standard_normal((16, outputs))
    return X, signal.argmax(axis=1) if outputs > 1 else signal[:, 0] / signal.std()


def _fitting(X: Any, y: Any, name: str = "MLPClassifier", **settings: Any) -> Race:
    def fit(library: Any) -> Any:
        return lambda: getattr(library, name)(tol=0, random_state=0, **settings).fit(X, y)

    def loss(model: Any) -> float:
        if name == "MLPRegressor":
            return 1 - model.score(X, y)
        return log_loss(y, model.predict_proba(X))

    shape = f"{X.shape[0]:,} x {X.shape[1]:,}, {settings}"
    return Race(shape, fit(steepest), {"scikit-learn": fit(neural_network)}, loss, _SEED_NOISE)


@row("network", goal=3)
def network(rows: int = 50_000, columns: int = 50) -> Race:
    return _fitting(*_curved(rows, columns, 10), max_iter=5)


@row("network-large", goal=3)
def large(rows: int = 10_000, columns: int = 784) -> Race:
    return _fitting(*_curved(rows, columns, 10), hidden_layer_sizes=(256, 128), max_iter=5)


@row("network-regression", goal=3)
def regression(rows: int = 20_000, columns: int = 20) -> Race:
    X, y = _curved(rows, columns, 1)
    return _fitting(X, y, "MLPRegressor", hidden_layer_sizes=(64, 64), max_iter=10)


@row("network-lbfgs", goal=3)
def lbfgs(rows: int = 5000, columns: int = 50) -> Race:
    return _fitting(*_curved(rows, columns, 3), solver="lbfgs", max_iter=50)


@row("network-text", goal=3)
def text(rows: int = 5000, columns: int = 10_000) -> Race:
    return _fitting(*documents(rows, columns), max_iter=3)


@row("network-predict", goal=3)
def predict(rows: int = 100_000, columns: int = 50) -> Race:
    X, y = _curved(rows, columns, 10)
    race = _fitting(X[:20_000], y[:20_000], max_iter=3)
    ours, peer = race.ours(), race.peers["scikit-learn"]()
    return Race(
        f"{rows:,} x {columns}",
        lambda: ours.predict_proba(X),
        {"scikit-learn": lambda: peer.predict_proba(X)},
        lambda probabilities: log_loss(y, probabilities),
        _SEED_NOISE,
    )


def _perceptrons(X: Any, y: Any) -> Race:
    settings = {"max_iter": 10, "tol": None}
    # scikit-learn's averaged perceptron goes by this name
    peer = linear_model.SGDClassifier(
        "perceptron", penalty=None, learning_rate="constant", eta0=1, average=True, **settings
    )
    return Race(
        f"{X.shape[0]:,} x {X.shape[1]:,}, 10 passes, averaged",
        lambda: steepest.Perceptron(average=True, **settings).fit(X, y),
        {"scikit-learn": lambda: peer.fit(X, y)},
        lambda model: 1 - model.score(X, y),
        _SEED_NOISE,
    )


@row("perceptron", goal=2)
def perceptron(rows: int = 200_000, columns: int = 50) -> Race:
    return _perceptrons(*_curved(rows, columns, 2))


@row("perceptron-text", goal=2)
def perceptron_text(rows: int = 50_000, columns: int = 50_000) -> Race:
    return _perceptrons(*documents(rows, columns))
