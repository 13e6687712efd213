"""The largest tables that are read. Each limit is far above real use."""

from steepest.errors import InputError

MOST_COLUMNS = 100_000
MOST_CELLS = 2_000_000_000  # In memory. A table that is read in parts may have any number of rows
MOST_SHEET_CELLS = 200_000_000  # A sheet is held as a full rectangle, empty cells included
MOST_CELL_BYTES = 10_000_000
MOST_LINE_BYTES = 50_000_000  # In a file that is read in parts
MOST_UNPACKED_BYTES = 16_000_000_000
MOST_PACKING_RATIO = 500  # Tables pack about 5 to 1, and sparse ones 100 to 1
ALWAYS_UNPACKED_BYTES = 100_000_000


def check_shape(name: str, rows: int, columns: int, most_cells: int = MOST_CELLS) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
    if rows * columns > most_cells:
        raise InputError(
            f"{name} has {rows:,} rows of {columns:,} columns; the limit is {most_cells:,} cells."
        )


def check_unpacked(name: str, packed: int, unpacked: int, *, held: bool = True) -> None:
    limit = max(ALWAYS_UNPACKED_BYTES, MOST_PACKING_RATIO * packed)
    limit = min(MOST_UNPACKED_BYTES, limit) if held else limit
    if unpacked > limit:
        raise InputError(
            f"{name} unpacks to more than {limit // 10**6:,} MB, the limit for a file of its size."
        )
