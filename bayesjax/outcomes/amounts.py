"""New positive amounts whose distributions are not a shifted or scaled standard one."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Pareto
from bayesjax.laws import BetaPrime, Law
from bayesjax.special import log_ratio, log_rising, map_elements, times_exp


class _Amount(Law):
    """Its formulas get the law and their argument in one shape."""

    @property
    def bounds(self) -> tuple[Any, float]:
        return 0.0, math.inf

    def _tail(self, value: Array, upper: Array) -> Array:
        law, value = self._beside(value)
        inside = (value > 0) & (value < jnp.inf)
        tail = law._positive_tail(jnp.where(inside, value, 1.0), upper)
        return jnp.where(inside, tail, (value <= 0) == upper)

    def _positive_tail(self, value: Array, upper: Array) -> Array:
        raise NotImplementedError


class Exponentiated(_Amount):
    """unit · exp(Y), where Y has so heavy a tail that the mean and the variance are infinite."""

    exponent: Law = field()
    unit: Array = field(POSITIVE)

    @property
    def bounds(self) -> tuple[Any, float]:
        return self.unit if self.exponent.bounds[0] == 0 else 0.0, math.inf

    @property
    def mean(self) -> Array:
        return jnp.where(self.is_valid(), jnp.inf, jnp.nan)

    variance = mean

    def _positive_tail(self, value: Array, upper: Array) -> Array:
        return self.exponent._tail(log_ratio(value, self.unit), upper)

    def _quantile(self, p: Array, upper: Array) -> Array:
        law, p = self._beside(p)
        return times_exp(law.unit, law.exponent._quantile(p, upper))


class Burr(_Amount):
    """The x for which x^shape follows `power`: a Weibull lifetime whose rate is uncertain."""

    power: BetaPrime = field()
    shape: Array = field(POSITIVE)

    def _moment(self, order: int) -> Array:
        a, root = self.power.concentration, order / self.shape
        spare = jnp.where(a > root, a - root, 1.0)
        log = log_rising(1.0, root) - log_rising(spare, root, self.power.scale)
        return jnp.where(a <= root, jnp.inf, jnp.exp(log))

    @property
    @jit
    def mean(self) -> Array:
        return self._moment(1)

    @property
    @jit
    def variance(self) -> Array:
        return self._moment(2) - jnp.where(jnp.isinf(self.mean), 0, self.mean) ** 2

    def _positive_tail(self, value: Array, upper: Array) -> Array:
        # Through offsets, as the power itself may overflow.
        offset = self.shape * log_ratio(value, 1.0) - log_ratio(*self.power._unit)
        return map_elements(
            lambda law, *at: law._standard.tails(at[0]).probability(at[1]),
            self.power,
            offset,
            upper,
        )

    def _quantile(self, p: Array, upper: Array) -> Array:
        law, p = self._beside(p)
        inside = (p > 0) & (p < 1)
        offset = law.power._standard.inverse(jnp.where(inside, p, 0.5), upper)
        value = jnp.exp((offset + log_ratio(*law.power._unit)) / law.shape)
        return jnp.where(inside, value, jnp.where((p == 0) == upper, jnp.inf, 0.0))


class ParetoUniform(_Amount):
    """Uniform from 0 to θ, with θ drawn from `belief`: flat up to its scale, then a power law."""

    belief: Pareto = field()

    @property
    def mean(self) -> Array:
        return self.belief.mean / 2

    @property
    @jit
    def variance(self) -> Array:
        return self.belief.variance / 3 + self.belief.mean**2 / 12

    def _positive_tail(self, value: Array, upper: Array) -> Array:
        a, scale = self.belief.concentration, self.belief.scale
        beyond = self.belief._tail(value, jnp.asarray(True)) / (a + 1)
        flat = jnp.where(upper, 1 + a * ((scale - value) / scale), a * (value / scale)) / (a + 1)
        return jnp.where(value < scale, flat, jnp.where(upper, beyond, 1 - beyond))

    def _quantile(self, p: Array, upper: Array) -> Array:
        law, p = self._beside(p)
        a = law.belief.concentration
        below = jnp.where(upper, 1 - p, p)
        above = jnp.where(upper, p, 1 - p)
        beyond = law.belief._quantile(jnp.minimum(above * (a + 1), 1), jnp.asarray(True))
        return jnp.where(above * (a + 1) > 1, law.belief.scale * below * (a + 1) / a, beyond)


class ZeroOrAmount(_Amount):
    """`amount` with the mean of `probability` as its chance, else 0."""

    probability: Any = field()
    amount: Any = field()

    @property
    @jit
    def mean(self) -> Array:
        return self.probability.mean * self.amount.mean

    @property
    @jit
    def variance(self) -> Array:
        chance = self.probability.mean
        return chance * (self.amount.variance + (1 - chance) * self.amount.mean**2)

    def _tail(self, value: Array, upper: Array) -> Array:
        law, value = self._beside(value)
        chance = law.probability.mean
        tail = chance * law.amount._marginals()._tail(value, upper) + jnp.where(
            upper, 0, 1 - chance
        )
        return jnp.where(value < 0, upper, tail)

    def _quantile(self, p: Array, upper: Array) -> Array:
        law, p = self._beside(p)
        chance = law.probability.mean
        above = jnp.where(upper, p, 1 - p) / chance
        amount = law.amount._marginals()._quantile(
            jnp.where(above < 1, above, 0.5), jnp.asarray(True)
        )
        return jnp.where(above < 1, amount, 0.0)
