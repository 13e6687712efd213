"""How `train` shares the memory between a table's rows and the models that are fitted on them."""

from contextlib import suppress
from typing import Any

from steepest.errors import InputError
from steepest.jobs.target import MAX_CLASSES
from steepest.tables.memory import Memory, row_bytes
from steepest.tables.stream import TableStream, open_table
from steepest.tables.table import ReadOptions, Table

_COPIES = 8  # Of a table, as read, as features, and as the matrices of a fold
_OVERHEAD = 400  # Bytes a row: its folds, its target, and what is predicted for it
_FOR_A_CLASS = 120  # Bytes a row
_FOR_A_LETTER = 12  # Bytes, while a text is cut into words
_LEAST_ROOM = 50e6
_SHARE_FOR_MODELS = 0.75  # Allocators keep some of what is freed


def open_to_train(
    source: Any, options: ReadOptions, memory: Memory, target: str, drop: tuple[str, ...], seed: int
) -> Table | TableStream:
    """How much a row needs is known only once its target and its texts have been seen."""

    def opened(copies: float) -> Table | TableStream:
        reading: dict[str, Any] = {"skip": drop, "verbatim": False, "seed": seed}
        return open_table(source, options, memory, copies=copies, **reading)

    table = opened(_COPIES)
    if isinstance(table, Table) and table.frame.height > 2 * most_rows(table, target, memory):
        copies = _COPIES + _overhead(table, target) / row_bytes(table.frame)
        del table
        return opened(copies)
    return table


def most_rows(table: Table, target: str, memory: Memory) -> int:
    """How many rows like these can be trained on at once."""
    needed = _COPIES * row_bytes(table.frame) + _overhead(table, target)
    return int(max(memory.spare, _LEAST_ROOM) / needed)


def room_beside(memory: Memory, *tables: Table) -> float:
    """The bytes that are left for models."""
    frames = {id(table.frame): table.frame for table in tables}.values()
    held = sum(2 * frame.height * row_bytes(frame) for frame in frames)
    return max(_LEAST_ROOM, _SHARE_FOR_MODELS * (memory.spare - held))


def _overhead(table: Table, target: str) -> float:
    classes = 0
    with suppress(InputError):  # A wrong name is told later, in its turn
        classes = table.frame[table.column(target).name].head(100_000).n_unique()
    texts = [table.frame[column.name] for column in table.columns if column.kind == "text"]
    letters = sum(cells.str.len_bytes().sum() for cells in texts) / table.frame.height
    return _OVERHEAD + _FOR_A_CLASS * classes * (classes <= MAX_CLASSES) + _FOR_A_LETTER * letters
