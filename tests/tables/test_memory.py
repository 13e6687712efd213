"""The limit that --memory sets."""

import os

import polars as pl
import pytest

from steepest.errors import InputError
from steepest.tables.memory import Memory
from steepest.tables.stream import TableStream, open_table


@pytest.mark.parametrize(
    ("size", "limit"),
    [("1GB", 10**9), ("768MiB", 3 * 2**28), ("1.5 g", 15 * 10**8), (2e9, 2 * 10**9)],
)
def test_sizes(size, limit):
    assert Memory.of(size).limit == limit


@pytest.mark.parametrize("size", ["lots", "-1GB", "", "1GB2", float("nan"), True, "699MB", 4])
def test_sizes_that_cannot_work(size):
    with pytest.raises(InputError, match="--memory"):
        Memory.of(size)


def test_a_limit_that_a_wide_table_would_pass_is_refused():
    wide = pl.DataFrame({f"x{place}": [0.5, 1.5] for place in range(101)})
    assert open_table(wide, memory="700MB").n_rows == 2
    with pytest.raises(InputError, match=r"100 columns, the least that works is 1 GB"):
        open_table(wide, memory="700MB", copies=1e9)
    assert isinstance(open_table(wide, memory="1GB", copies=1e9), TableStream)


def test_a_container_limit_counts(tmp_path, monkeypatch):
    if not os.path.exists("/proc/self/cgroup"):
        pytest.skip("Only Linux has control groups")
    (tmp_path / "memory").mkdir()
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (tmp_path / name).write_text("1000000000\n")
    monkeypatch.setattr("steepest.tables.memory._CGROUPS", tmp_path)
    assert Memory.of(None).limit == 8 * 10**8
