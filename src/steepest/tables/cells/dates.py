"""Dates as people write them: `2024-01-31`, `31/01/24`, `Jan 31, 2024 5:00 PM`, `45322`."""

import re
from collections.abc import Sequence

import polars as pl

from steepest.tables.cells.spelling import evaluate, tidy
from steepest.tables.table import Column, DateOrder

DATETIME = pl.Datetime("us")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
# "day" and "month" change places in the first layout, under the order mdy.
_EITHER_ORDER = r"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]" + _YEAR
_LAYOUTS = (
    _EITHER_ORDER,
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    r"(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[0-2])(?P<day>)",
    rf"{_MONTH}[- ](?P<year>\d{{4}})(?P<day>)",
)
_PATTERNS = [f"^{_WEEKDAY}{layout}{_TIME}$" for layout in _LAYOUTS]
_VERSION = r"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)"  # 1.2.10 is a release, not a day
LOOKS_LIKE = re.compile(
    _VERSION + re.sub(r"\?P<\w+>", "?:", f"{_WEEKDAY}(?:{'|'.join(_LAYOUTS)}){_TIME}"), re.I
)
_ISO = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ": "%Y-%m-%dT%H:%M:%SZ",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z": "%Y-%m-%dT%H:%M:%S%.fZ",
}
_SERIALS = (3_000, 73_050)  # A spreadsheet's day numbers from 1908 to 2099
_USUAL_SERIALS = (18_264, 54_789)  # From 1950 to 2049
_SERIAL_OF_1970 = 25_569


def expression(cell: pl.Expr, column: Column) -> pl.Expr:
    """The moment in each cell, in UTC if it names a zone, or null where there is none."""
    text = tidy(cell).str.to_lowercase()
    return pl.coalesce(
        *(_moment(text, pattern, column.date_order) for pattern in _PATTERNS),
        from_number(text.str.replace(",", ".").cast(pl.Float64, strict=False)),
    )


def _moment(text: pl.Expr, pattern: str, order: DateOrder | None) -> pl.Expr:
    def part(name: str) -> pl.Expr:
        return pl.field(name).cast(pl.Int64, strict=False)

    swapped = order == "mdy" and _EITHER_ORDER in pattern
    month, day = (pl.field("day"), part("month")) if swapped else (pl.field("month"), part("day"))
    month = month.str.head(3).replace({name: str(n) for n, name in enumerate(_MONTHS, 1)})
    # As in spreadsheets, which are where two-digit years come from, 29 is 2029 and 50 is 1950.
    year = (
        pl.when(part("year") < 100).then((part("year") + 50) % 100 + 1950).otherwise(part("year"))
    )
    half_day = (pl.field("half") == "pm").cast(pl.Int64) * 12
    hour = pl.coalesce(part("hour") % 12 + half_day, part("hour"), 0)
    minute, second = pl.field("minute").fill_null("00"), pl.field("second").fill_null("00")
    iso = pl.format("{}-{}-{} {}:{}:{}", year, month, day.fill_null(1), hour, minute, second)
    zone_sign = pl.when(pl.field("zone").str.starts_with("-")).then(-1).otherwise(1)
    zone = part("zone").fill_null(0) * 60 + zone_sign * part("zone_minute").fill_null(0)
    moment = iso.str.strptime(DATETIME, "%Y-%m-%d %H:%M:%S%.f", strict=False)
    parts = text.str.extract_groups(pattern)
    return parts.struct.with_fields(at=moment - pl.duration(minutes=zone)).struct.field("at")


def from_number(number: pl.Expr) -> pl.Expr:
    """Read a spreadsheet's day number, or a number such as 20240131."""
    days = pl.when(number.is_between(*_SERIALS)).then(number - _SERIAL_OF_1970)
    serial = ((days * 86_400.0).round().cast(pl.Int64) * 1_000_000).cast(DATETIME)
    digits = pl.when(number.is_between(19000101, 20991231)).then(number).cast(pl.Int64)
    return pl.coalesce(
        serial, digits.cast(pl.String).str.strptime(DATETIME, "%Y%m%d", strict=False)
    )


def could_be_dates(numbers: pl.Series) -> bool:
    """Whether every number is a day, and most are days of our own time."""
    return evaluate(
        numbers.drop_nulls(),
        lambda number: (
            from_number(number).is_not_null().all()
            & (number.median().is_between(*_USUAL_SERIALS) | (number.min() > _SERIALS[1]))
        ),
    ).item()


def read_plainly(cells: pl.Series, values: Sequence[str]) -> pl.Series | None:
    """A short cut for ISO dates in one form, or None where some cell is in another."""
    for pattern, form in _ISO.items():
        if values and re.fullmatch(pattern, values[0]):
            moments = cells.str.strptime(DATETIME, form, strict=False, cache=False)
            # A two-digit year would be taken for the first century.
            if moments.null_count() == cells.null_count() and str(moments.min()) > "0100":
                return moments
    return None


def either_order(distinct: pl.Series) -> pl.DataFrame:
    """The cells whose meaning depends on the order, with their first two numbers."""
    parts = evaluate(distinct, lambda cell: tidy(cell).str.to_lowercase()).str.extract_groups(
        _PATTERNS[0]
    )
    return (
        parts.struct.unnest()
        .select(pl.col("day", "month").cast(int, strict=False))
        .select(cell=distinct, first="day", second="month")
        .filter(pl.col("first") != pl.col("second"))
    )


def evident_order(cells: pl.DataFrame) -> DateOrder | None:
    """The order shown by the result of `either_order`. Nobody writes the month first with dots."""
    day_first, month_first = (cells["first"] > 12).sum(), (cells["second"] > 12).sum()
    if day_first or month_first:
        return "dmy" if day_first >= month_first else "mdy"
    return "dmy" if len(cells) and cells["cell"].str.contains(r"^\s*\d+\.").all() else None
