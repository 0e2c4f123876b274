"""A fit to more groups than memory holds."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesjax._core.progress import progress_bar
from bayesjax.fitting import optimizers
from bayesjax.fitting.arguments import checked_groups, space_for
from bayesjax.fitting.curvature import Unknown
from bayesjax.fitting.hyperpriors import checked_hyperprior
from bayesjax.fitting.objective import Groups
from bayesjax.fitting.problems import Whole
from bayesjax.fitting.result import FitResult, alone, of_statistics, reported
from bayesjax.fitting.search import Task, concluded, searching
from bayesjax.fitting.survey import Totals, added, in_pieces
from bayesjax.fitting.tasks import measured, require_smooth, task_from, with_totals
from bayesjax.models import Model
from bayesjax.statistics import Statistics


def fit_minibatches(
    model: Model | Callable[..., Model],
    batches: Iterable[Any] | Callable[[], Iterable[Any]],
    *,
    fixed: str | Sequence[str] = (),
    free: str | Sequence[str] = (),
    hyperprior: str | Callable[[Any], Any] | None = None,
    params: Any = None,
    optimizer: Any = None,
    epochs: int = 1,
    max_steps: int = 50,
    progress: bool | None = None,
    allow_failure: bool = False,
) -> FitResult:
    """`fit`, holding one batch of groups at a time.

    The optimiser takes a step on each batch. Newton's steps on whole passes then finish the
    search, so the result and its flags are those of `fit`. The other arguments are `fit`'s too.

    Args:
        model: as for `fit`. A function must treat each group's covariates on their own.
        batches: a collection, or a function that returns a new iterator for each pass. A batch is
            statistics, or a pair (statistics, covariates). No group may be in two batches.
        optimizer: an optax optimiser; by default Adam, at a rate that falls from 0.1.
        epochs: how many passes the optimiser makes.
        max_steps: the most passes that Newton's method may add.
        progress: whether to show a progress bar. By default, it shows on a terminal.

    Returns:
        The result. With covariates its `model` is for the first batch, and `params` gives others.
    """
    if isinstance(batches, Iterator):
        raise TypeError(
            "batches is read several times. Pass a function that returns a new iterator."
        )
    if operator.index(epochs) < 0 or operator.index(max_steps) < 0:
        raise ValueError(
            f"epochs and max_steps must not be negative, but are {epochs} and {max_steps}."
        )
    weak, hyperprior = checked_hyperprior(hyperprior)
    bar = progress_bar(progress, desc="Counting", unit=" groups", unit_scale=True, leave=False)
    passes = _Passes(model, params, batches if callable(batches) else lambda: batches, bar)
    with bar, searching(traced=False):
        first, space, total = _counted(
            passes, lambda groups: space_for(model, groups, params, fixed, free)
        )
        # The first batch alone chooses the starts and the units.
        sample = in_pieces(first, type(first.stats), whole=True)[0]
        task = task_from(
            Whole(space, hyperprior, lambda: [sample]), measured(space, [sample]), sample, weak, np
        )
        x, steps = _descended(task, passes, total, optimizer, epochs)

        bar.set_description("Finishing")
        task = with_totals(task._replace(problem=task.problem._replace(read=passes.pieces)), total)
        if task.curvature is Unknown:
            search = optimizers.judged(task.landscape(1), x, 0)
        else:
            # The other starts share the same passes, in case one leads to a higher peak.
            starts = np.vstack([task.starts[0], x])[None]
            search = task._replace(starts=starts).climbed(max_steps)
        found = concluded(task, search._replace(steps=search.steps + steps))
    result = alone(of_statistics(found, first.stats))
    fitted = space.model_for(result.params, first.covariates)
    return reported(result._replace(model=fitted), True, allow_failure)


@dataclasses.dataclass
class _Passes:
    """Reads the batches again and again, checking each and moving the progress bar."""

    model: Any
    params: Any
    open: Callable[[], Iterable[Any]]
    bar: Any
    length: int | None = None

    def batches(self) -> Iterator[Groups]:
        self.bar.reset(self.length)
        length = 0
        for batch in self.open():
            stats, covariates = batch if isinstance(batch, tuple) else (batch, None)
            if isinstance(stats, Statistics) and 0 in stats.batch_shape:
                continue
            groups, _, traced = checked_groups(self.model, stats, None, covariates, self.params)
            if traced or isinstance(groups.covariates, Model):
                raise TypeError("fit_minibatches runs outside jit, on a model with no batch shape.")
            yield groups
            length += len(groups.stats)
            self.bar.update(len(groups.stats))
        if self.length not in (None, length):
            raise ValueError(f"One pass gave {self.length:,} groups, and another {length:,}.")
        self.length = length

    def pieces(self) -> Iterator[Groups]:
        for groups in self.batches():
            yield from in_pieces(groups, type(groups.stats))


def _counted(passes: _Passes, space_of: Callable[[Groups], Any]) -> tuple[Groups, Any, Totals]:
    """The first batch with data, its space, and the totals of all."""
    first, space, totals = None, None, []
    for groups in passes.batches():
        own = space_of(groups)  # which also checks the batch against the model
        space = own if first is None else space
        totals.append(measured(space, in_pieces(groups, type(groups.stats)), groups))
        first = groups if first is None and totals[-1].groups else first
    if first is None:
        raise ValueError("Every batch is empty, so there are no data to fit a prior to.")
    require_smooth(space)
    return first, space, added(totals)


def _descended(
    task: Task, passes: _Passes, total: Totals, optimizer: Any, epochs: int
) -> tuple[np.ndarray, int]:
    """Where the optimiser ends, from the best start, and after how many steps."""
    import optax

    trials, (space, hyperprior, _) = task.climbed(0), task.problem
    best = jax.tree.map(operator.itemgetter([trials.local.loss.argmin()]), trials)
    optimizer = optimizer or optax.adam(lambda step: 0.1 / jnp.sqrt(1 + step / 20))
    descent = optimizers.Descent.begin(
        optimizer, best.x[0], optimizers.units_at(task.landscape(1), best)
    )
    steps = 0
    for epoch in range(epochs):
        passes.bar.set_description(f"Epoch {epoch + 1} of {epochs}")
        for piece in passes.pieces():
            if count := float(measured(space, [piece]).groups):
                problem = task.penalty, space, piece, hyperprior, count / total.groups
                descent = optimizers.descended(optimizer, descent, 1, count, *problem)
                steps += 1
    return np.asarray(descent.x), steps
