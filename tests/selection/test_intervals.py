import numpy as np
import polars as pl
import pytest

from steepest.selection.intervals import PredictionInterval
from steepest.tables.encoding.features import extract_features
from steepest.tables.table import Column

COLUMNS = [Column("x", "number"), Column("z", "number"), Column("shop", "category")]
TARGETS = {
    "even": lambda r, mean, z, shop: r.normal(mean),
    "long tails": lambda r, mean, z, shop: mean + r.standard_t(2, len(z)),
    "grows with the mean": lambda r, mean, z, shop: mean * r.lognormal(0, 0.3, len(z)),
    "grows with a column": lambda r, mean, z, shop: r.normal(mean, 0.2 + 3 * z),
    "differs by shop": lambda r, mean, z, shop: r.normal(mean, np.where(shop == "a", 5, 1)),
    "count": lambda r, mean, z, shop: r.poisson(mean) * 1.0,
    "lumpy count": lambda r, mean, z, shop: r.poisson(mean * r.gamma(2, 0.5, len(z))) * 1.0,
}


def draw(kind, n, seed):
    random = np.random.default_rng(seed)
    x, z, shop = random.normal(size=n), random.random(n), random.choice(list("abc"), n)
    mean, frame = np.exp(1.5 + 0.7 * x), pl.DataFrame({"x": x, "z": z, "shop": shop})
    return TARGETS[kind](random, mean, z, shop), mean, extract_features(frame, COLUMNS), frame


def learn(kind, n, seed):
    y, mean, features, _ = draw(kind, n, seed)
    return PredictionInterval.learn(y, mean, None, features, np.arange(n), count="count" in kind)


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize(("rows", "tables"), [(40, 100), (300, 20), (5000, 1)])
def test_intervals_cover_nine_fresh_rows_in_ten(kind, rows, tables):
    y, mean, features, _ = draw(kind, 5000, 999)
    ends = [learn(kind, rows, seed).around(mean, features, False) for seed in range(tables)]
    assert 0.88 < np.mean([(lower <= y) & (y <= upper) for lower, upper in ends]) < 0.92
    assert all((lower <= mean).all() and (mean <= upper).all() for lower, upper in ends)


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("grows with the mean", pl.col("x") > 0.7),
        ("grows with a column", pl.col("z") > 0.75),
        ("differs by shop", pl.col("shop") == "a"),
    ],
)
def test_intervals_are_wide_where_the_errors_are(kind, part):
    y, mean, features, frame = draw(kind, 10_000, 999)
    lower, upper = learn(kind, 3000, 0).around(mean, features, False)
    covered, inside = (lower <= y) & (y <= upper), frame.select(part).to_series().to_numpy()
    assert covered[inside].mean() == pytest.approx(0.9, abs=0.03)
    assert covered[~inside].mean() == pytest.approx(0.9, abs=0.03)


def test_even_errors_get_one_width():
    assert sum(bool(learn("even", 1000, seed).spreads) for seed in range(20)) <= 1
