"""Notices on standard error about work that takes a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from steepest.cli.console import tell

_SECONDS_BETWEEN_STEPS = 2.0


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told:
            self.told = True
            tell("Compiling for this machine. This takes a few seconds, and later runs reuse it.")

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Yield a function to call at each step. Quick work prints nothing."""
    start = last_told = time.monotonic()

    def step(text: str) -> None:
        nonlocal last_told
        now = time.monotonic()
        if now - last_told >= _SECONDS_BETWEEN_STEPS:
            last_told = now
            tell(f"[{now - start:.0f} s] {text}")

    with event.install_listener("numba:compile", _CompileNotice()):
        yield step
