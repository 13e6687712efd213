"""Lazy frames, memory maps and scratch files."""

import os
import tempfile
import tracemalloc

import numpy as np
import polars as pl
import psutil
import pytest
from sklearn.pipeline import make_pipeline

import steepest as st
from steepest.core.engine import scratch
from steepest.core.engine.spool import Spool, Stream
from steepest.core.sources import opening, streams


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(streams, "_PART_CELLS", 2000)


def houses(rows=3000):
    r = np.random.default_rng(0)
    area, age = r.normal(size=(2, rows))
    town = np.repeat(["Ely", "Ayr", "Rye"], rows // 3)
    price = 2 * area - age + (town == "Rye") + r.normal(size=rows)
    return pl.DataFrame({"area": area, "age": age, "town": town, "price": price})


@pytest.mark.parametrize("model", [st.Ridge(), st.SVR(), st.LocallyWeightedRegression()])
def test_a_lazy_frame_with_text_and_a_named_target(model, tmp_path):
    frame = houses(900)
    frame.write_csv(tmp_path / "houses.csv")
    lazy = pl.scan_csv(tmp_path / "houses.csv")
    expected = model.fit(frame.drop("price"), frame["price"]).predict(frame)
    np.testing.assert_allclose(model.fit(lazy, "price").predict(lazy), expected)
    np.testing.assert_allclose(
        model.fit(lazy.drop("price"), frame["price"]).predict(lazy), expected
    )
    with pytest.raises(st.InputError, match=r"'prise', which X lacks. Did you mean 'price'"):
        model.fit(lazy, "prise")


def test_text_is_parsed_once_however_many_passes(tmp_path):
    houses().drop("town").write_csv(tmp_path / "houses.csv")
    seen = []

    def count(batch):
        seen.append(batch.height)
        return batch

    lazy = pl.scan_csv(tmp_path / "houses.csv").map_batches(count, streamable=True)
    assert st.KMeans(5).fit(lazy).n_iter_ > 3
    assert sum(seen) == 3000


def test_one_pass_over_parquet_writes_nothing(tmp_path, monkeypatch):
    frame = houses(9000).drop("town")
    frame.write_parquet(tmp_path / "houses.parquet")
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    found = st.Ridge().fit(pl.scan_parquet(tmp_path / "houses.parquet"), "price")
    np.testing.assert_allclose(found.coef_, st.Ridge().fit(frame[:, :2], frame["price"]).coef_)


def test_errors_name_the_row_and_the_cause(tmp_path):
    frame = houses().drop("town")
    gap = frame.with_columns(price=pl.when(pl.int_range(3000) != 2500).then("price")).lazy()
    with pytest.raises(st.InputError, match=r"y must not contain NaN.*row 2500"):
        st.Ridge().fit(gap, "price")
    with pytest.raises(st.InputError, match="X has 3000 rows and y has 10"):
        st.Ridge().fit(frame.lazy(), frame.lazy().select("price").head(10))
    with pytest.raises(st.InputError, match="X has no rows"):
        st.PCA().fit(frame.lazy().head(0))
    (tmp_path / "bad.csv").write_text(frame.write_csv() + "1,many,3\n")
    with pytest.raises(st.InputError, match=r"(?s)many.*age"):
        st.PCA().fit(pl.scan_csv(tmp_path / "bad.csv"))


def test_a_part_with_other_columns():
    parts = [(np.ones((3, 2)), {}), (np.ones((3, 4)), {})]
    with pytest.raises(st.InputError, match="starts at row 3: X has 4 features, but PCA is"):
        st.PCA().fit(Stream(lambda: parts))


@pytest.mark.parametrize("model", [st.Ridge(), st.GLM("poisson")])
def test_a_memory_map_is_never_copied_whole(model, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "_MOST_MAPPED_BYTES_TO_COPY", 0)
    monkeypatch.setattr(streams, "_PART_CELLS", 100_000)
    cells = np.random.default_rng(0).integers(0, 9, (400_000, 21), np.int16)
    np.save(tmp_path / "cells.npy", cells)
    mapped = np.load(tmp_path / "cells.npy", mmap_mode="r")
    expected = model.fit(cells[:, :-1], cells[:, -1]).coef_
    tracemalloc.start()
    model.fit(mapped[:, :-1], mapped[:, -1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(model.coef_, expected, atol=1e-7)
    assert peak < cells.size * 8 / 3


def test_scratch_files_have_no_name(tmp_path):
    with Spool(tmp_path) as spool:
        spool.append(np.eye(3), y=np.arange(3))
        assert next(iter(spool)).columns["y"].tolist() == [0, 1, 2]
        assert not list(tmp_path.iterdir())


def test_large_answers_go_to_a_scratch_file(monkeypatch):
    monkeypatch.setattr(scratch, "_MOST_BYTES_JOINED_IN_MEMORY", 20_000)
    frame = houses().drop("town")
    model = st.PCA().fit(frame)
    scores = model.transform(frame.lazy())
    assert not scores.flags.owndata
    np.testing.assert_allclose(scores, model.transform(frame), atol=1e-12)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_names_the_folder(tmp_path, monkeypatch):
    with open("/dev/full", "r+b", buffering=0) as full:
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda dir: full)
        with pytest.raises(st.InputError, match=f"{tmp_path}: No space.*TMPDIR"):
            Spool(tmp_path).append(np.eye(3))


@pytest.mark.parametrize(
    "model", [st.LinearRegression(), st.LogisticRegression(), st.KMeans(2), st.PCA()], ids=repr
)
def test_more_parts_than_files_that_may_be_open(model):
    resource = pytest.importorskip("resource")
    X = np.random.default_rng(0).normal(size=(600, 3))
    limits, in_use = resource.getrlimit(resource.RLIMIT_NOFILE), psutil.Process().num_fds()
    with Spool() as spool:
        for part in np.split(X, in_parts := 150):
            spool.append(part, y=1.0 * (part[:, 0] > 0))
        resource.setrlimit(resource.RLIMIT_NOFILE, (in_use + in_parts // 2, limits[1]))
        try:
            assert model.fit(spool, "y").n_features_in_ == 3
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_lazy_target_through_a_pipeline_and_a_search():
    frame = houses(300).drop("town")
    X, y = frame.lazy().drop("price"), frame.lazy().select("price")
    expected = st.LinearRegression().fit(X, y).predict(X)
    pipeline = make_pipeline(st.PCA(), st.LinearRegression()).fit(X, y)
    np.testing.assert_allclose(pipeline.predict(X), expected)
    assert list(st.select_features(st.Ridge(), frame.lazy(), "price").features_) == ["area", "age"]
    with pytest.raises(st.InputError, match=r"it is 'price'.*only where X is a lazy frame"):
        st.Ridge().fit(frame, "price")
