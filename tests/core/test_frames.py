"""The short ways for frames of plain numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import steepest
from steepest.core import frames, rowwise

COLUMNS = {"a": np.arange(40) % 7, "b": np.sin(np.arange(40)), "c": np.arange(40, dtype="f4")}
X, Y = np.column_stack(list(COLUMNS.values())), np.cos(np.arange(40))


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_are_matched_by_name_on_either_way(library):
    frame = library.DataFrame(COLUMNS)
    assert frames.plain_names(frame) == ["a", "b", "c"]
    model, expected = steepest.Ridge().fit(frame, Y), steepest.Ridge().fit(X, Y).predict(X)
    np.testing.assert_allclose(model.predict(frame), expected)
    np.testing.assert_allclose(model.predict(frame[["c", "a", "b"]]), expected)
    with pytest.raises(steepest.InputError, match="no column 'c'"):
        model.predict(frame[["a", "b"]])


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(X),
        pd.DataFrame(X, columns=["a", "a", "b"]),
        pd.DataFrame(COLUMNS).astype({"a": "Int64"}),
        pd.DataFrame(COLUMNS).astype({"a": "category"}),
        pl.DataFrame(COLUMNS).cast({"a": pl.Date}),
    ],
)
def test_other_frames_take_the_long_way(frame):
    assert frames.plain_names(frame) is None


def test_a_large_polars_frame_is_answered_in_slices(monkeypatch):
    monkeypatch.setattr(rowwise, "_SLICE_CELLS", 21)
    monkeypatch.setattr(rowwise, "_FEWEST_ROWS_IN_A_SLICE", 1)
    frame = pl.DataFrame(COLUMNS)
    model = steepest.LogisticRegression().fit(frame, np.where(Y > 0, "yes", "no"))
    np.testing.assert_allclose(model.predict_proba(frame), model.predict_proba(X))
    assert model.predict(frame).tolist() == model.predict(X).tolist()
    assert type(steepest.PCA(2).set_output(transform="polars").fit(frame).transform(frame)) is type(
        frame
    )
    frame[33, "b"] = None
    with pytest.raises(steepest.InputError, match="row 33, column 'b'"):
        model.predict(frame)
