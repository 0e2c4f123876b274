"""Failures before a number of successes, when the chance of a success is uncertain."""

import math
from collections.abc import Callable
from typing import Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.checks import POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Beta
from bayesjax.laws import Discrete
from bayesjax.outcomes.beta_binomial import integrated_tail
from bayesjax.special import forward_differentiated, log_rising, map_elements, over_positive


class BetaNegativeBinomial(Discrete):
    """The failures before `successes` successes of chance θ, with θ drawn from `belief`."""

    belief: Beta = field()
    successes: Array = field(POSITIVE)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, math.inf

    @property
    @jit
    def mean(self) -> Array:
        return over_positive(self.successes * self.belief.beta, self.belief.alpha - 1)

    @property
    @jit
    def variance(self) -> Array:
        a, b, r = self.belief.alpha, self.belief.beta, self.successes
        return over_positive(
            r * b * (r + a - 1) * (b + a - 1), jnp.where(a > 2, (a - 2) * (a - 1) ** 2, 0)
        )

    def _rough_quantile(self, p: Array, upper: Array) -> Array:
        return self.successes * self.belief.beta / self.belief.alpha

    def _each(self, function: Callable[[Self, Array], Array], argument: Array) -> Array:
        return map_elements(function, self, argument, cost=256)

    def _count_tail(self, count: Array, upper: Array) -> Array:
        # There are at most k failures when successes + k trials hold enough successes.
        return _tail(
            *vars(self.belief).values(), self.successes - 1, lax.stop_gradient(count) + 1, ~upper
        )


class BetaGeometric(BetaNegativeBinomial):
    """The case of one success, whose tail is the evidence for a run of failures."""

    def _each(self, function: Callable[[Self, Array], Array], argument: Array) -> Array:
        return map_elements(function, self, argument)

    def _count_tail(self, count: Array, upper: Array) -> Array:
        # B(a, b + k) / B(a, b) is symmetric in a and k, and the smaller makes the smaller terms.
        a, b, run = self.belief.alpha, self.belief.beta, count + 1
        short, long = jnp.where(a < run, a, run), jnp.where(a < run, run, a)
        log_sf = log_rising(b, short, b + long) - log_rising(b + long, short, b + long)
        return jnp.where(upper, jnp.exp(log_sf), -jnp.expm1(log_sf))


_tail = forward_differentiated(lambda *x: jnp.vectorize(integrated_tail)(*jnp.broadcast_arrays(*x)))
