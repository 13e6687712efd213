"""Where a job's last fit runs: here or on a cluster, on rows in memory or in a scratch file."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from steepest.core.engine.spool import Spool

_CELLS_IN_A_PART = 2_000_000


@dataclass(frozen=True)
class Site:
    _stack: ExitStack
    cluster: Any  # None for this machine

    def spool(self, parts: Iterable[Any]) -> Spool:
        """These matrices in a scratch file that lasts as long as the site."""
        spool = self._stack.enter_context(Spool())
        for part in parts:
            spool.append(part)
        return spool

    def place(self, rows: Any) -> Any:
        """A matrix or a spool, as `fit` must be given it to run here."""
        if self.cluster is None:
            return rows
        if not isinstance(rows, Spool):
            height, width = rows.shape
            step = max(1, _CELLS_IN_A_PART // width)
            rows = self.spool(rows[start : start + step] for start in range(0, height, step))
        return self.cluster.share(rows)

    @property
    def is_cluster(self) -> bool:
        return self.cluster is not None

    def describe(self) -> dict[str, Any]:
        return {"on_cluster": True} if self.is_cluster else {}


@contextmanager
def open_site(scheduler: str | None) -> Iterator[Site]:
    with ExitStack() as stack:
        cluster = None
        if scheduler is not None:
            from steepest.core.engine.cluster import connected

            cluster = stack.enter_context(connected(scheduler))
        yield Site(stack, cluster)
