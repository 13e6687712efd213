"""Check the advice itself against planted causes and fresh rows."""

import argparse
import functools
import itertools
import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn import metrics, model_selection
from sklearn.base import clone

import steepest
from benchmarks.advice_problems import FOR_DIAGNOSE, FOR_TRAIN, Case, planted, sampled

Result = dict[str, Any]
_SCORERS = {
    "rmse": "neg_root_mean_squared_error",
    "log_loss": "neg_log_loss",
    "accuracy": "accuracy",
}


@dataclass(frozen=True)
class Tried:
    """What followed a report. Scores are on fresh rows, apart from `reported_at_2x`."""

    report: dict[str, Any]
    score: float
    with_rows: dict[int, float]  # By factor
    reported_at_2x: float
    after: Callable[[int], float]  # The score once that piece of advice is applied
    inside_intervals: float | None = None


def try_diagnose(case: Case) -> Tried:
    X = case.X if case.verdict is None or "." in case.name else case.X.to_numpy()
    y, rows = case.y, case.rows
    diagnosis = steepest.diagnose(case.model, X[:rows], y[:rows])
    scorer = metrics.get_scorer(_SCORERS[diagnosis.score.metric])

    def fresh(model: Any, count: int) -> float:
        fitted = clone(model).fit(X[:count], y[:count])
        return abs(scorer(fitted, X[-case.fresh :], y[-case.fresh :]))

    kind = model_selection.StratifiedKFold if case.classifies else model_selection.KFold
    again = model_selection.cross_val_score(
        case.model, X[: 2 * rows], y[: 2 * rows], scoring=scorer, cv=kind(5)
    )
    factors = [factor for factor in (2, 4, 10) if factor * rows + case.fresh <= len(y)]
    return Tried(
        diagnosis.report,
        fresh(case.model, rows),
        {factor: fresh(case.model, factor * rows) for factor in factors},
        np.sqrt(np.mean(again**2)) if diagnosis.score.metric == "rmse" else abs(again.mean()),
        lambda place: fresh(diagnosis.advice[place].estimator, rows),
    )


def try_train(case: Case) -> Tried:
    table, X, y = (
        case.X.with_columns(y=pl.Series(case.y)),
        case.X.tail(case.fresh),
        case.y[-case.fresh :],
    )
    task = "classification" if case.classifies else "regression"

    def trained(count: int, keywords: Any, advice: bool = False) -> Any:
        return steepest.train(table.head(count), "y", task=task, advice=advice, **keywords)

    def fresh(model: Any) -> float:
        if case.classifies:
            return metrics.log_loss(y, model.predict_proba(X))
        return metrics.root_mean_squared_error(y, model.predict(X))

    model, doubled = trained(case.rows, case.model, True), trained(2 * case.rows, case.model)
    inside = None
    if not case.classifies:
        bounds = model.predict_table(X)
        inside = np.mean((bounds["lower"].to_numpy() <= y) & (y <= bounds["upper"].to_numpy()))
    return Tried(
        model.report,
        fresh(model),
        {2: fresh(doubled)},
        doubled.report["score"]["value"],
        lambda place: fresh(trained(case.rows, model.report["advice"][place]["keywords"])),
        inside,
    )


def judge(case: Case, tried: Tried) -> Result:
    report = tried.report
    sign = 1 if report["score"]["metric"] == "accuracy" else -1

    def covers(interval: dict[str, float], value: float) -> bool:
        return bool(interval["low"] <= value <= interval["high"])

    def width(interval: dict[str, float]) -> float:
        return (interval["high"] - interval["low"]) / interval["value"]

    result = {
        "name": f"{case.name} ({case.rows} x {case.X.width}, {report['score']['metric']})",
        "planted": case.verdict,
        "said": report["verdict"],
        "verdict right": case.verdict and report["verdict"] == case.verdict,
        "score covered": covers(report["score"], tried.score),
        "score width": width(report["score"]),
        "2x covers the next report": covers(report["more_data"][0], tried.reported_at_2x),
        "inside prediction intervals": tried.inside_intervals,
    }
    if case.verdict == "no signal":
        result["shuffled gives no signal"] = result["verdict right"]
    for forecast in report["more_data"]:
        if (factor := forecast["factor"]) in tried.with_rows:
            result[f"{factor}x covered"] = covers(forecast, tried.with_rows[factor])
            result[f"{factor}x width"] = width(forecast)
    advice = report["advice"]

    @functools.cache
    def helps(place: int) -> bool:
        after = tried.with_rows[2] if advice[place]["remedy"] == "more rows" else tried.after(place)
        return bool(sign * (after - tried.score) > 0)

    # The report's first step is the largest gain that is proven.
    top = next((place for place, each in enumerate(advice) if each["helps"]), None)
    result["advice given"] = top is not None
    if case.verdict in ("bias", "variance", "both"):
        result["advice given where a fault was planted"] = top is not None
        result["there, the largest gain helps, proven or not"] = helps(0)
    if top is not None:
        result |= {"top": advice[top]["remedy"], "top advice helps": helps(top)}
        if result["top"] != "more rows":
            result["top advice helps, more rows apart"] = helps(top)
    return result


# Each line of the summary, with the range that it must lie in
_LINES = {
    "verdict right": (0.9, 1),
    "shuffled gives no signal": (0.9, 1),
    "score covered": (0.9, 1),
    "2x covered": (0.9, 1),
    "2x covers the next report": (0.9, 1),
    "4x covered": (0, 1),
    "10x covered": (0, 1),
    "advice given": (0, 1),
    "advice given where a fault was planted": (0, 1),
    "there, the largest gain helps, proven or not": (0, 1),
    "top advice helps": (0.9, 1),
    "top advice helps, more rows apart": (0, 1),
    "inside prediction intervals": (0.88, 0.92),
}


def summarise(group: str, results: list[Result]) -> bool:
    print(f"{group}: {len(results)} problems, {sum(r['seconds'] for r in results):.0f} s")
    passed = True
    for line, (least, most) in _LINES.items():
        if not (values := [r[line] for r in results if r.get(line) is not None]):
            continue
        share, key = np.mean(values), line.replace("covered", "width")
        widths = [r[key] for r in results if key != line and key in r]
        width = f"  median width {np.median(widths):.0%} of the score" if widths else ""
        short = "" if least <= share <= most else "  MISSES ITS GOAL"
        print(f"  {line:<46}{share:7.1%} of {len(values):<4}{width}{short}")
        passed &= not short
    return passed


def cases(group: str, seed: int, laps: int) -> Iterator[Case]:
    for_train = group.startswith("train")
    plants = FOR_TRAIN if for_train else FOR_DIAGNOSE
    if group.endswith("real"):
        seeds = range(100 * seed, 100 * seed + max(1, laps // (5 if for_train else 3)))
        return itertools.chain.from_iterable(sampled(k, for_train=for_train) for k in seeds)
    return (planted(plants, number, seed) for number in range(laps * len(plants)))


def main() -> int:
    groups = ["diagnose-planted", "diagnose-real", "train-planted", "train-real"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.advice", description=__doc__)
    parser.add_argument("--only", action="append", choices=groups)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--laps", type=int, default=10, help="problems of each planted kind")
    parser.add_argument("--record", type=Path, help="keep results here, and resume from them")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    record, passed = options.record, True
    lines = record.read_text().splitlines() if record and record.exists() else []
    done = {tuple(result["key"]): result for result in map(json.loads, lines)}
    for group in options.only or groups:
        results = []
        for number, case in enumerate(cases(group, options.seed, options.laps)):
            if (key := (group, options.seed, number)) not in done:
                start = time.perf_counter()
                tried = (try_train if group.startswith("train") else try_diagnose)(case)
                done[key] = judge(case, tried) | {"seconds": time.perf_counter() - start}
                if record:
                    with record.open("a") as file:
                        print(json.dumps({"key": key} | done[key]), file=file)
            results.append(done[key])
        passed &= summarise(group, results)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
