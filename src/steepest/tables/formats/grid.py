"""Rows of a grid of cells, before any cell has a type."""

import polars as pl

from steepest.tables.formats.header import Row


def filled_rows(grid: pl.DataFrame) -> pl.Series:
    rows = pl.int_range(grid.height, eager=True)
    return without(rows, rows_equal_to(grid, None)) if grid.width else rows


def rows_equal_to(grid: pl.DataFrame, row: Row | None) -> pl.Series:
    """None is the empty row. Each column narrows the rows down, so a clean file costs little."""
    row, first = row or [""] * grid.width, grid.to_series()
    if first.dtype == pl.String:
        could_be = (first == row[0]) if row[0] else (first < "!").fill_null(True)
    else:
        could_be = first.is_null()
    places = could_be.arg_true().cast(pl.Int64)
    for wanted, cells in zip(row, grid, strict=True):
        if places.is_empty():
            break
        places = places.filter(trimmed(cells, places) == wanted)
    return places


def trimmed(cells: pl.Series, rows: pl.Series) -> pl.Series:
    return cells.gather(rows).cast(pl.String).fill_null("").str.strip_chars()


def without(rows: pl.Series, unwanted: pl.Series) -> pl.Series:
    return rows.filter(~rows.is_in(unwanted.implode())) if len(unwanted) else rows


def take(grid: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """Copy nothing where the rows are adjacent."""
    if rows.is_empty():
        return grid.clear()
    part = grid.slice(rows[0], rows[-1] - rows[0] + 1)
    return part if part.height == len(rows) else part[rows - rows[0]]


def texts(grid: pl.DataFrame, rows: pl.Series) -> list[Row]:
    cells = take(grid, rows).rows()
    return [["" if cell is None else str(cell).strip() for cell in row] for row in cells]
