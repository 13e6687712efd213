"""The model file itself: safetensors, with JSON, a version and a checksum in its metadata."""

import functools
import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from steepest import __version__
from steepest.errors import InputError, MissingExtraError
from steepest.storage.codec import FindClass, Tensors, pack, unpack

FORMAT_VERSION = 1

# What Python, NumPy and SciPy raise when they are handed values of the wrong type or size.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def encode(value: object, find_class: FindClass) -> tuple[str, Tensors]:
    """Return what `write` needs, or raise `InputError` if `value` cannot be saved."""
    tensors: Tensors = {}
    name = type(value).__name__
    try:
        return json.dumps(pack(value, name, tensors, find_class), separators=(",", ":")), tensors
    except RecursionError:
        raise InputError(f"Cannot save {name}: it contains itself.") from None


def write(path: Path, description: str, tensors: Tensors) -> None:
    metadata = {
        "format": "steepest",
        "format_version": str(FORMAT_VERSION),
        "written_by": __version__,
        "model": description,
    }
    try:
        save_file(tensors, path, metadata | {"checksum": _checksum(metadata, tensors)})
    except SafetensorError as error:
        raise OSError(str(error)) from error


def read(path: Path, find_class: FindClass) -> Any:
    try:
        # Not mapped into memory, where a file cut short meanwhile would crash the process.
        with safe_open(path, framework="np", backend="pread") as file:
            metadata = dict(file.metadata() or {})
            _check_format(path, metadata)
            tensors = file.get_tensors()
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (SafetensorError, *_MALFORMED) as error:
        raise InputError(f"{path} is not a Steepest model file, or it is damaged.") from error
    try:
        if metadata.pop("checksum", None) != _checksum(metadata, tensors):
            raise InputError("its checksum does not match its contents")
        return unpack(json.loads(metadata["model"]), tensors, find_class)
    except MissingExtraError:
        raise
    except _MALFORMED as error:
        cause = error if isinstance(error, InputError) else "its parts do not fit together"
        raise InputError(f"The model file {path} is damaged: {str(cause).rstrip('.')}.") from error


def is_replaceable(path: Path) -> bool:
    """Whether a file is empty or starts as safetensors does, with a length and then JSON."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(9)
        return not start or start[4:] == b"\0\0\0\0{"
    return False


def _check_format(path: Path, metadata: dict[str, str]) -> None:
    if metadata.get("format") != "steepest":
        raise InputError(f"{path} is not a Steepest model file, or it is damaged.")
    version = int(metadata["format_version"])
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by a newer Steepest (format version {version}; this release reads "
            f"up to {FORMAT_VERSION}). Upgrade Steepest to open it."
        )


@functools.cache  # NumPy spells it out in Python each time
def _name_of(dtype: np.dtype) -> str:
    return dtype.name


def _checksum(metadata: dict[str, str], tensors: Tensors) -> str:
    """CRC-32 of the metadata and of each array's name, type, shape and bytes."""
    names = sorted(tensors)
    layout = [(name, _name_of(tensors[name].dtype), tensors[name].shape) for name in names]
    total = zlib.crc32(json.dumps([metadata, layout], sort_keys=True).encode())
    for name in names:
        total = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"
