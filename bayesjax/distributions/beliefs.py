"""Beliefs as subclasses of NumPyro's own distributions, with this library's numerics."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array

from bayesjax import families, laws
from bayesjax._core.arrays import Data, Shape
from bayesjax.distributions.joint import Belief, moved_inside
from bayesjax.special.matrices import root_of


class _Belief:
    """Answers through the bayesjax class `source`, whose fields are NumPyro's `arguments`."""

    source: ClassVar[type[laws.Density]]
    arguments: ClassVar[tuple[str, ...]]

    @property
    def belief(self) -> Any:
        values = (jnp.asarray(getattr(self, name), float) for name in self.arguments)
        return self.source.unchecked(**dict(zip(self.source.fields, values, strict=True)))

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        return moved_inside(self.belief.sample(key, sample_shape), self.belief.bounds)

    def sample_with_intermediates(self, key: Any, sample_shape: Shape = ()) -> tuple[Array, list]:
        return self.sample(key, sample_shape), []

    def log_prob(self, value: Data, intermediates: Any = None) -> Array:
        return self.belief.log_prob(value)

    def cdf(self, value: Data) -> Array:
        return self.belief.cdf(value)

    def sf(self, value: Data) -> Array:
        return self.belief.sf(value)

    def icdf(self, q: Data) -> Array:
        return self.belief.quantile(q)

    @property
    def mean(self) -> Array:
        return self.belief.mean

    @property
    def variance(self) -> Array:
        return self.belief.variance


class _Family(_Belief):
    def entropy(self) -> Array:
        return self.belief.entropy()


class Beta(_Family, dist.Beta):
    source, arguments = families.Beta, ("concentration1", "concentration0")


class Dirichlet(_Family, dist.Dirichlet):
    source, arguments = families.Dirichlet, ("concentration",)


class Gamma(_Family, dist.Gamma):
    source, arguments = families.Gamma, ("concentration", "rate")


class Normal(_Family, dist.Normal):
    source, arguments = families.Normal, ("loc", "scale")


class InverseGamma(_Family, dist.InverseGamma):
    source, arguments = families.InverseGamma, ("concentration", "rate")


class StudentT(_Belief, dist.StudentT):
    source, arguments = laws.StudentT, ("df", "loc", "scale")


_COUNTERPARTS: tuple[Any, ...] = (
    Beta,
    Dirichlet,
    Gamma,
    Normal,
    InverseGamma,
    StudentT,
)


def to_numpyro(belief: laws.Density) -> dist.Distribution:
    """The NumPyro distribution that equals `belief`. One NaN element does not stop the rest."""
    for counterpart in _COUNTERPARTS:
        if isinstance(belief, counterpart.source):
            return counterpart(*vars(belief).values(), validate_args=False)
    if isinstance(belief, families.MultivariateNormal):
        return dist.MultivariateNormal(
            belief.loc, scale_tril=root_of(belief.covariance).mT, validate_args=False
        )
    return Belief(belief)
