"""Millions of conjugate Bayesian posteriors at once, on JAX.

Importing this package turns on JAX's 64-bit types, unless `JAX_ENABLE_X64` is set.
"""

from bayesjax.families import (
    Beta,
    Dirichlet,
    Family,
    Gamma,
    Normal,
    NormalInverseGamma,
    NormalParameters,
)
from bayesjax.fitting import FitResult, fit
from bayesjax.models import (
    BernoulliModel,
    BinomialModel,
    CategoricalModel,
    ExponentialModel,
    Model,
    MultinomialModel,
    NormalMeanModel,
    NormalModel,
    NormalPrecisionModel,
    PoissonModel,
)
from bayesjax.statistics import Statistics

__all__ = [
    "BernoulliModel",
    "Beta",
    "BinomialModel",
    "CategoricalModel",
    "Dirichlet",
    "ExponentialModel",
    "Family",
    "FitResult",
    "Gamma",
    "Model",
    "MultinomialModel",
    "Normal",
    "NormalInverseGamma",
    "NormalMeanModel",
    "NormalModel",
    "NormalParameters",
    "NormalPrecisionModel",
    "PoissonModel",
    "Statistics",
    "fit",
]
