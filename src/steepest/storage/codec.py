"""Python values as JSON plus a set of arrays, and back. No code runs on the way back.

None, booleans, whole numbers, finite floats, strings and lists are themselves in the JSON. Any
other value is an object whose "type" says how to rebuild it.
"""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.storage.objects import attributes_of, rebuild

Tensors = dict[str, np.ndarray]
FindClass = Callable[[str], type[Stored] | None]

_SPARSE = {
    cls.__name__: cls
    for cls in (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix)
}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_RAW_KINDS = "bcmMSU"  # Stored as their bytes


def pack(value: object, where: str, tensors: Tensors, find_class: FindClass) -> Any:
    """Return the JSON form of `value`, and add its arrays to `tensors`. `where` is its name."""

    def part(inner: object, step: str = "") -> Any:
        return pack(inner, where + step, tensors, find_class)

    def parts(items: Any) -> list[Any]:
        return [part(item, f"[{index}]") for index, item in enumerate(items)]

    def tensor(array: np.ndarray) -> str:
        name = f"{len(tensors)}:{where[-80:]!a}"
        tensors[name] = array
        return name

    if isinstance(value, np.generic):
        return {"type": "scalar", "array": part(np.asarray(value))}
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": repr(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return parts(value)
    if type(value) is tuple:
        return {"type": "tuple", "items": parts(value)}
    if type(value) is dict:
        return {"type": "dict", "keys": parts(value), "values": parts(value.values())}
    if isinstance(value, np.ndarray) and not np.ma.isMaskedArray(value):
        array = np.asarray(value)
        shape = list(array.shape)
        if array.dtype.kind in "OT":
            items = array.ravel().tolist()
            if set(map(type, items)) == {str}:  # Many strings would outgrow the header
                text = np.frombuffer(json.dumps(items).encode(), np.uint8)
                return {"type": "strings", "shape": shape, "tensor": tensor(text)}
            return {"type": "objects", "shape": shape, "items": parts(items)}
        # The layout is kept, since it decides the order of sums and so the last digit.
        transposed = array.flags.f_contiguous and not array.flags.c_contiguous
        dtype = array.dtype.newbyteorder("<")
        array = np.asarray(array.T if transposed else array, dtype, order="C")
        node: dict[str, Any] = {"type": "array", "transposed": transposed}
        if dtype.kind in "iuf" and dtype.itemsize <= 8:
            return node | {"tensor": tensor(array)}
        if dtype.kind in _RAW_KINDS:
            raw = tensor(array.reshape(-1).view(np.uint8))
            return node | {"tensor": raw, "dtype": dtype.str, "shape": list(array.shape)}
    if sparse.issparse(value):
        matrix: Any = value
        matrix = matrix if type(matrix).__name__ in _SPARSE else matrix.tocsr()
        return {
            "type": "sparse",
            "class": type(matrix).__name__,
            "shape": [int(size) for size in matrix.shape],
            "arrays": parts((matrix.data, matrix.indices, matrix.indptr)),
        }
    if isinstance(value, np.random.RandomState):
        return {"type": "RandomState", "state": part(value.get_state(legacy=False))}
    if isinstance(value, np.random.Generator):
        return {"type": "Generator", "state": part(value.bit_generator.state)}
    name = type(value).__name__
    if isinstance(value, Stored) and find_class(name) is type(value):
        state = {key: part(item, f".{key}") for key, item in attributes_of(value).items()}
        return {"type": "object", "class": name, "attributes": state}
    raise InputError(
        f"Cannot save {where}: a model file holds numbers, text, arrays and Steepest's own "
        f"models, and this is of type {name}."
    )


def unpack(node: Any, tensors: Tensors, find_class: FindClass) -> Any:
    """Undo `pack`. Each tensor is used once, so memory stays in proportion to the file."""

    def part(inner: Any) -> Any:
        return unpack(inner, tensors, find_class)

    if isinstance(node, list):
        return [part(item) for item in node]
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "scalar":
            return part(node["array"]).reshape(())[()]
        case "float":
            return float(node["value"])
        case "tuple":
            return tuple(part(node["items"]))
        case "dict":
            return dict(zip(part(node["keys"]), part(node["values"]), strict=True))
        case "strings":
            items = json.loads(tensors.pop(node["tensor"]).tobytes())
            if set(map(type, items)) != {str}:
                raise InputError("an array of text holds something else")
            return np.fromiter(items, object).reshape(node["shape"])
        case "objects":
            return np.fromiter(part(node["items"]), object).reshape(node["shape"])
        case "array":
            array = tensors.pop(node["tensor"])
            if "dtype" in node:
                array = _from_bytes(array, np.dtype(str(node["dtype"]))).reshape(node["shape"])
            return array.T if node["transposed"] else array
        case "sparse":
            return _sparse(_SPARSE[node["class"]], node["shape"], *part(node["arrays"]))
        case "RandomState":
            state = part(node["state"])
            legacy = np.random.RandomState(_bit_generator(state))
            legacy.set_state(state)
            return legacy
        case "Generator":
            return np.random.Generator(_bit_generator(part(node["state"])))
        case "object":
            cls = find_class(node["class"])  # First, since this imports the classes inside it
            if cls is None:
                raise InputError(f"this release has no model called {node['class']!r}")
            return rebuild(cls, {key: part(item) for key, item in node["attributes"].items()})
    raise InputError(f"it holds a value of the unknown type {node['type']!r}")


def _from_bytes(raw: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind not in _RAW_KINDS or dtype.byteorder == ">":
        raise InputError(f"it holds an array of type {dtype}")
    if dtype.kind == "U" and raw.view("<u4").max(initial=0) > 0x10FFFF:
        raise InputError("it holds text that is not Unicode")
    return raw != 0 if dtype.kind == "b" else raw.view(dtype)


def _sparse(cls: Any, shape: list[int], data: Any, indices: Any, indptr: Any) -> Any:
    if indices.dtype.kind != "i" or indptr.dtype.kind != "i" or (indptr[1:] < indptr[:-1]).any():
        raise InputError("a sparse matrix has invalid indices")
    matrix = cls((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)
    return matrix


def _bit_generator(state: dict[str, Any]) -> np.random.BitGenerator:
    # NumPy reads its buffers at these positions without checking them.
    in_bounds = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    if state["bit_generator"] not in _BIT_GENERATORS or not in_bounds:
        raise InputError("a random generator has an invalid state")
    generator = getattr(np.random, state["bit_generator"])()
    generator.state = state
    return generator
