"""Polars lazy frames and memory maps as streams of parts."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from steepest.core.engine.spool import Stream
from steepest.core.inputs import require_count
from steepest.errors import InputError

_PART_CELLS = 1 << 21
# Lines of a plan whose steps keep the order of rows, and expressions in them that do not
_ORDERLY_STEP = re.compile(
    r"\s*(\[|\w+ SCAN|DF |PROJECT|ESTIMATED|SELECT|WITH_COLUMNS|FILTER|FROM|SLICE|ROW.INDEX"
    r"|PLAN \d|(END )?UNION\[maintain_order: true)"
)
_DISORDER = re.compile(r"\.(shuffle|sample|unique|mode|value_counts|top_k|python_udf)\w*\(")


def of_memory_map(X: np.memmap) -> Stream:
    height = _part_height(X.shape[1])
    starts = range(0, len(X), height)
    return Stream(lambda: ((np.asarray(X[at : at + height]), {}) for at in starts), len(X))


def of_lazy_frame(X: Any, columns: dict[str, Any]) -> Stream:
    """X and the lazy `columns` are read side by side, so that a file under both is read once."""
    import polars as pl

    with _reading():
        features, frames, spans = X.collect_schema().names(), [X], {}
        for name, frame in columns.items():
            frames.append(frame.select(pl.all().name.prefix(f"\0{name} ")))
            spans[name] = frames[-1].collect_schema().names()
        n_rows = None
        if _is_cheap_to_read_again(X):
            n_rows = X.select(pl.len()).collect().item()
            for name, frame in columns.items():
                require_count(frame.select(pl.len()).collect().item(), n_rows, name)
        both = pl.concat(frames, how="horizontal") if columns else X

    def read() -> Iterator[tuple[Any, dict[str, Any]]]:
        with _reading():
            for batch in both.collect_batches(chunk_size=_part_height(len(features))):
                yield batch[features], {n: as_column(batch[own]) for n, own in spans.items()}

    return Stream(read, n_rows)


def in_one_order(frames: list[Any]) -> list[Any]:
    """After a join or a grouping, Polars gives the rows in another order each time it collects.

    So such frames are run together, once, and then read from a scratch file.
    """
    import polars as pl

    with _reading():
        plan = "\n".join(frame.explain(optimized=False) for frame in frames)
        if all(map(_ORDERLY_STEP.match, plan.splitlines())) and not _DISORDER.search(plan):
            return frames
        names = [frame.collect_schema().names() for frame in frames]
        apart = [frame.select(pl.all().name.prefix(f"{k} ")) for k, frame in enumerate(frames)]
        with tempfile.TemporaryFile() as file:  # Polars keeps a handle of its own
            pl.concat(apart, how="horizontal").sink_ipc(file)
            file.seek(0)
            kept = pl.scan_ipc(file)
    return [kept.select(pl.col(f"{k} {n}").alias(n) for n in own) for k, own in enumerate(names)]


def as_column(frame: Any) -> Any:
    """The values of a frame that stands for a per-row argument, such as one target or several."""
    return (frame.to_series() if frame.width == 1 else frame).to_numpy()


def _part_height(width: int) -> int:
    return max(_PART_CELLS // max(width, 1), 2 * width)


def _is_cheap_to_read_again(frame: Any) -> bool:
    """Text is parsed once, into a spool. Columnar files hold their numbers ready."""
    scans = [line for line in frame.explain().lower().splitlines() if " scan " in line]
    return all("parquet scan" in line or "ipc scan" in line for line in scans)


@contextmanager
def _reading() -> Iterator[None]:
    from polars.exceptions import PolarsError

    try:
        yield
    except PolarsError as error:
        raise InputError(f"X cannot be read: {error}") from None
