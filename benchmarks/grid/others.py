"""The cells of all that takes no plain table: rows of `benchmarks.rows`, at several sizes."""

import functools
from collections.abc import Iterator

from benchmarks.grid.cell import Cell
from benchmarks.grid.inputs import varied
from benchmarks.race import all_rows

# The estimator, the operation, and for each input its row and shape. The first is the smallest
_CELLS: list[tuple[str, str, dict[str, tuple[str, int, int | None]]]] = [
    ("lasso_path", "fit", {
        "small": ("lasso-path", 200, 8),
        "medium": ("lasso-path", 20_000, 100),
        "wide": ("wide-lasso-path", 200, 2000),
    }),
    ("enet_path", "fit", {
        "small": ("elastic-net-path", 200, 8),
        "medium": ("elastic-net-path", 20_000, 100),
    }),
    ("tune", "fit", {"small": ("tune-logistic", 200, 8), "medium": ("tune-logistic", 20_000, 30)}),
    ("learning_curve", "fit", {
        "small": ("curve-ridge", 200, 8),
        "medium": ("curve-ridge", 20_000, 30),
        "logistic": ("curve-logistic", 20_000, 30),
    }),
    ("KMeans", "fit-defaults", {
        "small": ("kmeans-small", 200, 8),
        "medium": ("kmeans-default", 20_000, 30),
    }),
    ("GaussianMixture", "fit-defaults", {
        "small": ("mixture-small", 200, 8),
        "medium": ("mixture-default", 20_000, 12),
    }),
    ("LocallyWeightedRegression", "fit", {
        "small": ("local", 200, None),
        "medium": ("local-narrow", 20_000, None),
    }),
    ("CollaborativeFilter", "fit", {
        "small": ("als-ratings", 1000, None),
        "medium": ("als-ratings", 20_000, None),
    }),
    ("CollaborativeFilter", "fit-clicks", {
        "small": ("als-clicks", 1000, 8),
        "medium": ("als-clicks", 20_000, 32),
        "million": ("als-clicks", 1_000_000, 32),
    }),
    ("CollaborativeFilter", "predict", {
        "small": ("als-predict", 1000, 8),
        "medium": ("als-predict", 20_000, 30),
    }),
    ("CollaborativeFilter", "recommend", {
        "small": ("recommend-all", 1000, 8),
        "medium": ("recommend-all", 200_000, 32),
        "one-row": ("recommend-one", 20_000, 32),
    }),
    *(("GaussianHMM", work.replace("decode", "predict"), {
        "small": (f"hmm-{work}-small", 200, 8),
        "medium": (f"hmm-{work}-short", 20_000, 4),
        "million": (f"hmm-{work}-long", 1_000_000, 1),
        "broad": (f"hmm-{work}-wide", 10_000, 100),
        "full": (f"hmm-{work}-full", 20_000, 12),
    }) for work in ("fit", "decode")),
    *(("CategoricalHMM", work.replace("decode", "predict"), {
        "small": (f"hmm-{work}-symbols", 200, 6),
        "medium": (f"hmm-{work}-symbols-states", 10_000, 2000),
        "million": (f"hmm-{work}-symbols", 1_000_000, 6),
    }) for work in ("fit", "decode")),
    ("value_iteration", "solve", {
        "small": ("mdp-small", 20, 4),
        "medium": ("mdp", 20_000, 4),
        "million": ("mdp", 250_000, 4),
        "dense": ("mdp-dense", 600, 10),
        "grid": ("mdp-grid", 10_000, None),
        "queue": ("mdp-chain", 10_000, 3),
    }),
    ("policy_iteration", "solve", {
        "small": ("mdp-policies", 100, 4),
        "medium": ("mdp-policies", 20_000, 4),
    }),
    ("lqr", "solve", {"small": ("lqr", 0, 4), "medium": ("lqr", 0, 100)}),
    *(("KalmanFilter", work, {
        "small": (f"kalman-{work}", 200, 4),
        "medium": (f"kalman-{work}", 20_000, 4),
        "million": (f"kalman-{work}", 300_000, 4),
        "gaps": (f"kalman-{work}-gaps", 20_000, 4),
        "broad": (f"kalman-{work}", 1000, 40),
    }) for work in ("filter", "smooth")),
]  # fmt: skip


def cells(seed: int) -> Iterator[Cell]:
    rows = all_rows()
    for estimator, operation, inputs in _CELLS:
        warm_up = None
        for name, (row, height, width) in inputs.items():
            shape = {"rows": varied(height, seed)}
            shape |= {"columns": varied(width, seed, 1)} if width else {}
            build = functools.partial(rows[row].build, **shape)
            warm_up = warm_up or build
            goal = 2 if name == "small" else rows[row].goal
            yield Cell(estimator, operation, name, goal, build, warm_up)
