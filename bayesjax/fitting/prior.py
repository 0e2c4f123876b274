"""`fit`: the one prior under which the groups' data are most probable."""

import math
import warnings
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import is_traced
from bayesjax._core.pytree import jit
from bayesjax.families import Family
from bayesjax.fitting.newton import Climb, Problem, climb
from bayesjax.models.base import Model, aligned, flat_increment, known_log_base
from bayesjax.statistics import Statistics

AnyModel = TypeVar("AnyModel", bound=Model)

_SCOUT_GROUPS = 2**12
"""A problem that stays far larger after compression is first tried on this many groups."""


class FitResult(NamedTuple, Generic[AnyModel]):
    """What `fit` found.

    Attributes:
        model: the model with the fitted prior as its belief.
        log_evidence: the log marginal likelihood of all groups together. It is NaN for counts
            known only by their mean.
        converged: whether the search ended because nothing was left to gain.
        at_boundary: whether it ended where the evidence is flat instead of at a peak, as under
            complete pooling. `model` is then close to the limit and `log_evidence` is the
            supremum, but the hyperparameters' sizes are arbitrary and estimate nothing.
    """

    model: AnyModel
    log_evidence: Array
    converged: Array
    at_boundary: Array


def fit(model: AnyModel, stats: Statistics) -> FitResult[AnyModel]:
    """Tunes one prior for all groups, by maximising Σ `model.log_evidence(stats)`.

    The search starts from the data, so the belief's current values do not matter. The model's
    own constants, such as a known `scale`, stay as they are.

    Args:
        model: a model whose belief has no batch shape.
        stats: its statistics, one set for each group.

    Raises:
        ValueError: if the belief is batched, or the statistics are empty or hold NaN. Traced
            statistics cannot raise, and give `converged=False`.

    Warns:
        RuntimeWarning: if the search does not converge.

    Example:
        >>> import bayesjax as bj
        >>> model = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0)
        >>> result = fit(model, model.statistics([-1.02, 1.02], axis=()))
        >>> print(f"{result.model.belief.variance:.4f}", result.converged, result.at_boundary)
        0.0404 True False
    """
    if not isinstance(model, Model):
        raise TypeError(f"fit takes a model, such as BinomialModel(belief), not {model!r}.")
    model.check_statistics(stats)
    if model.belief.batch_shape:
        raise ValueError(
            "fit tunes one prior for all groups, but the belief has batch shape "
            f"{model.belief.batch_shape}. Pass the prior, not a posterior."
        )
    if 0 in (model.batch_shape or stats.batch_shape):
        raise ValueError("There are no groups to fit a prior to.")
    family = type(model.belief)
    increment = flat_increment(model, stats)
    log_base, starts, (groups, size) = _survey(model, stats, increment)
    if not is_traced(size):
        _require_data(stats, log_base, size)

    problem = Problem(family.compress(increment), groups, size)
    wanted: Any = np.ones(len(starts), bool)
    terms = max(map(np.size, jax.tree.leaves(problem)))
    if min(terms, math.prod(stats.batch_shape)) > 8 * _SCOUT_GROUPS:
        sample, sample_totals = _sample(model, increment)
        scouts = climb(starts, wanted, Problem(family.compress(sample), *sample_totals))
        starts, wanted = _shortlist(starts, scouts)
    result = _best(model, climb(starts, wanted, problem), log_base)
    if getattr(stats, "log_base", 0) is None:
        result = result._replace(log_evidence=result.log_evidence * jnp.nan)

    if not is_traced(result.converged) and not result.converged:
        warnings.warn(
            "fit did not converge, so its prior is not an estimate. The evidence may have no "
            "upper bound, as when the data within groups do not vary at all.",
            RuntimeWarning,
            stacklevel=2,
        )
    return result


@jit
def _survey(model: Model, stats: Statistics, increment: Any) -> tuple[Array, Family, Any]:
    """Σ log ν, the starting points, and the data's totals."""
    model, stats = aligned(model, stats)
    # NaN anywhere in the increment reaches the total, where `fit` looks for it.
    log_base = known_log_base(model, stats).sum() + 0 * sum(
        x.sum() for x in jax.tree.leaves(increment)
    )
    return log_base, model.family.starting_points(increment), _totals(model, increment)


def _totals(model: Model, increment: Any) -> tuple[Array, Array]:
    sizes = model.family.data_size(increment)
    return jnp.sign(sizes).sum(), sizes.sum()


def _require_data(stats: Statistics, log_base: Array, size: Array) -> None:
    if not np.isfinite(log_base):
        stats.require_finite()
        raise ValueError("The statistics are so large that their sum is not finite.")
    if not np.asarray(size):
        raise ValueError("Every group is empty, so there are no data to fit a prior to.")


@jit
def _sample(model: Model, increment: Any) -> tuple[Any, tuple[Array, Array]]:
    """Groups spread over the whole batch, on a golden-ratio stride that no period aligns with."""
    positions = np.arange(_SCOUT_GROUPS) * (math.sqrt(5) - 1) / 2 % 1
    groups = len(jax.tree.leaves(increment)[0])
    chosen = np.unique((positions * groups).astype(int))
    sample = jax.tree.map(lambda part: part[chosen], increment)
    return sample, _totals(model, sample)


@jit
def _shortlist(starts: Family, scouts: Climb) -> tuple[Family, Array]:
    """One start for each distinct optimum that the scouts found, moved there if it is a peak."""
    same = abs(scouts.value[:, None] - scouts.value[None, :]) < 1e-3
    repeated = jnp.tril(same, -1).any(1)
    peak = scouts.converged & ~scouts.at_boundary
    moved = jax.vmap(lambda use, a, b: jax.tree.map(lambda x, y: jnp.where(use, x, y), a, b))
    return moved(peak, scouts.belief, starts), ~repeated


@jit
def _best(model: Any, climbs: Climb, log_base: Array) -> FitResult:
    # Between values that differ only by rounding, the search that converged wins.
    winner = jnp.argmax(climbs.value + jnp.where(climbs.converged, climbs.noise, 0))
    best = jax.tree.map(lambda part: part[winner], climbs)
    fitted = model._replace(belief=best.belief)
    return FitResult(fitted, best.value + log_base, best.converged, best.at_boundary)
