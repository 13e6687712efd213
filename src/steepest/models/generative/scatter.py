"""What discriminant analysis keeps of its rows, and the covariances that follow from it."""

from dataclasses import dataclass

import numpy as np

from steepest.core.arrays import Array, beside, namespace
from steepest.core.engine.block import Batch
from steepest.core.engine.dense import block_of
from steepest.core.engine.rows import Rows
from steepest.core.statistics.groups import Form, GroupMoments, group_moments
from steepest.core.stored import Stored
from steepest.errors import InputError

_NARROWEST_TO_KEEP_ROOT = 128
_MOST_CELLS = 1 << 28


@dataclass
class ClassScatter(Stored):
    """The classes' moments, in the smallest of three forms that will serve.

    Usually `moments` holds the scatter. With more columns than rows it holds only the diagonal,
    and a class's scatter is `R.T @ R` for the rows R of `root` that it owns. For Ledoit and Wolf's
    shrinkage, which needs fourth powers, it describes the columns `[x, (x - origin) ** 2]`.
    """

    moments: GroupMoments
    root: Array | None = None
    owners: Array | None = None
    origin: Array | None = None

    @classmethod
    def of(
        cls, rows: Rows, count: int, form: Form, before: "ClassScatter | None", *, shrinks: bool
    ) -> "ClassScatter":
        """The scatter of these rows and of any that came `before`."""
        width, held, matrices = rows.n_features, 0.0, 1 if form == "pooled" else count
        if before is not None:
            held = np.inf if before.root is None else len(before.root)
        if not shrinks and width > max(rows.n_rows + held, _NARROWEST_TO_KEEP_ROOT):
            _require_room(matrices * (rows.n_rows + held) * width)
            return cls._of_wide(rows, count, before)
        _require_room(matrices * width**2)
        moments = group_moments(rows, count, form)
        return cls(moments if before is None else before._in_form(form).merge(moments))

    @classmethod
    def with_fourth_powers(
        cls, rows: Rows, count: int, before: "ClassScatter | None"
    ) -> "ClassScatter":
        _require_room(count * (2 * rows.n_features) ** 2)
        origin = group_moments(rows, count).mean
        if before is not None:
            if before.origin is None:
                raise InputError(_CHANGED)
            origin = np.where(before.moments.weight[:, None] > 0, before.origin, origin)

        def summarise(batch: Batch) -> GroupMoments:
            X = batch.X.dense()
            xp = namespace(X)
            gaps = X - xp.take(beside(X, origin), batch.y, axis=0)
            gaps *= gaps
            block = block_of(xp.concat((X, gaps), axis=1))
            return GroupMoments.of(block, batch.y, count, batch.weight, "separate")

        moments = rows.reduce(summarise, quadratic=True).require_finite(rows)
        return cls(moments if before is None else before.moments.merge(moments), origin=origin)

    @classmethod
    def _of_wide(cls, rows: Rows, count: int, before: "ClassScatter | None") -> "ClassScatter":
        moments, batch = group_moments(rows, count), rows.gather()
        root = batch.X.dense() - moments.mean[batch.y]
        if batch.weight is not None:
            root *= np.sqrt(batch.weight)[:, None]
        if before is None or before.root is None or before.owners is None:
            return cls(moments, root, batch.y.copy())
        return cls(
            before.moments.merge(moments),
            np.vstack((before.root, root, before.moments.bridges(moments))),
            np.concatenate((before.owners, batch.y, np.arange(count))),
        )

    def _in_form(self, form: Form) -> GroupMoments:
        moments = self.moments
        if self.root is None:
            if self.origin is not None or moments.form != form:
                raise InputError(_CHANGED)
            return moments
        count = len(moments.weight)
        if form == "pooled":
            scatter = self.combined(np.ones(count))
        else:
            scatter = np.array([self.combined(factors) for factors in np.eye(count)])
        return GroupMoments(moments.weight, moments.mean, moments.squares, scatter)

    def columns(self) -> GroupMoments:
        """The moments of each column of X alone."""
        moments = self.moments
        own = slice(None if self.origin is None else self.origin.shape[1])
        return GroupMoments(moments.weight, moments.mean[:, own], moments.squares[:, own], None)

    def combined(self, factors: Array, basis: Array | None = None) -> Array:
        """The classes' scatters times these factors, added; as seen along the rows of `basis`.

        A pooled scatter has one factor for all.
        """
        scatter = self.moments.scatter
        if scatter is None:
            root = self.scaled_root(factors)
            root = root if basis is None else root @ basis.T
            return root.T @ root
        if scatter.ndim == 2:
            total = scatter * factors.max()
        else:
            own = slice(None if self.origin is None else self.origin.shape[1])
            total = np.zeros(scatter[0, own, own].shape)
            for k in np.flatnonzero(factors):
                total += factors[k] * scatter[k, own, own]
        return total if basis is None else basis @ total @ basis.T

    def scaled_root(self, factors: Array) -> Array:
        assert self.root is not None
        by_row = np.sqrt(factors)[self.owners]
        return self.root[by_row > 0] * by_row[by_row > 0, None]

    def ledoit_wolf(self, k: int) -> float:
        """The shrinkage of class k's correlations to zero that has the least expected error."""
        assert self.origin is not None and self.moments.scatter is not None
        weight, width = self.moments.weight[k], self.origin.shape[1]
        variance, scatter = self.moments.variance[k, :width], self.moments.scatter[k]
        varying = np.count_nonzero(variance)
        if varying < 2:
            return 0.0
        precision = np.divide(1, variance, out=np.zeros(width), where=variance > 0)
        scales = np.sqrt(precision)
        correlations = np.sum((scatter[:width, :width] / weight * scales * scales[:, None]) ** 2)
        # A standardised row's squared length is linear in [x, (x - origin) ** 2]
        drift = self.moments.mean[k, :width] - self.origin[k]
        length = np.concatenate((-2 * drift * precision, precision))
        fourth_power = length @ scatter @ length / weight + varying**2
        noise, signal = (fourth_power - correlations) / weight, correlations - varying
        return float(np.clip(noise / signal, 0, 1)) if signal > 0 else 0.0

    def _check_state(self) -> None:
        count, width = self.moments.mean.shape
        if self.origin is not None:
            self._expect("origin", (count, width // 2))
            self.moments._expect("scatter", (count, width, width))
        elif self.moments.scatter is None:
            height = 0 if self.owners is None else self.owners.size
            self._expect("root", (height, width))
            self._expect("owners", (height,), kind="i")
            if not np.isin(np.asarray(self.owners), range(count)).all():
                raise InputError("ClassScatter.owners names a class that does not exist")


_CHANGED = "The priors or the shrinkage have changed since the earlier rows. Call `fit` again."


def _require_room(cells: float) -> None:
    if cells > _MOST_CELLS:
        raise InputError(
            f"The covariances of so many columns would take {8 * cells / 1e9:.1f} GB, and several "
            "times that to fit. Reduce the columns with PCA first, or use GaussianNB."
        )
