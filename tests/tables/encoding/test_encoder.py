from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from steepest.tables.encoding.encoder import Encoder
from steepest.tables.encoding.features import extract_features
from steepest.tables.table import Column


def features_of(**columns):
    frame = pl.DataFrame(columns)
    return extract_features(frame, [Column(kind, kind) for kind in columns]), np.arange(len(frame))


def encode(train, test=None, *, keep_sparse=False):
    matrix = Encoder.learn(*features_of(**train)).encode(*features_of(**(test or train)))
    return matrix.toarray() if sparse.issparse(matrix) and not keep_sparse else matrix


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e3, 1.7e12)])
def test_ordinary_numbers_are_standardised_whatever_their_units(scale, shift):
    x = np.random.default_rng(0).uniform(size=200)
    encoded = encode({"number": x * scale + shift})
    np.testing.assert_allclose(encoded, ((x - x.mean()) / x.std())[:, None], atol=1e-5)


def test_a_gap_is_the_median_and_is_marked():
    encoded = encode({"number": [1.0, 2.0, 4.0, None]})
    assert encoded[3, 0] == encoded[1, 0]
    assert encoded[:, 1].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("rows", [500, 150_000])
@pytest.mark.parametrize("zeros", [0, 0.95])
def test_a_skewed_column_can_still_be_fitted_exactly(rows, zeros):
    random = np.random.default_rng(0)
    x = random.lognormal(0, 1.5, rows) * (random.random(rows) >= zeros)
    design = np.c_[np.ones(rows), encode({"number": x})]
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, x)[0], x, atol=1e-7)


@pytest.mark.parametrize("wild", [1e9, -999999.0, 1e300])
def test_wild_values_leave_the_others_as_they_were(wild):
    x = np.random.default_rng(0).normal(size=200)
    encoded = encode({"number": np.r_[x, wild, wild]})
    np.testing.assert_allclose(encoded[:200, 0], encode({"number": x})[:, 0])
    assert np.abs(encoded).max() < 5
    assert np.abs(encode({"number": x}, {"number": [wild]})).max() < 5


def test_rare_and_unseen_categories_are_pooled():
    train = {"category": ["a", "a", "B", "B", None, None, "rare"]}
    encoded = encode(train, {"category": [None, "B", "a", "rare", "new", "b"]})
    assert encoded.tolist() == np.eye(4)[[0, 1, 2, 3, 3, 1]].tolist()


def test_many_categories_are_sparse_and_bounded():
    cells = np.repeat(np.arange(30_000), 2).astype(str)
    matrix = encode({"category": cells, "number": np.arange(60_000.0)}, keep_sparse=True)
    assert matrix.shape == (60_000, 20_002)
    assert matrix.nnz == 120_000


def test_a_date_gives_its_trend_month_and_weekday():
    days = [datetime(2023, 1, 1) + timedelta(day) for day in range(730)]
    design = np.c_[np.ones(730), encode({"date": days})]
    y = [0.1 * i + 5 * (day.month == 12) + 3 * (day.weekday() == 5) for i, day in enumerate(days)]
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, y)[0], y, atol=1e-8)


def test_text_agrees_with_scikit_learn():
    train = ["The cat sat, the cat", "a dog sat", "", "THE DOG", "café cat", "café once"]
    test = ["dog dog cat unknown", "", "nothing known", "Café"]
    peer = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(train)
    np.testing.assert_allclose(
        encode({"text": train}, {"text": test}), 2 * peer.transform(test).toarray()
    )


def test_columns_that_are_all_gaps_can_be_encoded():
    train = {"text": ["a b", "a b"] * 2, "category": list("ppqq"), "number": [1.0, 2, 3, 4]}
    empty = {kind: pl.Series([None], dtype=pl.Series(cells).dtype) for kind, cells in train.items()}
    assert encode(train, empty)[0, 1:].tolist() == [0, 0, 1, 0, 0]
