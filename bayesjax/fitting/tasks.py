"""Arranges checked groups as a `Task`, by the quickest route that suits them."""

import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesjax._core.arrays import is_traced
from bayesjax._core.devices import fetched, is_resident, is_set
from bayesjax._core.kernels import jit_with
from bayesjax._core.precision import float_type
from bayesjax._core.selection import gathered
from bayesjax.fitting import newton
from bayesjax.fitting.curvature import Unknown
from bayesjax.fitting.hyperpriors import Penalty
from bayesjax.fitting.objective import Compressed, Groups
from bayesjax.fitting.problems import Whole, compressed
from bayesjax.fitting.regression import Regression
from bayesjax.fitting.search import Task
from bayesjax.fitting.segments import segmented
from bayesjax.fitting.spaces import Fields, Function, searchable
from bayesjax.fitting.survey import (
    Totals,
    added,
    in_pieces,
    sizes_of,
    spread_sample,
    starts_of,
    totals_of,
)

_SAMPLE = 2**12
"""Starts come from this many groups. A far larger problem is first solved on them."""


def whole_task(
    space: Any,
    weak: bool,
    hyperprior: Any,
    groups: Groups,
    traced: bool,
    in_one_piece: bool = False,
) -> Task:
    """One prior for all the groups."""
    # A user's function may use all of its covariates at once, so they are not cut or padded.
    on_device = traced or is_resident(groups)
    as_given = on_device or isinstance(space, Function)
    parts = [groups] if as_given or in_one_piece else in_pieces(groups, type(groups.stats))
    # The totals are computed while the groups are compressed.
    pending, terms = [_at_start(totals_of, space, part) for part in parts], None
    if _compresses(space, on_device):
        terms = compressed(space.model_for(space.model, groups.covariates), groups, on_device)
    else:
        require_smooth(space)
    totals = Totals(*pending[0]) if traced else _added(pending, [groups])
    if traced or isinstance(space, Function):
        sample = groups
    else:
        sample = (
            _device_sample(space, groups) if on_device else _sample(space, groups, parts, totals)
        )

    data = parts if terms is None else [Compressed(terms, *totals[:3])]
    task = task_from(
        Whole(space, hyperprior, lambda: data), totals, sample, weak, jnp if traced else np
    )
    costly = len(data) > 1 or (on_device and terms is None and sample is not groups)
    if costly and len(groups.stats) > 8 * _SAMPLE and totals.groups:
        return _scouted(task, sample)
    return task


def _device_sample(space: Any, groups: Groups) -> Groups:
    """Groups spread over all of them; or all, where too few of those would have data."""
    if len(groups.stats) <= 8 * _SAMPLE:
        return groups
    sample = gathered(groups, spread_sample(len(groups.stats), _SAMPLE))
    return sample if is_set((_at_start(sizes_of, space, sample) > 0).mean() > 0.1) else groups


def _sample(space: Any, groups: Groups, parts: list[Groups], totals: Totals) -> Groups:
    """Groups with data, spread over all of them, in one piece."""
    rows = len(groups.stats)
    if rows > _SAMPLE and totals.groups:
        chosen = spread_sample(rows, _SAMPLE)
        if groups.weights is not None or totals.groups < rows:
            occupied = np.flatnonzero(_sizes(space, parts))
            chosen = occupied[spread_sample(len(occupied), _SAMPLE)]
        groups = jax.tree.map(operator.itemgetter(chosen), groups)
    return in_pieces(groups, type(groups.stats), whole=True)[0]


def segment_task(
    space: Fields, weak: bool, hyperprior: Any, groups: Groups, ids: Any, count: int
) -> Task:
    """A prior for each segment."""
    require_smooth(space)
    sizes: Any
    if isinstance(ids, np.ndarray):
        parts = in_pieces(groups, type(groups.stats))
        measured(space, parts, groups)
        sizes = _sizes(space, parts)[: len(ids)]
    else:
        # A bad id is NaN by now, and spoils every segment.
        groups = groups._replace(stats=groups.stats.spoiled(jnp.isnan(ids).any()))
        sizes = sizes_of(space.model, groups)
    ids = ids.__array_namespace__().nan_to_num(ids).astype(int)
    problem, totals, starts, is_log = segmented(space, hyperprior, groups, sizes, ids, count)
    return _task(problem, totals, starts, is_log, weak)


def task_from(problem: Whole, totals: Totals, sample: Any, weak: bool, xp: Any) -> Task:
    """The task of one problem, whose starts come from a sample of its groups."""
    totals, space = Totals(*(xp.asarray(part)[None] for part in totals)), problem.space
    if not isinstance(space, Function):
        starts, is_log = map(xp.asarray, (fetched if xp is np else tuple)(starts_of(space, sample)))
        return _task(problem, totals, starts[None], is_log, weak)
    if weak:
        raise TypeError(
            'hyperprior="weak" needs a model. With a function, pass a log density of its params.'
        )
    origin = xp.zeros((1, 1, len(space.unit)), float_type())
    task = _task(problem, totals, origin, xp.ones(len(space.unit), bool), weak)
    if task.curvature is Unknown:
        return task
    local, groups = task.climbed(0).local, xp.maximum(totals.groups[0], 1e-9)
    curvature = xp.maximum(abs(local.products[0].diagonal()), local.gradient[0] ** 2 / groups)
    real = curvature > 64 * np.finfo(origin.dtype).eps * local.cancelling[0]
    unit = xp.sqrt(groups / xp.where(real, curvature, groups))
    return task._replace(problem=problem._replace(space=space._replace(unit=unit)))


def measured(space: Any, parts: list[Groups], whole: Groups | None = None) -> Totals:
    """The totals of the pieces. Known statistics that are not finite raise."""
    return _added(
        [_at_start(totals_of, space, part) for part in parts], parts if whole is None else [whole]
    )


def _added(each: list[Any], parts: list[Groups]) -> Totals:
    if is_traced(each[0]):
        return Totals(*each[0])
    total = added(each)
    if not np.isfinite(total).all():
        for part in parts:
            part.stats.require_finite()
        raise ValueError("The statistics are so large that their sum is not finite.")
    return total


def _sizes(space: Any, parts: list[Groups]) -> np.ndarray:
    return np.concatenate([_at_start(sizes_of, space, part) for part in parts])


@jit_with(static=(0,))
def _at_start(function: Any, space: Any, groups: Groups) -> Any:
    if isinstance(space, Regression):
        return function(space.model, groups)
    params = space.start if isinstance(space, Function) else space.model
    return function(space.model_for(params, groups.covariates), groups)


def with_totals(task: Task, totals: Totals) -> Task:
    """The task of one problem, for other data."""
    return _task(
        task.problem, Totals(*np.array(totals)[:, None]), task.starts, task.is_log, task.weak
    )


def _task(problem: Any, totals: Totals, starts: Any, is_log: Any, weak: bool) -> Task:
    space, hopeless = problem.space, False
    if not isinstance(space, Function) and not weak and problem.hyperprior is None:
        belief = {f"belief.{path}" for path in searchable(space.model.belief)}
        if not isinstance(space, Fields) or belief <= space.names.searched:
            hopeless = totals.largest <= space.model.belief.unmixed.uninformative_size
    return Task(
        problem, totals, starts, is_log, Penalty.about(starts, is_log, weak), weak, hopeless
    )


def _compresses(space: Any, traced: bool) -> bool:
    if not isinstance(space, Fields) or not space.model.belief.compresses:
        return False
    constants_fixed = all(path.startswith("belief.") for path in space.names.searched)
    return constants_fixed and (not traced or bool(space.names.profiled))


def require_smooth(space: Any) -> None:
    """Raises if a field that only `Family.profiled` can set would be searched."""
    if not isinstance(space, Fields):
        return
    corners = space.model.belief.unmixed.profiled_fields
    for path in space.names.searched | space.names.profiled:
        if path.endswith(tuple(f".{name}" for name in corners)) and corners:
            raise ValueError(
                f"The evidence has corners in {path}, so that is fitted only as one plain prior "
                f'for all groups. Hold it with fixed="{path.removeprefix("belief.")}".'
            )


def _scouted(task: Task, sample: Groups) -> Task:
    """Starts at each distinct optimum of a sample, if it is a peak, and otherwise where it was."""
    small = task._replace(problem=task.problem._replace(read=lambda: [sample]))
    scouts = with_totals(small, measured(task.problem.space, [sample])).climbed(newton.MAX_STEPS)
    loss = scouts.local.loss
    kept: list[Any] = []
    for index in np.flatnonzero(scouts.converged) if scouts.converged.any() else range(len(loss)):
        if not any(abs(loss[index] - loss[other]) < 1e-3 for other in kept):
            kept.append(index)
    moved = np.where((scouts.converged & ~scouts.flat)[:, None], scouts.x, task.starts[0])
    return task._replace(starts=moved[None, kept])
