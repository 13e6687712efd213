"""Class scores that are linear in the features."""

from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array, beside
from steepest.core.engine.block import Block


class Linear(NamedTuple):
    """Scores of the form `coef @ x + offsets`."""

    coef: Array
    offsets: Array

    def __call__(self, block: Block) -> Array:
        scores = (
            block.matvec(self.coef[0])[None, :] if len(self.coef) == 1 else block.matvec(self.coef)
        )
        scores += beside(scores, self.offsets[:, None])
        return scores

    def relative(self) -> "Linear":
        """With two possible classes, the log-odds alone."""
        if len(self.coef) > 2 or not np.isfinite(self.offsets).all():
            return self
        return Linear(self.coef[1:] - self.coef[0], self.offsets[1:] - self.offsets[0])
