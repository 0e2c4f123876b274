"""A fit to more groups than memory holds."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesjax.fitting import optimizers
from bayesjax.fitting.arguments import checked_groups, space_for
from bayesjax.fitting.curvature import Unknown
from bayesjax.fitting.hyperpriors import checked_hyperprior
from bayesjax.fitting.objective import Groups
from bayesjax.fitting.problems import Whole
from bayesjax.fitting.result import FitResult, alone, of_statistics, reported
from bayesjax.fitting.search import concluded
from bayesjax.fitting.survey import added, in_pieces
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
    progress: bool = True,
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
        progress: whether to show a progress bar.

    Returns:
        The result. With covariates its `model` is for the first batch, and `params` gives others.
    """
    import optax
    from tqdm.auto import tqdm

    if isinstance(batches, Iterator):
        raise TypeError(
            "batches is read several times. Pass a function that returns a new iterator."
        )
    if operator.index(epochs) < 0 or operator.index(max_steps) < 0:
        raise ValueError(
            f"epochs and max_steps must not be negative, but are {epochs} and {max_steps}."
        )
    weak, hyperprior = checked_hyperprior(hyperprior)
    bar = tqdm(desc="Counting", unit=" groups", unit_scale=True, disable=not progress, leave=False)
    lengths: list[int] = []

    def each_batch() -> Iterator[Groups]:
        bar.reset(lengths[0] if lengths else None)
        length = 0
        for batch in batches() if callable(batches) else batches:
            stats, covariates = batch if isinstance(batch, tuple) else (batch, None)
            if isinstance(stats, Statistics) and 0 in stats.batch_shape:
                continue
            groups, _, traced = checked_groups(model, stats, None, covariates, params)
            if traced or isinstance(groups.covariates, Model):
                raise TypeError("fit_minibatches runs outside jit, on a model with no batch shape.")
            yield groups
            length += len(groups.stats)
            bar.update(len(groups.stats))
        lengths.append(length)
        if length != lengths[0]:
            raise ValueError(
                f"One pass over batches gave {lengths[0]:,} groups, and another {length:,}."
            )

    def read() -> Iterator[Groups]:
        for groups in each_batch():
            yield from in_pieces(groups, type(groups.stats))

    with bar, np.errstate(all="ignore"):
        first, space, totals = None, None, []
        for groups in each_batch():
            own = space_for(model, groups, params, fixed, free)
            # The first space with data serves for all, so that its kernels do.
            space = own if first is None else space
            totals.append(measured(space, in_pieces(groups, type(groups.stats)), groups))
            first = groups if first is None and totals[-1].groups else first
        if first is None:
            raise ValueError("Every batch is empty, so there are no data to fit a prior to.")
        require_smooth(space)

        # The first batch alone chooses the start and the units.
        sample, total = in_pieces(first, type(first.stats), whole=True)[0], added(totals)
        task = task_from(
            Whole(space, hyperprior, lambda: [sample]),
            measured(space, [sample]),
            sample,
            weak,
            np,
        )
        trials = task.climbed(0)
        best = jax.tree.map(lambda part: part[trials.local.loss.argmin()][None], trials)
        optimizer = optimizer or optax.adam(lambda step: 0.1 / jnp.sqrt(1 + step / 20))
        descent = optimizers.Descent.begin(
            optimizer, best.x[0], optimizers.units_at(task.landscape(1), best)
        )
        space, steps = task.problem.space, 0
        for epoch in range(epochs):
            bar.set_description(f"Epoch {epoch + 1} of {epochs}")
            for piece in read():
                if count := float(measured(space, [piece]).groups):
                    problem = task.penalty, space, piece, hyperprior, count / total.groups
                    descent, steps = (
                        optimizers.descended(optimizer, descent, 1, count, *problem)[0],
                        steps + 1,
                    )

        bar.set_description("Finishing")
        start = np.asarray(descent.x)
        task = with_totals(task._replace(problem=task.problem._replace(read=read)), total)
        if task.curvature is Unknown:
            search = optimizers.judged(task.landscape(1), start, 0)
        else:
            # The other starts share the same passes, in case one leads to a higher peak.
            search = task._replace(starts=np.vstack([task.starts[0], start])[None]).climbed(
                max_steps
            )
        found = concluded(task, search._replace(steps=search.steps + steps))
    result = alone(of_statistics(found, first.stats))
    return reported(
        result._replace(model=space.model_for(result.params, first.covariates)), True, allow_failure
    )
