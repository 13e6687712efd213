"""What a model may ask of a few thousand rows, however they are stored."""

from dataclasses import dataclass
from typing import Protocol

from steepest.core.arrays import Array, namespace


class Block(Protocol):
    """A matrix X behind the few products that models need, all computed in float64.

    Values with an entry for each row live where the block does: handle them with `namespace`.
    Parameters and totals are NumPy arrays. Several vectors at once are the rows of a 2-D array.
    """

    shape: tuple[int, int]
    is_compiled: bool  # Whether compiled loops can read the rows where they are

    def centred(self, centre: Array) -> "Block":
        """The stored rows minus `centre`. Nothing is computed until a product is asked for."""

    def filled(self, value: float) -> Array:
        """This value for each row, where the block lives."""

    def matvec(self, coef: Array) -> Array:
        """`coef @ X.T`: one value a row for each vector of coefficients."""

    def rmatvec(self, values: Array) -> Array:
        """`values @ X`: one total a column for each vector of per-row values."""

    def gram(self, weight: Array | None, extra: Array | None = None) -> Array:
        """`A.T @ diag(weight) @ A`, where A is `[X, extra, 1]` and no weight is negative."""

    def squares(self, weight: Array | None) -> Array:
        """`weight @ X**2`, the diagonal of the Gram matrix."""

    def typical_row(self) -> Array:
        """A cheap point near the stored rows, exact in any constant column, to centre on."""

    def dense(self) -> Array:
        """X written out, row-major. Do not change it."""

    def stored_rows(self) -> tuple[Array, Array | None, Array]:
        """Values, column numbers and row bounds, for a kernel that visits one row at a time.

        A dense block has None for column numbers. A sparse one cannot be centred in this form.
        """

    # The methods below see the stored rows, whatever the block is centred on. `groups` gives each
    # row a number from 0, and `centres` has a row for each group.

    def stored_matrix(self) -> tuple[Array, int]:
        """A contiguous float matrix that holds the rows, and where they start in it.

        A dense block copies nothing, so a kernel may read just the rows that it needs.
        """

    def rows_at(self, index: Array) -> Array:
        """A few rows, written out."""

    def least(self) -> float:
        """The smallest stored value."""

    def above(self, threshold: float) -> "Block":
        """1 where X exceeds a threshold of at least 0, else 0; NaN where X is not finite."""

    def group_sums(self, groups: Array, count: int, weight: Array | None) -> Array:
        """The weighted sum of the rows of each of `count` groups."""

    def group_spread(
        self, groups: Array, centres: Array, weight: Array | None
    ) -> tuple[Array, Array]:
        """For each group, the weighted sums of `x - centre` and of its squares."""

    def group_scatter(
        self, groups: Array, centres: Array, weight: Array | None, *, pooled: bool = False
    ) -> tuple[Array, Array, Array]:
        """`group_spread`, and each group's scatter about its mean; or the total of those."""

    def distances(self, centres: Array, scales: Array) -> Array:
        """`sum(((x - centre) * scale) ** 2)`: one value a row for each centre and its scales."""


@dataclass(slots=True)
class Batch:
    """A block, and the per-row values that travel with it."""

    X: Block
    columns: dict[str, Array]

    @property
    def y(self) -> Array:
        return self.columns["y"]

    @property
    def weight(self) -> Array | None:
        """None where every row weighs 1."""
        return self.columns.get("weight")

    def weighted(self, values: Array) -> Array:
        """Per-row values times the rows' weights."""
        weight = self.columns.get("weight")
        return values if weight is None else values * weight

    def total(self, values: Array) -> float:
        """The weighted sum of one value a row."""
        weight = self.columns.get("weight")
        if weight is not None:
            return float(values @ weight)
        return float(namespace(values).sum(values))

    def total_weight(self) -> float:
        weight = self.columns.get("weight")
        return float(self.X.shape[0] if weight is None else namespace(weight).sum(weight))


def median_of_three(first: Array, second: Array, third: Array) -> Array:
    xp = namespace(first)
    return xp.maximum(xp.minimum(first, second), xp.minimum(xp.maximum(first, second), third))
