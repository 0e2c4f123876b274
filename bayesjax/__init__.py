"""Millions of conjugate Bayesian posteriors at once, on JAX.

Importing this package turns on JAX's 64-bit types, unless `JAX_ENABLE_X64` is set.
"""

from bayesjax.decisions import (
    Lift,
    expected_loss,
    lift,
    log_bayes_factor,
    probability_best,
    thompson_sample,
)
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
from bayesjax.laws import InverseGamma, StudentT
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
    "InverseGamma",
    "Lift",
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
    "StudentT",
    "expected_loss",
    "fit",
    "lift",
    "log_bayes_factor",
    "probability_best",
    "thompson_sample",
]
