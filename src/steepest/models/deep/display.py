"""How a long fit shows its progress."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class Display:
    """A bar that clears itself, a line for each epoch, or nothing."""

    def __init__(self, name: str, *, lines: bool, bar: Any = None) -> None:
        self._name, self._lines, self._bar, self._figures = name, lines, bar, ""
        self._task = bar and bar.add_task(f"{name}: compiling", total=None)

    def track(self, epoch: int, batches: Sequence[T]) -> Iterable[T]:
        for done, batch in enumerate(batches, 1):
            yield batch
            if self._bar:
                words = f"{self._name}: epoch {epoch}{self._figures}"
                self._bar.update(self._task, description=words, completed=done, total=len(batches))

    def finish(self, epoch: int, loss: float, held_out: float | None) -> None:
        self._figures = f", loss {loss:.4f}"
        if held_out is not None:
            self._figures += f", held-out loss {held_out:.4f}"
        if self._lines:
            print(f"{self._name}: epoch {epoch}{self._figures}", file=sys.stderr, flush=True)


@contextmanager
def display(name: str, verbose: bool | int | str) -> Iterator[Display]:
    """With "auto", the bar is shown to someone at a terminal."""
    if verbose != "auto" or not (sys.stderr and sys.stderr.isatty()):
        yield Display(name, lines=verbose != "auto" and bool(verbose))
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    columns = "{task.description}", BarColumn(20)
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        yield Display(name, lines=False, bar=bar)
