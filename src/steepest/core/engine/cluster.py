"""Joining a Dask cluster, and giving it the rows of a spool."""

import dataclasses
import logging
import mmap
import os
import secrets
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from steepest.core.engine.parts import Part, Parts
from steepest.core.engine.scratch import Place
from steepest.core.engine.spool import Spool
from steepest.core.engine.workers import DaskKeeper
from steepest.core.extras import require_extra
from steepest.errors import InputError

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60


@dataclasses.dataclass(frozen=True)
class _FileOfProcess:
    """A scratch file as Linux shows it to other processes of the same user."""

    path: str

    def mapped(self, start: int, length: int) -> mmap.mmap:
        with open(self.path, "rb") as file:
            return mmap.mmap(file.fileno(), length, access=mmap.ACCESS_COPY, offset=start)


@dataclasses.dataclass(frozen=True)
class Cluster:
    """A connection that Dask's collections use until it is closed."""

    client: Any

    def share(self, spool: Spool) -> Parts[Part]:
        """The spool's rows for the workers, to pass to `fit` while the spool is open.

        Workers on this machine read the scratch file. Others are sent the parts to hold.
        """
        import dask

        file = _FileOfProcess(f"/proc/{os.getpid()}/fd/{spool.file.fileno()}")
        token = secrets.token_bytes(16)
        probe = dataclasses.replace(spool.file.add(token), file=file)
        if all(self.client.run(_holds, probe, token).values()):
            places = [dataclasses.replace(place, file=file) for place in spool.places]
            shelf = DaskKeeper().shelve(dict(enumerate(places)))
        else:
            sent = (self.client.scatter([part], hash=False)[0] for part in spool)
            shelf = dict(enumerate(map(dask.delayed, sent)))
        return Parts.of(DaskKeeper(), [shelf], lambda part: Part(*part), spool.sizes)


def _holds(place: Place, token: bytes) -> bool:
    """Compares bytes, since the same path on another machine is some other file."""
    try:
        return place.file.mapped(place.start, sum(place.spans[-1])).find(token) >= 0
    except (OSError, ValueError):
        return False


def local_cluster(**settings: Any) -> Any:
    """One-thread worker processes, one a core, that no other machine can reach."""
    from distributed import LocalCluster

    # Without an address of its own, the scheduler's status server would listen on every interface
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        host="127.0.0.1",
        scheduler_kwargs=quiet,
        threads_per_worker=1,
        silence_logs=logging.CRITICAL,
        **settings,
    )


@contextmanager
def _script_hidden() -> Iterator[None]:
    """Or each worker would run the user's script again, as `multiprocessing` has it do."""
    main = vars(sys.modules["__main__"])
    hidden: dict[str, Any] = {name: main[name] for name in ("__file__", "__spec__") if name in main}
    main.update(dict.fromkeys(hidden))
    try:
        yield
    finally:
        main.update(hidden)


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """Join the scheduler at `address`; or, for "local", start a cluster on loopback."""
    require_extra("dask", "A scheduler")
    from distributed import Client, KilledWorker

    with ExitStack() as stack:
        target: Any = address
        if address == "local":
            stack.enter_context(_script_hidden())
            target = stack.enter_context(local_cluster())
        try:
            client = stack.enter_context(Client(target, timeout=_SECONDS_TO_CONNECT))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address!r} ({error}). Give the address that "
                "`dask scheduler` prints, or 'local' to start one on this machine."
            ) from None
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address!r} has no workers.") from None
        try:
            yield Cluster(client)
        except (CancelledError, KilledWorker) as error:
            raise InputError(
                f"The cluster at {address!r} lost work that it could not do again: {error}"
            ) from None
