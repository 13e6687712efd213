import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def serial_oracles():
    """LAPACK's threads wait on each other for seconds when tests run side by side."""
    with threadpool_limits(1):
        yield
