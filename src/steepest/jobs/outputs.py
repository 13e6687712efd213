"""The folder that a command writes: its results, its model and its report, whole or not at all."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.model_file import MODEL_NAME, write_model
from steepest.storage.atomic import PathLike, atomic_write, check_destination
from steepest.tables.writer import Rows, write_table

_REPORT, _PAGE = "report.json", "report.html"

Content = Rows | Callable[[Path], object]


@dataclass(frozen=True)
class Folder:
    path: Path
    overwrite: bool
    inputs: tuple[PathLike, ...]

    @classmethod
    def checked(
        cls, out: PathLike | None, overwrite: bool, results: Iterable[str], inputs: Iterable[Any]
    ) -> "Folder | None":
        """Before the work, refuse a folder in which these `results` or a report would harm a file.

        Inputs that are not paths, such as frames, are ignored. Without `out` there is no folder.
        """
        if out is None:
            return None
        paths = tuple(source for source in inputs if isinstance(source, str | os.PathLike))
        folder = cls(Path(out).expanduser(), overwrite, paths)
        folder._check([*results, MODEL_NAME, _REPORT, _PAGE])
        return folder

    def write(
        self, model: Stored, report: dict[str, Any], page: str, results: Mapping[str, Content]
    ) -> None:
        """Write every file before replacing any, so that a full disk leaves an old set as it was.

        A result is a table, its parts, or a function that writes to the path that it is given.
        """
        text = json.dumps(report, indent=2, allow_nan=False) + "\n"
        contents: dict[str, Content] = {
            MODEL_NAME: lambda path: write_model(model, path),
            _REPORT: lambda path: path.write_text(text, encoding="utf-8"),
            _PAGE: lambda path: path.write_text(page, encoding="utf-8", errors="replace"),
            **results,
        }
        self._check(contents)
        with ExitStack() as files:
            for name, content in contents.items():
                path = files.enter_context(atomic_write(self.path / name, overwrite=self.overwrite))
                _write(content, path)

    def _check(self, names: Iterable[str]) -> None:
        for name in names:
            check_destination(self.path / name, overwrite=self.overwrite, inputs=self.inputs)


def _write(content: Content, temporary: Path) -> None:
    try:
        if callable(content):
            content(temporary)
        else:
            write_table(content, temporary, overwrite=True)
    except InputError as error:
        if isinstance(error.__cause__, OSError):  # To be told under the file's real name
            raise error.__cause__ from None
        raise
