"""What the constructors from a mean or an interval share."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

from bayesjax._core.arrays import Data
from bayesjax._core.checks import OPEN_PROBABILITY, Support, broadcast_shape, checked, demanded
from bayesjax.special import Standard, find_root


def known(**arguments: tuple[Data, Support]) -> list[Array]:
    """Each value, checked against its support, in one shape."""
    values = {name: checked(name, *pair) for name, pair in arguments.items()}
    shape = broadcast_shape(**{name: value.shape for name, value in values.items()})
    return [jnp.broadcast_to(value, shape) for value in values.values()]


def known_interval(lower: Data, upper: Data, mass: Data, support: Support) -> list[Array]:
    """The two ends, and the probability beyond each."""
    lower, upper, mass = known(
        lower=(lower, support), upper=(upper, support), mass=(mass, OPEN_PROBABILITY)
    )
    return [lower, demanded(upper > lower, "upper", upper, "above lower"), (1 - mass) / 2]


def central_offsets(standard: Standard, tail: Array) -> Array:
    """The two ends of a central interval, on a first axis."""
    return lax.map(lambda upper: standard.inverse(tail, upper), jnp.array([False, True]))


def concentration_for(standard: Callable[[Array], Standard], width: Array, tail: Array) -> Array:
    """The concentration at which a central interval of offsets has this width."""

    def excess(concentration: Array) -> Array:
        low, high = central_offsets(standard(concentration), tail)
        return width / (high - low)

    return concentration_where(excess, width, tail)


def concentration_where(excess: Callable[[Array], Array], width: Array, tail: Array) -> Array:
    """The concentration at which `excess`, how many times too wide the interval is, equals 1."""
    eps = jnp.finfo(width.dtype).eps

    def miss(log_concentration: Array) -> Array:
        return 2 * jnp.log(jnp.maximum(excess(jnp.exp(log_concentration)), eps))

    # The normal and the exponential limit. Both shrink with the mass, as they must: at too large
    # a concentration, the two ends of a small mass lie within rounding of each other.
    rough = (2 * ndtri(tail) / width) ** 2 + jnp.log((1 - tail) / tail) / width
    start = lax.stop_gradient(jnp.log(rough))
    return jnp.exp(find_root(miss, start, (-20.0, 80.0), eps**0.7))
