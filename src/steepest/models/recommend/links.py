"""Who rated what: a sparse matrix with a row for each user, or for each item."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from steepest.core.arrays import Array
from steepest.core.engine.threads import fold_tasks
from steepest.core.statistics.sums import Sums
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.recommend._kernels import sum_partners
from steepest.models.recommend.vectors import zero_vectors

Span = tuple[int, int]

_LINKS_A_ROW = 12  # A row's own work is about that of this many links
_LINKS_A_TASK = 1 << 16
_FEWEST_LINKS_FOR_THREADS = 1 << 15


@dataclass(frozen=True, eq=False)
class Links(Stored):
    """Row r has the ascending `partners[starts[r] : starts[r + 1]]`, each with a value."""

    starts: Array
    partners: Array
    values: Array
    n_partners: int

    @classmethod
    def of(
        cls, rows: Array, partners: Array, values: Array, shape: tuple[int, int], *, add: bool
    ) -> "Links":
        """The values of a repeated pair are added, or else averaged."""
        # Two counting sorts, which are much quicker than sorting each row
        index = sparse.get_index_dtype(maxval=max(len(rows), *shape))
        each = np.arange(len(rows) + 1, dtype=index)
        grouped = sparse.csr_array(
            (values, partners.astype(index), each), (len(rows), shape[1])
        ).tocsc()
        pattern = (rows.astype(index)[grouped.indices], grouped.indptr)

        def totals(data: Array) -> Any:
            matrix = sparse.csc_array((data, *pattern), shape).tocsr()
            matrix.sum_duplicates()
            return matrix

        matrix = totals(grouped.data)
        if not add and matrix.nnz < len(rows):
            matrix.data /= totals(np.ones(len(rows))).data
        return cls.of_matrix(matrix)

    @classmethod
    def of_matrix(cls, matrix: Any) -> "Links":
        starts, partners = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return cls(starts, partners, matrix.data, int(matrix.shape[1]))

    def matrix(self) -> sparse.csr_array:
        starts = self.starts.astype(sparse.get_index_dtype(maxval=len(self.values)))
        return sparse.csr_array((self.values, self.partners, starts), (len(self), self.n_partners))

    def transposed(self) -> "Links":
        return Links.of_matrix(self.matrix().T.tocsr())

    def updated(self, new: "Links", *, add: bool) -> "Links":
        """With new links, whose values are added to those of the same pairs, or replace them."""
        rows, new_rows = self.rows, new.rows
        keys = rows * self.n_partners + self.partners
        kept = add | ~np.isin(keys, new_rows * self.n_partners + new.partners)
        return Links.of(
            np.append(rows[kept], new_rows),
            np.append(self.partners[kept], new.partners),
            np.append(self.values[kept], new.values),
            (len(self), self.n_partners),
            add=True,
        )

    def stretches(self, rows: Array) -> tuple[Array, Array, Array]:
        """Where these rows start and stop in the `partners`. A row past the last has none."""
        return self.starts[rows], self.starts.take(rows + 1, mode="clip"), self.partners

    def has_links(self, row: int) -> bool:
        return row + 1 < len(self.starts) and self.starts[row] < self.starts[row + 1]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Array:
        return np.diff(self.starts)

    @property
    def rows(self) -> Array:
        """The row of each link."""
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def _edges(self) -> list[int]:
        """Rows that part the work evenly. They depend on the data alone, not on the threads."""
        work = self.starts + _LINKS_A_ROW * np.arange(len(self) + 1)
        count = 2 * -(-work[-1] // (2 * _LINKS_A_TASK))
        if work[-1] < _FEWEST_LINKS_FOR_THREADS:
            count = 1
        return np.searchsorted(work, np.linspace(0, work[-1], count + 1)).tolist()

    def reduce(self, summarise: Callable[[Span], tuple[Any, ...]]) -> Sums:
        """Add up what each stretch of rows gives, on the thread pool."""
        edges = self._edges
        if len(edges) == 2:
            return Sums(summarise((0, len(self))))
        return fold_tasks(
            lambda task: Sums(summarise((edges[task], edges[task + 1]))), len(edges) - 1, Sums.merge
        )

    def sum_partners(self, vectors: Array) -> Array:
        """For each row, the sum of its partners' vectors."""
        out = zero_vectors(len(self), vectors.shape[1])
        self.reduce(lambda span: sum_partners(span, self.starts, self.partners, vectors, out) or ())
        return out

    def _check_state(self) -> None:
        starts, partners = self.starts, self.partners
        self._expect("values", partners.shape)
        if (
            (starts.dtype, partners.dtype, starts.ndim, partners.ndim) != (np.int64, np.int32, 1, 1)
            or starts[:1].tolist() + starts[-1:].tolist() != [0, len(partners)]
            or (starts[1:] < starts[:-1]).any()
            or ((partners < 0) | (partners >= self.n_partners)).any()
        ):
            raise InputError("the record of who rated what is invalid")
