"""What a column means: guessed from its cells in a first file, and kept to in later ones."""

import math
from dataclasses import dataclass, field, replace

import polars as pl

from steepest.errors import InputError
from steepest.tables import kinds, names
from steepest.tables.cells import dates, labels, numbers
from steepest.tables.cells.spelling import (
    evaluate,
    is_value_gap,
    sample_values,
    spread,
)
from steepest.tables.clues import Clues
from steepest.tables.limits import MOST_CELL_BYTES
from steepest.tables.table import Column, DecimalMark

_MARKS = {".": "point", ",": "comma"}


def cell_error(place: str, cells: pl.Series, row: int, fault: str, remedy: str) -> InputError:
    return InputError(
        f"{place}, column {cells.name!r}: {names.quoted(cells[row])} {fault}. {remedy}".rstrip()
    )


@dataclass
class ColumnReader:
    """Types one column. `known` is its remembered meaning, if it has one.

    With a `census`, the cells are only some of the column's. What was decided from them is left in
    `column` and the fields after `notes`, for the rest of the cells to be read in the same way.
    """

    cells: pl.Series
    clues: Clues
    known: Column | None = None
    census: kinds.Census | None = None
    notes: list[str] = field(default_factory=list)
    mark: DecimalMark = "."
    are_hundredths: bool = False
    were_numbers: bool = False  # Whether labels or dates were first read as numbers
    spellings: tuple[pl.Series, pl.Series] | None = None  # Distinct labels, and how each is read

    def read(self) -> tuple[Column, pl.Series]:
        declared_category = self.cells.dtype in (pl.Categorical, pl.Enum)
        if self.cells.dtype in (pl.Binary, pl.Object):
            raise InputError(
                f"{self.clues.name}: column {self.cells.name!r} holds {self.cells.dtype} data, "
                "which has no meaning as a number, date or label. Leave it out with --drop."
            )
        self.cells = kinds.simplified(self.cells)
        self.column = self.known or Column(self.cells.name, "category")
        self.values = sample_values(self.cells) if self.cells.dtype == pl.String else []
        if self.known:
            read = {"number": self._numbers, "date": self._dates, "string": self._labels}
            return self.known, read[self.known.made_of]().alias(self.known.name)
        typed = self._labels(repeating=True) if declared_category else self._guessed()
        return self.column, typed

    def _guessed(self) -> pl.Series:
        looks = kinds.resembles(self.values) if self.values else kinds.made_of(self.cells)
        try:
            if looks == "date":
                return self._settled(self._dates())
            if looks == "number":
                return self._numbers_or_codes()
        except _NotAfterAll:
            self.notes.append(f"Read as labels, as not all of the cells are {looks}s")
        return self._labels()

    def _numbers_or_codes(self) -> pl.Series:
        found = self._numbers()
        if kinds.is_written_as_code(self.cells, found):
            self.notes.append("Kept leading zeros and long digit strings as they are written")
            return self._labels()
        if names.names_a_date(found.name) and dates.could_be_dates(found):
            self.notes.append("Read day numbers as dates")
            self.were_numbers = True
            return self._settled(evaluate(found, dates.from_number))
        self._settled(found)
        if self.column.kind == "category":
            self.notes.append("Read whole numbers as labels")
            self.cells, self.were_numbers = found, True
            return self._labels(repeating=True)
        if size := numbers.typical(found):
            self.column = replace(self.column, magnitude=round(math.log10(size)))
        return found

    def _settled(self, typed: pl.Series) -> pl.Series:
        kind = kinds.of_values(typed, self.clues.source.raw.width, self.census)
        self.column = replace(self.column, kind=kind, holds=kinds.made_of(typed))
        return typed

    # Numbers

    def _numbers(self) -> pl.Series:
        found, unit = self.cells, ""
        if found.dtype == dates.DATETIME and found.count():
            raise self._fault(found.is_not_null(), "is a date, not a number")
        if found.dtype == pl.String:
            plain = numbers.read_plainly(self.cells, self.values)
            found, unit = (plain, "") if plain is not None else self._written_numbers()
        found = numbers.narrowed(found)
        if found.dtype == pl.Float64 and found.is_infinite().any():
            raise self._fault(found.is_infinite(), "is not a finite number", self.remedy)
        if self.cells.dtype == pl.String:
            self._note_gaps(found)
        if self.known:
            return self._in_known_unit(found, unit)
        if found.dtype == pl.Float64 and not self.column.decimal:
            self.column = replace(self.column, decimal=".")
        return found

    def _written_numbers(self) -> tuple[pl.Series, str]:
        distinct = self.cells.drop_nulls().unique(maintain_order=True)
        distinct = distinct.filter(~evaluate(distinct, is_value_gap))
        unit = numbers.usual_unit(self.values)
        readings = numbers.readings(distinct, unit)
        if not unit and all(reading.has_nulls() for reading in readings.values()):
            unread = distinct.filter(next(iter(readings.values())).is_null())
            if unit := numbers.usual_unit(sample_values(unread)):
                readings = numbers.readings(distinct, unit)
        self._check_strays(distinct, next(iter(readings.values())), "number")
        mark = next(iter(readings)) if len(readings) == 1 else self._decimal(distinct, readings)
        self.mark = mark
        if distinct.str.contains(numbers.MARKED).any():
            self.column = replace(self.column, decimal=mark)
            if not readings[mark].equals(distinct.str.strip_chars()) or len(readings) > 1:
                self.notes.append(f"Read numbers with a decimal {_MARKS[mark]}")
        if unit:
            self.column = replace(self.column, unit=unit)
            self.notes.append(f"Read numbers without their {unit!r}")
        return spread(self.cells, distinct, numbers.from_plain_text(readings[mark])), unit

    def _decimal(self, distinct: pl.Series, readings: dict[DecimalMark, pl.Series]) -> DecimalMark:
        """Settle `1.200`: by the flag, the other columns, the format, then the first file."""
        differ = readings["."] != readings[","]
        is_english = distinct.filter(differ).str.contains(r"[$£].*,").all()
        if mark := self.clues.options.decimal or ("." if is_english else self.clues.decimal):
            return mark
        # Nothing but thousands would make every number end in zero.
        padded = distinct.filter(differ).str.contains(r"\.\d\d0").all()
        if self.clues.source.favours_point and not padded:
            return "."
        if self.known and self.known.magnitude is not None:
            mark = min(readings, key=lambda m: self._remoteness(readings[m].cast(pl.Float64)))
            if self.known.decimal in (mark, None):
                return mark
        first = differ.arg_true()[0]
        raise self._fault(
            self.cells == distinct[first],
            f"could be {float(readings['.'][first]):g} or {float(readings[','][first]):g}",
            "Give the decimal mark: --decimal . or --decimal ,",
        )

    def _remoteness(self, found: pl.Series) -> float:
        """How many powers of ten these numbers lie from those of the first file."""
        size, usual = numbers.typical(found), self.column.magnitude
        return 0 if size is None or usual is None else abs(math.log10(size) - usual)

    def _in_known_unit(self, found: pl.Series, unit: str) -> pl.Series:
        """A spreadsheet holds 12% as 0.12 and saves it in a CSV as 12%, which is read as 12."""
        assert self.known
        was, remoteness = self.known.unit, self._remoteness(found)
        if unit and was and unit != was:
            raise self._fault(
                found.is_not_null(), f"is not in {was!r}, as the model's numbers were"
            )
        if unit == "%" and not was and self._remoteness(found / 100) < remoteness:
            self.notes.append("Read percentages as fractions, as the model's numbers were")
            self.are_hundredths = True
            return found / 100
        were_points = was == "%" and not unit and (found.abs() < 1).all()
        if were_points and self._remoteness(found * 100) < remoteness:
            why = "may be a fraction, but the model's numbers were percentages"
            raise self._fault(found != 0, why, "Write it with a % sign.")
        return found

    # Dates

    def _dates(self) -> pl.Series:
        if self.cells.dtype == dates.DATETIME:
            return self.cells
        self.cells = self.cells.cast(pl.String)
        if (plain := dates.read_plainly(self.cells, self.values)) is not None:
            return plain
        distinct = self.cells.drop_nulls().unique(maintain_order=True)
        distinct = distinct.filter(~evaluate(distinct, is_value_gap))
        doubtful = dates.either_order(distinct)
        order = self.clues.options.date_order or dates.evident_order(doubtful)
        if len(doubtful):
            order = order or self.clues.date_order or self.column.date_order
            self.column = replace(self.column, date_order=order)
        moments = evaluate(distinct, lambda cell: dates.expression(cell, self.column))
        self._check_strays(distinct, moments, "date")
        if len(doubtful) and not order:
            raise self._fault(
                self.cells == doubtful["cell"][0],
                "could have the day or the month first",
                "Say which: --date-order dmy or --date-order mdy",
            )
        if len(doubtful):
            self.notes.append(f"Read dates with the {'day' if order == 'dmy' else 'month'} first")
        found = spread(self.cells, distinct, moments)
        self._note_gaps(found)
        return found

    # Categories, codes and text

    def _labels(self, *, repeating: bool = False) -> pl.Series:
        cells = self.cells = kinds.as_strings(self.cells)
        if not self.known:
            kind = "category" if repeating else kinds.of_strings(cells, self.census)
            self.column = Column(cells.name, kind)
        if self.column.kind in ("text", "id"):
            return labels.read_free(self._within_limit(cells))
        distinct, counts = self._counted(cells)
        self._within_limit(distinct)
        if not self.known:
            self.column = replace(self.column, levels=labels.find_levels(distinct, counts))
        results = distinct
        if not set(self.column.levels).issuperset(distinct.head(labels.MOST_LEVELS + 1)):
            results = evaluate(distinct, lambda cell: labels.expression(cell, self.column))
        found = cells if results.equals(distinct) else spread(cells, distinct, results)
        self.spellings = distinct, results
        self._note_gaps(results, distinct)
        if respelled := distinct.filter(results != distinct.str.strip_chars()).sort().to_list():
            self.notes.append(f"Read {names.listed(respelled)} as the usual spelling")
        if self.known and self.known.levels and not self.clues.source.has_header:
            self._check_place(found)
        if not self.known and kinds.is_constant(results, found.null_count(), len(found)):
            self.column = replace(self.column, kind="constant")
        return found

    def _counted(self, cells: pl.Series) -> pl.DataFrame:
        counts = self.census.counts if self.census else None
        if counts is None:
            return cells.alias("cell").drop_nulls().value_counts()
        if self.were_numbers:  # 1,200 and 1200.0 are one label
            text = evaluate(
                counts["cell"], lambda c: numbers.plain_text(c, self.mark, self.column.unit)
            )
            whole = numbers.narrowed(numbers.from_plain_text(text))
            counts = (
                counts.with_columns(kinds.as_strings(whole)).drop_nulls().group_by("cell").sum()
            )
        return counts

    # Cells that do not fit

    def _within_limit(self, cells: pl.Series) -> pl.Series:
        if (cells.str.len_bytes() > MOST_CELL_BYTES).any():
            why = f"is longer than the limit of {MOST_CELL_BYTES:,} bytes"
            raise self._fault(self.cells.str.len_bytes() > MOST_CELL_BYTES, why)
        return cells

    def _check_place(self, found: pl.Series) -> None:
        """Without a header, only the values can show that the columns are in another order."""
        if found.count() >= 20 and not found.is_in(self.column.levels).any():
            why = f"is no value of the model's {self.column.name!r}, nor is any other here"
            raise self._fault(found.is_not_null(), why, "Add a header row, or check the order.")

    def _check_strays(self, distinct: pl.Series, read: pl.Series, wanted: str) -> None:
        if not read.has_nulls():
            return
        strays = self.cells.is_in(distinct.filter(read.is_null()).implode())
        fitting = self.cells.filter(self.cells.is_in(distinct.filter(read.is_not_null()).implode()))
        if not self.known and not kinds.are_mistakes(
            self.cells.filter(strays), fitting, self.census
        ):
            raise _NotAfterAll
        count = 1 if self.census else int(strays.sum())
        raise self._fault(
            strays,
            f"is not a {wanted}" + (f" (nor are {count - 1:,} more)" if count > 1 else ""),
            self.remedy,
        )

    @property
    def remedy(self) -> str:
        return "Correct or empty the cell" + (
            "." if self.known else ", or --drop the column in training."
        )

    def _note_gaps(self, typed: pl.Series, cells: pl.Series | None = None) -> None:
        cells = self.cells if cells is None else cells
        if typed.null_count() > cells.null_count():
            gaps = cells.filter(typed.is_null()).drop_nulls().unique().sort()
            self.notes.append(f"Read {names.listed(gaps)} as a gap")

    def _fault(self, where: pl.Series, fault: str, remedy: str = "") -> InputError:
        row, clues = where.arg_true()[0], self.clues
        place = self.census.locate(row) if self.census else clues.source.place(clues.name, row)
        return cell_error(place, self.cells, row, fault, remedy)


class _NotAfterAll(Exception):
    """A column that looked like numbers or dates has too many cells of another sort."""
