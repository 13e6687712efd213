"""What the deep estimators share: the training loop, and weights kept as NumPy arrays."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.threads import run_tasks
from steepest.core.estimator import Estimator
from steepest.core.extras import require_extra
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.solvers.stopping import hold_out
from steepest.errors import InputError
from steepest.models.deep.batches import Bucket, deal
from steepest.models.deep.display import display
from steepest.models.deep.schedule import Checkpoint, Schedule, to_keep

if TYPE_CHECKING:
    from steepest.models.deep.networks.descent import Descent
    from steepest.models.deep.networks.layout import Layout

_FEWEST_ROWS_TO_SPARE = 500
_MOST_WEIGHTS = 200_000_000


class Lesson(NamedTuple):
    """The rows of a fit, as the loop sees them."""

    buckets: list[Bucket]
    weight: Array  # Above zero
    kinds: Array  # Each is spread evenly between training and held-out rows
    batch: Callable[[Bucket, Array, np.random.Generator], tuple[Any, ...]]  # For `network.losses`
    losses: Callable[[Any, list[Bucket]], Array]  # Of each row, under these weights


class DeepEstimator(Estimator):
    _accepts_sparse = False
    _rowwise = ()  # Their rows are not those of a table
    _rules: ClassVar[dict[str, rule.Rule]] = {
        "width": rule.COUNT,
        "alpha": rule.NOT_NEGATIVE,
        "batch_size": rule.COUNT,
        "learning_rate_init": rule.POSITIVE,
        "max_iter": rule.COUNT,
        "tol": rule.NOT_NEGATIVE,
        "early_stopping": rule.FLAG | rule.one_of("auto"),
        "validation_fraction": rule.number(lambda value: 0 < value < 1, "between 0 and 1"),
        "n_iter_no_change": rule.COUNT,
        "random_state": rule.SEED,
        "verbose": rule.FLAG | rule.whole_number(0) | rule.one_of("auto"),
    }

    width: int
    alpha: float
    batch_size: int
    learning_rate_init: float
    max_iter: int
    tol: float
    early_stopping: bool | str
    validation_fraction: float
    n_iter_no_change: int
    random_state: Any
    verbose: bool | str

    weights_: dict[str, Array]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.target_tags.required = False, True
        return tags

    def _layout(self) -> "Layout":
        """Of the network that was fitted, whatever the parameters are now."""
        raise NotImplementedError

    def _require_extra(self) -> None:
        require_extra("deep", type(self).__name__)

    def _check_parameters(self) -> None:
        self._require_extra()
        super()._check_parameters()

    def _require_fitted(self) -> None:
        self._require_extra()
        super()._require_fitted()

    def _vector(self) -> Any:
        return self._layout().vector(self.weights_)

    def _train(self, lesson: Lesson) -> None:
        from steepest.models.deep.networks.descent import Descent

        layout, random = self._layout(), rule.generator(self.random_state)
        if layout.size > _MOST_WEIGHTS:
            raise InputError(
                f"This network would have {layout.size:,} weights; the limit is "
                f"{_MOST_WEIGHTS:,}. Use a smaller width."
            )
        train, held = self._split(lesson, random)
        training, checking = ([b.among(rows) for b in lesson.buckets] for rows in (train, held))
        weight = lesson.weight / lesson.weight.max()
        descent = Descent(layout, random, self.alpha)
        schedule = Schedule(self.max_iter, self.tol, self.n_iter_no_change)
        curve: list[float] = []
        watched: list[float] = [] if len(held) else curve
        has_own_display = self.verbose == "auto" and "_skl_callbacks" in vars(self)
        with display(type(self).__name__, not has_own_display and self.verbose) as shown:
            _compile_side_by_side(descent, lesson, checking, random)
            for epoch in itertools.count(1):
                dealt = deal(training, weight, random)
                batches = (lesson.batch(*each, random) for each in shown.track(epoch, dealt))
                rates = self.learning_rate_init * schedule.shares(epoch, len(dealt))
                curve.append(descent.run(zip(batches, rates, strict=True)))
                losses = lesson.losses(descent.average, checking) if len(held) else np.empty(0)
                if len(held):
                    watched.append(float(np.average(losses, weights=weight[held])))
                last, loss = Checkpoint(epoch, descent.average, losses), watched[-1]
                if not (math.isfinite(curve[-1] + loss) and np.isfinite(last.weights).all()):
                    raise InputError("The loss overflowed. Use a smaller learning_rate_init.")
                if loss <= min(watched):
                    best = last
                shown.finish(epoch, curve[-1], loss if len(held) else None)
                schedule.watch(epoch, loss)
                if self._on_step(lambda: {"weights_": layout.named(descent.average)}):
                    stop = Stop.CALLBACK
                    break
                if epoch == schedule.last:
                    stop = Stop.CONVERGED if schedule.settled else Stop.MAX_ITER
                    break
        kept = to_keep(last, best, weight[held]) if len(held) else last
        self.weights_, self.best_iter_ = layout.named(kept.weights), kept.epoch
        self.loss_curve_, self.validation_loss_curve_ = curve, watched if len(held) else None
        self.n_iter_, self.converged_ = len(curve), stop is Stop.CONVERGED
        if self.tol:  # A tolerance of zero asks for all max_iter epochs
            warn_unless_converged(stop, self.n_iter_, self)

    def _split(self, lesson: Lesson, random: np.random.Generator) -> tuple[Array, Array]:
        rows, wanted = np.arange(len(lesson.weight)), self.early_stopping
        if not wanted or (wanted == "auto" and len(rows) < _FEWEST_ROWS_TO_SPARE):
            return rows, rows[:0]
        train, held = hold_out(lesson.kinds, self.validation_fraction, random)
        held = held[np.isin(lesson.kinds[held], lesson.kinds[train])]  # A class's only row trains
        return np.setdiff1d(rows, held), held

    def _check_state(self) -> None:
        self._check_parameters()
        super()._check_state()

    def _check_weights(self) -> None:
        layout, name = self._layout(), type(self).__name__
        if not isinstance(self.weights_, dict) or set(self.weights_) != set(layout.names):
            raise InputError(f"{name}.weights_ does not name the network's arrays")
        for key, blank in zip(layout.names, layout.blanks, strict=True):
            array = self.weights_[key]
            fits = isinstance(array, np.ndarray) and array.shape == blank.shape
            if not (fits and array.dtype.kind == "f" and np.isfinite(array).all()):
                raise InputError(f"{name}.weights_[{key!r}] has the wrong type or shape")

    def _expect_counts(self, name: str, length: int, least: int = 1) -> None:
        """Require an attribute to be a tuple of so many whole numbers."""
        value = getattr(self, name, None)
        is_tuple = type(value) is tuple and len(value) == length
        if not (is_tuple and all(type(each) is int and each >= least for each in value or ())):
            raise InputError(f"{type(self).__name__}.{name} has the wrong type or shape")


def _compile_side_by_side(
    descent: "Descent", lesson: Lesson, checking: list[Bucket], random: np.random.Generator
) -> None:
    """The programs for steps and for checks, which the loop would compile one after another."""
    batches = [lesson.batch(b, np.resize(b.rows, b.size), random) for b in lesson.buckets]
    jobs: list[Callable[[], Any]] = [partial(descent.prepare, batch) for batch in batches]
    firsts = [b._replace(rows=b.rows[:1]) for b in checking if len(b.rows)]
    jobs += [partial(lesson.losses, descent.average, [bucket]) for bucket in firsts]
    run_tasks(lambda number: jobs[number](), len(jobs))
