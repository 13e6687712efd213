"""The course's remedies, as changes to a user's estimator."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from steepest.advice.estimators.edits import Call, Edit, Name, with_settings, with_steps
from steepest.advice.estimators.examples import Examples
from steepest.advice.estimators.knobs import Knob, Knobs
from steepest.advice.subject import Option, Remedy
from steepest.core import frames

_STANDARD_SCALER = Name("sklearn.preprocessing", "StandardScaler")
_MOST_TERMS = 600
_MOST_CELLS = 20_000_000
_UNEVEN_SPREADS = 4.0


class Remedies:
    """`train` are rows on which the estimator has just been fitted."""

    def __init__(self, examples: Examples, train: np.ndarray) -> None:
        self._examples, self._fitted, self._rows = examples, examples.last_fitted, len(train)
        self._classifies = examples.problem.task == "classification"
        self._X = examples.prepared(train)
        shape: tuple[int, ...] = getattr(self._X, "shape", ())
        self._is_table = len(shape) == 2 and not examples.is_kernel
        self._width = shape[1] if self._is_table else 1
        self._knobs = Knobs(examples.estimator, self._fitted, self._width)
        self._is_linear = hasattr(self._fitted, "coef_")
        self._is_trees = hasattr(self._fitted, "min_samples_leaf") or hasattr(
            self._fitted, "subsample"
        )
        keeps_rows = any(hasattr(self._fitted, name) for name in ("n_neighbors", "kernel"))
        self.grows = self._is_trees or (keeps_rows and not self._is_linear)
        self.penalty = self._knobs.penalty(1.0 if self._classifies else examples.problem.y.std())

    def all(self) -> list[Remedy]:
        knobs, degree = self._knobs, self._knobs.degree()
        remedies = [
            *self._turned(self.penalty, "less regularisation", "more regularisation"),
            *self._turned(knobs.size(), "larger model", "smaller model"),
            *self._turned(degree, "polynomial features", "fewer features"),
            *self._turned(knobs.features(), "more features", "fewer features"),
            *self._turned(knobs.iterations(), "more iterations", ""),
        ]
        if not self._is_table:
            return remedies
        numbers = self._to_numbers()
        scaled = [*numbers, self._scaler()]
        if not any(remedy.name == "fewer features" for remedy in remedies):
            remedies.append(Remedy("fewer features", self._selections(numbers), gradual=False))
        if not (self._is_trees or numbers) and self._spreads_differ():
            scaling = with_steps(self._examples.estimator, scaled)
            remedies.append(Remedy("scaled features", [self._option(scaling, "")]))
        if degree is None and (self._is_linear or hasattr(self._fitted, "theta_")):
            remedies.append(Remedy("polynomial features", self._powers(scaled), gradual=False))
        if self.penalty is None or not self._is_linear:
            name = "more regularisation" if self._is_linear else "linear model"
            remedies.append(Remedy(name, self._linear_models(scaled), gradual=False))
        return [*remedies, Remedy("boosted trees", self._boosted_trees(scaled), gradual=False)]

    def ruled_out(self) -> list[str]:
        iterations = self._knobs.iterations()
        converged = iterations is not None and not iterations.looser
        return ["More iterations will not help: the fit stops before its limit."] * converged

    def place(self, value: Any) -> float | None:
        """Where a value of the penalty stands on its curve."""
        return float(value) if value is not None and 0 < value < math.inf else None

    def _turned(self, knob: Knob | None, looser: str, tighter: str) -> list[Remedy]:
        if knob is None:
            return []
        fewest = 2 if knob is self.penalty and self._is_linear else 1
        sides = ((looser, knob.looser), (tighter, knob.tighter))
        words = {looser: "higher degree", tighter: "lower degree"} if knob.name == "degree" else {}
        # An even degree may add nothing where the next odd one adds much.
        return [
            Remedy(name, self._settings(knob, values), not words, fewest, words.get(name, ""))
            for name, values in sides
            if values
        ]

    def _settings(self, knob: Knob, values: Iterable[Any]) -> Iterator[Option]:
        estimator = self._examples.estimator
        # Under the older spelling of "no penalty", C is ignored.
        switch = knob.key.removesuffix(knob.name) + "penalty"
        switched = {switch: "l2"} if estimator.get_params().get(switch, "") is None else {}
        for value in values:
            edit = with_settings(estimator, {knob.key: value} | switched)
            place = self.place(value) if knob is self.penalty else None
            yield self._option(edit, f"{knob.name}={value}", place)

    def _selections(self, numbers: list[Call]) -> Iterator[Option]:
        test = Name(
            "sklearn.feature_selection", "f_classif" if self._classifies else "f_regression"
        )
        counts = {math.ceil(self._width / parts) for parts in (2, 4, 8, 16, 40, 100)}
        for count in sorted(counts - {self._width}, reverse=True):
            best = Name("sklearn.feature_selection", "SelectKBest")(test, k=count)
            edit = with_steps(self._examples.estimator, [*numbers, best])
            yield self._option(edit, f"the best {count:,}")

    def _powers(self, scaled: list[Call]) -> Iterator[Option]:
        for degree in (2, 3, 5):
            terms = math.comb(self._width + degree, degree)
            most = _MOST_TERMS if degree == 2 else min(_MOST_TERMS, self._rows / 2)
            if terms <= min(most, _MOST_CELLS / self._rows):
                powers = Name("sklearn.preprocessing", "PolynomialFeatures")
                added = [*scaled, powers(degree, include_bias=False)]
                yield self._option(with_steps(self._examples.estimator, added), f"degree {degree}")

    def _linear_models(self, scaled: list[Call]) -> Iterator[Option]:
        heaviest = round(math.log10(self._rows)) + (not self._classifies)
        for power in range(heaviest, -3, -1):
            if self._classifies:
                model = Name("steepest", "LogisticRegression")(C=10.0**-power)
            else:
                model = Name("steepest", "Ridge")(alpha=10.0**power)
            yield self._option(with_steps(self._examples.estimator, scaled, model), repr(model))

    def _boosted_trees(self, scaled: list[Call]) -> Iterator[Option]:
        kind = Name("lightgbm", "LGBMClassifier" if self._classifies else "LGBMRegressor")
        settings: dict[str, Any] = {"min_child_samples": min(20, max(2, self._rows // 40))}
        if self._examples.problem.task == "count":
            settings["objective"] = "poisson"
        if self._rows < 2000:  # Threads cost more than they save
            settings |= {"learning_rate": 0.07 if self._classifies else 0.1, "n_jobs": 1}
        for leaves in (4, 12, 40) if self._rows < 5000 else (12, 40):
            if self._rows >= 8 * leaves:
                model = kind(num_leaves=leaves, **settings, verbose=-1)
                edit = with_steps(self._examples.estimator, scaled, model)
                yield self._option(edit, f"{leaves} leaves")

    def _option(self, edit: Edit, change: str, penalty: float | None = None) -> Option:
        fit = self._examples.fit_of(edit.estimator)
        return Option(fit, change, edit.code, penalty, edit.estimator)

    def _to_numbers(self) -> list[Call]:
        """The steps that a model which takes categories or gaps as they come does without."""
        steps, frame = [], frames.as_frame(self._X)
        if frame is None:
            values = self._X.data if scipy.sparse.issparse(self._X) else np.asarray(self._X)
            has_gaps = values.dtype.kind == "f" and bool(np.isnan(values).any())
        else:
            whole = frames.as_frame(self._examples.X)
            has_gaps = any(_has_gaps(each) for each in (frame, whole) if each is not None)
            if labels := [k for k, kind in frame.schema.items() if _holds_labels(kind)]:
                encoder = Name("sklearn.preprocessing", "OneHotEncoder")
                columns = (encoder(handle_unknown="ignore", max_categories=50), labels)
                transformer = Name("sklearn.compose", "make_column_transformer")
                steps.append(transformer(columns, remainder="passthrough", sparse_threshold=0))
                self._width = frame.shape[1] + sum(min(50, frame[k].n_unique()) - 1 for k in labels)
        return steps + [Name("sklearn.impute", "SimpleImputer")(add_indicator=True)] * has_gaps

    def _scaler(self) -> Call:
        if scipy.sparse.issparse(self._X):
            return Name("sklearn.preprocessing", "MaxAbsScaler")()
        return _STANDARD_SCALER()

    def _spreads_differ(self) -> bool:
        if scipy.sparse.issparse(self._X):
            return False
        try:
            spreads = np.asarray(self._X, np.float64).std(axis=0)
        except (TypeError, ValueError):
            return False
        spreads = np.append(spreads[spreads > 0], 1.0)
        return bool(spreads.max() > _UNEVEN_SPREADS * spreads.min())


def _holds_labels(kind: Any) -> bool:
    return kind in (nw.String, nw.Categorical, nw.Enum, nw.Object)


def _has_gaps(frame: Any) -> bool:
    numeric: Sequence[Any] = [frame[k] for k, kind in frame.schema.items() if kind.is_numeric()]
    return any(column.null_count() or column.is_nan().any() for column in numeric)
