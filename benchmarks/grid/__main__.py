"""Time every public estimator and command beside its fastest peer that gives as good an answer.

A ratio after ">" is a lower bound: the peers were stopped once they had missed the goal, or none
reached our answer. Kernel methods, networks and mixtures get fewer rows; each line has its shape.
Models that are asked questions or saved were fitted on 1,500 rows.
"""

import argparse
import contextlib
import csv
import logging
import math
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

from benchmarks.grid import commands, estimators, others
from benchmarks.grid.cell import WE_STOP_SHORT, Cell, Result, time_cell


def _line(result: Result) -> str:
    bound = ">" if result.is_bound else ""
    ratio, theirs = f"{bound}{result.ratio:.2f}x", f"{bound}{1000 * result.peer_seconds:.3f}"
    note = f" ({result.note})" if result.note else ""
    if result.note == WE_STOP_SHORT:
        note = f" ({result.note}: loss {result.loss:.6g} against {result.peer_loss:.6g})"
    return (
        f"{ratio:>9} /{result.goal:<3g}{result.estimator[:21]:22}{result.operation:14}"
        f"{result.input:13}{result.shape[:18]:19}{1000 * result.seconds:9.3f}{theirs:>11} ms  "
        f"{result.peer}{note}"
    )


def _summary(results: list[Result]) -> str:
    rated = [result for result in results if not math.isnan(result.ratio)]
    if not rated:
        return "No cell had a peer."

    def count(cells: list[Result]) -> str:
        return f"{len(cells)} ({sum(cell.is_bound for cell in cells)} of them bounds)"

    return (
        f"{count(rated)} cells, median {statistics.median(r.ratio for r in rated):.1f}x. "
        f"Under 1x: {count([r for r in rated if r.ratio < 1])}. "
        f"Under goal: {count([r for r in rated if r.ratio < r.goal])}. "
        f"We stop short in {sum(r.note == WE_STOP_SHORT for r in results)}, "
        f"and {len(results) - len(rated)} more have no peer."
    )


def _warm_up(cell: Cell, warmed: set[tuple[str, str]]) -> None:
    key = cell.estimator, cell.operation
    if cell.warm_up and key not in warmed:
        warmed.add(key)
        for peer in cell.warm_up().peers.values():
            with contextlib.suppress(Exception):  # It will be left out of the cell too
                peer()


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.grid", description=__doc__)
    for flag in ("estimators", "inputs", "operations"):
        parser.add_argument(f"-{flag[0]}", f"--{flag}", nargs="+", metavar="NAME", default=[])
    parser.add_argument("--list", action="store_true", help="print the names to choose from")
    parser.add_argument("--seed", type=int, default=0, help="any but 0 varies every shape")
    parser.add_argument("--seconds", type=float, default=0.015, help="to repeat each runner for")
    parser.add_argument("--worst", type=int, help="end with only so many of the sorted cells")
    parser.add_argument("--out", type=Path, help="write the table to this CSV file")
    return parser.parse_args()


def _chosen(cells: list[Cell], options: argparse.Namespace) -> list[Cell]:
    chosen = cells
    for field in ("estimator", "input", "operation"):
        names = list(dict.fromkeys(getattr(cell, field) for cell in cells))
        wanted = getattr(options, f"{field}s")
        if unknown := set(wanted).difference(names):
            sys.exit(f"There is no {field} {min(unknown)!r}. Choose from {', '.join(names)}")
        if options.list:
            print(f"--{field}s", *names)
        chosen = [cell for cell in chosen if getattr(cell, field) in (wanted or names)]
    return [] if options.list else chosen


def main() -> int:
    options, start = _options(), time.perf_counter()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    results, warmed, failures = [], set[tuple[str, str]](), 0
    with tempfile.TemporaryDirectory() as folder:
        cells = [*estimators.cells(options.seed, Path(folder)), *others.cells(options.seed)]
        cells += commands.cells(options.seed, Path(folder))
        for cell in _chosen(cells, options):
            try:
                _warm_up(cell, warmed)
                results.append(time_cell(cell, options.seconds))
            except Exception as error:  # One broken cell should not lose the table
                failures += 1
                print(f"FAILED {cell.estimator} {cell.operation} {cell.input}: {error!r}")
            else:
                print(f"{time.perf_counter() - start:4.0f} s", _line(results[-1]), flush=True)
    if options.list:
        return 0
    results.sort(key=lambda result: (math.isnan(result.ratio), result.ratio))
    print("\nWorst first: ratio /goal, cell, shape, our time, the peer's")
    print(*map(_line, results[: options.worst]), _summary(results), sep="\n")
    if options.out:
        with options.out.open("w", newline="") as file:
            csv.writer(file).writerows([Result._fields, *results])
    return int(failures > 0 or any(result.note == WE_STOP_SHORT for result in results))


if __name__ == "__main__":
    sys.exit(main())
