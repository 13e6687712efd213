"""Boosted trees. The number of rounds is a setting like any other: no fit sees held-out targets."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from steepest.core import parameters as rule
from steepest.core.engine.threads import serial_blas
from steepest.models.trees import Boosting
from steepest.selection.candidates.base import (
    LOG_TARGET,
    Candidate,
    Setting,
    Settings,
    Shape,
    Step,
    between,
)
from steepest.selection.candidates.split import Split
from steepest.selection.predictor import Member
from steepest.tables.encoding.forms import CompactForm

THREADED_ROWS = 100_000  # From here one fit uses every core; below, fits run side by side
_MOST_WORDS = 200
_GROWTH = 1.3  # Of the rounds, from one look at the held-out rows to the next
_SECONDS = 3.6  # Of one core, for one entry on all its folds


class Trees(Candidate):
    name, path, only_rises = "trees", "rounds", True
    known: ClassVar = {
        "rounds": Setting(100, rule.whole_number(1, 100_000)),
        "learning_rate": Setting(0.07, between(1e-4, 1)),
        "leaves": Setting(20, rule.whole_number(2, 4096)),
        "leaf_rows": Setting(10, rule.whole_number(1, 1_000_000)),
        "penalty": Setting(1.0, between(0, 1e9)),
        "column_share": Setting(0.7, between(0.01, 1)),
        # "sampled" draws the columns anew for each split, and the rows for each tree
        "splits": Setting("best", rule.one_of("best", "random", "sampled")),
        "log_target": LOG_TARGET,
    }

    @classmethod
    def why_skipped(cls, shape: Shape) -> str | None:
        if shape.words and not shape.numbers + shape.categories:
            return "on text alone it is slow, and worse than a linear model"
        if _affordable_rounds(shape, cls.entries(shape, alone=False)[0]) < 15:
            return f"it grows a tree for each of {shape.classes} classes in every round"
        return "there are too few rows for it" if shape.rows < 40 else None

    @classmethod
    def entries(cls, shape: Shape, *, alone: bool) -> list[Settings]:
        rows, size = shape.rows, round(math.sqrt(min(shape.rows, 250_000)))
        share = round(min(1, max(0.15, 1.8 / math.sqrt(_columns(shape)))), 2)
        leaf_rows = min(10, max(1, rows // 30))
        # Unlike one another, so that one suits the table and their errors differ
        entries: list[Settings] = [
            {"leaves": max(4, size // 14), "leaf_rows": leaf_rows, "penalty": 3.0},
            {"leaves": max(12, size // 3), "leaf_rows": leaf_rows, "penalty": 1.0},
            {"leaves": max(16, size // 2), "leaf_rows": 2, "penalty": 1.0, "splits": "random"},
            {"leaves": max(14, size * 2 // 3), "leaf_rows": 3, "penalty": 8.0, "splits": "sampled"},
        ]
        for entry, factor in zip(entries, (1, 1, 1.5, 0.8), strict=True):
            entry["column_share"] = min(1.0, round(factor * share, 2))
            if shape.is_skewed and entry is not entries[1]:
                entry["log_target"] = True
            rate = 25 / _affordable_rounds(shape, entry)
            entry["learning_rate"] = float(f"{min(0.25, max(0.04, rate)):.1g}")
        # A few very deep trees act as a random forest does, which suits small and noisy tables
        forest = entries[3] | {"leaves": rows // 10, "leaf_rows": 2, "penalty": 0.0}
        forest |= {"column_share": round(0.6 * share, 2), "learning_rate": 0.06}
        is_suited = shape.task == "regression" and rows >= 500 and _columns(shape) <= 30
        if is_suited and _affordable_rounds(shape, forest) >= 60:
            entries[3] = forest
        affordable = [entry for entry in entries if _affordable_rounds(shape, entry) >= 30]
        return affordable or entries[:1]

    @classmethod
    def stops(cls, shape: Shape, settings: Settings) -> tuple[Sequence[Any], int]:
        most = min(3000, max(40, _affordable_rounds(shape, settings)))
        fewest = min(most, max(1, 0.3 / settings["learning_rate"]))
        steps = math.floor(math.log(most / fewest, _GROWTH))
        return sorted({round(most / _GROWTH**step) for step in range(steps + 1)}), 0

    @classmethod
    def for_sample(cls, settings: Settings, share: float) -> Settings:
        return {"leaves": max(2, round(settings["leaves"] * max(share, 0.1) ** 0.5))}

    @classmethod
    def row_bytes(cls, shape: Shape, settings: Settings) -> float:
        # The matrix is let go once it is binned, but the bins stay
        return 7 * _columns(shape) + 40 * shape.scores + 8 * min(shape.words, _MOST_WORDS)

    @classmethod
    def remedies(cls, settings: Settings, shape: Shape) -> dict[str, Settings]:
        penalty, leaf_rows, leaves = (settings[k] for k in ("penalty", "leaf_rows", "leaves"))
        return {
            "more regularisation": {"penalty": 10 * penalty or 1.0, "leaf_rows": 3 * leaf_rows},
            "less regularisation": {"penalty": penalty / 10, "leaf_rows": max(1, leaf_rows // 3)},
            "larger model": {"leaves": 2 * leaves},
            "smaller model": {"leaves": max(2, leaves // 2)},
            "more iterations": {"rounds": 2 * settings["rounds"]},
        }

    def __init__(self, split: Split, settings: Settings, seed: int) -> None:
        super().__init__(split, settings, seed)
        self.form, X = CompactForm.learn(split.train, self.y, split.weights, _MOST_WORDS)
        watched = self.form.matrix(split.test) if len(split.test.rows) else X[:0]
        categories = self.form.categories(split.train.encoder)
        self.boosting = Boosting(X, self.y, split.weights, categories, watched, self._parameters())

    def step(self, value: int, deadline: float = math.inf) -> Step:
        split, boosting, form, scale = self.split, self.boosting, self.form, self.scale
        boosting.grow(value, deadline)
        # The trees are written out only if they are wanted
        blank: Any = None
        bare = Member(split.train.encoder, form, blank, split.classes, scale)
        if scale.is_log:
            bare = self.unbiased(bare, boosting.predict_training())
        member = cache(lambda: replace(bare, estimator=boosting.trees(value)))
        if not len(split.test.rows):
            return Step(np.empty(0), member)
        return Step(split.average.interpret(bare, boosting.predict_watched()), member)

    def _parameters(self) -> dict[str, Any]:
        settings, rows, classes = self.settings, len(self.y), len(self.split.classes)
        objective = {"regression": "regression", "count": "poisson"}.get(self.split.task)
        sampled, encoder = settings["splits"] == "sampled", self.split.train.encoder
        with serial_blas as threads:
            threads = threads if rows >= THREADED_ROWS else 1
        return {
            "objective": objective or ("binary" if classes == 2 else "multiclass"),
            "num_class": classes if classes > 2 else 1,
            "learning_rate": settings["learning_rate"],
            "num_leaves": settings["leaves"],
            "min_data_in_leaf": settings["leaf_rows"],
            "lambda_l2": settings["penalty"],
            "feature_fraction_bynode" if sampled else "feature_fraction": settings["column_share"],
            "bagging_fraction": 0.8 if sampled else 1.0,
            "bagging_freq": int(sampled),
            "extra_trees": settings["splits"] == "random",
            "max_bin": _bins(rows, len(encoder.numbers), settings),
            "histogram_pool_size": min(self.split.room / 12e6, 1e6),  # In megabytes
            "min_data_in_bin": 1,
            "min_data_per_group": 30,
            "max_cat_to_onehot": 8,
            "feature_pre_filter": False,
            "force_col_wise": True,
            "num_threads": threads,
            "seed": self.seed % 2**31,
        }


def _columns(shape: Shape) -> int:
    return max(1, shape.numbers + shape.categories + min(shape.words, _MOST_WORDS))


def _bins(rows: int, numbers: int, settings: Settings) -> int:
    """Finer bins help where a few numbers carry all the signal, and cost time for each column."""
    if rows < 2000 or numbers > 100:
        return 63
    return 767 if numbers <= 10 and rows >= 5000 and settings.get("splits") == "best" else 255


def _affordable_rounds(shape: Shape, settings: Settings) -> int:
    """From a model of LightGBM's time, so that the result does not depend on the clock."""
    rows, leaves = min(shape.rows, 30_000), settings["leaves"]
    kind, columns, share = settings.get("splits"), _columns(shape), settings["column_share"]
    share = 1 if kind == "sampled" else share
    bins = 30 * columns + shape.numbers * _bins(rows, shape.numbers, settings)
    histograms = rows * (25 + (6 + 0.7 * columns * share) * math.log2(leaves))
    splits = leaves * (3000 + bins * share * (1.0 if kind == "random" else 2.5))
    histograms *= 1.3 if kind == "sampled" else 1
    seconds = min(_SECONDS, 1.5 + rows / 4000) * shape.effort
    return int(seconds * 1e9 / (5 * shape.scores * (0.8 * histograms + splits)))
