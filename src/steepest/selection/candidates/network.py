"""A multilayer perceptron, trained for a set number of epochs and then at a lower rate."""

from typing import Any, ClassVar

from steepest.core import parameters as rule
from steepest.models.neural.classifier import MLPClassifier
from steepest.models.neural.regressor import MLPRegressor
from steepest.selection.candidates.base import (
    LOG_TARGET,
    SHARPNESS,
    FittedOnce,
    Setting,
    Settings,
    Shape,
    between,
)
from steepest.tables.encoding.encoder import Matrix
from steepest.tables.encoding.forms import Form, SplineForm

_RATE = 0.005
_MOST_ADDED_CELLS = 80_000_000
_UPDATES = 2000


class Network(FittedOnce):
    name = "network"
    known: ClassVar = {
        "units": Setting(64, rule.whole_number(1, 4096)),
        "layers": Setting(2, rule.whole_number(1, 8)),
        "penalty": Setting(20.0, between(0, 1e6)),  # On the sum of the rows' losses
        "epochs": Setting(30, rule.whole_number(1, 100_000)),
        "knots": Setting(0, rule.whole_number(0, 100)),  # Splines: a head start on sharp bends
        "log_target": LOG_TARGET,
        "sharpness": SHARPNESS,
    }

    @classmethod
    def why_skipped(cls, shape: Shape) -> str | None:
        if shape.width > 3000:
            return f"{shape.width:,} features make it slow"
        return "there are too few rows for it" if shape.rows < 200 else None

    @classmethod
    def entries(cls, shape: Shape, *, alone: bool) -> list[Settings]:
        updates = _UPDATES * min(shape.effort, 4) * (2 if alone else 1)
        epochs = round(updates * _batch_size(shape.rows) / shape.rows)
        entry: Settings = {"epochs": min(100, max(epochs, 12 if shape.rows < 100_000 else 5))}
        if shape.is_text:
            entry = {"epochs": min(entry["epochs"], 4), "layers": 1, "units": 32}
            return [entry | {"penalty": penalty} for penalty in (1.0, 0.1)]
        if shape.is_skewed:
            entry["log_target"] = True
        knots = 0
        if 0 < shape.numbers <= 500 and shape.rows >= 500:
            knots = min(12, int(shape.cells_a_row(_MOST_ADDED_CELLS) / shape.numbers))
        pairs = [(15.0, knots)]
        if alone or shape.rows * shape.width < 500_000:
            pairs.append((15.0 if knots else 3.0, 0))
        if alone:
            pairs += [(50.0, knots), (3.0, knots), (0.5, 0)]
        return [entry | {"penalty": penalty, "knots": knots} for penalty, knots in pairs]

    @classmethod
    def for_sample(cls, settings: Settings, share: float) -> Settings:
        return {"epochs": round(settings["epochs"] * min(4, share**-0.5))}

    @classmethod
    def row_bytes(cls, shape: Shape, settings: Settings) -> float:
        added = shape.added_bytes(settings)
        return added + (added or shape.row_bytes) / 2  # It trains on a copy in float32

    @classmethod
    def remedies(cls, settings: Settings, shape: Shape) -> dict[str, Settings]:
        return {
            "more regularisation": {"penalty": settings["penalty"] * 4 or 1.0},
            "less regularisation": {"penalty": settings["penalty"] / 4},
            "larger model": {"units": settings["units"] * 2},
            "smaller model": {"units": max(1, settings["units"] // 4)},
            "more iterations": {"epochs": settings["epochs"] * 2},
        }

    def form(self) -> Form:
        knots = self.settings["knots"]
        return SplineForm.learn(self.split.train, knots) if knots else Form()

    def fit(self, X: Matrix) -> Any:
        split, settings, size = self.split, self.settings, _batch_size(len(self.y))
        encoder, slow_epochs = split.train.encoder, settings["epochs"] // 4
        shared = {
            "hidden_layer_sizes": (settings["units"],) * settings["layers"],
            "alpha": settings["penalty"] * size / len(self.y),
            # Standard units would make a rare level as loud as a whole number column
            "standardize": encoder.width <= 2 * encoder.number_width,
            "batch_size": size,
            "learning_rate_init": _RATE,
            "max_iter": settings["epochs"] - slow_epochs,
            "tol": 0,
            "n_iter_no_change": float("inf"),
            "random_state": self.seed,
        }
        loss = "poisson" if split.task == "count" else "squared_error"
        network = MLPClassifier(**shared) if len(split.classes) else MLPRegressor(loss, **shared)
        network.fit(X, self.y, split.weights)
        if slow_epochs:
            network.set_params(warm_start=True, learning_rate_init=_RATE / 8, max_iter=slow_epochs)
            network.fit(X, self.y, split.weights)
        return network


def _batch_size(rows: int) -> int:
    return min(rows, 64 if rows < 2000 else 128 if rows < 10_000 else 256)
