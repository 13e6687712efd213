import errno
import os
import stat

import pytest

from steepest.errors import InputError
from steepest.storage.atomic import atomic_write, check_destination


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


def test_a_new_file_appears_only_at_the_end(tmp_path):
    path = tmp_path / "new" / "out.csv"
    with atomic_write(path, overwrite=False) as temporary:
        temporary.write_text("new")
        assert temporary.suffix == ".csv"
        assert not path.exists()
    assert path.read_text() == "new"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("fault", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_a_fault_leaves_the_old_file_and_no_litter(old, fault, seen):
    with pytest.raises(seen), atomic_write(old, overwrite=True) as temporary:
        temporary.write_text("half")
        raise fault
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.raises(InputError, match="--overwrite"), atomic_write(path, overwrite=False):
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_a_private_file_stays_private(old):
    old.chmod(0o600)
    with atomic_write(old, overwrite=True) as temporary:
        temporary.write_text("new")
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


def test_a_drive_that_refuses_modes_is_written(old, monkeypatch):
    def refuse(*arguments, **keywords):
        raise OSError(errno.EPERM, "Operation not permitted")

    old.chmod(0o600)
    monkeypatch.setattr(os, "chmod", refuse)
    for path in (old, old.with_name("new.csv")):
        with atomic_write(path, overwrite=True) as temporary:
            temporary.write_text("new")
        assert path.read_text() == "new"
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_recognised_through_a_link(old, link):
    link(old, old.with_name("other.csv"))
    with pytest.raises(InputError, match="is an input"):
        check_destination(old.with_name("other.csv"), overwrite=True, inputs=[old])


def test_a_part_of_an_input_folder_is_an_input(old):
    with pytest.raises(InputError, match="is an input"):
        check_destination(old, overwrite=True, inputs=[old.parent])


def test_a_path_that_cannot_be_a_file_is_refused_early(old):
    with pytest.raises(InputError, match="not a folder"):
        check_destination(old / "inside", overwrite=True)
    with pytest.raises(InputError, match="not a file"):
        check_destination(old.parent, overwrite=True)
