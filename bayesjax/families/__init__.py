"""Batches of distributions over a parameter."""

from bayesjax.families.base import Family
from bayesjax.families.beta import Beta
from bayesjax.families.dirichlet import Dirichlet
from bayesjax.families.gamma import Gamma
from bayesjax.families.normal import Normal
from bayesjax.families.normal_inverse_gamma import NormalInverseGamma, NormalParameters

__all__ = [
    "Beta",
    "Dirichlet",
    "Family",
    "Gamma",
    "Normal",
    "NormalInverseGamma",
    "NormalParameters",
]
