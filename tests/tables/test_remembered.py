"""A later file is read by the meaning that its columns had in the first."""

from dataclasses import replace
from datetime import datetime

import polars as pl
import pytest

from steepest.errors import InputError
from steepest.tables.reader import load_table
from steepest.tables.table import Column

FIRST = """\
order_id,zip,size,price,day,land,churn
7,01234,1.0,1250.5,31/01/2024,US,True
9,90210,2.5,980.25,01/02/2024,NA,False
12,01234,big,1500,02/02/2024,DE,False
15,00501,huge,2100,03/02/2024,US,True
"""
ROW = (9, "01234", "1.0", 1200, datetime(2024, 2, 1), "NA", "True")


@pytest.fixture
def columns(load):
    return load(FIRST).columns


@pytest.mark.parametrize(
    "text",
    [
        "order_id,zip,size,price,day,land,churn\n9,01234,1.0,1200,01/02/2024,NA,True\n",
        "CHURN; Land ;day;price;size;zip;Order Id;more\nTRUE;NA;45323;1,200;1;1234;9.0;1.200\n",
        "order_id\tzip\tsize\tprice\tday\tland\tchurn\n9\t1234\t1,0\t$1,200\t1 Feb 24\tNA\t1\n",
        "9,01234,1.0,1200,2024-02-01,NA,true\n",
    ],
)
def test_one_row_in_another_dialect(load, columns, text):
    table = load(text, expect=columns)
    assert table.frame.columns == [column.name for column in columns]
    assert table.frame.rows() == [ROW]
    assert table.columns == columns


def test_a_typed_frame_after_a_csv(columns):
    values = (9.0, 1234, 1.0, "1200", datetime(2024, 2, 1).date(), "NA", True)
    frame = pl.DataFrame({c.name: [v] for c, v in zip(columns, values, strict=True)})
    assert load_table(frame, expect=columns).frame.rows() == [ROW]


def test_columns_of_gaps_keep_their_types(load, columns):
    table = load("order_id,zip,size,price,day,land,churn\n9,,,NA,?,,\n", expect=columns)
    assert table.frame.rows() == [(9, *[None] * 6)]
    assert table.frame["price"].dtype.is_numeric()
    assert (table.frame["zip"].dtype, table.frame["day"].dtype) == (pl.String, pl.Datetime("us"))


def test_unseen_labels_and_extra_columns_are_kept_as_written(load, columns):
    table = load("zip,cost,key\n777,1.50,0001234567890123456789\n", expect=[columns[1]])
    assert table.frame.rows() == [("777",)]
    assert table.raw.rows() == [("777", "1.50", "0001234567890123456789")]


def test_a_missing_column_is_named_with_the_nearest(load, columns):
    text = FIRST.replace("price", "prize")
    with pytest.raises(InputError, match=r"no column 'price'.*Did you mean 'prize'"):
        load(text, expect=columns)
    assert "price" not in load(text, expect=columns, optional=["price"]).frame


@pytest.mark.parametrize(("old", "new"), [("980.25", "cheap"), ("01/02/2024", "soon")])
def test_a_cell_of_another_sort_is_named(load, columns, old, new):
    with pytest.raises(InputError, match=f"data.csv, row 3, column '(price|day)': '{new}' is not"):
        load(FIRST.replace(old, new), expect=columns)


def test_no_header_is_matched_by_place(load):
    label, size, town = load("yes,1.5,Oslo\nno,2.5,Rio\nno,3.5,Oslo\n").columns
    for text in ("no,4.5,Rio\n", "4.5,Rio\n"):
        assert load(text, expect=[size, town]).frame.rows() == [(4.5, "Rio")]
    assert load("4.5,Rio\n", expect=[size, town, label], optional=[label.name]).frame.width == 2
    assert load("Rio\nOslo\n", expect=[town]).frame.height == 2
    with pytest.raises(InputError, match="no header, and its 4 columns"):
        load("1,2,3,4\n", expect=[size, town])
    with pytest.raises(InputError, match="check the order"):
        load("Oslo,1.5,yes\n" * 20, expect=[label, size, town])


def test_no_header_and_no_target_but_an_unused_column(load):
    _, size, target = load("key,size,target\nk1,1.5,3\nk2,2.5,4\n").columns
    for text in ("k3,4.5\n", "k3,4.5,oops\nk4,5.5,7\n"):
        table = load(text, expect=[size, target], optional=["target"], skip=["target"])
        assert table.frame.row(0) == (4.5,)


def test_the_first_file_settles_a_number_only_if_its_size_agrees(load):
    small, large = load("a,b\n1.25,1250.5\n2.5,990.5\n").columns
    assert load("a;x\n1.200;x\n", expect=[small]).frame.item() == 1.2
    with pytest.raises(InputError, match="--decimal"):
        load("b;x\n1.200;x\n", expect=[large])
    whole = load("n,x\n900,a\n2500,b\n").columns[:1]
    assert load("n;x\n1.200;x\n", expect=whole).frame.item() == 1200


def test_units_do_not_change_silently(load):
    share, rate, cost = load("share,rate,cost\n0.12,12%,$5\n0.25,25%,$7\n").columns
    assert load("share,x\n50%,x\n", expect=[share]).frame.item() == 0.5
    assert load("rate,x\n50,x\n", expect=[rate]).frame.item() == 50
    with pytest.raises(InputError, match="may be a fraction"):
        load("rate,x\n0.12,x\n", expect=[rate])
    with pytest.raises(InputError, match=r"'€5' is not in '\$'"):
        load("cost,x\n€5,x\n", expect=[cost])


def test_a_typed_name_finds_its_column(load):
    table = load(FIRST)
    assert table.column(" PRICE ").name == "price"
    with pytest.raises(InputError, match=r"no column 'prise'. Did you mean 'price'"):
        table.column("prise")
    assert load_table(table.raw, only=["Day", "zip"]).frame.columns == ["day", "zip"]


@pytest.mark.parametrize(
    "fault", [{"kind": "tensor"}, {"levels": (1,)}, {"position": "2"}, {"decimal": "("}]
)
def test_a_column_from_a_damaged_model_is_refused(fault):
    Column("x", "number")._check_state()
    with pytest.raises(InputError):
        replace(Column("x", "number"), **fault)._check_state()
