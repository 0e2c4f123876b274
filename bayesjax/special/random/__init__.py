"""Samplers on raw arrays. They have no gradients, and give NaN for invalid parameters."""

from bayesjax.special.random.angles import von_mises
from bayesjax.special.random.counts import binomial, multinomial, poisson
from bayesjax.special.random.direct import categorical, normal, uniform
from bayesjax.special.random.gamma import log_gamma_ratio

__all__ = [
    "binomial",
    "categorical",
    "log_gamma_ratio",
    "multinomial",
    "normal",
    "poisson",
    "uniform",
    "von_mises",
]
