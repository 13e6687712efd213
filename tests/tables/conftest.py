import pytest

from steepest.tables.reader import load_table
from steepest.tables.table import ReadOptions


@pytest.fixture
def load(tmp_path):
    """Save text or bytes as a file, and load it."""

    def load_content(content, name="data.csv", *, expect=None, optional=(), skip=(), **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(path, ReadOptions(**options), expect=expect, optional=optional, skip=skip)

    return load_content


@pytest.fixture
def read_column(load):
    """Read cells as one column of a small file, and give its kind and its values."""

    def read(cells, name="value", separator=";", **options):
        rows = [f'{"ab"[row % 2]}{separator}"{cell}"{separator}z' for row, cell in enumerate(cells)]
        header = separator.join(["group", name, "last"])
        table = load("\n".join([header, *rows]), **options)
        return table.column(name).kind, table.frame[name].to_list()

    return read
