"""`steepest inspect`: how a file was read."""

from typing import Any

from steepest.cli import options
from steepest.cli.console import show, show_json, show_table


@options.reads_a_table
def inspect(
    data: options.Data,
    memory: options.MemoryOption = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Show how a table is read: its rows, each column's kind, and every decision taken."""
    from steepest.jobs.inspection import inspect_table
    from steepest.tables.names import quoted

    found = inspect_table(data, memory=memory, **reading)
    if as_json:
        show_json(found)
        return

    def values(column: dict[str, Any]) -> str:
        if "mean" in column:
            return "{min:,.7g} to {max:,.7g}, mean {mean:,.7g}".format_map(column)
        if "min" in column:
            return "{min} to {max}".format_map(column)
        examples = ", ".join(quoted(example, 24) for example in column["examples"])
        about = "about " * column.get("is_estimate", False)
        return f"{about}{column['distinct']:,} distinct: {examples}" if examples else "none"

    columns = found["columns"]
    show(f"{found['file']}: {found['rows']:,} rows, {len(columns):,} columns\n")
    show_table(
        ["Column", "Kind", "Missing", "Values"],
        ([c["name"], c["kind"], f"{c['missing']:,}", values(c)] for c in columns),
    )
    if found["notes"]:
        show("\n" + "\n".join(found["notes"]))
