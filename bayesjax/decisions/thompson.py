"""Choosing arms in proportion to their chance of being best."""

import operator

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.checks import checked_key
from bayesjax._core.kernels import jit_with
from bayesjax._core.precision import integer_type
from bayesjax.decisions.arms import checked_arms, standings
from bayesjax.laws import Continuous, Density


def thompson_sample(
    key: Array, belief: Density, k: int | None = None, *, minimize: bool = False
) -> Array:
    """The index of the arm whose one random draw is best, for each experiment.

    Args:
        key: a JAX random key.
        belief: the arms, as for `probability_best`.
        k: return the k best arms on a last axis, best first.
        minimize: whether the smallest is best instead.

    Raises:
        ValueError: for a NaN arm. Under `jit`, its experiment's index is the number of arms
            instead: out of range, so that it gives NaN as a belief's index or a group id.

    Examples:
        >>> import jax
        >>> import bayesjax as bj
        >>> print(thompson_sample(jax.random.key(0), bj.Normal([0.0, 90.0, 50.0], 1.0), k=2))
        [1 2]
    """
    key, arms = checked_key(key), checked_arms(belief)
    if k is not None and not 1 <= operator.index(k) <= arms.batch_shape[-1]:
        raise ValueError(f"k must be from 1 to the {arms.batch_shape[-1]} arms, but is {k}.")
    return _choose(key, arms, k if k is None else operator.index(k), bool(minimize))


@jit_with(static=(2, 3))
def _choose(key: Array, arms: Continuous, k: int | None, minimize: bool) -> Array:
    scores = standings(arms, arms._standard.draw(key, arms.batch_shape), minimize)
    best = scores.argmax(-1, keepdims=True) if k is None else lax.top_k(scores, k)[1]
    failed = jnp.isnan(scores).any(-1, keepdims=True)
    chosen = jnp.where(failed, scores.shape[-1], best).astype(integer_type())
    return chosen[..., 0] if k is None else chosen
