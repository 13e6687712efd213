"""Octave and MATLAB `.mat` files: a matrix such as `X`, with the vector `y` that belongs to it."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from steepest.errors import InputError
from steepest.tables.limits import MOST_SHEET_CELLS, check_shape
from steepest.tables.names import listed, require_name
from steepest.tables.table import Source


def read_matrices(name: str, data: bytes, wanted: str | None) -> Source:
    """`X` gives `column_1`, ... and `y` or `ytest` gives `y`, so all parts have the same names."""
    arrays = _load(name, data)
    if wanted:
        main = require_name(wanted, arrays, name, "matrix")
    else:
        main = max(arrays, key=lambda v: (v == "X", v.startswith(("X", "x")), arrays[v].size))
    matrix = arrays[main].T if len(arrays[main]) == 1 else arrays[main]
    check_shape(name, *matrix.shape)

    is_x = main.startswith(("X", "x"))
    # yval belongs to Xval, even where X is as long.
    other_parts = {
        v[1:] for v in arrays if v.startswith(("X", "x")) and v != main and f"y{v[1:]}" in arrays
    }
    vectors = [
        variable
        for variable, array in arrays.items()
        if array.shape in ((len(matrix), 1), (1, len(matrix)))
        and variable != main
        and variable[1:] not in other_parts
    ]
    if is_x or matrix.shape[1] > 1:
        columns = {f"column_{place}": cells for place, cells in enumerate(matrix.T, 1)}
    else:
        columns = {main: matrix[:, 0]}
    for variable in vectors:
        is_its_y = is_x and variable.lower() == f"y{main[1:].lower()}"
        columns["y" if is_its_y else variable] = arrays[variable].ravel()

    note = f"Read {listed([main, *vectors])}."
    if others := [variable for variable in arrays if variable != main and variable not in vectors]:
        note += f" It also holds {listed(others)}; choose a matrix with --sheet."
    return Source.of(pl.DataFrame(columns), note)


def _load(name: str, data: bytes) -> dict[str, np.ndarray]:
    if data[124:128] in (b"\x00\x02IM", b"\x02\x00MI"):
        raise InputError(f"{name} is in MATLAB's format 7.3. Save it again with -v7.")
    program = Path(__file__).with_name("mat_to_npz.py")
    command = [sys.executable, "-P", str(program), str(MOST_SHEET_CELLS)]
    result = subprocess.run(command, input=data, capture_output=True)
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"Cannot read {name}: {reason or 'it is damaged'}.")
    variables, *arrays = np.load(io.BytesIO(result.stdout)).values()
    real = {
        str(variable): array.astype(array.dtype.newbyteorder("="), order="F", copy=False)
        for variable, array in zip(variables, arrays, strict=True)
        if array.dtype.kind in "biuf"
    }
    if not real:
        raise InputError(f"{name} holds no matrix of real numbers.")
    return real
