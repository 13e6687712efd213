"""The pages of `reduce` and `unmix` fit a screen, and keep users' names as text."""

import numpy as np
import polars as pl
import pytest
from scipy.io import wavfile

from steepest.jobs.unsupervised.reduce import reduce
from steepest.jobs.unsupervised.unmix import unmix
from steepest.report.unsupervised import reduce as reduce_report
from steepest.report.unsupervised import unmix as unmix_report

NAMES = ["<script>alert(1)</script>", "$\\frac{a$ {{ 7 * 7 }}", "顧客の区分", "W" * 150, "a", "b"]


@pytest.mark.parametrize("method", ["pca", "factor"])
def test_reduce(method, check_page):
    r = np.random.default_rng(0)
    X = r.normal(size=(300, 2)).repeat(3, axis=1) + 0.5 * r.normal(size=(300, 6))
    page = check_page(
        reduce_report.render(reduce(pl.DataFrame(X, NAMES, orient="row"), method).report)
    )
    assert NAMES[0] in page.inner_text("body")


def test_unmix(check_page, tmp_path):
    r, file = np.random.default_rng(0), tmp_path / f"&lt;{'W' * 150}.wav"
    wavfile.write(file, 8000, r.laplace(size=(4000, 3)) @ r.normal(size=(3, 3)))
    assert "&lt;WWW" in check_page(unmix_report.render(unmix(file).report)).inner_text("body")
