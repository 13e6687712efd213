"""A program that turns a `.mat` file on standard input into an `.npz` file on standard output.

SciPy's reader can crash on a damaged file, so it gets a process of its own. The one argument is
the limit on cells.
"""

import io
import math
import sys
import warnings

import numpy as np
from scipy.io import loadmat, whosmat

_NOT_NUMBERS = ("char", "cell", "struct", "object", "function", "opaque", "unknown")


def convert(data: bytes, most_cells: int) -> bytes:
    sizes = {
        variable: math.prod(shape)
        for variable, shape, sort in whosmat(io.BytesIO(data))
        if sort not in _NOT_NUMBERS and len(shape) == 2 and min(shape) > 0
    }
    if sum(sizes.values()) > most_cells:
        sys.exit(f"it has {sum(sizes.values()):,} cells; the limit is {most_cells:,}")
    found = loadmat(io.BytesIO(data), variable_names=list(sizes), spmatrix=False)
    arrays = [found[variable] for variable in sizes]
    dense = [array.toarray() if hasattr(array, "toarray") else array for array in arrays]
    np.savez(result := io.BytesIO(), np.array(list(sizes), str), *dense, allow_pickle=False)
    return result.getvalue()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read(), int(sys.argv[1])))
    except Exception:
        sys.exit("it is damaged")
