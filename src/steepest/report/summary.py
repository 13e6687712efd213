"""The results of `train`, `diagnose` and `evaluate` as text for a terminal or a notebook."""

from collections.abc import Iterator

from steepest.report import findings, scores, wording
from steepest.report.numbers import quoted, sentence, short, some
from steepest.report.scores import Report
from steepest.report.terminal import CODE, Fact, fact_lines, paragraphs
from steepest.report.text import safe

_MOST_OF_A_KIND = 2


def describe_training(report: Report) -> str:
    return paragraphs(_subject(report), _result(report), _advice(report), _errors(report))


def describe_evaluation(report: Report) -> str:
    facts = [("Target", report["target"]), ("Rows", wording.rows_used(report))]
    notes = "\n".join(map(safe, findings.cautions(report)))
    return "\n\n".join(filter(None, [fact_lines(facts), _score_table(report), notes]))


def _subject(report: Report) -> Iterator[Fact]:
    leaks = findings.leaks(report)
    for leak in leaks[:_MOST_OF_A_KIND]:
        yield "Leak", f"{leak.title}. {leak.text}"
    if rest := (report.get("leaks") or [])[_MOST_OF_A_KIND:]:
        yield "Leak", f"Also {some(quoted(name) for leak in rest for name in leak['columns'])}."
    if report.get("task"):
        task = wording.task_name(report)
        reason = report.get("task_reason")
        task += f" ({reason}; --task changes this)" if reason else ""
        yield "Target", f"{short(report['target'], 80)}: {task}" if report.get("target") else task
    if "rows" in report:
        parts = [wording.rows_used(report), *wording.size(report)[1:]]
        parts += [f"{role} {report[role]}" for role in ("weight", "exposure") if report.get(role)]
        yield "Data", ", ".join(parts)
    if left_out := wording.left_out(report):
        yield "Left out", "; ".join(left_out)
    if "model" in report:
        yield "Model", f"{wording.chosen_model(report)}, tested on {wording.tested_on(report)}"
    if lines := wording.streaming(report):
        yield "Memory", " ".join(lines)


def _result(report: Report) -> Iterator[Fact]:
    score = report["score"]
    if headline := findings.plain_headline(report):
        baseline = [f"{name}: {text}." for name, _, text in headline.bars[1:]]
        yield "Result", " ".join(filter(None, [str(headline), headline.context, *baseline]))
    details = [f"95% interval {scores.interval(score)}", scores.direction(score)]
    if report.get("baseline"):
        details.insert(1, f"baseline {scores.value(report['baseline'])}")
    name = scores.metric_name(score["metric"])
    yield "Score", f"{name} {scores.value(score)} ({'; '.join(details)})"
    if note := findings.split_note(report):
        yield "Score", note
    if threshold := (report.get("errors") or {}).get("threshold"):
        yield "Threshold", sentence(wording.threshold_rule(threshold))
    for caution in findings.cautions(report):
        yield "Note", caution


def _advice(report: Report) -> Iterator[Fact]:
    if report.get("verdict"):
        yield "Verdict", f"{sentence(report['verdict'])} {report.get('verdict_reason', '')}"
    for rank, step in enumerate(findings.steps(report), 1):
        yield "Next", f"{rank}. {sentence(step.action)} {step.why}"
        for line in (step.apply or "").splitlines():
            yield "Next", CODE + line
    if report.get("will_not_help"):
        yield "No help", " ".join(report["will_not_help"][:_MOST_OF_A_KIND])


def _errors(report: Report) -> Iterator[Fact]:
    """Leave out what the steps have already said."""
    errors = report.get("errors") or {}
    said = " ".join(step.action for step in findings.steps(report))
    if relied_on := wording.columns_relied_on(report):
        yield "Relies on", some(short(entry["column"]) for entry in relied_on[:4])
    for found in errors.get("slices", ())[:1]:
        if findings.STUDY_SLICE not in said:
            name = wording.slice_name(found)
            yield "Weakest", f"Where {name}: {wording.slice_error(report, found)}."
    suspects = errors.get("suspected_labels") or {}
    if suspects.get("count") and wording.doubtful_answers(suspects) not in said:
        yield "Check", f"{wording.doubtful_answers(suspects)}: {wording.doubtful_rows(suspects)}."


def _score_table(report: Report) -> str:
    rows = [("", "Score", "95% interval", "Baseline", "")]
    for metric, pair in scores.pairs(report).items():
        score, name = pair["score"], scores.metric_name(metric)
        baseline = scores.value(pair["baseline"])
        rows.append(
            (name, scores.value(score), scores.interval(score), baseline, scores.direction(score))
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, "The baseline always guesses the average."])
