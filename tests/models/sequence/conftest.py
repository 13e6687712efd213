import numpy as np
import pytest

from steepest import CategoricalHMM, GaussianHMM


def _set(model, **attributes):
    for name, value in attributes.items():
        setattr(model, name + "_", value)
    return model


@pytest.fixture
def by_hand():
    """Set a model's attributes, named without their last underscore."""
    return _set


@pytest.fixture
def umbrella():
    return _set(
        CategoricalHMM(2),
        startprob=[0.5, 0.5],
        transmat=[[0.7, 0.3], [0.3, 0.7]],
        emissionprob=[[0.1, 0.9], [0.8, 0.2]],
    )


@pytest.fixture
def random_model():
    """Make a model of a covariance type or of "symbols", as any class with hmmlearn's names."""

    def make(kind, count=3, width=2, *, seed=0, stay=0.5, library=None, **options):
        r = np.random.default_rng(seed)
        chain = {
            "startprob": r.dirichlet(np.ones(count)),
            "transmat": stay * np.eye(count) + (1 - stay) * r.dirichlet(np.ones(count), count),
        }
        if kind == "symbols":
            model = (library.CategoricalHMM if library else CategoricalHMM)(count, **options)
            return _set(model, **chain, emissionprob=r.dirichlet(np.ones(width + 3), count))
        roots = r.normal(size=(count, width, width))
        full = roots @ roots.mT / width + 0.5 * np.eye(width)
        forms = {"full": full, "tied": full[0], "diag": full.diagonal(0, 1, 2)}
        model = (library.GaussianHMM if library else GaussianHMM)(count, kind, **options)
        means = r.normal(size=(count, width)) * 2 / width**0.5
        return _set(model, **chain, means=means, covars=forms.get(kind, full[:, 0, 0]))

    return make
