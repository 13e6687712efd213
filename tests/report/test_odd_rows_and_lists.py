import numpy as np
import polars as pl

from steepest.jobs.unsupervised.anomalies import anomalies
from steepest.jobs.unsupervised.recommend import recommend

SCRIPT, LONG = "<script>alert(1)</script>", "W" * 150


def test_the_page_of_anomalies_shows_users_text_as_text(check_page, tmp_path):
    r = np.random.default_rng(0)
    columns = {SCRIPT: np.append(r.normal(size=299), 1e12), LONG: ["a", "b"] * 149 + [SCRIPT, LONG]}
    anomalies(pl.DataFrame(columns), out=tmp_path / "out")
    page = check_page((tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    assert SCRIPT in page.inner_text("main")


def test_the_page_of_recommendations_shows_users_text_as_text(check_page, tmp_path):
    r = np.random.default_rng(0)
    ids = {name: [f"{name}{k}" for k in r.integers(0, 30, 300)] for name in (SCRIPT, LONG)}
    recommend(pl.DataFrame(ids | {"r": r.random(300)}), SCRIPT, LONG, "r", out=tmp_path / "out")
    page = check_page((tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    assert SCRIPT in page.inner_text("main")
