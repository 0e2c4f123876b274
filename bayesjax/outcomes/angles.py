"""A new angle about an uncertain direction."""

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import VonMises
from bayesjax.laws import Circular
from bayesjax.special import LOG_TWO_PI, circular_variance, log_scaled_i0


class VonMisesSum(Circular):
    """VonMises(θ, concentration), with θ drawn from `belief`."""

    belief: VonMises = field()
    concentration: Array = field(POSITIVE)

    @property
    def loc(self) -> Array:  # type: ignore[override]
        return self.belief.loc

    @property
    @jit
    def variance(self) -> Array:
        noise = circular_variance(self.concentration)
        return noise + (1 - noise) * self.belief.variance

    @property
    def _sharpness(self) -> Array:
        return self.concentration * (
            self.belief.concentration / (self.concentration + self.belief.concentration)
        )

    def _log_density_at(self, haversine: Array) -> Array:
        own, prior = self.concentration, self.belief.concentration
        loss = 4 * own * prior * haversine
        length = jnp.sqrt(jnp.maximum((own + prior) ** 2 - loss, 0))
        scales = log_scaled_i0(length) - log_scaled_i0(own) - log_scaled_i0(prior)
        return scales - loss / (length + own + prior) - LOG_TWO_PI
