"""JAX is imported only when a deep model runs, and its absence is explained."""

import pickle
import subprocess
import sys

import numpy as np

import steepest

WITHOUT_THE_EXTRA = """
import pickle, sys
import steepest
from steepest import *

dir(steepest)
ConvNetClassifier(), Seq2Seq()
assert not {"jax", "jaxlib", "optax", "equinox"} & set(sys.modules)

sys.modules.update(jax=None, optax=None, equinox=None)
unpickled = pickle.load(open("pickle", "rb"))
uses = ConvNetClassifier, Seq2Seq, lambda: load("model"), lambda: unpickled.predict([[[0]]])
for use in (*uses, lambda: unpickled.fit([[[0]], [[1]]], [0, 1])):
    try:
        use()
    except ImportError as error:
        print(error)
"""


def test_without_the_extra(tmp_path):
    model = steepest.ConvNetClassifier(width=8, depth=1, max_iter=1, tol=0)
    model.fit(np.arange(3 * 63).reshape(3, 7, 9), [0, 1, 2])
    steepest.save(model, tmp_path / "model")
    (tmp_path / "pickle").write_bytes(pickle.dumps(model))
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_EXTRA], cwd=tmp_path, capture_output=True, text=True
    )
    lines = run.stdout.splitlines()
    assert len(lines) == 5, run.stderr
    assert all(line.endswith('pip install ".[deep]"') and "damaged" not in line for line in lines)
