"""`fit`: the prior under which the groups' data are most probable."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import jax

from bayesjax._core.arrays import Data, Shape
from bayesjax.fitting.arguments import checked_groups, checked_params, checked_segments, space_for
from bayesjax.fitting.hyperpriors import checked_hyperprior
from bayesjax.fitting.objective import Groups
from bayesjax.fitting.result import FitResult, alone, of_statistics, reported
from bayesjax.fitting.search import searched, searching
from bayesjax.fitting.spaces import Fields
from bayesjax.fitting.tasks import segment_task, whole_task
from bayesjax.models import Model
from bayesjax.special import never_differentiated


@runtime_checkable
class Network(Protocol):
    """What `fit` needs of a `BayesianNetwork`, which lies in a higher layer."""

    def _fitted(self, stats: Any, **options: Any) -> FitResult: ...


def fit(
    model: Model | Network | Callable[..., Model],
    stats: Any,
    *,
    fixed: str | Sequence[str] = (),
    free: str | Sequence[str] = (),
    hyperprior: str | Callable[[Any], Any] | None = None,
    weights: Data = None,
    segments: Data = None,
    num_segments: int | None = None,
    covariates: Any = None,
    params: Any = None,
    optimizer: Any = None,
    max_steps: int | None = None,
    allow_failure: bool = False,
) -> FitResult:
    """Tunes a prior for all groups, by maximising Σ `model.log_evidence(stats)`.

    The search starts from the data, so the values of the fields that it fits do not matter.

    Args:
        model: a model whose belief has no batch shape, or a function from `params`, and
            `covariates` if there are any, to a model. For a `BayesianNetwork`, the result's
            `params` is the best equivalent sample size, and each table keeps its proportions.
        stats: its statistics, one set for each group.
        fixed: the fields of the belief to hold as they are.
        free: the model's own constants to fit too, such as a shared `scale`.
        hyperprior: "weak", which keeps a fit off every boundary, or a function from the model or
            `params` to a log density, which is added to the evidence.
        weights: how many times each group counts.
        segments: for each group an integer id from 0. Each segment gets a prior of its own, and
            `result.model[segments]` has the prior of each group.
        num_segments: by default the largest id plus 1. Required when the ids are traced.
        covariates: a row for each group. With a model whose belief is a Beta or a Gamma, they
            give its mean, as `PriorRegression` describes.
        params: where a function's parameters start: any pytree of unconstrained numbers.
        optimizer: an optax optimiser, in place of Newton's method.
        max_steps: by default 200, or 10,000 for an optimiser.
        allow_failure: whether to return a result that has not converged, instead of raising.

    Raises:
        ValueError: if there are no data, or they cannot identify the prior, or hold NaN.
        RuntimeError: if the search does not converge. Traced data raise neither: read the flags.

    Warns:
        BoundaryWarning: if the evidence levels off instead of peaking.

    Examples:
        >>> import bayesjax as bj
        >>> model = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0)
        >>> result = fit(model, model.statistics([-1.02, 1.02], axis=()))
        >>> print(f"{result.model.belief.variance:.4f}", result.converged, result.at_boundary)
        0.0404 True False
    """
    if isinstance(model, Network):
        others = weights, segments, num_segments, covariates, params, optimizer
        if fixed or free or any(option is not None for option in others):
            raise TypeError(
                "For a network, fit takes only hyperprior=, max_steps= and allow_failure=."
            )
        return model._fitted(
            stats, hyperprior=hyperprior, max_steps=max_steps, allow_failure=allow_failure
        )
    weak, hyperprior = checked_hyperprior(hyperprior)
    density = None
    if hyperprior is not None and (params is not None or covariates is None):
        # It may close over traced values, which show only in its result.
        density = hyperprior(model if params is None else checked_params(params))
    groups, shape, traced = checked_groups(
        model, stats, weights, covariates, params, (segments, density), may_stay=segments is None
    )
    if traced:
        groups = never_differentiated(groups, "A fit has no derivative in its data.")
    with searching(traced):
        space = space_for(model, groups, params, fixed, free)
        if segments is None and num_segments is None:
            task = whole_task(space, weak, hyperprior, groups, traced, optimizer is not None)
        else:
            _require_plain(space, groups, optimizer)
            ids, count = checked_segments(segments, num_segments, shape, traced)
            task = segment_task(space, weak, hyperprior, groups, ids, count)
        found = of_statistics(searched(task, optimizer, max_steps), stats)
        result = alone(found) if segments is None else jax.device_put(found)
        result = result._replace(model=fitted_model(space, result.params, groups, shape))
    return reported(result, task.totals.groups.reshape(result.converged.shape) > 0, allow_failure)


def _require_plain(space: Any, groups: Groups, optimizer: Any) -> None:
    if optimizer is not None or groups.covariates is not None or not isinstance(space, Fields):
        raise TypeError(
            "segments= fits a model's own fields by Newton's method. It does not combine with a "
            "function, covariates=, optimizer= or a constant for each group."
        )


def fitted_model(space: Any, params: Any, groups: Groups, shape: Shape) -> Any:
    """The model of `params`. What differs between the groups takes their original `shape`."""
    model = space.model_for(params, jax.device_put(groups.covariates))
    if model is params or len(shape) == 1 or not model.batch_shape:
        return model
    shaped = model.reshape(shape)
    return shaped if model.belief.batch_shape else shaped._replace(belief=model.belief)
