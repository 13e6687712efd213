import json
import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from safetensors.numpy import save_file
from scipy import sparse

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.storage import container


@dataclass(frozen=True)
class Point(Stored):
    x: float
    names: tuple[str, ...] = ()

    def norm(self):
        return abs(self.x)

    def _check_state(self):
        if self.x == 13:
            raise InputError("x is unlucky")


ALLOWED = {"Point": Point}.get


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("container") / "model.safetensors"


def round_trip(value, path):
    container.write(path, *container.encode(value, ALLOWED))
    return container.read(path, ALLOWED)


def forge(value, path, old="", new="", change=lambda tensors: None):
    """Read a file that has been altered and given a fresh checksum."""
    description, tensors = container.encode(value, ALLOWED)
    assert old in description
    change(tensors)
    container.write(path, description.replace(old, new), tensors)
    return container.read(path, ALLOWED)


atoms = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())


@given(
    st.recursive(
        atoms,
        lambda inner: (
            st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(atoms, inner, max_size=3)
        ),
    ).filter(lambda value: repr(value).count("nan:") < 2)
)
def test_plain_values_come_back_with_their_types(path, value):
    assert repr(round_trip(value, path)) == repr(value)


@given(
    hnp.arrays(
        hnp.scalar_dtypes() | hnp.unicode_string_dtypes() | hnp.byte_string_dtypes(),
        hnp.array_shapes(min_dims=0, min_side=0),
    ),
    st.sampled_from([np.copy, np.transpose, np.flip]),
)
def test_arrays_of_any_type_and_layout_come_back(path, array, arrange):
    array = np.asarray(arrange(array))
    back = round_trip(array, path)
    assert back.shape == array.shape
    assert back.dtype == array.dtype.newbyteorder("<")
    assert back.tobytes() == array.astype(back.dtype).tobytes()
    assert back.flags.writeable


@pytest.mark.parametrize(
    "value",
    [
        np.array([["a", "é\ud800"]], object),
        np.array([None, 1, "a", (2, 3), math.inf], object),
        np.array([], object),
        np.float32(0.1),
        np.float64("nan"),
        np.str_(""),
        np.bool_(True),
        np.datetime64("2024-02-29"),
        {"type": "object", (1, 2): Point(1.5, ("a",))},
    ],
    ids=ascii,
)
def test_other_values_come_back(path, value):
    assert repr(round_trip(value, path)) == repr(value)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_matrices_come_back(path, kind):
    dense = np.triu(np.arange(12.0).reshape(3, 4))
    np.testing.assert_array_equal(round_trip(kind(dense), path).toarray(), dense)


@pytest.mark.parametrize(
    "make",
    [
        np.random.RandomState,
        np.random.default_rng,
        lambda s: np.random.Generator(np.random.Philox(s)),
    ],
)
def test_a_random_generator_carries_on_where_it_was(path, make):
    generator = make(1)
    generator.normal()
    assert round_trip(generator, path).normal(size=3).tolist() == generator.normal(size=3).tolist()


def test_what_cannot_be_saved_is_named():
    with pytest.raises(InputError, match=r"Point\.names\[0\].*function"):
        container.encode(Point(1, (lambda: 0,)), ALLOWED)
    loop = []
    loop.append(loop)
    with pytest.raises(InputError, match="contains itself"):
        container.encode(loop, ALLOWED)


def test_no_flipped_bit_or_cut_changes_the_value(path):
    value = [Point(1.5), np.arange(3.0), np.array(["ab"])]
    round_trip(value, path)
    whole = path.read_bytes()
    for position in range(len(whole)):
        flipped = bytearray(whole)
        flipped[position] ^= 1 << position % 8
        for damaged in (flipped, whole[:position]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"damaged|newer"):
                container.read(path, ALLOWED)


def test_foreign_and_newer_files_are_named_as_such(path, monkeypatch):
    path.write_bytes(pickle.dumps([1, 2]))
    with pytest.raises(InputError, match="not a Steepest model"):
        container.read(path, ALLOWED)
    save_file({"weights": np.ones(2)}, path)
    with pytest.raises(InputError, match="not a Steepest model"):
        container.read(path, ALLOWED)
    with monkeypatch.context() as later:
        later.setattr(container, "FORMAT_VERSION", 2)
        round_trip(1, path)
    with pytest.raises(InputError, match="newer Steepest"):
        container.read(path, ALLOWED)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"Point"', '"Popen"', "no model called 'Popen'"),
        ('"names"', '"norm"', "replace Point.norm"),
        ('"names"', '"__class__"', "replace Point.__class__"),
        ('"x"', '"z"', "Point.x is missing"),
        ("1.5", '"text"', "Point.x has the wrong type"),
        ('["a"]', "[7]", "Point.names has the wrong type"),
        ("1.5", "13", "x is unlucky"),
        ("1.5", "[" * 5000 + "]" * 5000, "do not fit"),
    ],
    ids=range(8),
)
def test_a_forged_object_is_refused(path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        forge(Point(1.5, ("a",)), path, old, new)


def test_a_field_added_later_takes_its_default(path):
    names = json.dumps({"type": "tuple", "items": []}, separators=(",", ":"))
    assert vars(forge(Point(1.5), path, f',"names":{names}', "")) == {"x": 1.5, "names": ()}


def test_forged_sizes_and_positions_are_refused(path):
    def misplace(tensors):
        list(tensors.values())[1][0] = 99

    with pytest.raises(InputError, match="damaged"):
        forge(sparse.eye_array(3, format="csr"), path, change=misplace)
    with pytest.raises(InputError, match="random generator"):
        forge(np.random.RandomState(0), path, ",624]", ",999999]")
    for dtype in ("<U500000000", "O"):
        with pytest.raises(InputError, match="damaged"):
            forge(np.array(["ab"]), path, "<U2", dtype)
