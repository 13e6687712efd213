"""What the report says of a table that was too large for memory, and of a cluster."""

import math
from collections.abc import Callable
from typing import Any

from steepest.jobs.streamed.whole_table import WholeTable
from steepest.report.scores import Report
from steepest.selection.outcome import Outcome
from steepest.selection.recipes import CANDIDATES
from steepest.tables.memory import Memory


def describe_streaming(
    report: Report, whole: WholeTable, outcome: Outcome, memory: Memory
) -> dict[str, Any]:
    chosen = dict.fromkeys(entry["model"] for entry in report["candidates"] if entry["chosen"])
    pass_based = [name for name, candidate in CANDIDATES.items() if candidate.in_passes]
    return {
        "memory": str(memory),
        "sample_rows": len(whole.data.problem.y),
        "rare_classes_overdrawn": whole.has_overdrawn_classes,
        "pass_based": pass_based,
        "on_every_row": [model for model in chosen if model in pass_based],
        "on_sample": [model for model in chosen if model not in pass_based],
        "lacks_memory": outcome.recipe.model not in pass_based,
    }


def advise_memory(report: Report, memory: Memory, command_with: Callable[[str], str]) -> None:
    """A model that learned from a sample needs no new rows: the user has them already."""
    if not report.get("streaming", {}).get("lacks_memory"):
        return
    # A sample's size is rounded down, so twice the room may not double it
    more = f"{math.ceil((memory.limit + 1.5 * memory.spare) / 1e8) / 10:g}GB"
    for entry in report["advice"]:
        if entry["remedy"] == "more rows":
            entry["action"] = "Give it more memory (twice as many of your rows)"
            entry |= {"apply": command_with(more), "keywords": {"memory": more}}


def describe_cluster(was_used: bool, is_streamed: bool) -> str:
    if not was_used:
        return (
            "The cluster was not used: it fits only linear models, discriminant analysis and "
            "naive Bayes on text."
        )
    if is_streamed:
        return "The fits on every row ran on the cluster. The table was read on this machine."
    return "The table fits in memory, so only the last fit ran on the cluster."
