"""Whether the arms differ at all."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.arrays import element, is_traced
from bayesjax._core.devices import any_set, fetched
from bayesjax._core.kernels import jit
from bayesjax.decisions.arms import require_arms
from bayesjax.models import Model
from bayesjax.statistics import Statistics


def log_bayes_factor(model: Model, stats: Statistics) -> Array:
    """log p(data | each arm has its own parameter) − log p(data | all arms share one).

    Every parameter has the model's belief as its prior. The result depends on that prior, and a
    vague one favours sharing.

    Args:
        model: the prior, with no batch shape or with one element for each experiment.
        stats: statistics with the arms on the last axis.

    Raises:
        ValueError: for a NaN arm. Under `jit`, its experiment is NaN instead.

    Examples:
        >>> import bayesjax as bj
        >>> model = bj.BinomialModel(bj.Beta(1.0, 1.0))
        >>> stats = model.statistics([1, 0], trials=1, axis=())
        >>> print(f"{jnp.exp(log_bayes_factor(model, stats)):.2f}")
        1.50
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be a model, not {type(model).__name__}.")
    model.check_statistics(stats)
    require_arms("stats", stats.batch_shape)
    if model.batch_shape not in ((), stats.batch_shape[:-1]):
        raise ValueError(
            "The arms must share one prior, so the model's batch shape must be () or "
            f"{stats.batch_shape[:-1]}, but it is {model.batch_shape}."
        )
    factor, broken = _log_bayes_factor(model, stats)
    if not is_traced(broken) and any_set(broken):
        arm = element("stats", tuple(map(int, np.argwhere(fetched(broken))[0])))
        raise ValueError(f"The evidence for {arm} is NaN: it, or the prior, is invalid.")
    return factor


@jit
def _log_bayes_factor(model: Model, stats: Statistics) -> tuple[Array, Array]:
    last = len(stats.batch_shape) - 1
    arms = jax.tree.map(lambda values: jnp.moveaxis(values, last, 0), stats)
    separate = jax.vmap(model.log_evidence, out_axes=-1)(arms)
    pooled, _ = lax.scan(lambda total, arm: (total + arm, None), arms[0], arms[1:])
    return separate.sum(-1) - model.log_evidence(pooled), jnp.isnan(separate)
