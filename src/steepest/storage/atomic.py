"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from steepest.errors import InputError

PathLike = str | os.PathLike[str]


def check_destination(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Raise `InputError` if writing `path` would destroy something. Call it before long work."""
    path = Path(path)
    if not os.path.exists(path):
        folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: {folder} is a file, not a folder.")
        if not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write {path}: there is no permission to write in {folder}.")
        return
    sources = [file for source in map(Path, inputs) for file in (source, *source.rglob("*"))]
    if any(os.path.exists(source) and path.samefile(source) for source in sources):
        raise InputError(f"{path} is an input, which is never overwritten. Choose another name.")
    if not path.is_file():
        raise InputError(f"{path} exists and is not a file. Choose another name.")
    if not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or add --overwrite.")


@contextmanager
def atomic_write(path: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path with the same extension, and move it to `path` if all goes well."""
    check_destination(path, overwrite=overwrite)
    final = Path(os.path.realpath(path))  # Write through a link, as open() would
    temporary = final.with_name(f".steepest-{secrets.token_hex(6)}{Path(path).suffix}")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        # What replaces a private file is private from the start
        temporary.touch(final.stat().st_mode | 0o600 if final.exists() else 0o666, exist_ok=False)
        mode = (final if final.exists() else temporary).stat().st_mode
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # FAT and some network drives have no modes to set
            temporary.chmod(mode)
        check_destination(path, overwrite=overwrite)
        os.replace(temporary, final)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
