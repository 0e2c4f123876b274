"""Failures before a number of successes, when the chance of a success is uncertain."""

import math
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.checks import POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Beta
from bayesjax.laws import Discrete
from bayesjax.outcomes.beta_binomial import MAX_SUMMED, integrated_where
from bayesjax.special import forward_differentiated, log_rising, map_elements, over_positive

_TOLERANCE = 1e-11
"""The relative error that a sum may have. Float32 never meets it, and always integrates."""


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
        a, b, r = self._parameters
        return over_positive(
            r * b * (r + a - 1) * (b + a - 1), jnp.where(a > 2, (a - 2) * (a - 1) ** 2, 0)
        )

    def _rough_quantile(self, p: Array, upper: Array) -> Array:
        return self.successes * self.belief.beta / self.belief.alpha

    def _each(self, function: Callable[[Self, Array], Array], argument: Array) -> Array:
        return map_elements(function, self, argument, cost=256)

    @property
    def _parameters(self) -> tuple[Array, Array, Array]:
        return self.belief.alpha, self.belief.beta, self.successes

    def _count_tail(self, count: Array, upper: Array) -> Array:
        strict = upper | (_when_differentiated(*self._parameters) > 0)
        return _tail(*self._parameters, lax.stop_gradient(count), upper, strict)

    def _searched_tail(self, count: Array, upper: Array) -> Array:
        return _tail(*self._parameters, count, upper, jnp.asarray(True))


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

    _searched_tail = _count_tail


@jax.custom_jvp
def _when_differentiated(*_: Array) -> Array:
    """1 if a derivative in these values is being taken, else 0."""
    return jnp.zeros(())


_when_differentiated.defjvp(lambda *_: (jnp.ones(()), jnp.zeros(())))


@forward_differentiated
def _tail(*arguments: Array) -> Array:
    """The tail at `count`, given (alpha, beta, successes, count, upper, strict).

    Near 1, a sum's rounding swamps the upper tail and every derivative. Those are `strict`.
    """
    a, b, successes, count, upper, strict = jnp.broadcast_arrays(*arguments)
    log_first = Beta.unchecked(alpha=a, beta=b).log_normalizer_change((successes, 0 * a))
    info = jnp.finfo(a.dtype)
    few = (count <= MAX_SUMMED) & (log_first > 0.5 * math.log(info.tiny))

    def add(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        ratio = (successes + k) / (k + 1) * ((b + k) / (a + b + successes + k))
        term = jnp.where(k < count, state[0] * ratio, 0)
        return term, state[1] + term

    first, longest = jnp.exp(log_first), jnp.max(jnp.where(few, count, 0), initial=0)
    _, below = lax.fori_loop(0, longest.astype(int), add, (first, first))
    rounding = 4 * info.eps * (10 + successes - log_first)
    few &= rounding < _TOLERANCE * jnp.where(strict, 1 - below, 1)
    # There are at most k failures when successes + k trials hold enough successes.
    pair = successes - 1, count + 1
    return integrated_where(
        ~few, jnp.where(upper, 1 - below, jnp.minimum(below, 1)), a, b, *pair, ~upper
    )
