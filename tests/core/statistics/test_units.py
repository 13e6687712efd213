import numpy as np
import pytest
import scipy.sparse

from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.units import Columns, Units


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_ordinary_columns_are_standardised_and_rare_values_stay_moderate(form):
    r = np.random.default_rng(0)
    rare = r.permutation(1000) < 10
    X = np.c_[r.normal(1e6, 3, 1000), -5.0 * rare, 7.0 + rare, np.full(1000, 0.1)]
    first = Columns.of(MemoryRows(form(X[:300])))
    units = Units.standard(Columns.of(MemoryRows(form(X[300:])), first))
    np.testing.assert_allclose(units.centre, [X[:, 0].mean(), 0, 7, 0.1])
    np.testing.assert_allclose(units.scale, [X[:, 0].std(), 2.5 * 0.99**0.5, 0.5 * 0.99**0.5, 1])
