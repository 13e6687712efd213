"""What `steepest predict` writes, for any model that reads tables."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Predictions:
    table: pl.DataFrame  # The input's columns as they were, and then the predictions
    added: list[str]
    notes: list[str]

    @classmethod
    def beside(
        cls, rows: pl.DataFrame, added: dict[str, pl.Series], notes: list[str]
    ) -> "Predictions":
        """Add columns to the input's. One of its own with the same name is kept under another."""
        notes = list(notes)
        for name in added:
            if name in rows:
                new_name = name
                while new_name in rows:
                    new_name = f"input_{new_name}"
                rows = rows.rename({name: new_name})
                notes.append(f"The input's column {name!r} is kept as {new_name!r}.")
        return cls(rows.hstack([cells.alias(n) for n, cells in added.items()]), list(added), notes)
