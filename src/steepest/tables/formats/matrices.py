"""Octave and MATLAB `.mat` files: a matrix such as `X`, with the vector `y` that belongs to it."""

import io
import math

import polars as pl

from steepest.errors import InputError
from steepest.tables.limits import MOST_SHEET_CELLS, check_shape
from steepest.tables.names import listed, require_name
from steepest.tables.table import Source

_NOT_NUMBERS = ("char", "cell", "struct", "object", "function", "opaque", "unknown")


def read_matrices(name: str, data: bytes, wanted: str | None) -> Source:
    """`X` gives `column_1`, ... and `y` or `ytest` gives `y`, so all parts have the same names."""
    from scipy.io import loadmat, whosmat

    if data[124:128] in (b"\x00\x02IM", b"\x02\x00MI"):
        raise InputError(f"{name} is in MATLAB's format 7.3. Save it again with -v7.")
    shapes = {
        variable: shape
        for variable, shape, sort in whosmat(io.BytesIO(data))
        if sort not in _NOT_NUMBERS and len(shape) == 2 and math.prod(shape)
    }
    if not shapes:
        raise InputError(f"{name} holds no matrix of numbers.")
    if wanted:
        main = require_name(wanted, shapes, name, "matrix")
    else:
        main = max(shapes, key=lambda v: (v == "X", v[0] in "Xx", math.prod(shapes[v])))

    def is_vector(variable: str, length: int) -> bool:
        return shapes[variable] in ((length, 1), (1, length))

    rows = max(shapes[main]) if 1 in shapes[main] else shapes[main][0]
    vectors = [variable for variable in shapes if variable != main and is_vector(variable, rows)]
    named = {variable: variable for variable in vectors}
    if main[0] in "Xx":  # yval belongs to Xval, even where X is as long
        taken = {v[1:] for v in shapes if v[0] in "Xx" and v != main}
        named = {v: "y" if v.lower() == f"y{main[1:].lower()}" else v for v in vectors}
        named = {v: column for v, column in named.items() if v[1:] not in taken}
    check_shape(name, rows, math.prod(shapes[main]) // rows + len(named), MOST_SHEET_CELLS)

    arrays = loadmat(io.BytesIO(data), variable_names=[main, *named], spmatrix=False)
    columns = {}
    for variable in (main, *named):
        array = arrays[variable]
        array = (array.toarray() if hasattr(array, "toarray") else array).reshape(rows, -1)
        if array.dtype.kind == "c":
            raise InputError(f"{name}: {variable} holds complex numbers.")
        array = array.astype(array.dtype.newbyteorder("="), order="F")
        if variable == main and (main[0] in "Xx" or array.shape[1] > 1):
            columns |= {f"column_{place}": cells for place, cells in enumerate(array.T, 1)}
        else:
            columns[named.get(variable, variable)] = array[:, 0]
    note = f"Read {listed([main, *named])}."
    if others := [variable for variable in shapes if variable != main and variable not in named]:
        note += f" It also holds {listed(others)}; choose a matrix with --sheet."
    return Source.of(pl.DataFrame(columns), note)
