"""What a model may ask of all its rows, wherever they are."""

from collections.abc import Callable, Iterator
from typing import Protocol, Self, TypeVar

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch


class Statistic(Protocol):
    """A small value that stands for some rows, and merges with that of other rows."""

    def merge(self, other: Self, /) -> Self: ...


S = TypeVar("S", bound=Statistic)


class Rows(Protocol):
    """A source of rows. Functions given to it see one non-empty `Batch`, on any thread."""

    n_rows: int
    n_features: int
    n_stored: int  # Cells that a pass reads
    is_sparse: bool
    precision: float  # The relative rounding of a stored value

    def has(self, column: str) -> bool:
        """Whether batches carry this per-row column."""

    def shape_of(self, column: str) -> tuple[int, ...]:
        """The shape of one row's entry in this per-row column: () for one value a row."""

    def reduce(self, summarise: Callable[[Batch], S], *, quadratic: bool = False) -> S:
        """The merged statistic of all batches.

        Pass `quadratic` for one with a cell for each pair of features: it gets taller batches.
        """

    def map(self, compute: Callable[[Batch], Array]) -> Array:
        """The batches' results, each with rows along its first axis, joined in order."""

    def with_column(self, name: str, compute: Callable[[Batch], Array]) -> "Rows":
        """The same rows with one more per-row column, computed once."""

    def take(self, index: Array) -> "Rows":
        """The rows at these positions, such as a fold. Nothing large is copied."""

    def select(self, features: Array) -> "Rows":
        """The same rows with only these features."""

    def sample(self, size: int) -> "Rows":
        """About `size` rows from all over, always the same ones, held in memory."""

    def batches(self) -> Iterator[Batch]:
        """The batches in order, for work that cannot be spread."""

    def gather(self) -> Batch:
        """All rows as one batch, for a model that needs them together."""

    def require_finite(self) -> None:
        """Raise the error that names the first NaN or infinity.

        Any such cell spoils a total, so call this only once a total is not finite.
        """
