import numpy as np
import polars as pl
import pytest

from steepest import train
from steepest.tables.memory import Memory


class Tight(Memory):
    part_bytes = 200_000  # Each part costs milliseconds, however small


@pytest.fixture(scope="session")
def tight():
    """Room for a sample of one or two thousand narrow rows."""
    return Tight(10**9, spare=1_600_000)


@pytest.fixture
def streamed(tmp_path, tight):
    """Train on a frame as a file that is too large for the memory."""

    def run(frame, target="y", name="table.parquet", **options):
        path = tmp_path / name
        frame.write_csv(path) if name.endswith(".csv") else frame.write_parquet(path)
        model = train(path, target, memory=tight, **{"model": "linear", "advice": False} | options)
        assert model.report["streaming"]["sample_rows"] < frame.height / 4
        return model

    return run


@pytest.fixture(scope="session")
def shop():
    """20,000 rows with a number, a class and a count to predict."""
    random, n = np.random.default_rng(0), 20_000
    a, b, kind = random.normal(size=n), random.uniform(0, 50, n), random.integers(4, size=n)
    signal, years = a - b / 25 + kind / 2, random.uniform(0.2, 2, n)
    return pl.DataFrame(
        {
            "a": a,
            "b": pl.Series(b).scatter(np.arange(0, n, 40), None),
            "kind": np.array(["north", "south", "east", "west"])[kind],
            "years": years,
            "number": signal + random.normal(size=n),
            "class": np.where(signal + random.logistic(size=n) > 0, "yes", "no"),
            "count": random.poisson(years * np.exp(signal / 2)),
        }
    )
