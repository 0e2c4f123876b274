"""A conjugate layer, integrated out of a NumPyro model."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from bayesjax._core.arrays import is_known
from bayesjax._core.checks import checked_key, common_batch_shape, pad_axes
from bayesjax._core.kernels import jit
from bayesjax.families import Family
from bayesjax.models.base import Model, flat_increment, known_log_base, relative_evidence
from bayesjax.sites.context import Request, plates, require_counted_once, site_mask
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
        # A masked group becomes an empty one, or a NaN in it would reach the gradient.
        stats = stats.expand(shape)._map(lambda x, _: jnp.where(pad_axes(mask, x.ndim), x, 0))

    constants = model._replace(belief=None)
    known = 0 not in shape and is_known(constants, stats)
    with jax.core.eval_context():
        if known and mask is None and not plates():
            stats.require_finite()
    if plates() or mask is not None:
        value = relative_evidence(model, stats)
    elif model.batch_shape or not (known and model.belief.compresses):
        value = relative_evidence(model, stats).sum()
    else:
        with jax.core.eval_context():
            compressed = model.belief.compress(flat_increment(model, stats), None)
            log_base = known_log_base(model, stats).sum()
        value = _total_change(model.belief, compressed) + log_base
    numpyro.factor(name, value)
    _GroupDraws.answer(
        name, lambda: model.update(stats).belief.sample(checked_key(numpyro.prng_key()))
    )


class _GroupDraws(Request):
    """Asks each `marginalize` site for a draw of every group, subsampled or not."""

    suffix = " (groups)"

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "plate":
            msg["args"], msg["value"] = (msg["args"][0], None), jnp.arange(msg["args"][0])
        elif msg["type"] in ("sample", "param") and msg["value"] is None:
            raise ValueError(
                f"samples lacks the site {msg['name']!r}. A fitted parameter can be given with "
                "numpyro.handlers.substitute(model, params)."
            )

    def postprocess_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample" and not msg["is_observed"]:
            found, wanted = np.shape(msg["value"]), msg["fn"].shape(msg["kwargs"]["sample_shape"])
            if len(found) > len(wanted):
                raise ValueError(
                    f"A draw of {msg['name']!r} has shape {found}, not {wanted}. samples needs one "
                    "axis of draws, so leave out group_by_chain=True."
                )


def draw_groups(
    key: Array, model: Callable[..., Any], samples: dict[str, Array], /, *args: Any, **kwargs: Any
) -> dict[str, Any]:
    """For each posterior sample, one draw of the parameters that `marginalize` integrated out.

    Args:
        key: a JAX random key.
        model: the NumPyro model, which is called with `args` and `kwargs`.
        samples: the hyperparameters, with draws on the first axis, as `get_samples()` gives them
            without `group_by_chain`.

    Returns:
        For each `marginalize` site, draws of shape `(samples, *groups)`.
    """
    lengths = {np.shape(values)[:1] for values in jax.tree.leaves(samples)}
    if len(lengths) != 1 or lengths == {()}:
        raise ValueError("samples must hold arrays that share a first axis of draws.")

    def draw(arguments: tuple[Array, dict[str, Array]]) -> dict[str, Any]:
        key, sample = arguments
        given = numpyro.handlers.substitute(numpyro.handlers.seed(model, key), sample)
        trace = numpyro.handlers.trace(_GroupDraws(given)).get_trace(*args, **kwargs)
        if not (draws := _GroupDraws.answers(trace)):
            raise ValueError("The model has no marginalize site.")
        return draws

    return jax.lax.map(draw, (jax.random.split(checked_key(key), lengths.pop()[0]), samples))


@jit
def _total_change(belief: Family, compressed: Any) -> Array:
    return belief.spoiled(~belief.is_valid()).total_change(compressed)
