"""Categories, codes and text: which cells are gaps, and which spellings are one value."""

import re
from collections.abc import Collection

import polars as pl

from steepest.tables.cells.spelling import GAPS, evaluate, sample
from steepest.tables.table import Column

MOST_LEVELS = 10_000
_FEW_LEVELS = 100
_QUICK_TO_SEARCH = 200_000
_TRUTHS = {"true": ("1", "yes"), "false": ("0", "no")}


def expression(cell: pl.Expr, column: Column) -> pl.Expr:
    """Each cell as the column's own spelling of it, or null for a gap."""
    text = _trimmed(cell)
    levels = pl.Series(column.levels, dtype=pl.String)
    known = pl.when(text.is_in(levels.implode())).then(text)
    text = pl.when(~text.is_in(GAPS)).then(text)
    if not column.levels:
        return text
    by_key = dict(zip(evaluate(levels, _key).reverse(), levels.reverse(), strict=True))
    if by_key.keys() <= _TRUTHS.keys():
        by_key |= {other: by_key[key] for key in by_key for other in _TRUTHS[key]}
    numbers = evaluate(levels, _as_number)
    sole = numbers.is_unique() & numbers.is_not_null()
    return pl.coalesce(
        known,
        _key(text).replace_strict(by_key, default=None, return_dtype=pl.String),
        _as_number(text).replace_strict(
            numbers.filter(sole), levels.filter(sole), default=None, return_dtype=pl.String
        ),
        text,
    )


def _trimmed(cell: pl.Expr) -> pl.Expr:
    text = cell.str.replace_many(["\u00a0", "\u200b", "\ufeff", "\x00"], [" ", "", "", ""])
    return text.str.strip_chars().str.normalize("NFC")


def _key(text: pl.Expr) -> pl.Expr:
    """The same for `Oslo`, `OSLO` and `Oslo.`. In a short code such as `Aa`, case has meaning."""
    text = text.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.replace(r"(.)\.$", "${1}")
    lower = text.str.to_lowercase()
    is_word = (text.str.len_chars() > 2) & ~text.str.contains(r"\p{Ll}\p{Lu}.*\p{Ll}\p{Lu}")
    return pl.when(is_word | (lower == "no")).then(lower).otherwise(text)


def _as_number(text: pl.Expr) -> pl.Expr:
    """The same for `01`, `1` and `1.0`, which a spreadsheet turns into one another."""
    number = text.str.extract(r"^(-?\d+([.,]\d+)?)$").str.replace(",", ".", literal=True)
    number = number.str.replace(r"^(-?)0+(\d)", "${1}${2}")
    return number.str.replace(r"\.0+$|(\.\d*[1-9])0+$", "${1}")


def find_levels(distinct: pl.Series, counts: pl.Series) -> tuple[str, ...]:
    """A category's values, commonest first, each in its commonest spelling.

    Among many values, those met once are left out: they may be someone's name, and a model file
    holds the levels.
    """
    values = (
        pl.DataFrame({"text": evaluate(distinct, _trimmed), "count": counts})
        .group_by("text")
        .sum()
        .sort("count", "text", descending=[True, False])
    )
    others = values["text"].filter(~values["text"].is_in(GAPS)).head(_FEW_LEVELS).to_list()
    values = values.filter(~pl.col("text").is_in(GAPS - _not_gaps_among(others)))
    if len(values) > _FEW_LEVELS:
        values = values.filter((pl.col("count") > 1) | pl.col("text").is_in(GAPS))
    levels = values["text"].head(MOST_LEVELS)
    return tuple(levels.filter(evaluate(levels, _key).is_first_distinct()))


def _not_gaps_among(others: Collection[str]) -> set[str]:
    """`NA` is a place among country or region codes, and `-` is a sign beside `+`."""
    codes = sum(re.fullmatch("[A-Z]{2}|EMEA|APAC|LATAM", other) is not None for other in others)
    return {"NA" if codes > len(others) * 0.6 else "x", "-" if "+" in others else "x"}


def read_free(cells: pl.Series) -> pl.Series:
    """`expression` for a column without levels, applied only to the cells that it could change."""
    could_change = (
        (cells.str.len_bytes() <= max(map(len, GAPS))) | (cells < "!") | cells.str.ends_with(" ")
    )
    if len(cells) < _QUICK_TO_SEARCH or not "".join(sample(cells)).isascii():
        could_change |= cells.str.contains(r"\s$|[^\x01-\x7f]")
    places = could_change.arg_true()
    if places.is_empty():
        return cells
    changed = evaluate(cells.gather(places), lambda cell: expression(cell, Column("", "text")))
    return cells.clone().scatter(places, changed)
