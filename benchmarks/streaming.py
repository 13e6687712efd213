"""Time and peak memory of `train`, `predict` and `evaluate` on files larger than `--memory`.

Each command runs in a process of its own. The files are made once, in `--folder`.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from steepest.tables.writer import write_table

_PART_CELLS = 5_000_000
_COMMAND = [sys.executable, "-c", "from steepest.cli.main import main; main()"]

Columns = dict[str, np.ndarray | pl.Series]
Maker = Callable[[np.random.Generator, int], tuple[Columns, np.ndarray]]


def numbers(random: np.random.Generator, rows: int, width: int = 20) -> tuple[Columns, np.ndarray]:
    X = random.normal(size=(width, rows)).round(4)
    return {f"x{i}": X[i] for i in range(width)}, np.linspace(-1, 1, width) @ X * (
        20 / width
    ) ** 0.5


def curved(random: np.random.Generator, rows: int) -> tuple[Columns, np.ndarray]:
    columns, line = numbers(random, rows)
    a, b, c = (np.asarray(columns[name]) for name in ("x0", "x1", "x2"))
    return columns, line / 3 + 2 * np.sin(a * b) + np.abs(c) * np.sign(a)


def categories(random: np.random.Generator, rows: int) -> tuple[Columns, np.ndarray]:
    columns, signal = numbers(random, rows, 5)
    for place, count in enumerate((3, 5, 12, 40, 200, 5000)):
        codes = (count * random.random(rows) ** 2).astype(int)
        columns[f"type{place}"] = pl.Series([f"level {k}" for k in range(count)]).gather(codes)
        signal = signal + np.random.default_rng([1, place]).normal(size=count)[codes] / 2
    return columns, signal


def text(random: np.random.Generator, rows: int) -> tuple[Columns, np.ndarray]:
    columns, signal = numbers(random, rows, 2)
    codes = (30_000 ** random.random((20, rows))).astype(int)
    words = pl.Series([f"w{k:x}z" for k in range(30_000)])
    cells = pl.DataFrame({str(place): words.gather(row) for place, row in enumerate(codes)})
    columns["note"] = cells.select(pl.concat_str(pl.all(), separator=" ")).to_series()
    return columns, signal / 4 + np.random.default_rng(1).normal(size=30_000)[codes].sum(axis=0) / 2


TABLES: dict[str, tuple[Maker, int]] = {  # And about how many columns
    "numbers": (numbers, 20),
    "curved": (curved, 20),
    "wide": (lambda random, rows: numbers(random, rows, 500), 500),
    "categories": (categories, 20),
    "text": (text, 40),
}
LINEAR = "--model linear"
RUNS = {  # The table, its millions of rows, its format, the target, and other flags
    "linear": [
        ("numbers", millions, suffix, target, LINEAR)
        for suffix in ("parquet", "csv")
        for target in ("amount", "churn")
        for millions in (2, 20)
    ],
    "auto": [("numbers", 20, "parquet", "churn", ""), ("curved", 4, "parquet", "amount", "")],
    "wide": [("wide", 0.4, "parquet", target, "") for target in ("amount", "churn")],
    "categories": [("categories", 4, "csv", target, "") for target in ("amount", "churn")],
    "text": [("text", 2, "csv", "churn", "")],
    "use": [("numbers", 20, "parquet", "churn", LINEAR), ("numbers", 20, "csv", "amount", LINEAR)],
}


def table(folder: Path, name: str, millions: float, suffix: str) -> Path:
    """`amount` is a signal plus noise of deviation 1. `churn` follows its logistic curve."""
    path, (make, width) = folder / f"{name}-{millions:g}m.{suffix}", TABLES[name]
    rows = _PART_CELLS // width

    def part(number: int) -> pl.DataFrame:
        random = np.random.default_rng(number)
        columns, signal = make(random, rows)
        amount = (signal + random.normal(size=rows)).round(4)
        churn = pl.Series(["no", "yes"]).gather(1 * (signal + random.logistic(size=rows) > 0))
        return pl.DataFrame(columns | {"amount": amount, "churn": churn})

    if not path.exists():
        write_table(map(part, range(round(millions * 1e6 / rows))), path, overwrite=False)
    return path


def measure(label: str, *words: object) -> None:
    """Run a command, and print its seconds, its peak resident memory and its score."""
    start = time.monotonic()
    # Linux starts a child's peak at its parent's size, so a small process stands between
    between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", between, *_COMMAND, *map(str, words), "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    printed, _, used = done.stdout.strip().rpartition("\n")
    busy, peak = used.split()
    report, size = json.loads(printed), int(peak) * (1 if sys.platform == "darwin" else 1024)
    facts = [
        f"{time.monotonic() - start:.1f} s ({float(busy):.0f} s of CPU)",
        f"{size / 1e6:.0f} MB",
        f"{report['rows']:,} rows",
    ]
    if score := report.get("score"):
        facts.append(f"{score['metric']} {score['value']:.4f}")
    if streaming := report.get("streaming"):
        facts += [report["model"], f"sample of {streaming['sample_rows']:,}"]
    print(f"{label}: {', '.join(facts)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.streaming", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(RUNS)}")
    parser.add_argument("--memory", default="1GB")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "steepest-big"))
    parser.add_argument("--only", default="", help="the runs whose label has this text")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    limit = "--memory", options.memory
    for name in options.names or RUNS:
        for kind, millions, suffix, target, flags in RUNS[name]:
            label = f"{kind}-{millions:g}m.{suffix} {target} {flags}".strip()
            if options.only not in label:
                continue
            path = table(options.folder, kind, millions, suffix)
            other = "churn" if target == "amount" else "amount"
            with tempfile.TemporaryDirectory(dir=options.folder) as out:
                source = table(options.folder, kind, 2, suffix) if name == "use" else path
                asked = "--target", target, "--drop", other, *shlex.split(flags), *limit
                measure(
                    f"train {label}".replace(path.name, source.name),
                    "train",
                    source,
                    "--out",
                    out,
                    *asked,
                )
                if name != "linear":
                    result = os.path.join(out, path.name)
                    measure(f"  predict {path.name}", "predict", out, path, "--out", result, *limit)
                    measure(f"  evaluate {path.name}", "evaluate", out, path, *limit)


if __name__ == "__main__":
    main()
