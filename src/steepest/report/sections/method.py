"""The scores in full, the models that were tried, and what was done to the table."""

from collections import Counter
from collections.abc import Iterator

from steepest.report import findings, scores, wording
from steepest.report.blocks import Facts, Point, Table
from steepest.report.numbers import capitalised, number, percent, plural, sentence, some
from steepest.report.scores import Report

_OUTCOMES = {"finished": "Ran to the end", "dropped": "Fell behind early", "skipped": "Not run"}


def points(report: Report) -> Iterator[Point]:
    yield _scores(report)
    if report.get("candidates") and "model" in report:
        yield _candidates(report)
    if facts := [(name, lines) for name, lines in _facts(report) if lines]:
        yield Point("What went in", [], [Facts(facts)])


def _scores(report: Report) -> Point:
    pairs, split = scores.pairs(report), report.get("split") or {}
    rows = [
        (
            capitalised(scores.metric_name(metric)),
            scores.value(pair["score"]),
            scores.interval(pair["score"]),
            scores.value(pair["baseline"]) if pair.get("baseline") else "-",
        )
        for metric, pair in pairs.items()
    ]
    notes = [
        sentence("; ".join(filter(None, [scores.metric_meaning(m), scores.direction(p["score"])])))
        for m, p in pairs.items()
    ]
    rounds = f", in {plural(split['folds'], 'round')}" if split.get("folds", 0) > 1 else ""
    text = [f"The model was tested on {wording.tested_on(report)}{rounds}."]
    if report.get("streaming"):
        text[0] += (
            " They come from all over the table's held-out part. The model was fitted without "
            "that part to be scored, and then again with it."
        )
    if split.get("kind", "random") != "random":
        reason = (
            f"The split is by {split['kind']}: {split['reason']}." if split.get("reason") else ""
        )
        text.append(f"{reason} {findings.split_note(report) or ''}")
    if copies := split.get("copied_rows"):
        text.append(
            f"{'About ' * ('streaming' in report)}{plural(copies, 'copied row')} stayed with the "
            "originals, so as not to flatter it."
        )
    text.append("The baseline always guesses the average.")
    if "threshold" in (report.get("errors") or {}):
        text[-1] += " Accuracy here is of the likelier class, without your costs."
    header = ("Measure", "Score", "95% range", "Baseline")
    return Point("The scores in full", text, [Table(header, rows, "lrrr", notes)])


def _candidates(report: Report) -> Point:
    """The best of each kind of model. The entries come best first."""
    entries, best = report["candidates"], dict[str, Report]()
    kind = "model" if len({entry["model"] for entry in entries}) > 1 else "title"
    for entry in sorted(entries, key=lambda entry: not entry.get("chosen")):
        best.setdefault(entry[kind], entry)
    shown = [e for e in entries if best[e[kind]] is e]
    rows = [
        (
            capitalised(wording.model_name(entry[kind], report["task"])),
            _outcome(entry, sum(e["share"] for e in entries if e[kind] == entry[kind])),
            number(entry["loss"], 4) if entry["status"] == "finished" else "-",
        )
        for entry in shown
    ]
    tried = sum(entry["status"] != "skipped" for entry in entries)
    text = [
        f"{plural(tried, 'model')} ran on the same rows. The table has the best of each kind.",
        "These figures served only to choose. The score above allows for that choice.",
    ]
    notes = [sentence(e["reason"]) if e["status"] == "skipped" else "" for e in shown]
    if report.get("streaming"):
        text[0] = f"{plural(tried, 'model')} ran. The table has the best of each kind."
        notes = [n or _learned_from(report, e) for n, e in zip(notes, shown, strict=True)]
    header = ("Kind of model", "Outcome", capitalised(scores.metric_name(entries[0]["metric"])))
    table = Table(
        header,
        rows,
        "llr",
        notes,
        marked=[k for k, e in enumerate(shown) if e.get("chosen")],
        tone="main",
    )
    return Point(f"The winner: {wording.chosen_model(report)}", text, [table])


def _learned_from(report: Report, entry: Report) -> str:
    rows = entry["learned_from"]
    if entry["status"] == "finished" and entry["model"] in report["streaming"]["pass_based"]:
        return f"Learned from all {rows:,} rows that were not held out."
    return f"Learned from a sample of {rows:,} rows."


def _outcome(entry: Report, share: float) -> str:
    if entry.get("chosen"):
        return f"{percent(share)} of the blend" if 0 < share < 0.999 else "Chosen"
    return _OUTCOMES[entry["status"]]


def _facts(report: Report) -> Iterator[tuple[str, list[str]]]:
    if "rows" in report:
        yield "Rows", [wording.rows_used(report)]
    yield "Memory", wording.streaming(report)
    if report.get("task_reason"):
        yield "Task", [capitalised(f"{wording.task_name(report)} ({report['task_reason']})")]
    if report.get("columns"):
        kinds = Counter(column["kind"] for column in report["columns"])
        counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
        yield "Columns", [counts]
    for role in ("weight", "exposure"):
        yield role.title(), [report[role]] if report.get(role) else []
    leaks = [f"{some(leak['columns'])}: {leak['reason']}" for leak in report.get("leaks") or ()]
    yield "Leaks", leaks
    yield "Left out", wording.left_out(report)
    yield "Reading", report.get("reading", [])
    if "model" in report:
        yield "Model", [capitalised(wording.chosen_model(report)), *wording.settings(report)]
    yield "Experiments", report.get("advice_notes", [])
    yield "Seed", [str(report["seed"])] if "seed" in report else []
