"""The normal-inverse-gamma belief as one NumPyro site, which NumPyro itself lacks."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints, transforms

from bayesjax import families
from bayesjax._core.arrays import Data, Shape
from bayesjax._core.precision import float_type


class _LocAndVariance(constraints.ParameterFreeConstraint):
    event_dim = 1

    def __call__(self, x: Any) -> Any:
        return jnp.isfinite(x).all(-1) & (x[..., 1] > 0)

    def feasible_like(self, prototype: Any) -> Array:
        return jnp.ones_like(prototype)


class _ExpOfSecond(transforms.ParameterFreeTransform):
    domain, codomain = constraints.real_vector, _LocAndVariance()

    def __call__(self, x: Any) -> Array:
        return jnp.stack([x[..., 0], jnp.exp(x[..., 1])], -1)

    def _inverse(self, y: Any) -> Array:
        return jnp.stack([y[..., 0], jnp.log(y[..., 1])], -1)

    def log_abs_det_jacobian(self, x: Any, y: Any, intermediates: Any = None) -> Array:
        return x[..., 1]


transforms.biject_to.register(_LocAndVariance, lambda _: _ExpOfSecond())


class NormalInverseGamma(dist.Distribution):
    """A distribution of (μ, σ²), on a last axis of length 2."""

    source = families.NormalInverseGamma
    support = _LocAndVariance()
    arg_constraints: ClassVar = {
        "loc": constraints.real,
        "kappa": constraints.positive,
        "concentration": constraints.positive,
        "scale": constraints.positive,
    }
    reparametrized_params: ClassVar = list(arg_constraints)

    def __init__(self, loc: Array, kappa: Array, concentration: Array, scale: Array) -> None:
        self.loc, self.kappa, self.concentration, self.scale = loc, kappa, concentration, scale
        super().__init__(self.belief.batch_shape, (2,))

    @property
    def belief(self) -> families.NormalInverseGamma:
        return self.source.unchecked(**self.get_args())

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        # Inference needs a finite density, so a draw that overflows is moved back in.
        (loc, variance), largest = (
            self.belief.sample(key, sample_shape),
            jnp.finfo(float_type()).max,
        )
        return jnp.stack(
            [jnp.clip(loc, -(largest**0.5), largest**0.5), variance.clip(0, largest)], -1
        )

    def log_prob(self, value: Data) -> Array:
        return self.belief.log_prob(jnp.unstack(jnp.asarray(value), axis=-1))

    def entropy(self) -> Array:
        return self.belief.entropy()

    @property
    def mean(self) -> Array:
        return jnp.stack(self.belief.mean, -1)

    @property
    def variance(self) -> Array:
        return jnp.stack(self.belief.variance, -1)
