"""Observing a distribution inside a NumPyro model."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayesjax._core.arrays import Data, Shape, as_array
from bayesjax._core.checks import NON_NEGATIVE, checked
from bayesjax.conditioning import expect
from bayesjax.conditioning.observed import Observed, eagerly, is_sampler, normalised, one_draw
from bayesjax.sites.context import require_counted_once, site_mask, site_scale
from bayesjax.sites.pseudo_marginal import Adjustments, adjustment

_ADVICE = (
    'To use Monte Carlo, pass method="monte_carlo" and run the model under inference or '
    "numpyro.handlers.seed. SVI then draws afresh at each step. Under NUTS the draws are frozen "
    "and the posterior is only approximate: use MCMC(bayesjax.sites.PseudoMarginal(model)) instead."
)


def observe(
    name: str,
    likelihood: dist.Distribution | Callable[[Any], Array],
    observed: Observed,
    *,
    count: Data,
    method: str | None = None,
    key: Array | None = None,
    points: int | None = None,
) -> str:
    """Adds the factor count · E[log likelihood(y)], for y ~ observed.

    Args:
        name: the site's name.
        likelihood: a NumPyro distribution, or a function from one draw to its log density.
        observed: a NumPyro distribution, a `Summary`, or a sampler `key -> draw`.
        count: how many observations the distribution stands for.
        method: "closed_form", "sum", "quadrature" or "monte_carlo"; by default the first of the
            three exact ones that applies.
        key: a key, which asks for Monte Carlo. By default that method uses `numpyro.prng_key()`.
        points: how many terms, nodes or draws to use.

    Returns:
        The method used. The trace also has it, as the site's `infer["method"]`.

    Raises:
        ValueError: for mass outside the likelihood's support, an infinite expectation, a negative
            count, or a shape that a plate would count more than once.

    Examples:
        >>> with numpyro.handlers.trace() as trace:
        ...     observe("flips", dist.Bernoulli(0.5), dist.Bernoulli(0.3), count=20)
        'closed_form'
    """
    observed, count, mask = normalised(observed), as_array("count", count), site_mask()
    if method == "monte_carlo" and key is None:
        key = numpyro.prng_key()
    require_counted_once(name, count=count.shape, **_shapes(likelihood, observed))
    if mask is not None:
        mask, count = jnp.broadcast_arrays(mask, count)
        count = jnp.where(mask, count, 0)
    with eagerly(count):
        count = checked("count", count, NON_NEGATIVE)

    result = expect(likelihood, observed, method, key, points, count, _ADVICE)
    with jax.numpy_rank_promotion("allow"):
        with numpyro.handlers.infer_config(config_fn=lambda _: {"method": result.method}):
            numpyro.factor(name, count * result.value)
        if (draws := result.draws) is not None:
            # A site's elements may share their draws, so they are added before the variance.
            total = jax.vmap(lambda terms: (site_scale() * count * terms).sum())
            Adjustments.answer(name, lambda: adjustment(total(draws)))
    return result.method


def _shapes(likelihood: Any, observed: Any) -> dict[str, Shape]:
    """The batch shapes of both sides. A function's is that of its result."""
    if is_sampler(observed):
        draw = one_draw(observed)
        if isinstance(likelihood, dist.Distribution):
            batch = draw.shape[: draw.ndim - likelihood.event_dim]
            return {"likelihood": likelihood.batch_shape, "observed": batch}
        return {"likelihood": jax.eval_shape(likelihood, draw).shape}
    if isinstance(likelihood, dist.Distribution) or not isinstance(observed, dist.Distribution):
        batch = observed.batch_shape
        if not isinstance(observed, dist.Distribution):  # a Summary has no event axes of its own
            batch = batch[: len(batch) - getattr(likelihood, "event_dim", 0)]
        return {"likelihood": getattr(likelihood, "batch_shape", ()), "observed": batch}
    draw = one_draw(observed)
    return {"likelihood": jax.eval_shape(likelihood, draw).shape, "observed": observed.batch_shape}
