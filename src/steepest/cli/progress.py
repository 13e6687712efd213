"""Notices on standard error about work that takes a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from steepest.cli.console import tell
from steepest.tables.memory import return_freed_memory

_SECONDS_BETWEEN_STEPS = 2.0
_NOWHERE_TO_KEEP = "is done in every run unless NUMBA_CACHE_DIR names a folder that you can write"


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told:
            self.told = True
            is_kept = started.data["dispatcher"].stats.cache_path is not None
            later = "later runs reuse it" if is_kept else _NOWHERE_TO_KEEP
            tell(f"Compiling for this machine. This takes a few seconds, and {later}.")

    def on_end(self, ended: event.Event) -> None:
        return_freed_memory()  # The compiler leaves tens of megabytes in cycles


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
