"""What is particular to arrays on a device."""

import numpy as np
import pytest

import steepest as st
from tests.core.sources.homes import DEVICES, HOMES, in_memory

r = np.random.default_rng(0)
X, LABEL = r.normal(size=(90, 3)), np.tile([-4, 7, 2], 30)

pytestmark = pytest.mark.parametrize("home", DEVICES)


@pytest.mark.parametrize("kind", [np.int32, np.int64, np.float32])
def test_labels_and_weights_that_stay_on_the_device(home, kind):
    columns = {"y": LABEL.astype(kind), "sample_weight": 1 + np.arange(90) % 4}
    there, given = HOMES[home](X, columns, None)
    for model in (st.LogisticRegression(tol=1e-9), st.GaussianNB(), st.Ridge()):
        expected = model.fit(X, **columns).predict(X)
        found = in_memory(model.fit(there, **given).predict(there))
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found, expected)


def test_later_rows_may_lack_a_class(home):
    model = st.GaussianNB()
    for rows in (LABEL == 7, LABEL != 7):
        there, given = HOMES[home](X[rows], {"y": LABEL[rows]}, None)
        model.partial_fit(there, given["y"], classes=[-4, 2, 7])
    np.testing.assert_allclose(model.theta_, st.GaussianNB().fit(X, LABEL).theta_)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("y", np.nan, "NaN or infinity, but row 50"),
        ("y", 0.5, "whole, but row 50"),
        ("sample_weight", -1, "negative, but row 50"),
    ],
)
def test_a_bad_value_is_named(home, name, value, message):
    columns = {"y": LABEL * 1.0, "sample_weight": np.ones(90)}
    columns[name][50] = value
    there, given = HOMES[home](X, columns, None)
    with pytest.raises(st.InputError, match=message):
        st.LogisticRegression().fit(there, **given)


def test_other_models_bring_the_rows_to_the_host(home, tmp_path):
    there, given = HOMES[home](X, {"y": LABEL}, None)
    found = st.SVC().fit(there, given["y"]).predict(there)
    assert found.device == there.device
    np.testing.assert_array_equal(in_memory(found), st.SVC().fit(X, LABEL).predict(X))
    st.save(st.KMeans(2).fit(there), tmp_path)
    np.testing.assert_array_equal(st.load(tmp_path).labels_, st.KMeans(2).fit(X).labels_)
