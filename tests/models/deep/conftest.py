import logging
from contextlib import contextmanager

import pytest


@pytest.fixture
def compilations(caplog):
    """A context that gives a list, filled on leaving with JAX's notices of what it compiled."""
    import jax

    @contextmanager
    def counting():
        found = []
        caplog.clear()
        with caplog.at_level(logging.DEBUG, jax.__name__):
            yield found
        found += [line for line in caplog.messages if line.startswith("Compiling ")]

    return counting
