"""What the report says of a table that was too large for memory."""

import math
from collections.abc import Callable
from typing import Any

from steepest.report.scores import Report
from steepest.selection.outcome import Outcome
from steepest.selection.recipes import CANDIDATES
from steepest.tables.memory import Memory


def describe_streaming(
    report: Report, outcome: Outcome, memory: Memory, sample_rows: int, is_overdrawn: bool
) -> dict[str, Any]:
    chosen = dict.fromkeys(entry["model"] for entry in report["candidates"] if entry["chosen"])
    pass_based = [name for name, candidate in CANDIDATES.items() if candidate.in_passes]
    return {
        "memory": str(memory),
        "sample_rows": sample_rows,
        "rare_classes_overdrawn": is_overdrawn,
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
