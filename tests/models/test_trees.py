import re

import lightgbm
import numpy as np
import pytest

from steepest.errors import InputError
from steepest.models.trees import BoostedTrees, Boosting

OBJECTIVES = {"regression": 1, "poisson": 1, "binary": 1, "multiclass": 3}


def rows(n, seed):
    """A number with gaps, one without, a category of 40 levels and one of 3."""
    random = np.random.default_rng(seed)
    X = np.c_[random.normal(size=(n, 2)), random.integers(40, size=n), random.integers(3, size=n)]
    X[random.random(n) < 0.2, 0] = np.nan
    return X, np.nan_to_num(X[:, 0], nan=2) + X[:, 1] + X[:, 2] % 3 + (X[:, 3] == 1)


def grown(objective, watched, rounds=12, leaf_rows=5):
    X, score = rows(1500, 0)
    y = {"binary": score > 1, "multiclass": np.digitize(score, [1, 2])}.get(objective, score**2)
    parameters = {"objective": objective, "num_class": OBJECTIVES[objective], "num_threads": 1}
    parameters |= {"num_leaves": 8, "min_data_per_group": 5, "min_data_in_leaf": leaf_rows}
    parameters["feature_pre_filter"] = False
    boosting = Boosting(X, 1.0 * y, None, [2, 3], watched, parameters)
    boosting.grow(rounds)
    return boosting


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_kernel_predicts_as_lightgbm_does_from_the_saved_text(objective):
    X = rows(700, 1)[0]
    boosting = grown(objective, X)
    trees = boosting.trees(12)
    predict = trees.predict_proba if trees.output == "probability" else trees.predict
    np.testing.assert_allclose(predict(X), boosting.predict_watched(), rtol=1e-12)

    X[:100, 1], X[100:150, 2], X[150:200, 2], X[200:250, 3] = np.nan, 500, -1, np.nan
    expected = lightgbm.Booster(model_str=trees.text.tobytes().decode()).predict(X, num_threads=1)
    found = predict(X)[:, 1] if objective == "binary" else predict(X)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_the_first_rounds_of_a_long_run_are_a_short_run():
    X = rows(50, 1)[0]
    short, long = (grown("regression", X, rounds).trees(5) for rounds in (5, 20))
    np.testing.assert_array_equal(short.predict(X), long.predict(X))


def test_trees_without_a_split_predict_the_mean():
    X = rows(5, 1)[0]
    trees = grown("regression", X, leaf_rows=5000).trees(12)
    np.testing.assert_allclose(trees.predict(X), np.mean(rows(1500, 0)[1] ** 2), rtol=1e-6)


def from_text(text):
    trees = BoostedTrees(np.frombuffer(text.encode(), np.uint8), "value")
    trees._check_state()
    return trees


@pytest.mark.parametrize(
    ("line", "first_value"),
    [
        ("left_child", "0"),  # A loop
        ("left_child", "7"),
        ("right_child", "-9"),
        ("split_feature", "4"),
        ("split_feature", "-1"),
        ("split_feature", "99999999999"),
        ("num_leaves", "2000000000"),
        ("num_cat", "-1"),
        ("cat_boundaries", "-5"),
        ("cat_boundaries", "1000"),
        ("leaf_value", "nan"),
        ("threshold", "text"),
        ("num_tree_per_iteration", "2000000000"),
    ],
)
def test_a_damaged_text_is_refused(line, first_value):
    text = grown("regression", np.empty((0, 4))).trees(12).text.tobytes().decode()
    from_text(text)
    with pytest.raises(InputError, match="trees"):
        from_text(re.sub(rf"(?m)^{line}=\S+", f"{line}={first_value}", text, count=1))


def test_any_changed_number_is_refused_or_stays_in_bounds(monkeypatch):
    from steepest.models import trees

    # In Python, an index out of bounds is an error and not a wrong read
    monkeypatch.setattr(trees, "add_leaves", trees.add_leaves.py_func)
    X, random = rows(8, 1)[0], np.random.default_rng(0)
    text = grown("regression", X).trees(3).text.tobytes().decode()
    numbers, refused = list(re.finditer(r"(?<=[= ])-?\d+(?=\s)", text)), 0
    for _ in range(400):
        number = numbers[random.integers(len(numbers))]
        value = random.choice([-40, -8, -2, -1, 0, 1, 2, 3, 6, 7, 9, 40, 2**31 - 1])
        try:
            found = from_text(f"{text[: number.start()]}{value}{text[number.end() :]}").predict(X)
            assert np.isfinite(found).all()
        except InputError:
            refused += 1
    assert 50 < refused < 400
