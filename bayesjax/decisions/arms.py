"""From a belief to independent, scalar arms on the last axis."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import element, is_traced
from bayesjax._core.devices import is_set
from bayesjax._core.kernels import jit
from bayesjax.families import Dirichlet, Gamma, HurdleBelief, NormalInverseGamma
from bayesjax.laws import Continuous, Density, Located
from bayesjax.models import Model


def checked_arms(belief: Density) -> Continuous:
    """The arms. A NaN one raises, or if traced makes every arm of its experiment NaN."""
    if not isinstance(belief, Continuous | Dirichlet | NormalInverseGamma):
        name = type(belief).__name__
        if isinstance(belief, Density):
            draws = "model.sample_mean()" if isinstance(belief, HurdleBelief) else "belief.sample()"
            raise TypeError(
                f"{name} arms cannot be compared exactly. Compare the draws of {draws}, as "
                "PosteriorTable.compare does when given key=."
            )
        if isinstance(belief, Array | np.ndarray):
            raise TypeError(
                "belief must be a belief, not an array. From draws with the arms on their last "
                "axis, P(arm k is best) is (draws.argmax(-1) == k).mean(0)."
            )
        remedy = " Pass the model's .belief." if isinstance(belief, Model) else ""
        raise TypeError(f"belief must be a belief, not {name}.{remedy}")
    require_arms("belief", belief.batch_shape + belief.event_shape)
    arms, valid = _arms(belief)
    if not is_traced(valid) and not is_set(valid):
        index = tuple(map(int, np.argwhere(~np.atleast_1d(belief.is_valid()))[0]))
        index = index[: len(belief.batch_shape)]
        raise ValueError(
            f"{element('belief', index)} is {belief[index]!r}, which cannot be compared. "
            "A bad row under jit makes its posterior NaN; leave such rows out with mask=."
        )
    return arms


def require_arms(name: str, shape: tuple[int, ...]) -> None:
    """Raises unless the last axis has at least two arms."""
    if not shape or shape[-1] < 2:
        raise ValueError(f"{name} needs two or more arms on its last axis, but has shape {shape}.")


def one_arm(arms: Continuous, index: Array | int) -> Continuous:
    """The same arm of every experiment."""
    return jax.tree.map(lambda values: values[..., index], arms)


def standings(arms: Continuous, offsets: Array, minimize: bool) -> Array:
    """Offsets on one scale, on which better is higher. Values that round alike do not tie."""

    def beside(source: Continuous) -> Array:
        return source._rebased(offsets, arms) * (-1 if minimize else 1)

    rough = beside(jax.tree.map(lambda values: values[..., :1], arms))
    if not isinstance(arms, Located):
        return rough
    # Logarithms keep their digits on any arm's scale. Locations need that of an arm near the top.
    top = rough.argmax(-1, keepdims=True)
    return beside(jax.tree.map(lambda values: jnp.take_along_axis(values, top, -1), arms))


@jit
def _arms(belief: Any) -> tuple[Continuous, Array]:
    valid = belief.is_valid()
    belief = belief.expand(belief.batch_shape).spoiled(~valid)
    if isinstance(belief, Dirichlet):
        # The categories are these Gammas over their sum, which has mean 1 and is independent of
        # them. Order, ratios and expected differences are therefore exactly the same.
        rate = jnp.broadcast_to(belief.strength[..., None], belief.concentration.shape)
        arms = Gamma.unchecked(concentration=belief.concentration, rate=rate)
    else:
        arms = belief._marginals()[0] if isinstance(belief, NormalInverseGamma) else belief
    return arms.spoiled(~arms.is_valid().all(-1)), valid.all()
