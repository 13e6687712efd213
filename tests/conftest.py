import inspect
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """Give the path of a public data file, or skip the test where the file is absent."""

    def path_of(name):
        path = SHARED_DATA / name
        if not path.exists():
            pytest.skip(f"the public data file ../shared/data/{name} is absent")
        return path

    return path_of


@pytest.fixture(autouse=True)
def fixed_terminal_width(monkeypatch):
    """Text is wrapped to the terminal, whose width must not decide a test."""
    monkeypatch.setenv("COLUMNS", "120")


@pytest.fixture
def scores_by_step():
    """Fit a model under scikit-learn's monitor, whose names changed in its 1.10."""
    from sklearn.callback import ScoringMonitor

    def fit(model, X, y, scoring):
        is_old = "scoring" in inspect.signature(ScoringMonitor).parameters
        monitor = ScoringMonitor(**{"scoring" if is_old else "scoring_train": scoring})
        model.set_callbacks(monitor).fit(X, y)
        log = monitor.get_logs().data if is_old else monitor.get_logs().train_scores
        return [row[scoring] for row in log if row["task_name"] == "step"]

    return fit
