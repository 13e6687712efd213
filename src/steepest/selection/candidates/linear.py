"""Ridge, Poisson or logistic regression: on the columns, their splines or their products."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from steepest.core import parameters as rule
from steepest.models.linear.glm import GLM
from steepest.models.linear.lasso import ElasticNet
from steepest.models.linear.least_squares import Ridge
from steepest.models.linear.logistic import LogisticRegression
from steepest.selection.candidates.base import (
    LOG_TARGET,
    Candidate,
    Setting,
    Settings,
    Shape,
    Step,
    between,
    with_logs,
)
from steepest.selection.candidates.split import Split
from steepest.tables.encoding.forms import Form, PolynomialForm, SplineForm

# On the sum of the rows' losses, as Ridge's alpha and logistic regression's 1/C. Strongest first.
PENALTIES = tuple(float(f"{10 ** (half / 2):.3g}") for half in range(12, -13, -1))
_TOL_FOR_SCORING = 3e-3  # The last steps to the optimum do not show in a score
_LASSO_SHARE = 0.9  # A little ridge lets like features share their weight
_MOST_DEGREE = 8
_MOST_CELLS = 2e8  # In a matrix with added features
_AMPLE_ROWS = 200  # For each parameter and each unit of the penalty: it then makes no difference


class Linear(Candidate):
    name, path, in_passes = "linear", "penalty", True
    known: ClassVar = {
        "penalty": Setting(10.0, between(1e-12, 1e12)),
        "degree": Setting(1, rule.whole_number(1, _MOST_DEGREE)),
        "knots": Setting(0, rule.whole_number(0, 100)),
        "lasso": Setting(False, rule.FLAG),  # A penalty that sets most coefficients to zero
        "log_target": LOG_TARGET,
    }

    @classmethod
    def entries(cls, shape: Shape, *, alone: bool) -> list[Settings]:
        entries: list[Settings] = [{}]
        columns = shape.numbers + shape.categories
        if max(15, shape.rows / 10) < shape.width and not shape.words and shape.scores == 1:
            entries.append({"lasso": True})
        # Added features are dense, and each class has weights of its own for them.
        room = min(shape.cells_a_row(_MOST_CELLS), 3000 * shape.effort / shape.scores) - 2 * columns
        knots = min(24, max(3, round(shape.rows ** (1 / 3) / 2)), int(room / (shape.numbers + 1)))
        if 0 < shape.numbers <= 100 and knots >= 3:
            entries.append({"knots": knots})
        if (
            columns
            and room > min(240, shape.width**2 / 2)
            and shape.numbers <= 60
            and not shape.is_text
        ):
            entries.append({"degree": 2})
            if 0 < shape.numbers <= 4 and shape.width <= 12:
                entries.append({"degree": 3 if shape.numbers > 2 else 4})
        return with_logs(shape, entries)

    @classmethod
    def stops(cls, shape: Shape, settings: Settings) -> tuple[Sequence[Any], int]:
        if settings["lasso"]:  # By chance alone a feature's slope is about the root of the rows
            return [float(f"{shape.rows**0.5 * 1.6**k:.3g}") for k in range(5, -12, -1)], 6
        return PENALTIES, PENALTIES.index(1.0 if shape.is_text or shape.rows < 300 else 10.0)

    @classmethod
    def row_bytes(cls, shape: Shape, settings: Settings) -> float:
        return shape.added_bytes(settings)

    @classmethod
    def is_settled(cls, shape: Shape, value: float) -> bool:
        return shape.rows > _AMPLE_ROWS * max(shape.width * shape.scores, value)

    @classmethod
    def remedies(cls, settings: Settings, shape: Shape) -> dict[str, Settings]:
        penalty, degree, knots = settings["penalty"], settings["degree"], settings["knots"]
        changes: dict[str, Settings] = {
            "more regularisation": {"penalty": penalty * 10},
            "less regularisation": {"penalty": penalty / 10},
        }
        if shape.numbers or shape.categories > 1:
            changes["polynomial features"] = {"degree": degree + 1, "knots": 0}
        if shape.numbers and degree == 1:
            changes["larger model"] = {"knots": 2 * knots or 5}
        if knots or degree > 1:
            changes["smaller model"] = {"degree": max(1, degree - 1), "knots": 0}
        return changes

    def __init__(self, split: Split, settings: Settings, seed: int) -> None:
        super().__init__(split, settings, seed)
        self.form = Form()
        if settings["degree"] > 1:
            self.form = PolynomialForm.learn(split.train, self.y, settings["degree"])
        elif settings["knots"]:
            self.form = SplineForm.learn(split.train, settings["knots"])
        is_scored = len(split.test.rows) > 0
        self.X = self.form.matrix(split.train)
        self.test = split.tester(self.form)
        shared: Settings = {"warm_start": True, "l1_ratio": _LASSO_SHARE * settings["lasso"]}
        if is_scored:
            shared["tol"] = _TOL_FOR_SCORING
        self.estimator: Any = {
            "regression": ElasticNet(**shared) if settings["lasso"] else Ridge(),
            "count": GLM(family="poisson", **shared),
            "classification": LogisticRegression(**shared),
        }[split.task]

    def step(self, value: float, deadline: float = math.inf) -> Step:
        estimator, split = self.estimator, self.split
        if split.task == "classification":
            estimator.C = 1 / value
        elif split.task == "count":
            # GLM averages its loss, whose curvature grows with the mean count.
            estimator.alpha = value * float(split.average.average[0]) / split.n_rows
        else:
            estimator.alpha = value / (split.n_rows if self.settings["lasso"] else 1)
        split.fit(estimator, self.X, self.y, self.form, self.scale)
        member = self.member(self.form, estimator, self.X)
        return self.finish(member, self.test(member))
