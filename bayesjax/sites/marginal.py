"""A conjugate layer, integrated out of a NumPyro model."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from bayesjax._core.checks import checked_key, common_batch_shape
from bayesjax._core.pytree import jit
from bayesjax.conditioning.observed import is_known
from bayesjax.families import Family
from bayesjax.models.base import Model, flat_increment, known_log_base, relative_evidence
from bayesjax.sites.factor import factor, plates, require_counted_once, site_mask
from bayesjax.statistics import Statistics


def marginalize(name: str, model: Model, stats: Statistics) -> None:
    """Adds the log evidence of every group, so that inference explores only the hyperparameters.

    Outside a plate it is one sum. With one prior for all groups and statistics that are not
    traced, the groups are first compressed as `fit` compresses them. Inside a plate or a mask it
    has one term for each group.

    Args:
        name: the site's name.
        model: a model whose belief is built from the sampled hyperparameters.
        stats: the statistics of each group. Compute them once, outside the NumPyro model.
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be a bayesjax model, not {type(model).__name__}.")
    model.check_statistics(stats)
    shape = common_batch_shape(prior=model.batch_shape, statistics=stats.batch_shape)
    require_counted_once(name, statistics=shape)
    mask = site_mask()
    if mask is not None:
        mask = jnp.broadcast_to(mask, shape)
        stats = stats.expand(shape)._map(lambda part, event: _kept(mask, part, event))

    constants = model._replace(belief=None)
    if plates() or mask is not None:
        value = relative_evidence(model, stats)
    elif model.batch_shape or 0 in shape or not is_known((constants, stats)):
        value = relative_evidence(model, stats).sum()
    else:
        with jax.core.eval_context():
            stats.require_finite()
            compressed = model.family.compress(flat_increment(model, stats))
            log_base = known_log_base(model, stats).sum()
        value = _total_change(model.belief, compressed) + log_base
    factor(name, value, posterior=lambda: model.update(stats).belief)


def draw_groups(
    key: Array, model: Callable[..., Any], samples: dict[str, Array], /, *args: Any, **kwargs: Any
) -> dict[str, Any]:
    """For each posterior sample, one draw of the parameters that `marginalize` integrated out.

    Args:
        key: a JAX random key.
        model: the NumPyro model, which is called with `args` and `kwargs`.
        samples: the hyperparameters, with draws on the first axis, as `get_samples()` gives them.

    Returns:
        For each `marginalize` site, draws of shape `(samples, *groups)`.
    """
    lengths = {np.shape(values)[:1] for values in jax.tree.leaves(samples)}
    if len(lengths) != 1 or lengths == {()}:
        raise ValueError("samples must hold arrays that share a first axis of draws.")

    def draw(arguments: tuple[Array, dict[str, Array]]) -> dict[str, Any]:
        key, sample = arguments
        given = numpyro.handlers.substitute(numpyro.handlers.seed(model, key), sample)
        trace = numpyro.handlers.trace(given).get_trace(*args, **kwargs)
        latent = [k for k, v in trace.items() if v["type"] == "sample" and not v["is_observed"]]
        if missing := [site for site in latent if site not in sample]:
            raise ValueError(f"samples lacks the sites {missing}, which would come from the prior.")
        sites = {k: v["infer"] for k, v in trace.items() if "posterior" in v.get("infer", {})}
        if not sites:
            raise ValueError("The model has no marginalize site.")
        keys = jax.random.split(jax.random.fold_in(key, 2**31 - 1), len(sites))
        return {k: v["posterior"]().sample(keys[i]) for i, (k, v) in enumerate(sites.items())}

    return jax.lax.map(draw, (jax.random.split(checked_key(key), lengths.pop()[0]), samples))


def _kept(mask: Array, part: Array, event: tuple[int, ...]) -> Array:
    """A masked group becomes an empty one, or a NaN in it would reach the gradient."""
    return jnp.where(mask.reshape(mask.shape + (1,) * len(event)), part, 0)


@jit
def _total_change(belief: Family, compressed: Any) -> Array:
    return belief.spoiled(~belief.is_valid()).total_change(compressed)
