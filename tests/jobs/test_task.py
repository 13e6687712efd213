import numpy as np
import pytest

from steepest.jobs.task import infer_task

random = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "y", "task"),
    [
        ("y", random.normal(size=99), "regression"),
        ("y", random.choice([2, 4], 99), "classification"),
        ("y", random.integers(0, 10, 999), "classification"),
        ("y", np.repeat([0, 1, 2], [30, 30, 3]), "classification"),
        ("y", np.repeat([1, 2, 3, 4, 5], [300, 20, 200, 10, 50]), "classification"),
        ("CoverType", random.integers(0, 30, 999), "classification"),
        ("y", random.poisson(0.3, 2000), "count"),
        ("y", random.poisson(3, 2000), "count"),
        ("y", random.geometric(0.01, 2000), "count"),
        ("Clm_Count", np.repeat([0, 1, 2], [90, 8, 1]), "count"),
        ("quality", random.binomial(10, 0.6, 999), "regression"),
        ("price", random.lognormal(12, 0.4, 999).round(), "regression"),
        ("age", random.integers(18, 70, 999), "regression"),
        ("y", np.arange(8) * 2 + 1, "regression"),
    ],
)
def test_the_task_follows_from_the_values(name, y, task):
    assert infer_task(name, y.astype(float))[0] == task
