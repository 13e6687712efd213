"""Run rows of the speed table beside their peers."""

import argparse
import sys
import warnings

from benchmarks.measure import best_time, machine_limits, peak_bytes
from benchmarks.race import Race, Row, all_rows


def run(row: Row, race: Race, skipped: list[str]) -> bool:
    """Print one row's result, and say whether our answer was as good as the best."""
    race.ours()  # Compiles
    results = {"steepest": best_time(race.ours)}
    for name, peer in race.peers.items():
        if not any(word in name for word in skipped):
            try:
                results[name] = best_time(peer)
            except ImportError as error:
                print(f"  {name} is not installed ({error})", file=sys.stderr)
    losses = {name: race.loss(answer) for name, (_, answer) in results.items()}
    agree = race.as_good_as_the_best(losses)
    print(f"{row.name}: {race.shape}")
    for name, (seconds, _) in results.items():
        verdict = "" if name in agree else "  stops short"
        print(f"  {name:<34}{1000 * seconds:11.3f} ms   loss {losses[name]:.10g}{verdict}")
    ours = results.pop("steepest")[0]
    facts = [f"peak memory {peak_bytes(race.ours) / 1e6:.1f} MB"]
    if rivals := [name for name in results if name in agree] or list(results):
        fastest = min(rivals, key=lambda name: results[name][0])
        facts.insert(0, f"{results[fastest][0] / ours:.1f}x {fastest} (goal {row.goal:g}x)")
    if race.bytes_read or race.operations:
        bandwidth, speed = machine_limits()
        least = max(race.bytes_read / bandwidth, race.operations / speed)
        facts.append(f"{least / ours:.0%} of the machine's limit")
    print("  => " + ", ".join(facts), flush=True)
    return "steepest" in agree


def main() -> int:
    rows = all_rows()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(rows)}")
    parser.add_argument("--rows", type=int, help="another number of rows")
    parser.add_argument("--columns", type=int, help="another number of columns")
    parser.add_argument("--skip", action="append", default=[], help="leave out peers so named")
    options = parser.parse_args()
    if unknown := set(options.names).difference(rows):
        parser.error(f"no such row: {', '.join(unknown)}. Choose from {', '.join(rows)}")
    shape = {key: value for key in ("rows", "columns") if (value := getattr(options, key))}
    warnings.simplefilter("ignore")
    chosen = [rows[name] for name in options.names or rows]
    agreed = [run(row, row.build(**shape), options.skip) for row in chosen]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
