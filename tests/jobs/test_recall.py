"""Copies of training rows get their known answer; nothing else changes."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from steepest import load, save, train


def table(rows, seed, labels):
    r = np.random.default_rng(seed)
    x, noise = r.normal(size=(2, rows))
    notes = [" ".join(f"w{word}" for word in r.integers(0, 40, 6)) for _ in range(rows)]
    y = x + noise
    cells = {"x": x, "kind": r.choice(["a", "b"], rows), "note": notes}
    return pl.DataFrame({**cells, "y": np.where(y > 0, "up", "down") if labels else y})


@pytest.mark.parametrize("labels", [False, True])
def test_copies_are_recalled_and_the_score_stays_that_of_new_rows(labels, tmp_path):
    originals, fresh = table(600, 0, labels), table(2000, 1, labels)
    save(
        train(pl.concat([originals, originals[:200]]), "y", model="linear", advice=False), tmp_path
    )
    model = load(tmp_path)
    seen_once = originals[400:].reverse()
    if labels:
        assert list(model.predict(seen_once)) == seen_once["y"].to_list()
    else:
        predictions = model.predict_table(seen_once)
        assert_allclose(predictions["prediction"], seen_once["y"], atol=0.05)
        assert (
            predictions["prediction"].is_between(predictions["lower"], predictions["upper"]).all()
        )
    score = model.report["score"]
    assert score["low"] < model.evaluate(fresh)["score"]["value"] < score["high"]
    assert any("copy" in note for note in model.evaluate(originals)["notes"])


def test_chance_repeats_are_not_recalled():
    r = np.random.default_rng(0)
    a, b = r.integers(0, 12, (2, 800))
    frame = pl.DataFrame({"a": a, "b": b, "y": a - b + 4 * r.normal(size=800) > 0})
    assert train(frame, "y", model="linear", advice=False).recall is None
