import errno
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import steepest
from steepest.core.engine import compiled
from steepest.core.engine.intrinsics import aligned

PACKAGE = Path(steepest.__file__).parent
SOURCES = {
    "__init__": "",
    "constants": "STEP = 1\n",
    "callee": """
from steepest.constants import STEP
from steepest.core.engine.compiled import kernel

@kernel
def step():
    return STEP
""",
    "caller": """
from steepest import (
    callee as other,
)
from steepest.core.engine.compiled import kernel

@kernel
def answer():
    return other.step()
""",
}


def test_a_cached_kernel_is_reused_until_anything_that_it_takes_in_changes(tmp_path):
    package = tmp_path / "steepest"
    (package / "core" / "engine").mkdir(parents=True)
    shutil.copy(compiled.__file__, package / "core" / "engine")
    for name, text in SOURCES.items():
        (package / f"{name}.py").write_text(text)

    def answer_and_cache_hits():
        code = "from steepest.caller import answer; print(answer(), len(answer.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path).split()

    assert answer_and_cache_hits() == [b"1", b"0"]
    assert answer_and_cache_hits() == [b"1", b"1"]
    (package / "constants.py").write_text("STEP = 2\n")
    assert answer_and_cache_hits() == [b"2", b"0"]


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """Each call gives the same kernel, as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make():
        def doubled(value):
            return value + value

        return compiled.kernel(doubled)

    return make


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("bytes_left", [0, 40])
def test_a_cache_that_was_cut_short_is_made_again(new_kernel, tmp_path, files, bytes_left):
    new_kernel()(1.5)
    (file,) = tmp_path.rglob(files)
    os.truncate(file, bytes_left)
    assert new_kernel()(1.5) == 3
    mended = new_kernel()
    assert mended(1.5) == 3 and mended.stats.cache_hits


def test_code_cached_for_other_types_is_not_run(new_kernel, tmp_path):
    new_kernel()(1), new_kernel()(1.25)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)
    assert new_kernel()(1.25) == 2.5


def test_a_full_disk_does_not_stop_a_kernel(new_kernel, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    doubled = new_kernel()
    monkeypatch.setattr(os, "replace", refuse)
    assert doubled(1.5) == 3


def test_files_of_kernels_import_only_in_the_form_that_the_fingerprint_follows():
    files = [file for file in PACKAGE.rglob("*.py") if "@kernel" in file.read_text("utf-8")]
    assert len(files) > 10
    for file in set(files).union(*map(compiled._imported_by, files)):
        hidden = re.search(r"^(import steepest|from \.)", file.read_text("utf-8"), re.MULTILINE)
        assert hidden is None, file


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
def test_an_aligned_vector_starts_on_a_cache_line(dtype):
    for size in range(1, 40):
        vector = aligned(size, dtype)
        assert vector.ctypes.data % 64 == 0
        np.testing.assert_array_equal(vector, np.zeros(size, dtype), strict=True)
