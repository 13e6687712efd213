import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.metrics import mean_squared_error
from sklearn.pipeline import make_pipeline

from steepest import InputError, LinearRegression
from steepest.advice.ceiling import ceiling_analysis

ROWS = np.arange(1000)


def spoil(first, last):
    """A stage that loses the rows numbered from `first` up to `last`."""
    return lambda values: np.where((first <= values) & (values < last), -1, values)


STAGES = {"detect": spoil(0, 170), "segment": spoil(170, 180), "recognise": spoil(180, 280)}


def test_the_photo_reader_of_the_course():
    result = ceiling_analysis(STAGES, ROWS, ROWS, {"detect": ROWS, "segment": ROWS})
    assert (result.metric, result.score) == ("accuracy", 0.72)
    assert [step.score for step in result] == [0.89, 0.9, 1.0]
    assert [step.gain for step in result] == pytest.approx([0.17, 0.01, 0.1])
    assert result.largest == result["detect"] == result[0]
    binomial = 1.96 * np.sqrt(0.17 * 0.83 / 1000)
    assert result[0].high - result[0].gain == pytest.approx(binomial, rel=0.1)
    assert "+0.17" in repr(result)


def test_a_stage_without_a_truth_joins_the_next():
    result = ceiling_analysis(list(STAGES.items()), ROWS, ROWS, {"segment": ROWS})
    assert [step.name for step in result] == ["detect + segment", "recognise"]
    assert result[0].gain == pytest.approx(0.18)


def test_answers_that_are_lists():
    stages = {"split": lambda texts: [text.split(" ") for text in texts], "keep": list}
    words = [["a", "b"], ["c"], ["d", "e"], ["f"]]
    result = ceiling_analysis(stages, ["a b", "c", "d-e", "f"], words, {"split": words})
    assert [step.gain for step in result] == [0.25, 0]


def test_a_fitted_pipeline_and_a_loss():
    X = np.random.default_rng(0).standard_normal((300, 2))
    y, holed = X.sum(axis=1), np.where(X > 1, np.nan, X)
    model = make_pipeline(SimpleImputer(), LinearRegression()).fit(X, y)
    error = mean_squared_error(y, model.predict(holed))
    result = ceiling_analysis(model, holed, y, {"simpleimputer": X})
    assert [step.gain for step in result] == pytest.approx([np.sqrt(error), 0])
    own = {"metric": mean_squared_error, "higher_is_better": False}
    assert ceiling_analysis(model, holed, y, {"simpleimputer": X}, **own)[0].gain == pytest.approx(
        error
    )


@pytest.mark.parametrize(
    ("stages", "truths", "message"),
    [
        (STAGES, {"detcet": ROWS}, "Did you mean 'detect'"),
        (STAGES, {"detect": ROWS[:5]}, "5 rows"),
        ({"a": 3}, {}, "no function"),
        ({"a": lambda values: values[:3]}, {}, "one answer for each"),
        (len, {}, "stages must be"),
    ],
)
def test_bad_input(stages, truths, message):
    with pytest.raises(InputError, match=message):
        ceiling_analysis(stages, ROWS, ROWS, truths)


def test_truths_must_name_their_stages():
    with pytest.raises(InputError, match="truths must be a dict"):
        ceiling_analysis({"only": abs}, np.ones(3), np.ones(3), [np.ones(3)])


@pytest.mark.parametrize(
    ("y", "output", "options", "message"),
    [
        (None, [1.0, 2.0], {}, "y must have an entry for each row"),
        ([1.0, 2.0], None, {}, "output must have an entry for each row"),
        ([1.5, np.nan], [1.0, 2.0], {}, r"y\[1\] is nan"),
        ([1.5, 2.0], np.ones((2, 2)), {}, r"gives the shape \(2, 2\)"),
        (["a", "b"], ["a", "a"], {"metric": "rmse"}, "y must be an array of real numbers"),
        ([1, 2], [1, 2], {"metric": 3}, "metric must be"),
        ([1, 2], [1, 2], {"random_state": -1}, "random_state must be"),
    ],
)
def test_answers_that_cannot_be_scored_are_refused(y, output, options, message):
    with pytest.raises(InputError, match=message):
        ceiling_analysis({"only": lambda X: output}, [0, 0], y, {}, **options)
