import pytest

from steepest.report.numbers import exact, percent, rough, short, some
from steepest.report.scores import gain_in_words
from steepest.report.wording import slice_name


def test_rounding_never_turns_a_few_into_none_or_nearly_all_into_all():
    shares = [0, 1e-7, 0.0004, 0.012, 0.5, 0.9996, 1 - 1e-7, 1]
    assert list(map(percent, shares)) == [
        *("0%", "under 0.01%", "0.04%", "1.2%"),
        *("50%", "99.96%", "over 99.99%", "100%"),
    ]


def test_numbers_are_written_as_people_write_them():
    assert [rough(v) for v in (15_249.7, 0.012345, 99.96, 0)] == ["15,200", "0.0123", "100", "0"]
    assert [exact(v) for v in (1987.0, 25_000.0, 0.1 + 0.2)] == ["1987", "25,000", "0.3"]


def test_long_names_keep_both_ends_and_long_lists_their_count():
    assert short("a" * 100 + "_2024", 24) == "a" * 16 + "…aa_2024"
    assert [some("a"), some("ab"), some("abcde", 2)] == ["a", "a and b", "a, b and 3 more"]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ({"missing": True}, "“x” is empty"),
        ({"equals": 0.0}, "“x” is 0"),
        ({"equals": "0"}, "“x” is “0”"),
        ({"below": 2.5}, "“x” is under 2.5"),
        ({"at_least": 0.0, "at_most": 20.0}, "“x” is from 0 to 20"),
        ({"at_least": "2021-03-01"}, "“x” is 2021-03-01 or later"),
        ({"part": "weekday", "equals": "Sunday"}, "“x” is a Sunday"),
        ({"part": "length", "at_most": 30.0}, "the length of “x” is 30 or less"),
    ],
)
def test_a_slice_is_named_in_words(condition, words):
    assert slice_name({"conditions": [{"column": "x", "part": "value"} | condition]}) == words


@pytest.mark.parametrize(
    ("metric", "words"),
    [
        ("rmse", "Should cut the error by about 20% (4.0% to 36%)."),
        ("accuracy", "Should raise accuracy by about 10.0 points (2.0 to 18.0 points)."),
        ("auc", "Should raise AUC by about 0.100 (0.020 to 0.180)."),
    ],
)
def test_a_gain_is_told_in_terms_that_suit_its_metric(metric, words):
    gain = {"gain": 0.1, "low": 0.02, "high": 0.18}
    assert gain_in_words({"metric": metric, "value": 0.5}, gain) == words
