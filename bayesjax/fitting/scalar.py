"""Fits of one number that is not a field of a model, such as a forgetting factor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array

from bayesjax._core.arrays import namespace
from bayesjax._core.precision import float_type
from bayesjax.fitting.hyperpriors import Penalty, checked_hyperprior
from bayesjax.fitting.problems import Whole
from bayesjax.fitting.result import FitResult, alone, of_statistics, reported
from bayesjax.fitting.search import Task, searched, searching
from bayesjax.fitting.survey import Totals
from bayesjax.statistics import Statistics


def fit_scalar(
    space: Any,
    data: Any,
    stats: tuple[Statistics, ...],
    sizes: Array,
    starts: np.ndarray,
    hyperprior: str | Callable[[Array], Any] | None = None,
    max_steps: int | None = None,
    allow_failure: bool = False,
) -> FitResult:
    """Maximises `data.evidence` over `space.params_at(x)`. The result has no model.

    Args:
        stats: those that `data` holds.
        sizes: of each group that adds to the evidence.
        starts: values of x, which is on a logarithmic scale.
    """
    weak, hyperprior = checked_hyperprior(hyperprior)
    xp = namespace(data, sizes)
    traced = xp is not np
    with searching(traced):
        for part in () if traced else stats:
            part.require_finite()
        sizes = xp.asarray(sizes)
        sums = 0 * sizes.sum(), xp.sign(sizes).sum(), sizes.sum(), sizes.max()
        totals, is_log = Totals(*(part[None] for part in sums)), xp.ones(1, bool)
        starts = xp.asarray(starts, float_type())[None, :, None]
        problem = Whole(space, hyperprior, lambda: [data])
        penalty = Penalty.about(starts, is_log, weak)
        found = searched(Task(problem, totals, starts, is_log, penalty, weak), None, max_steps)
        result = alone(of_statistics(found, stats[0]))
    return reported(result, totals.groups[0] > 0, allow_failure)
