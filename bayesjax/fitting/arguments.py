"""Checks the arguments of a fit, and chooses what it searches."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from bayesjax._core.arrays import Data, as_array, is_known, is_traced, namespace
from bayesjax._core.checks import (
    FINITE,
    NON_NEGATIVE,
    REAL,
    checked,
    checked_argument,
    common_batch_shape,
    whole_numbers_below,
)
from bayesjax._core.devices import fetched, is_resident, with_automatic_axes
from bayesjax.families import Beta, Gamma
from bayesjax.fitting.objective import Groups
from bayesjax.fitting.regression import Regression
from bayesjax.fitting.spaces import Fields, Function, compiled_anew
from bayesjax.models import Model
from bayesjax.statistics import Statistics


def checked_groups(
    model: Any,
    stats: Statistics,
    weights: Data,
    covariates: Any,
    params: Any,
    others: Any = None,
    may_stay: bool = False,
) -> tuple[Groups, tuple[int, ...], bool]:
    """The groups on one axis, their shape, and whether any is traced.

    If not, NumPy holds them, unless they are on a device and `may_stay` there.
    """
    if not isinstance(stats, Statistics):
        raise TypeError(
            f"stats must come from a model's statistics(), not be a {type(stats).__name__}."
        )
    own = model.batch_shape if isinstance(model, Model) else ()
    shape = common_batch_shape(prior=own, statistics=stats.batch_shape)
    if 0 in shape:
        raise ValueError("There are no groups, so there are no data to fit a prior to.")
    if weights is not None:
        weights = checked_argument("weights", weights, NON_NEGATIVE)
        if weights.shape != shape:
            raise ValueError(
                f"weights needs one value for each group, in shape {shape}, not {weights.shape}."
            )
    if covariates is not None:
        whole = isinstance(model, Model) or not isinstance(covariates, dict | tuple)
        covariates = (
            _covariate(covariates, shape)
            if whole
            else jax.tree.map(lambda x: _covariate(x, shape), covariates)
        )
        if isinstance(model, Model) and covariates.ndim == len(shape):
            covariates = covariates[..., None]
    elif own:
        covariates = model._replace(belief=None)
    groups = Groups(
        stats if stats.batch_shape == shape else stats.expand(shape), weights, covariates
    )
    xp = namespace(groups, params, others)
    stays = may_stay and is_resident(groups)
    groups = jax.tree.map(
        lambda x: (jnp if stays else xp).asarray(x).reshape(-1, *x.shape[len(shape) :]), groups
    )
    if callable(model) and not isinstance(model, type) and params is not None:
        # A function may close over traced values, which show only in what it builds.
        model = _built(model, groups, params)
    traced = xp is jnp or not is_known(model)
    return jax.tree.map(jnp.asarray, groups) if traced else groups, shape, traced


def _covariate(value: Data, shape: tuple[int, ...]) -> Any:
    array = as_array("covariates", value)
    if array.shape[: len(shape)] != shape:
        raise ValueError(
            f"covariates needs a row for each group, in shape {shape}, not {array.shape}."
        )
    # Whole numbers stay so, for they may index a table.
    return array if array.dtype.kind in "iu" else checked_argument("covariates", array, REAL)


def space_for(
    model: Any, groups: Groups, params: Any, fixed: str | Sequence[str], free: str | Sequence[str]
) -> Any:
    """What is searched: a user's parameters, a regression, or the model's fields."""
    fixed, free = ((names,) if isinstance(names, str) else tuple(names) for names in (fixed, free))
    regresses = groups.covariates is not None and not isinstance(groups.covariates, Model)
    if not isinstance(model, Model):
        if not callable(model) or isinstance(model, type) or params is None:
            raise TypeError(
                "fit takes a model, such as BinomialModel(belief), or a function that builds one "
                f"together with its starting params=, not {model!r}."
            )
        if fixed or free:
            raise TypeError(
                "fixed= and free= name a model's fields. A function's params= are all fitted."
            )
        params = checked_params(params)
        return Function(compiled_anew(model), params, np.ones(ravel_pytree(params)[0].size))
    if params is not None:
        raise TypeError("params= goes with a function from them to a model, not with a model.")
    model.check_statistics(groups.stats)
    if model.belief.batch_shape:
        raise ValueError(
            "fit tunes one prior for all groups, but the belief has batch shape "
            f"{model.belief.batch_shape}. Pass the prior, not a posterior."
        )
    if not regresses:
        return Fields.of(model, fixed, free)
    if fixed or free or model.batch_shape:
        raise TypeError(
            "A ready-made regression does not take fixed=, free= or a constant for each group. "
            "Pass a function from params= and the covariates to a model."
        )
    if not isinstance(model.belief, Beta | Gamma):
        raise TypeError(
            "With a model, covariates= fits a whole regression for a Beta or Gamma belief. For any "
            "other, pass a function from params= and the covariates to a model."
        )
    table = groups.covariates
    if table.ndim != 2:
        raise ValueError(
            f"covariates needs one last axis of columns, but a group's are {table.shape[1:]}."
        )
    return Regression(model, *with_automatic_axes(_centre_and_spread, table))


def _centre_and_spread(table: Any) -> tuple[Any, Any]:
    """Medians, as one outlying group must not set the scale."""
    xp = table.__array_namespace__()
    centre = xp.median(table, axis=0)
    gaps = abs(table - centre[None])
    typical = xp.median(gaps, axis=0)
    return centre, xp.where(typical > 0, typical, gaps.max(0) + ~gaps.any(0))


def checked_params(params: Any) -> Any:
    """A function's starting parameters, as float arrays."""
    params = jax.tree.map(lambda value: checked("params", value, FINITE), params)
    if not sum(leaf.size for leaf in jax.tree.leaves(params)):
        raise ValueError("params= holds nothing to fit.")
    return params


def _built(build: Callable[..., Any], groups: Groups, params: Any) -> Model:
    model = Function(build, None, None).model_for(checked_params(params), groups.covariates)
    if not isinstance(model, Model):
        raise TypeError(
            f"The function must return a model, such as BinomialModel(belief), not {model!r}."
        )
    model.check_statistics(groups.stats)
    return model


def checked_segments(
    segments: Data, count: int | None, shape: tuple[int, ...], traced: bool
) -> tuple[Any, int]:
    """The id of each group's segment, on one axis, and the number of segments."""
    if segments is None:
        raise ValueError("num_segments= was given without segments=.")
    ids = as_array("segments", segments)
    if ids.shape != shape:
        raise ValueError(
            f"segments must hold one id for each group, in shape {shape}, not {ids.shape}."
        )
    if not is_traced(ids):
        ids = fetched(ids)  # on a device, each new limit would compile a check of its own
    if count is None:
        if is_traced(ids):
            raise ValueError("num_segments= is needed when segments is traced, as under jax.jit.")
        plausible = whole_numbers_below(max(ids.size, 2**16), "an id that counts up from 0")
        count = int(checked_argument("segments", ids, plausible).max()) + 1
    if not 0 < operator.index(count) <= max(ids.size, 2**20):
        raise ValueError(
            f"num_segments must be from 1 to {max(ids.size, 2**20):,}, but it is {count:,}."
        )
    ids = checked_argument(
        "segments", ids, whole_numbers_below(count, f"a whole number from 0 to {count - 1}")
    )
    return (jnp if traced else np).asarray(ids).ravel(), count
