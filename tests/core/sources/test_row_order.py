"""Neither Polars nor Dask promises the same order of rows in two runs of one query."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

import steepest as st
from steepest.core.sources import streams

x = np.random.default_rng(0).normal(size=600)
LINE = pl.DataFrame({"key": np.arange(600) * 7919, "x": x, "y": 3 * x})
DISORDERED = {
    "grouped": lambda: LINE.lazy().group_by("key").mean().drop("key"),
    "joined": lambda: LINE.lazy().drop("y").join(LINE.lazy().drop("x"), "key").drop("key"),
    "distinct": lambda: LINE.lazy().drop("key").unique(),
    "drawn": lambda: LINE.lazy().drop("key").filter(pl.int_range(pl.len()).shuffle() < 300),
    "dask": lambda: dd.from_pandas(LINE.to_pandas(), 8).shuffle("key")[["x", "y"]],
}


@pytest.mark.parametrize(
    ("query", "is_named"),
    # Two frames that each draw rows at random have no rows in common to keep in step
    [(query, True) for query in DISORDERED] + [(q, False) for q in DISORDERED if q != "drawn"],
)
def test_each_row_keeps_its_target(query, is_named):
    frame = DISORDERED[query]()
    if is_named:
        given = frame, "y"
    elif query == "dask":
        given = frame[["x"]], frame["y"]
    else:
        given = frame.select("x"), frame.select("y")
    for model in st.LinearRegression(), st.LocallyWeightedRegression():
        model.fit(*given)
        assert model.score(LINE[["x"]], LINE["y"]) > 0.999
        assert model.score(*given) > 0.999
    assert st.tune(st.Ridge(), *given, {"alpha": [1e-6]}).best_score_ > 0.999


def test_a_query_that_keeps_its_order_is_not_copied(tmp_path):
    LINE.write_csv(tmp_path / "line.csv")
    both = pl.concat([pl.scan_csv(tmp_path / "line.csv"), LINE.lazy()]).with_row_index()
    query = both.filter(pl.col("x") > 0).with_columns(z=2 * pl.col("x")).drop("key").head(9)
    assert streams.in_one_order([query])[0] is query
