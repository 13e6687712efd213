"""The parameters of an estimator that govern its penalty, size, features and iterations.

They are found by scikit-learn's naming conventions, so other libraries' estimators have them too.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

_DECADES = 8
_FAINT = 0.01  # A lighter penalty than this seldom shows in a score
_PENALTY_LADDERS: dict[str, Sequence[float]] = {
    "n_neighbors": (1, 3, 10, 30, 100),
    "min_samples_leaf": (1, 3, 10, 30, 100, 300),
    "min_child_samples": (2, 5, 20, 60, 200),
    "min_child_weight": (1, 5, 25, 125),
    "reg_param": (0.0, 0.01, 0.1, 0.3, 0.9),
}
_SIZE_LADDERS: dict[str, Sequence[float]] = {
    "num_leaves": (2, 4, 12, 31, 100, 300),
    "max_leaf_nodes": (2, 4, 12, 31, 100, 300),
    "max_depth": (1, 2, 4, 7, 12),
}
_DEGREES = (1, 2, 3, 5, 8)


@dataclass(frozen=True)
class Knob:
    """A parameter, with values that give the model more freedom and less, the nearest first."""

    key: str  # For `set_params`
    value: Any
    looser: Sequence[Any]
    tighter: Sequence[Any]

    @property
    def name(self) -> str:
        return self.key.rpartition("__")[2]


class Knobs:
    """`fitted` is the last step after a fit, and `width` the number of features that it got."""

    def __init__(self, estimator: Any, fitted: Any, width: int) -> None:
        self._fitted, self._width = fitted, width
        settings = estimator.get_params()
        self._found: list[tuple[str, str, Any, Any]] = []  # Of later steps first
        searches = tuple(
            key.rpartition("param_")[0]
            for key in settings
            if key.endswith(("param_grid", "param_distributions"))
        )
        for key, value in reversed(settings.items()):
            if not key.startswith(searches):  # A search sets its own
                path, _, name = key.rpartition("__")
                self._found.append((name, key, value, settings[path] if path else estimator))

    def penalty(self, unit: float) -> Knob | None:
        """`unit` is a numeric target's spread, with which a support vector machine's C grows."""
        for key, value, owner in self._named("C", "alpha"):
            if key.endswith("alpha") and value == 1 and isinstance(vars(owner).get("C"), Real):
                continue  # A logistic regression has both, and a C that was set prevails
            # In boosting, alpha is a quantile.
            if isinstance(value, Real) and not hasattr(owner, "n_estimators"):
                lightest = 1e-4 if key.endswith("C") else 1e-7
                if hasattr(owner, "shrinking"):  # On noisy rows, its time grows with C
                    lightest = (0.01 if owner.kernel == "rbf" else 0.1) / unit
                return _in_decades(key, float(value), lightest, inverse=key.endswith("C"))
        for name, ladder in _PENALTY_LADDERS.items():
            for key, value, _ in self._named(name):
                if isinstance(value, type(ladder[0])) or value is None:
                    below, above = _around(value or ladder[0], ladder)
                    return Knob(key, value, below, above)
        return None

    def size(self) -> Knob | None:
        for key, value, _ in self._named("hidden_layer_sizes"):
            sizes = np.atleast_1d(value).tolist()
            wider, narrower = (
                [tuple(max(1, int(size * factor)) for size in sizes) for factor in factors]
                for factors in ((4, 16) if max(sizes, default=0) < 30 else (3,), (1 / 4, 1 / 16))
            )
            return Knob(key, value, wider, narrower) if sizes else None
        for key, value, owner in self._named("gamma"):
            if getattr(owner, "kernel", None) in ("rbf", "laplacian"):
                if not isinstance(value, Real):
                    value = getattr(self._fitted, "_gamma", 1 / self._width)
                steps = [4**power for power in range(1, 6)]
                higher, lower = [value * s for s in steps], [value / s for s in steps]
                return Knob(key, value, _rounded(higher), _rounded(lower))
        limits = [
            (name, key, value if value and value > 0 else math.inf)
            for name in _SIZE_LADDERS
            for key, value, _ in self._named(name)
        ]
        # The limit in force or, if the trees have none, their depth
        for name, key, value in [limit for limit in limits if limit[2] < math.inf] + limits[-1:]:
            below, above = _around(value, _SIZE_LADDERS[name])
            return Knob(key, value, above, below)
        return None

    def degree(self) -> Knob | None:
        for key, value, owner in self._named("degree"):
            expands = hasattr(owner, "interaction_only") or getattr(owner, "kernel", "") == "poly"
            if expands and isinstance(value, int):
                below, above = _around(value, _DEGREES)
                # Each degree multiplies the number of terms.
                room = 2 if self._width <= 12 else 1 if self._width <= 60 else 0
                return Knob(key, value, above[:room], below)
        return None

    def features(self) -> Knob | None:
        """How many features a selector, projection or vectoriser passes on."""
        for key, value, owner in self._named("k", "n_components", "max_features"):
            if isinstance(value, int) and not hasattr(owner, "predict"):
                fewer = sorted({value // 2, value // 4} - {0}, reverse=True)
                return Knob(key, value, [value * 2, value * 4, value * 10], fewer)
        return None

    def iterations(self) -> Knob | None:
        """With no looser value if the fit converged."""
        for key, value, owner in self._named("n_estimators"):
            if hasattr(owner, "learning_rate") or (value or 100) < 50:
                return Knob(key, value, [(value or 100) * 3, (value or 100) * 10], [])
        taken = getattr(self._fitted, "n_iter_", None)
        for key, value, owner in self._named("max_iter"):
            if type(owner) is type(self._fitted) and taken is not None:
                stopped = isinstance(value, int) and 0 < value <= np.max(taken)
                return Knob(key, value, _longer(value) if stopped else [], [])
        return None

    def _named(self, *names: str) -> list[tuple[str, Any, Any]]:
        return [found[1:] for found in self._found if found[0] in names]


def _longer(iterations: int) -> list[int]:
    return [iterations * 4] + [
        iterations * times for times in (20, 200) if iterations * times <= 2000
    ]


def _in_decades(key: str, value: float, lightest: float, inverse: bool) -> Knob:
    strength = (1 / value if value else math.inf) if inverse else value
    first = max(10 * strength, min(_FAINT, 100 * strength) if strength > 1e-7 else _FAINT)
    heavier = [first * 10**step for step in range(_DECADES)]
    lighter = [strength / 10**step for step in range(1, _DECADES + 3)]
    lighter = [each for each in lighter if 0.99 * lightest < each < math.inf]
    looser, tighter = (
        _rounded(1 / each if inverse else each for each in side) for side in (lighter, heavier)
    )
    return Knob(key, value, looser, tighter)


def _rounded(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.2g}") for value in values]


def _around(value: float, ladder: Sequence[float]) -> tuple[list[float], list[float]]:
    below = [rung for rung in reversed(ladder) if 1.3 * rung < value]
    return below, [rung for rung in ladder if rung > 1.3 * value]
