"""A sheet with merged cells reads as one with the values written out."""

import io

import openpyxl
import pytest
import xlsxwriter

HEADER = ["region", "rate", "shop", "sales"]
ROWS = [
    ["North", 0.2, "a", 11],
    ["North", 0.2, "b", 17],
    ["North", 0.3, None, 12],
    [None, 0.3, "d", 25],
    ["South", None, "e", 14],
    ["South", 0.1, "f", 31],
]
MERGED = [(0, 0, 2), (1, 0, 1), (1, 2, 3), (0, 4, 5)]  # The column, and the first and last of ROWS


def by_openpyxl(file, top, left):
    book = openpyxl.Workbook()
    book.active.merge_cells("C1:C40")  # Another sheet's merges do not count
    sheet = book.create_sheet("Sales & tax")
    for row, values in enumerate([HEADER, *ROWS], top + 1):
        for column, value in enumerate(values, left + 1):
            sheet.cell(row, column, value)
    for column, first, last in MERGED:
        sheet.merge_cells(
            None, top + 2 + first, left + 1 + column, top + 2 + last, left + 1 + column
        )
    book.save(file)


def by_xlsxwriter(file, top, left):
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet().merge_range("C1:C40", None)
        sheet = book.add_worksheet("Sales & tax")
        for row, values in enumerate([HEADER, *ROWS], top):
            sheet.write_row(row, left, values)
        for column, first, last in MERGED:
            corners = top + 1 + first, left + column, top + 1 + last, left + column
            sheet.merge_range(*corners, ROWS[first][column], book.add_format())


@pytest.mark.parametrize("write", [by_openpyxl, by_xlsxwriter])
@pytest.mark.parametrize(("top", "left"), [(0, 0), (3, 1), (2, 25)])
def test_a_merged_cell_is_in_each_of_its_rows_and_other_gaps_stay(load, write, top, left):
    write(file := io.BytesIO(), top, left)
    table = load(file.getvalue(), "sales.xlsx")
    assert table.frame.columns == HEADER
    assert list(map(list, table.frame.rows())) == ROWS
    assert "Repeated merged cells down their rows in 'region', 'rate'." in table.notes


def test_a_name_that_is_merged_into_the_data_is_no_value(load):
    book = openpyxl.Workbook()
    for values in [HEADER, *ROWS]:
        book.active.append(values)
    book.active.merge_cells("A1:A3")
    book.active.merge_cells("D20:D30")
    book.save(file := io.BytesIO())
    frame = load(file.getvalue(), "sales.xlsx").frame
    assert frame["region"].to_list() == [None, None, "North", None, "South", "South"]
    assert frame["sales"].to_list() == [row[3] for row in ROWS]
