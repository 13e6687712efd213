"""The same table in each kind of source, cut unevenly and with empty parts."""

import importlib.util
import itertools
import shutil

import array_api_strict as xp
import dask.array as da
import numpy as np
import scipy.sparse

from steepest.core.arrays import to_host
from steepest.core.engine.spool import Spool, Stream

# Its arrays refuse to meet NumPy's, as those on a GPU do
DEVICE = xp.Device("device1")


def edges_for(count):
    return [round(share * count) for share in (0, 0, 0.002, 0.31, 0.31, 0.4, 1, 1)]


def pieces(X, columns):
    for start, stop in itertools.pairwise(edges_for(X.shape[0])):
        yield X[start:stop], {name: values[start:stop] for name, values in columns.items()}


def in_spool(X, columns, folder):
    spool = Spool(folder)
    for matrix, own in pieces(X, columns):
        spool.append(matrix, **own)
    return spool, {name: name for name in columns}


def in_stream(X, columns, folder):
    return Stream(lambda: pieces(X, columns), X.shape[0]), {name: name for name in columns}


def in_parquet(X, columns, folder):
    import polars as pl

    for number, (matrix, own) in enumerate(pieces(X, columns)):
        features = {f"x{j}": matrix[:, j] for j in range(X.shape[1])}
        own = {name: v.astype(str) if v.dtype == object else v for name, v in own.items()}
        pl.DataFrame(features | own).write_parquet(folder / f"{number}.parquet")
    frame = pl.scan_parquet(folder / "*.parquet")
    lazy = {name: frame.select(name) for name, values in columns.items() if values.ndim == 1}
    return frame.drop(*columns), columns | lazy


def in_dask(X, columns, folder):
    sizes = tuple(np.diff(edges_for(X.shape[0])).tolist())
    width = -1 if scipy.sparse.issparse(X) else 3
    # The columns are cut otherwise than X
    return da.from_array(X, (sizes, width), asarray=False), {
        name: da.from_array(values, 700) for name, values in columns.items()
    }


def moved_by(move, X, columns):
    numeric = {name: move(values) for name, values in columns.items() if values.dtype.kind in "if"}
    return move(X), columns | numeric


def on_device(X, columns, folder):
    return moved_by(lambda values: xp.asarray(values, device=DEVICE), X, columns)


def in_torch(X, columns, folder):
    import torch

    return moved_by(lambda values: torch.tensor(values, device="cuda"), X, columns)


def in_cupy(X, columns, folder):
    import cupy

    return moved_by(cupy.asarray, X, columns)


def in_memory(values):
    return np.asarray(to_host(values))


HOMES = {
    "spool": in_spool,
    "stream": in_stream,
    "parquet": in_parquet,
    "dask": in_dask,
    "device": on_device,
}
# These join in on a machine that has a GPU and the library
for library, home in (("torch", in_torch), ("cupy", in_cupy)):
    if shutil.which("nvidia-smi") and importlib.util.find_spec(library):
        HOMES[library] = home
DEVICES = [name for name in ("device", "torch", "cupy") if name in HOMES]
