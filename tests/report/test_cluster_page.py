"""The page of `cluster` fits the screen, and shows users' words as text."""

import numpy as np
import polars as pl
import pytest

from steepest.jobs.unsupervised.cluster import cluster

SCRIPT = "<script>alert(1)</script>"


@pytest.mark.parametrize("apart, finding", [(0, "No clear clusters"), (9, "3 clear clusters")])
def test_page(check_page, tmp_path, apart, finding):
    r, group = np.random.default_rng(0), np.arange(300) % 3
    levels = np.array([SCRIPT, "$\\frac{a$", "顧客"])[group if apart else r.permutation(group)]
    numbers = r.normal(size=(2, 300)) + apart * group
    cluster(
        pl.DataFrame({SCRIPT: numbers[0], "W" * 150: numbers[1], "kind": levels}),
        out=tmp_path / "o",
    )
    text = check_page((tmp_path / "o" / "report.html").read_text(encoding="utf-8")).inner_text(
        "body"
    )
    assert finding in text and (SCRIPT in text) == bool(apart)
