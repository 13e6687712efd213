"""The public tables are read as they are."""

import pytest

from steepest.tables.reader import load_table, read_table

SHAPES = {
    "tables/titanic.csv": (891, 12),
    "tables/adult.data": (32_561, 15),
    "tables/adult-test.csv": (16_281, 15),
    "tables/bank.csv": (4521, 17),
    "tables/winequality-red.csv": (1599, 12),
    "tables/winequality-white.csv": (4898, 12),
    "tables/california-housing.csv": (20_640, 10),
    "tables/ames-house-prices.csv": (1460, 81),
    "tables/Telco-Customer-Churn.csv": (7043, 21),
    "tables/breast-cancer-wisconsin.data": (699, 11),
    "tables/bike-sharing-hour.csv": (17_379, 17),
    "tables/SMSSpamCollection": (5574, 2),
    "tables/ag-news-test.csv": (7600, 3),
    "tables/SingaporeAuto.csv": (7483, 15),
    "tables/wholesale-customers.csv": (440, 9),
    "tables/mammography.csv": (11_183, 7),
    "tables/Folds5x2_pp.xlsx": (9568, 5),
    "tables/movielens-ratings.csv": (100_004, 4),
    "tables/movielens-movies.csv": (9125, 3),
    "course/ex1data1.txt": (97, 2),
    "course/ex1data2.txt": (47, 3),
    "course/ex2data1.txt": (100, 3),
    "course/ex2data2.txt": (118, 3),
    "course/vocab.txt": (1899, 2),
    "course/movie_ids.txt": (1682, 2),
    "course/digits5000.mat": (5000, 401),
    "course/ex6data3.mat": (211, 3),
    "course/ex8data1.mat": (307, 2),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shape_and_reading_again(shared, name):
    table = load_table(shared(name))
    assert table.frame.shape == SHAPES[name]
    assert load_table(shared(name), expect=table.columns).frame.equals(table.frame)


@pytest.mark.parametrize(
    ("name", "column", "kind", "missing"),
    [
        ("titanic.csv", "PassengerId", "id", 0),
        ("titanic.csv", "Name", "text", 0),
        ("titanic.csv", "Age", "number", 177),
        ("titanic.csv", "Ticket", "category", 0),
        ("Telco-Customer-Churn.csv", "customerID", "id", 0),
        ("Telco-Customer-Churn.csv", "TotalCharges", "number", 11),
        ("breast-cancer-wisconsin.data", "column_7", "number", 16),
        ("ames-house-prices.csv", "MasVnrType", "category", 8),
        ("bike-sharing-hour.csv", "instant", "id", 0),
        ("bike-sharing-hour.csv", "dteday", "date", 0),
        ("SMSSpamCollection", "column_2", "text", 0),
    ],
)
def test_kinds_and_gaps(shared, name, column, kind, missing):
    table = load_table(shared(f"tables/{name}"))
    assert (table.column(column).kind, table.frame[column].null_count()) == (kind, missing)


def test_messages_keep_their_quotes_and_titles_their_accents(shared):
    assert (read_table(shared("tables/SMSSpamCollection"))["column_1"] == "spam").sum() == 747
    assert "Misérables, Les (1995)" in read_table(shared("course/movie_ids.txt"))["column_2"]


def test_the_census_test_labels_match_those_of_training(shared):
    columns = load_table(shared("tables/adult.data")).columns
    later = load_table(shared("tables/adult-test.csv"), expect=columns)
    assert (later.frame["column_15"] == ">50K").sum() == 3846
