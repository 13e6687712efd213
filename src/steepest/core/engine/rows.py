"""What a model may ask of all its rows, wherever they are."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch

if TYPE_CHECKING:
    from steepest.core.engine.memory import MemoryRows


class Statistic(Protocol):
    """A small value that stands for some rows, and merges with that of other rows."""

    def merge(self, other: Self, /) -> Self: ...


S = TypeVar("S", bound=Statistic)


def merged(first: S, second: S) -> S:
    return first.merge(second)


class Rows(Protocol):
    """A source of rows: in memory, on a device, on disk or on other machines.

    A function given to it sees one non-empty `Batch`, on any thread of any process. So it returns
    what it finds, and changes nothing outside.
    """

    n_rows: int
    n_given: int  # With the rows that were left out because they weigh nothing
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

    def update(
        self, summarise: Callable[[Batch], S], *, quadratic: bool = False
    ) -> tuple[S, "Rows"]:
        """`reduce`, where `summarise` may write in the columns that `with_column` has added.

        Go on with the rows that come back, which have the new values.
        """

    def map(self, compute: Callable[[Batch], Array]) -> Array:
        """The batches' results, each with rows along its first axis, joined in order.

        They are brought together, so a fit that needs no more than a total uses `reduce`.
        """

    def with_column(self, name: str, compute: Callable[[Batch], Array]) -> "Rows":
        """The same rows with one more per-row column, computed once."""

    def with_values(self, name: str, values: Array) -> "Rows":
        """The same rows with this NumPy array as a per-row column."""

    def column(self, name: str) -> Any:
        """A per-row column to hand to the user. It stays where the rows are."""

    def in_runs(self, lengths: Array) -> "Rows":
        """The same rows, in batches that cut no run. The column "starts" marks each run's first."""

    def take(self, index: Array) -> "Rows":
        """The rows at these rising positions, such as a fold. Nothing large is copied."""

    def select(self, features: Array) -> "Rows":
        """The same rows with only these features."""

    def sample(self, size: int) -> "MemoryRows":
        """About `size` rows from all over, always the same ones."""

    def draw(self, chance: Callable[[Batch], Array], marks: Array) -> tuple["MemoryRows", Array]:
        """The rows where the running total of `chance` passes rising marks; and how many each."""

    def typical_row(self) -> Array:
        """A cheap point near the rows, exact in any constant column, to centre on."""

    def held(self) -> "MemoryRows":
        """All the rows in this process's memory, or an error if they do not fit."""

    def gather(self) -> Batch:
        """`held`, as one batch."""

    def require_finite(self) -> None:
        """Raise the error that names the first NaN or infinity.

        Any such cell spoils a total, so call this only once a total is not finite.
        """
