import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from steepest import InputError, Ridge
from steepest.advice.estimators.ablation import ablation

RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.standard_normal((3000, 3)), RANDOM.standard_normal(3000)
Y = 2 * X[:, 0] + X[:, 1] + NOISE  # Its variance is 4 + 1 + 1


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_each_column_is_worth_its_share_of_the_variance(kind):
    data = kind(X)
    result = ablation(Ridge(), data, Y, metric="r2")
    assert [step.gain for step in result] == pytest.approx([4 / 6, 1 / 6, 0], abs=0.03)
    assert result[0].low < 4 / 6 < result[0].high
    assert np.array_equal(data.toarray() if scipy.sparse.issparse(data) else data, X)


def test_groups_of_columns_removed_one_after_another():
    result = ablation(Ridge(), X, Y, {"weak": [1, 2], "strong": 0}, cumulative=True)
    assert [step.score for step in result] == pytest.approx(np.sqrt([2, 6]), rel=0.03)
    assert result["strong"].gain == pytest.approx(result[1].score - result[0].score)


def test_the_steps_of_a_pipeline():
    shop = np.arange(3000) % 2
    frame = pd.DataFrame({"x": np.r_[np.nan, X[1:, 0]], "shop": np.array(["a", "b"])[shop]})
    numbers = Pipeline([("fill", SimpleImputer()), ("square", PolynomialFeatures())])
    columns = ColumnTransformer([("numbers", numbers, ["x"]), ("shop", OneHotEncoder(), ["shop"])])
    model = Pipeline([("columns", columns), ("scale", StandardScaler()), ("ridge", Ridge())])
    y = X[:, 0] ** 2 + 2 * shop + NOISE  # 2 + 1 + 1
    result = ablation(model, frame, y, metric="r2")
    worth = {"columns__numbers": 0.5, "columns__numbers__square": 0.5, "columns__shop": 0.25}
    assert {s.name: s.gain for s in result} == pytest.approx(worth | {"scale": 0}, abs=0.04)
    assert ablation(model, frame, y, ["shop"], metric="r2")[0].gain == pytest.approx(0.25, abs=0.04)
    with pytest.raises(InputError, match="cannot run without 'columns__numbers__fill'"):
        ablation(model, frame, y, ["columns__numbers__fill"])
    with pytest.raises(InputError, match="Did you mean 'scale'"):
        ablation(model, frame, y, ["scael"])
