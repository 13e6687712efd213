"""A multilayer perceptron, trained for a set number of epochs and then at a lower rate."""

from typing import Any, ClassVar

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
    whole,
)
from steepest.tables.encoding.encoder import Matrix
from steepest.tables.encoding.forms import Form

_RATE = 0.005
_UPDATES = 2500


class Network(FittedOnce):
    name = "network"
    known: ClassVar = {
        "units": Setting(64, whole(1, 4096)),
        "layers": Setting(2, whole(1, 8)),
        "penalty": Setting(3.0, between(0, 1e6)),  # On the sum of the rows' losses
        "epochs": Setting(30, whole(1, 100_000)),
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
        entry: Settings = {"epochs": min(100, max(6, epochs))}
        if shape.is_text:
            entry = {"epochs": min(entry["epochs"], 4), "layers": 1, "units": 32}
        if shape.is_skewed:
            entry["log_target"] = True
        penalties = (30.0, 10.0, 3.0, 0.3) if alone and shape.rows < 50_000 else (20.0, 2.0)
        return [
            entry | {"penalty": penalty / (30 if shape.is_text else 1)} for penalty in penalties
        ]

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
        return Form()

    def fit(self, X: Matrix) -> Any:
        split, settings, size = self.split, self.settings, _batch_size(len(self.y))
        slow_epochs = settings["epochs"] // 4
        shared = {
            "hidden_layer_sizes": (settings["units"],) * settings["layers"],
            "alpha": settings["penalty"] * size / len(self.y),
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
