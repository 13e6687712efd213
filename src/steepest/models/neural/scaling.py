"""The units that a network works in, and the way between them and the user's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.moments import Moments, column_moments
from steepest.core.statistics.units import Columns, Units
from steepest.core.stored import Stored
from steepest.models.neural._weight_kernels import standardise_weights

_SAME = Units(np.empty(0), np.empty(0))


@dataclass
class Scaling(Stored):
    """The units of the features and of the last layer's sums, and the statistics behind them."""

    features: Units
    outputs: Units
    columns: Columns | None = None
    targets: Moments | None = None

    @classmethod
    def none(cls, features: int, outputs: int) -> "Scaling":
        return cls(Units.none(features), Units.none(outputs))

    def including(self, rows: MemoryRows, out_activation: str) -> "Scaling":
        """Standard units for the rows seen before and these."""
        columns, targets, outputs = Columns.of(rows, self.columns), None, self.outputs
        if out_activation in ("identity", "exp"):
            whole = rows.gather()
            weight = {} if whole.weight is None else {"weight": whole.weight}
            targets = column_moments(MemoryRows(whole.y.reshape(rows.n_rows, -1), weight))
            targets = targets if self.targets is None else self.targets.merge(targets)
            if out_activation == "exp":
                outputs = Units(np.log(np.where(targets.mean > 0, targets.mean, 1)), outputs.scale)
            else:
                outputs = Units.of(targets.mean, targets.variance)
        return Scaling(Units.standard(columns), outputs, columns, targets)

    def to_standard(self, coefs: list[Array], intercepts: list[Array], layers: list[Array]) -> None:
        """Write weights in the user's units into `layers`, each of which has its bias last."""
        for number, (coef, bias, layer) in enumerate(zip(coefs, intercepts, layers, strict=True)):
            below = self.features if number == 0 else _SAME
            above = self.outputs if number == len(layers) - 1 else _SAME
            standardise_weights(
                np.ascontiguousarray(coef, np.float64),
                np.array(bias, np.float64),
                *(below.centre, below.scale, above.centre, above.scale, layer),
            )

    def from_standard(self, layers: list[Array]) -> dict[str, Any]:
        """The attributes `coefs_` and `intercepts_`."""
        coefs = [layer[:-1].astype(np.float64) for layer in layers]
        intercepts = [layer[-1].astype(np.float64) for layer in layers]
        coefs[-1] *= self.outputs.scale
        intercepts[-1] = intercepts[-1] * self.outputs.scale + self.outputs.centre
        coefs[0] /= self.features.scale[:, None]
        intercepts[0] -= self.features.centre @ coefs[0]
        return {"coefs_": coefs, "intercepts_": intercepts}

    def require_widths(self, features: int, outputs: int) -> None:
        self.features.require_width(features)
        self.outputs.require_width(outputs)
        if self.columns is not None:
            self.columns.require_width(features)
        if self.targets is not None:
            self.targets._expect("scatter", (outputs,))
