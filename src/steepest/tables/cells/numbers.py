"""Numbers as people write them: `1,234.5`, `1.234,5`, `$12`, `(3.50)`, `12 %`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

from steepest.tables.cells.spelling import evaluate, is_value_gap, sample, tidy
from steepest.tables.table import DecimalMark

EXACT_WHOLE = 2**53
MARKED = r"\d[.,]\d"
_CURRENCIES = (
    r"[A-Z]{0,2}[$£€¥₹₽₩₺₪₫₱฿¢]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|BRL|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
    r"|Rs\.?"
)
UNITS = (
    rf"{_CURRENCIES}|%|°[CF]?|[kmµμ]?g|[kcm]?m[23²³]?|lbs?|oz|ft|mi|ml|mph|km/h|kWh?"
    r"|ms|min|sq ?ft|pcs|(?:year|month|week|day|hour)s?"
)
# Any spelling of a number, loosely: good enough to tell which reader a column needs.
LOOKS_LIKE = re.compile(
    rf"[-+\u2212(]? ?(?:({_CURRENCIES})\s?)?[-+\u2212(]?[.,\uff0e]?\d[\d.,\uff0e'\u2019\s]*"
    rf"(?:[eE][-+]?\d+)?(?:\s?({UNITS}))?[-)]?|[-+]?(?i:inf|infinity)"
)
_SAME_OR_THOUSANDS = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)")
_WRITTEN = {
    ".": r"^[-+]?((\d+|[1-9]\d{0,2}((,\d\d)*,\d{3}|([, '\x{2019}]\d{3})+))(\.\d*)?|\.\d+)",
    ",": r"^[-+]?((\d+|[1-9]\d{0,2}([. '\x{2019}]\d{3})+)(,\d+)?|,\d+)",
}


def plain_text(cell: pl.Expr, decimal: DecimalMark, unit: str) -> pl.Expr:
    """Each number as a program would write it, or null where the cell is no number."""
    text = tidy(cell).str.replace("\u2212", "-", literal=True)
    if unit:
        sign = pl.escape_regex(unicodedata.normalize("NFKC", unit))
        text = text.str.replace(rf"^([-+(]?) ?{sign} ?| ?{sign}(\)?)$", "${1}${2}")
    text = text.str.replace(r"^\((.+)\)$|^(\d.*)-$", "-${1}${2}")  # As accountants write a loss
    written = (_WRITTEN[decimal] + r"([eE][-+]?\d+)?$").replace(r"\d", "[0-9]")
    number = text.str.extract(f"({written}|^[-+]?([iI]nf|INF|[iI]nfinity)$)")
    groups = [" ", "'", "\u2019", "," if decimal == "." else "."]
    return number.str.replace_many([*groups, decimal], ["", "", "", "", "."])


def from_plain_text(text: pl.Series) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == text.null_count() else text.cast(pl.Float64)


def usual_unit(values: Sequence[str]) -> str:
    matches = (LOOKS_LIKE.fullmatch(value) for value in values)
    units = Counter(match[1] or match[2] for match in matches if match and match.lastindex)
    return max(units, key=units.__getitem__, default="")


def readings(distinct: pl.Series, unit: str) -> dict[DecimalMark, pl.Series]:
    """The column under each decimal mark that fits it best: two only where they differ."""
    point = evaluate(distinct, lambda cell: plain_text(cell, ".", unit))
    comma = evaluate(distinct, lambda cell: plain_text(cell, ",", unit))
    if comma.null_count() < point.null_count():
        return {",": comma}
    if point.null_count() < comma.null_count() or point.equals(comma):
        return {".": point}
    return {".": point, ",": comma}


def read_plainly(cells: pl.Series, values: Sequence[str]) -> pl.Series | None:
    """A short cut for a column that a program wrote: one cast, or None where that is not enough.

    `values` is a sample. The cast is not enough unless it shows that a point is a decimal point.
    """
    whole = all(value.lstrip("+-").isdigit() for value in values)
    if not whole and all(_SAME_OR_THOUSANDS.fullmatch(value) for value in values):
        return None
    numbers = cells.cast(pl.Int64 if whole else pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        unread = cells.filter(numbers.is_null()).unique()
        if not evaluate(unread, is_value_gap).all():
            return None
    return numbers


def narrowed(numbers: pl.Series) -> pl.Series:
    """Int64 where all are whole, else Float64, with NaN as a gap."""
    if numbers.dtype == pl.Int64:
        return numbers
    if not numbers.dtype.is_float() and not getattr(numbers.dtype, "scale", 0):
        whole = numbers.cast(pl.Int64, strict=False)
        if whole.null_count() == numbers.null_count():
            return whole
    numbers = numbers.cast(pl.Float64)
    if (total := numbers.sum()) != total:
        numbers = numbers.fill_nan(None)
    if not all(number.is_integer() for number in numbers.head(20).drop_nulls().to_list()):
        return numbers
    is_whole = evaluate(numbers, lambda x: ((x == x.floor()) & (x.abs() <= EXACT_WHOLE)).all())
    return numbers.cast(pl.Int64) if is_whole.item() else numbers


def typical(numbers: pl.Series) -> float | None:
    """The size of a middling number other than zero."""
    sizes = sorted(abs(number) for number in sample(numbers).to_list() if number)
    return sizes[len(sizes) // 2] if sizes else None


def has_marks(values: Iterable[str]) -> bool:
    return any(re.search(MARKED, value) for value in values)
