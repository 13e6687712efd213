"""Local regression: fit, and smooth every row."""

import numpy as np

import steepest
from benchmarks.race import Race, row


def _race(rows: int, span: float) -> Race:
    random = np.random.default_rng(0)
    x = random.standard_normal(rows)
    y = np.sin(3 * x) + 0.3 * random.standard_normal(rows)

    def peer() -> np.ndarray:
        from statsmodels.nonparametric.smoothers_lowess import lowess

        return lowess(y, x, span, it=0, return_sorted=False)

    return Race(
        f"{rows:,} x 1, span {span:.2g}",
        lambda: (
            steepest.LocallyWeightedRegression(span=span).fit(x[:, None], y).predict(x[:, None])
        ),
        {"statsmodels lowess": peer},
        lambda smooth: np.mean((smooth - y) ** 2),
    )


@row("local", goal=10)
def local(rows: int = 20_000, columns: int = 1) -> Race:
    return _race(rows, 2 / 3)


@row("local-narrow", goal=10)
def local_narrow(rows: int = 20_000, columns: int = 1) -> Race:
    return _race(rows, 0.02)
