import dask
import pytest
from distributed import Client

from steepest.core.engine.cluster import local_cluster


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback. It is no one's default until a test asks for `client`."""
    with (
        # How long a worker goes on asking a dead one for its data
        dask.config.set({"distributed.comm.timeouts.connect": "8s"}),
        local_cluster(n_workers=2) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with cluster.as_current(), dask.config.set(scheduler="dask.distributed"):
        yield cluster
