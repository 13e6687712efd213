"""Reading and typing a clean CSV, beside plain `polars.read_csv`: `python -m benchmarks.reading`.

Each figure is the best of several fresh processes, imports apart, with the file in the page cache.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

READERS = {
    "polars": "from polars import read_csv as read",
    "steepest": "from steepest import read_table as read",
}
TIMED = """
import json, re, sys, time
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
before, start = peak(), time.perf_counter()
frame = read(sys.argv[1])
seconds, memory = time.perf_counter() - start, peak() - before
print(json.dumps([seconds, memory, frame.shape, frame["x0"].mean()]))
"""


def make_rows(shape, first, count):
    random = np.random.default_rng(first)
    floats = {"mixed": 6, "numbers": 20, "wide": 1000, "text": 1}[shape]
    columns = {"row_id": np.arange(first, first + count)}
    columns |= {f"x{i}": random.normal(0, 10, count).round(2 + i % 6) for i in range(floats)}
    if shape == "mixed":
        columns |= {f"n{i}": random.integers(0, 10 ** (i + 2), count) for i in range(3)}
        columns["city"] = random.choice(["Oslo", "Lima", "New York", "Cairo"], count)
        columns["plan"] = random.choice(["yes", "no"], count)
        columns["day"] = np.datetime64("2020-01-01") + random.integers(0, 1000, count)
    if shape == "text":
        words = pl.Series(["the", "parcel", "came", "late,", "but", "nothing", "was", "broken"])
        picks = [words.gather(random.integers(0, len(words), count)) for _ in range(15)]
        columns["review"] = pl.select(pl.concat_str(picks, separator=" ")).to_series()
        columns["code"] = "C-" + pl.Series(columns["row_id"]).cast(pl.String)
    return pl.DataFrame(columns)


def write_file(path, shape, megabytes):
    rows, step = 0, 1000 if shape == "wide" else 50_000
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(make_rows(shape, rows, step).write_csv(include_header=not rows).encode())
            rows += step


def measure(reader, path, repeats):
    command = [sys.executable, "-c", READERS[reader] + TIMED, path]
    return min(json.loads(subprocess.check_output(command)) for _ in range(repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--shape", choices=["mixed", "numbers", "wide", "text"], default="mixed")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("     MB       rows   polars s  steepest s  ratio  polars MB  steepest MB")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clean.csv"
        for megabytes in (arguments.megabytes / 10, arguments.megabytes):
            write_file(path, arguments.shape, megabytes)
            plain, ours = (measure(reader, path, arguments.repeats) for reader in READERS)
            if plain[2] != ours[2] or not np.isclose(plain[3], ours[3]):
                raise SystemExit(f"The answers differ: {plain[2:]} and {ours[2:]}")
            print(
                f"{path.stat().st_size / 1e6:7.0f} {ours[2][0]:10,} {plain[0]:10.2f} "
                f"{ours[0]:11.2f} {ours[0] / plain[0]:6.2f} {plain[1]:10.0f} {ours[1]:12.0f}"
            )
            results.append((ours[2][0], *ours[:2]))
    rows, time, memory = (large / small for small, large in zip(*results, strict=True))
    print(f"{rows:.1f} times the rows took {time:.1f} times the time and {memory:.1f} the memory.")


if __name__ == "__main__":
    main()
