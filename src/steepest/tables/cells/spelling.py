"""What all kinds of cell share: gaps, tidying, and working on each distinct value once."""

from collections.abc import Callable

import polars as pl

_SHEET_ERRORS = ("#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
GAPS = frozenset(
    ("", "?", "-", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", *_SHEET_ERRORS)
)
# Among numbers or dates, more words can only mean a gap. These are compared in lower case.
VALUE_GAPS = frozenset(
    {gap.lower() for gap in GAPS}
    | {"none", "nil", "missing", "unknown", "nat", "-nan", "n.a.", "n.a", "(null)", "(blank)"}
    | {"not available", ".", "..", "...", "--", "---", "??", "\u2013", "\u2014", "0000-00-00"}
)
SAMPLE_SIZE = 200


def tidy(cell: pl.Expr) -> pl.Expr:
    """Trim, and undo full-width letters and no-break spaces."""
    return cell.str.normalize("NFKC").str.strip_chars().str.strip_chars("\x00")


def is_value_gap(cell: pl.Expr) -> pl.Expr:
    return tidy(cell).str.to_lowercase().is_in(VALUE_GAPS)


def evaluate(cells: pl.Series, rule: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    return cells.to_frame("cell").select(rule(pl.col("cell"))).to_series().alias(cells.name)


def spread(cells: pl.Series, distinct: pl.Series, results: pl.Series) -> pl.Series:
    """Give each cell the result for its distinct value, or null if it has none."""
    return cells.replace_strict(distinct, results, default=None, return_dtype=results.dtype)


def sample(cells: pl.Series) -> pl.Series:
    """Some non-null cells from all along the column."""
    if cells.null_count() > len(cells) // 2:
        cells = cells.drop_nulls()
    return cells.gather_every(len(cells) // SAMPLE_SIZE | 1).drop_nulls()


def sample_values(cells: pl.Series) -> list[str]:
    """Some trimmed strings that are not gaps. It is empty only if there are none."""
    trimmed = (text.strip() for text in sample(cells).to_list())
    values = [text for text in trimmed if text.lower() not in VALUE_GAPS]
    if len(values) < 20 and len(cells) > SAMPLE_SIZE:
        distinct = cells.unique(maintain_order=True)
        return (
            sample(distinct.filter(~evaluate(distinct, is_value_gap))).str.strip_chars().to_list()
        )
    return values


def detached(cells: pl.Series) -> pl.Series:
    """A few strings taken from many can keep the letters of them all in memory."""
    return cells + "" if cells.dtype == pl.String else cells


def as_json(nested: pl.Series) -> pl.Series:
    """Lists and structs as text."""
    wrapped = nested.to_frame("").to_struct(nested.name).struct.json_encode()  # {"":[1,2]}
    return wrapped.str.slice(4).str.head(-1).replace("null", None)
