"""Subtotals in the middle of a table are no data, and rows that only sound like them are."""

import io

import openpyxl
import pytest

GROUPS = {
    "North": [("Ann", 120.5, 3), ("Bo", 80.25, 4), ("Cy", 41.0, 2)],
    "South": [("Di", 77.5, 9)],
    "West": [("Ed", 10.0, 1), ("Flo", 1300.75, 5)],
}
ROWS = [(region, *row) for region, rows in GROUPS.items() for row in rows]
HEADER = ("region", "seller", "sales", "units")


def report(labels, footer=()):
    grid = [HEADER]
    for region, rows in GROUPS.items():
        grid += [(region, *row) for row in rows]
        named = (label.format(region) for label in labels)
        grid.append((*named, sum(row[1] for row in rows), sum(row[2] for row in rows)))
    return [*grid, *footer]


def as_csv(grid, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in grid)


@pytest.mark.parametrize("footer", [(), [("Grand Total", "", 1630.0, 24), ("Source: sales",)]])
@pytest.mark.parametrize(
    "labels",
    [("{} Total", ""), ("Total {}", ""), ("Subtotal", ""), ("{}", "Subtotal"), ("", "TOTAL:")],
)
def test_subtotals_are_skipped(load, labels, footer):
    table = load(as_csv(report(labels, footer)))
    assert table.frame.rows() == ROWS
    assert table.file_rows.to_list() == [2, 3, 4, 6, 8, 9]
    assert any("subtotals" in note for note in table.notes)


def test_with_decimal_commas_and_one_column_of_labels(load):
    grid = [
        row[:1] + row[2:] for row in report(("{} Total", ""), [("Grand Total", "", 1630.0, 24)])
    ]
    table = load(as_csv(grid, ";").replace(".", ","))
    assert table.frame.rows() == [row[:1] + row[2:] for row in ROWS]


def test_in_a_workbook(load):
    book = openpyxl.Workbook()
    for row in report(("{} Total", ""), [("Grand Total", "", 1630.0, 24)]):
        book.active.append(row)
    book.save(file := io.BytesIO())
    assert load(file.getvalue(), "data.xlsx").frame.rows() == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "film,year,stars\nUp,2009,4\nHeat,1995,3\nTotal Recall,1990,5\nJaws,1975,4\n",
        "brand,boxes\nKix,1\nLife,1\nTotal,2\nKix,3\nTotal,1\nLife,2\nTotal,5\nKix,1\n",
        "land,sex,n\nDE,Men,40\nDE,Women,43\nDE,Total,83\nFR,Men,3\nFR,Women,4\nFR,Total,7\n",
    ],
)
def test_rows_that_only_sound_like_totals_are_kept(load, text):
    assert load(text).frame.height == text.count("\n") - 1
