"""The rules that guess a column's kind. A wrong guess costs accuracy, so each says why it holds."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from steepest.tables import names
from steepest.tables.cells import dates, numbers
from steepest.tables.cells.spelling import GAPS, as_json, evaluate, sample
from steepest.tables.table import Holds, Kind

_ENOUGH_ROWS = 20  # Fewer values may all differ, or count upwards, by chance
_FEW_LEVELS = 12
_NEARLY_ALL = 0.95  # Leaves room for copied rows, and for the error of an approximate count


@dataclass(frozen=True)
class Census:
    """What is known of a whole column, of which only some cells are at hand."""

    distinct_share: float | None  # Among the cells that are not null
    counts: pl.DataFrame | None  # Each distinct `cell` with its `count`, unless they are too many
    breaks: int  # How often a whole number is not the last one plus 1, or a bound if that is often
    locate: Callable[[int], str]  # The file and the row of each cell at hand


def simplified(cells: pl.Series) -> pl.Series:
    """The cells as String, Int64, Float64 or Datetime."""
    dtype = cells.dtype
    if dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        whole = numbers.narrowed(cells)
        return whole if whole.dtype == pl.Int64 else cells.cast(pl.String)
    if cells.dtype.is_numeric():
        return numbers.narrowed(cells)
    if dtype == pl.Datetime or dtype == pl.Date:
        return cells.dt.epoch("us").cast(dates.DATETIME)
    return as_json(cells) if dtype.is_nested() else cells.cast(pl.String)


def shape(text: str) -> Holds:
    """What one trimmed cell looks like."""
    if len(text) > 60:
        return "string"
    if dates.LOOKS_LIKE.fullmatch(text):
        return "date"
    return "number" if numbers.LOOKS_LIKE.fullmatch(text) else "string"


def resembles(values: Sequence[str]) -> Holds:
    """What most of a sample of cells look like."""
    shapes = Counter(map(shape, values[:: len(values) // 30 | 1]))
    if shapes["string"] > shapes["number"] + shapes["date"] or not values:
        return "string"
    return "date" if shapes["date"] > shapes["number"] else "number"


def made_of(typed: pl.Series) -> Holds:
    if typed.dtype == pl.String:
        return "string"
    return "number" if typed.dtype.is_numeric() else "date"


def as_strings(cells: pl.Series) -> pl.Series:
    """Labels that a format stored as numbers or dates, as a CSV would have them."""
    text = cells.cast(pl.String)
    if cells.dtype == pl.Float64:
        return text.str.strip_suffix(".0")
    if cells.dtype == dates.DATETIME:
        return text.str.strip_suffix(".000000").str.strip_suffix(" 00:00:00")
    return text


def is_written_as_code(cells: pl.Series, found: pl.Series) -> bool:
    """Whether a number would lose something: the zero of `01234`, or the end of 20 digits."""
    if cells.dtype != pl.String:
        return False
    if found.dtype == pl.Int64:
        suspects = cells.filter((cells < "1") & (found != 0))
        return bool(suspects.str.contains(r"^\s*0\d+\s*$").any())
    is_long = (numbers.typical(found) or 0) >= 1e15
    return is_long and cells.filter(found.is_not_null()).str.contains(r"^\s*\d+\s*$").all()


def are_mistakes(strays: pl.Series, fitting: pl.Series, census: Census | None = None) -> bool:
    """Whether cells that are no number or date spoil such a column, or show that it is none."""
    share = len(strays) / (len(strays) + len(fitting))
    if share >= 0.5 or names.names_a_code(strays.name):
        return False
    if fitting.str.contains(r"^\s*\d+\s*$").all():
        levels, lengths = fitting.n_unique(), fitting.str.len_bytes()
        has_digits = strays.str.contains(r"^\s*\S*\d\S*\s*$").all()
        if levels <= min(_FEW_LEVELS, len(fitting) / 2) and (has_digits or len(strays) > 2):
            return False  # Grades such as 1, 2, 3+
        whole = fitting.str.strip_chars().cast(pl.Int64, strict=False)
        breaks = census.breaks if census else (whole.diff() != 1).sum()
        counts_rows = len(whole) >= _ENOUGH_ROWS and breaks <= len(strays)
        if counts_rows or (names.names_an_id(strays.name) and levels == len(fitting)):
            return False  # No model looks at an id
        is_padded = fitting.str.contains(r"^\s*0\d").any()
        if is_padded or (has_digits and lengths.n_unique() == 1 and lengths[0] > 3):
            return False  # Codes such as 536379 and C536380
    elif fitting.str.contains(r"^[^.,]*\d[.,]\d+[^.,]*$").mean() > 0.5:  # type: ignore[operator]
        return share < 0.25 or strays.n_unique() <= 3  # Measurements
    return share <= 0.1 or strays.n_unique() <= 3


def is_constant(values: pl.Series, gaps: int, rows: int) -> bool:
    """One value in every row, or none. One value with gaps is a flag, which says something."""
    if gaps:
        return gaps == rows
    return values.head(_ENOUGH_ROWS).n_unique() == 1 and values.n_unique() == 1


def of_values(typed: pl.Series, table_width: int, census: Census | None = None) -> Kind:
    """The kind of a column of numbers or dates. Distinct values alone never make an id."""
    if is_constant(typed, typed.null_count(), len(typed)):
        return "constant"
    if typed.dtype != pl.Int64:
        return "number" if typed.dtype == pl.Float64 else "date"
    is_long = (numbers.typical(typed) or 0) >= 1e15  # Nothing is counted to 16 digits
    if is_long or names.names_an_id(typed.name):
        is_code = is_long or names.names_a_code(typed.name)
        if _distinct_share(typed, census) >= _NEARLY_ALL:
            return "id"
        return "category" if is_code else "number"
    # Beside one other column, a counter is all that there is to learn from.
    could_count_rows = table_width > 2 and not names.names_a_step(typed.name)
    return "id" if could_count_rows and _counts_rows(typed, census) else "number"


def _counts_rows(whole: pl.Series, census: Census | None) -> bool:
    if whole.has_nulls() or 1800 <= whole[0] <= 2100:
        return False
    if len(whole) < (_ENOUGH_ROWS / 2 if whole[0] in (0, 1) else _ENOUGH_ROWS):
        return False
    if census:
        return not census.breaks
    return whole[-1] - whole[0] == len(whole) - 1 and bool((whole.diff() == 1).all())


def of_strings(cells: pl.Series, census: Census | None = None) -> Kind:
    """A category repeats; of the rest, text has words and an id has none."""
    values = [text for text in map(str.strip, sample(cells).to_list()) if text not in GAPS]
    are_abbreviations = all(text.isalpha() and len(text) <= 3 for text in values)
    if are_abbreviations or len(set(values)) <= max(1, len(values) / 10):
        return "category"
    share = _distinct_share(cells.filter(~cells.is_in(GAPS)) if len(cells) < 1e5 else cells, census)
    if share >= _NEARLY_ALL and names.names_an_id(cells.name):
        return "id"
    # Chinese, Japanese and Thai are written without spaces, at about two letters a word.
    unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}"
    words = evaluate(
        pl.Series(values),
        lambda text: (text.str.count_matches(r"\S+") + text.str.count_matches(unspaced)).mean(),
    ).item()
    enough = len(values) >= _ENOUGH_ROWS
    if (words >= 3 and share > (0.3 if enough else 0.7)) or (words >= 6 and len(set(values)) > 50):
        return "text"
    if share >= _NEARLY_ALL and enough:
        return "text" if words >= 1.5 else "id"
    return "category"


def _distinct_share(cells: pl.Series, census: Census | None) -> float:
    if census and census.distinct_share is not None:
        return census.distinct_share
    cells = cells.drop_nulls()
    is_small = len(cells) < 1e5
    return evaluate(cells, pl.Expr.n_unique if is_small else pl.Expr.approx_n_unique)[0] / len(
        cells
    )
