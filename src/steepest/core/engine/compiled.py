"""The one way that loops are compiled: lazily, cached on disk, and free of the GIL."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # These flags let sums be vectorised. The others of `fastmath=True` would delete NaN.
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from steepest\.?([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial loop. It may use kernels, intrinsics and constants of other files."""
    # Numba names its cache files after the function, and watches only the function's own file
    function.__qualname__ += "_" + _fingerprint(Path(inspect.getfile(function)))
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written
        return numba.njit(**_OPTIONS)(function)


@functools.cache
def _fingerprint(file: Path) -> str:
    """A digest of all that a file's kernels can take in: callees, intrinsics and constants."""
    files = [file]
    for known in files:
        files.extend(sorted(_imported_by(known).difference(files)))
    return hashlib.sha256(b"".join(map(_source, files))).hexdigest()[:12]


@functools.cache
def _imported_by(file: Path) -> set[Path]:
    """The package's modules that a file imports, or imports from."""
    paths = set()
    for module, names in _IMPORT.findall(_source(file)):
        place = _PACKAGE.joinpath(*module.decode().split("."))
        paths.update([place, *(place / name for name in re.findall(r"\w+", names.decode()))])
    return {path for place in paths if (path := place.with_suffix(".py")).is_file()}


_source = functools.cache(Path.read_bytes)
