"""The one way that loops are compiled: lazily, cached on disk, and free of the GIL."""

import functools
import hashlib
import inspect
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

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
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder can be written
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """That of `cache=True`, except that a fault in it costs a compilation and nothing else."""

    def load_overload(self, types: Any, context: Any) -> Any:
        try:
            found = super().load_overload(types, context)
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that save at once can each put code for their own types in the same file
        return found if found and found.signature.args == tuple(types) else None

    def save_overload(self, types: Any, result: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(types, result)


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
