"""Millions of conjugate Bayesian posteriors at once, on JAX.

Importing this package turns on JAX's 64-bit types, unless `JAX_ENABLE_X64` is set.
"""

import importlib
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from bayesjax import sites
    from bayesjax.conditioning import Summary, expectation, expectation_method
    from bayesjax.distributions import Empirical, Marginals, Quantiles

_NEEDING_NUMPYRO = {
    "conditioning": ("Summary", "expectation", "expectation_method"),
    "distributions": ("Empirical", "Marginals", "Quantiles"),
    "sites": ("sites",),
}


def __getattr__(name: str) -> Any:
    """Loads the names that need NumPyro when they are first used, as it is slow to import."""
    for package, names in _NEEDING_NUMPYRO.items():
        if name in names:
            module = importlib.import_module(f"bayesjax.{package}")
            return module if name == package else getattr(module, name)
    raise AttributeError(f"module 'bayesjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "BernoulliModel",
    "Beta",
    "BinomialModel",
    "CategoricalModel",
    "Dirichlet",
    "Empirical",
    "ExponentialModel",
    "Family",
    "FitResult",
    "Gamma",
    "InverseGamma",
    "Lift",
    "Marginals",
    "Model",
    "MultinomialModel",
    "Normal",
    "NormalInverseGamma",
    "NormalMeanModel",
    "NormalModel",
    "NormalParameters",
    "NormalPrecisionModel",
    "PoissonModel",
    "Quantiles",
    "Statistics",
    "StudentT",
    "Summary",
    "expectation",
    "expectation_method",
    "expected_loss",
    "fit",
    "lift",
    "log_bayes_factor",
    "probability_best",
    "sites",
    "thompson_sample",
]
